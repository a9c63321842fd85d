"""What a summary says of a job's ranks: who is late, who stands out, and which links are slow."""

from collections.abc import Iterator

from .._analysis import rank_label
from .._base.records import Record, records
from .._base.wording import counted, duration, listed, size
from .gather import Evidence

DOING = {
    "computing": "still computing",
    "host": "idle, waiting for its host",
    "idle": "idle for an unknown reason",
}
_MOST_NAMED = 2


def straggler_sentences(stragglers: list[Record]) -> tuple[str, list[str]]:
    """The finding and its evidence."""
    first, *others = stragglers
    label = rank_label(first)
    text = f"{label[0].upper()}{label[1:]} holds the others up: it is {duration(first['late_ns'])} late"
    lines = [
        f"last at {first['times_last']:,} of {counted(first['collectives'], 'collective')}, "
        f"by up to {duration(first['longest_ns'])}; before, it was {DOING[first['cause']]}"
    ]
    if others:
        named = (f"{rank_label(rank)} by {duration(rank['late_ns'])} ({rank['cause']})" for rank in others)
        lines.append(f"also late: {listed(named, _MOST_NAMED)}")
    return text, lines


def cluster_lines(evidence: Evidence) -> Iterator[str]:
    verdict = evidence.verdict
    if verdict.has_peers and verdict.outcome != "found":
        yield f"stragglers: {verdict.outcome}; {verdict.reason}"
    if len(evidence.outliers):
        named = (
            f"{rank_label(row)} {row['part']} {duration(row['time_ns'])} (usual {duration(row['usual_ns'])})"
            for row in records(evidence.outliers)
        )
        yield f"outliers: {listed(named, _MOST_NAMED)}"
    if len(evidence.slow_links):
        yield f"slow links: {listed(map(_link, records(evidence.slow_links)), _MOST_NAMED)}"


def _link(link: Record) -> str:
    is_known = link["peer_rank"] is not None
    peer = f"rank {link['peer_rank']}" if is_known else f"member {link['remote_rank']} of its group"
    rates = f"{size(link['bandwidth_bytes_per_s'])}/s (usual {size(link['usual_bytes_per_s'])}/s)"
    return f"{rank_label(link)} with {peer}, {link['link_type']} {rates}"

"""What a summary says of a job's ranks: who is late, who stands out, and which links are slow."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from .._analysis.frames import typed
from .._analysis.ranks.stragglers import rank_label
from .._base.wording import counted, duration, listed, size
from .evidence import Evidence

DOING = {
    "computing": "still computing",
    "host": "idle, waiting for its host",
    "idle": "idle for an unknown reason",
}
_PARTS = {"compute_ns": "compute", "free_ns": "free"}

_FEWEST_DEVICES = 3
_OUTLYING_SHARE, _OUTLYING_DEVIATIONS = 0.1, 5
_MOST_NAMED = 2


def outliers(devices: pd.DataFrame) -> pd.DataFrame:
    """Communication is left out: a rank has more or less of it because of what the others do."""
    rows = []
    for column, part in _PARTS.items() if len(devices) >= _FEWEST_DEVICES else ():
        usual = int(devices[column].median())
        distance = (devices[column] - usual).abs()
        limit = max(_OUTLYING_SHARE * devices["window_ns"].median(), _OUTLYING_DEVIATIONS * distance.median())
        found = devices.assign(part=part, time_ns=devices[column], usual_ns=usual, distance=distance)
        rows += found[distance > limit].to_dict("records")
    rows.sort(key=lambda row: -row["distance"])
    return typed(rows, part="string", time_ns="int64", usual_ns="int64")


def straggler_sentences(stragglers: pd.DataFrame) -> tuple[str, list[str]]:
    """The finding and its evidence."""
    first, *others = stragglers.to_dict("records")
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
            for row in evidence.outliers.to_dict("records")
        )
        yield f"outliers: {listed(named, _MOST_NAMED)}"
    if len(evidence.slow_links):
        yield f"slow links: {listed(map(_link, evidence.slow_links.to_dict('records')), _MOST_NAMED)}"


def _link(link: Mapping[Any, Any]) -> str:
    is_known = pd.notna(link["peer_rank"])
    peer = f"rank {link['peer_rank']}" if is_known else f"member {link['remote_rank']} of its group"
    rates = f"{size(link['bandwidth_bytes_per_s'])}/s (usual {size(link['usual_bytes_per_s'])}/s)"
    return f"{rank_label(link)} with {peer}, {link['link_type']} {rates}"

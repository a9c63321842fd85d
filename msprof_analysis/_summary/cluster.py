"""What a summary says of a job's ranks: who is waited for, outliers and slow links."""

import re
from collections.abc import Iterator

from .._analysis import rank_label
from .._base.records import Record, records
from .._base.wording import counted, duration, listed, percent
from .._view import Identity, Run
from .gather import Evidence
from .pipeline import bubble, imbalance, pipeline_line
from .sentences import Finding, capitalized, name, rate

DOING = {
    "computing": "still computing",
    "host": "idle, waiting for its host",
    "idle": "idle for an unknown reason",
    "unknown": "computing or idle, which only its kernels and the others' can tell",
}
_MOST_NAMED = 2
_EXPERTS = "(?i)grouped_?matmul|gmm|expert|moe"


def cluster_findings(evidence: Evidence, whole: str) -> tuple[list[Finding], Finding | None]:
    """The causes of waiting between ranks; and a pipeline's bubble, which is there without any."""
    causes = [_start_skew(evidence.run, rank, whole) for rank in evidence.verdict.late_starters[:1]]
    if stragglers := records(evidence.verdict.stragglers):
        causes.append(_straggler(evidence, stragglers))
    if heavy_stage := imbalance(evidence, whole):
        causes.append(heavy_stage)
    return causes, bubble(evidence, whole, is_explained=bool(causes))


def lacking_kernels(evidence: Evidence) -> Finding:
    """What can be said of the devices that lack kernels."""
    run, ranks = evidence.run, [own.participant for own in evidence.without_kernels]
    labels = listed((run.label_of(own.identity) for own in ranks), 3)
    which = "Many kernels" if any(own.kernels for own in ranks) else "The kernels"
    text = f"{which} of {labels} are missing, so compute cannot be told from idle time"
    lines = [
        f"{run.label_of(own.identity)} is in collectives for "
        f"{duration(own.window_ns - own.compute_ns - own.free_ns)} of {duration(own.window_ns)}"
        for own in ranks[:_MOST_NAMED]
        if not own.kernels and own.window_ns
    ]
    return Finding("missing_kernels", 0.0, text, lines)


def _start_skew(run: Run, rank: Record, whole: str) -> Finding:
    share = min(rank["start_ns"] / max(rank["window_ns"] + rank["start_ns"], 1), 1.0)
    text = (
        f"{percent(share)} of {whole} is the first collective, which waited for {rank_label(run, rank)} "
        "to begin; leave it out with --step or --start-ms"
    )
    return Finding("start_skew", share, text, [], Identity.of(rank))


def _straggler(evidence: Evidence, stragglers: list[Record]) -> Finding:
    run, (first, *others) = evidence.run, stragglers
    label, share = rank_label(run, first), min(first["late_ns"] / max(first["window_ns"], 1), 1.0)
    late = f"it is {duration(first['late_ns'])} late for their communication"
    last = f"last at {first['times_last']:,} of {counted(first['collectives'], 'collective')}"
    last += f", by up to {duration(first['longest_ns'])}"
    if first["in_input"]:
        text, lines = (
            f"{capitalized(label)} holds the others up: {late}",
            [f"{last}; before, it was {DOING[first['cause']]}"],
        )
    else:
        text = f"{capitalized(label)}, which is not in the input, holds the others up: {late}"
        started = ", or began profiling later" if first["times_last"] == 1 else ""
        lines = [last, f"collect {label} to see whether it is slow{started}, or waits for another itself"]
    if extra := evidence.extra_compute:
        lines.append(extra_compute_line(run, extra))
        stands_out = extra["ratio"] - 1 > 3 * abs((extra["rest_ratio"] or extra["ratio"]) - 1)
        if stands_out and re.search(_EXPERTS, extra["op_name"] or ""):
            text += ", because its experts take longer, as when one is hot"
    if others:
        named = (
            f"{rank_label(run, rank)} by {duration(rank['late_ns'])} ({rank['cause'] or 'not in the input'})"
            for rank in others
        )
        lines.append(f"also late: {listed(named, _MOST_NAMED)}")
    return Finding("straggler", share, text, lines, Identity.of(first) if first["in_input"] else None)


def extra_compute_line(run: Run, extra: Record) -> str:
    line = (
        f"against {run.label_of(extra['peer'])}, {name(extra['op_name'])} takes {extra['ratio']:.2f} times "
        f"as long (+{duration(extra['extra_ns'])})"
    )
    return line + (f", and its other kernels {extra['rest_ratio']:.2f} times" if extra["rest_ratio"] else "")


def cluster_lines(evidence: Evidence) -> Iterator[str]:
    run, verdict = evidence.run, evidence.verdict
    if evidence.stages:
        yield pipeline_line(evidence.stages)
    if verdict.has_peers and verdict.outcome != "found":
        yield f"stragglers: {verdict.outcome}; {verdict.reason}"
    if len(evidence.outliers):
        named = (
            f"{rank_label(run, row)} {row['part']} {duration(row['time_ns'])} "
            f"(usual {duration(row['usual_ns'])})"
            for row in records(evidence.outliers)
        )
        yield f"outliers: {listed(named, _MOST_NAMED)}"
    if len(evidence.slow_links):
        yield f"slow links: {listed((_link(run, own) for own in records(evidence.slow_links)), _MOST_NAMED)}"


def _link(run: Run, link: Record) -> str:
    is_known = link["peer_rank"] is not None
    peer = f"rank {link['peer_rank']}" if is_known else f"member {link['remote_rank']} of its group"
    rates = f"{rate(link['bandwidth_bytes_per_s'])} (usual {rate(link['usual_bytes_per_s'])})"
    return f"{rank_label(run, link)} with {peer}, {link['link_type']} {rates}"

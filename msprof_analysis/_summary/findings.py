"""From figures to sentences. docs/analysis.md has the rule for their order."""

from collections.abc import Iterator
from typing import NamedTuple

from .._analysis import largest_first
from .._base.arrays import floats, ints, is_any
from .._base.records import Record, records
from .._base.wording import counted, duration, percent, shortened, size
from .._view import lacks_collectives
from .cluster import straggler_sentences
from .gather import Details, Evidence

_WORTH_SAYING = 0.05
_BUSY_PIPE = 0.3
_LIMITS = {
    "cube": "the cube unit",
    "vector": "the vector unit",
    "scalar": "scalar work",
    "memory": "memory transfer",
}
_INSTANTS = ("start_ns", "end_ns")
_PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")
_IDLE_BECAUSE = {
    "host": ("host_bound", "mostly because the host launches work too late"),
    "wait": ("stream_wait", "mostly because streams wait for each other"),
    "other_tasks": ("copies", "mostly while copies and other tasks run"),
    "unknown": ("idle", "mostly for a reason that the capture does not show"),
}


class Finding(NamedTuple):
    cause: str
    share: float
    """Of the window."""
    text: str
    evidence: list[str]


def findings(evidence: Evidence) -> list[Finding]:
    devices, steps = evidence.devices, evidence.steps
    if not evidence.details or not ints(devices["window_ns"]).sum():
        where = "The capture" if evidence.run.selection.is_all_time else "The selected time"
        text = f"{where} shows no kernel and no collective, so there is nothing to explain"
        return [Finding("no_work", 0.0, text, [])]
    lengths = [name for name in devices.schema.names if name.endswith("_ns") and name not in _INSTANTS]
    totals = {name: int(ints(devices[name]).sum()) for name in lengths}
    is_step = ints(steps["window_ns"]).sum() >= 0.9 * totals["window_ns"]
    whole = "the selected time" if evidence.run.window else "the step" if is_step else "the run"
    knows_collectives = not any(map(lacks_collectives, evidence.run.selected))
    weighted = [
        (finding.share, finding)
        for finding in (
            _communication(totals, evidence.details, whole),
            _idle(totals, evidence.details, whole) if knows_collectives else _not_computing(totals, whole),
        )
        if finding.share >= _WORTH_SAYING
    ]
    if len(evidence.details.kernels):
        compute = _compute(totals, evidence.details, whole)
        weighted.append(
            (max(compute.share * floats(evidence.details.kernels["share"])[0], compute.share - 0.5), compute)
        )
    found = [finding for _, finding in sorted(weighted, key=lambda pair: -pair[0])]
    if stragglers := records(evidence.verdict.stragglers):
        # It explains the communication, so it follows that.
        causes = [finding.cause for finding in found]
        place = causes.index("exposed_communication") + 1 if "exposed_communication" in causes else 1
        found.insert(place, _straggler(stragglers))
    return found


def _straggler(stragglers: list[Record]) -> Finding:
    late, window = stragglers[0]["late_ns"], stragglers[0]["window_ns"]
    return Finding("straggler", min(late / max(window, 1), 1.0), *straggler_sentences(stragglers))


def _communication(totals: dict[str, int], details: Details, whole: str) -> Finding:
    share = totals["exposed_communication_ns"] / totals["window_ns"]
    lines = []
    for top in records(largest_first(details.collectives, "exposed_ns")[:1]):
        line = f"{name(top['op_type'])}: {counted(top['count'], 'call')}, {duration(top['total_ns'])}"
        line += f", the longest {duration(top['max_ns'])}"
        if top["bandwidth_bytes_per_s"] is not None:
            line += f"; {size(top['size_bytes'])} at {size(top['bandwidth_bytes_per_s'])}/s"
        lines.append(line)
    return Finding(
        "exposed_communication",
        share,
        f"{percent(share)} of {whole} is communication that compute does not hide",
        lines,
    )


def _idle(totals: dict[str, int], details: Details, whole: str) -> Finding:
    share = totals["free_ns"] / totals["window_ns"]
    main = max(_IDLE_BECAUSE, key=lambda cause: totals[f"free_{cause}_ns"])
    cause, because = _IDLE_BECAUSE[main]
    labels = {
        "host": "late launches",
        "wait": "waits",
        "other_tasks": "copies and other tasks",
        "unknown": "unknown",
    }
    parts = [
        f"{label} {percent(ns / totals['free_ns'])}"
        for key, label in labels.items()
        if (ns := totals[f"free_{key}_ns"])
    ]
    lines = [f"of the idle time: {', '.join(parts)}"] if len(parts) > 1 else []
    for gap in records(details.gaps[:1]):
        line = f"longest gap: {duration(gap['duration_ns'])} before {name(gap['after'], 36)}"
        if gap["host_call"] is not None and 2 * gap["host_call_ns"] >= gap["duration_ns"]:
            line += f", host in {name(gap['host_call'], 30)}"
        elif gap["cause"] == "host":
            line += ", host mostly outside CANN calls"
        lines.append(line)
    return Finding(cause, share, f"The device is idle for {percent(share)} of {whole}, {because}", lines)


def _not_computing(totals: dict[str, int], whole: str) -> Finding:
    share = totals["free_ns"] / totals["window_ns"]
    text = f"{percent(share)} of {whole} is communication or idle time; export comm_ops too to tell which"
    return Finding("idle", share, text, [])


def _compute(totals: dict[str, int], details: Details, whole: str) -> Finding:
    share, [top] = totals["compute_ns"] / totals["window_ns"], records(details.kernels[:1])
    text = f"{percent(share)} of {whole} is compute; {name(top['op_name'], 64)} takes"
    text += f" {percent(top['share'])} of it"
    if top["limit"] is None:
        return Finding("compute", share, text, [])
    is_busy = top["limit_ratio"] >= _BUSY_PIPE
    text += f" and is bound by {_LIMITS[top['limit']]}" if is_busy else " and keeps no pipe busy"
    return Finding(
        f"{top['limit']}_bound" if is_busy else "compute", share, text, list(_pipe_lines(top, details))
    )


def _pipe_lines(top: Record, details: Details) -> Iterator[str]:
    busy = sorted(
        ((ratio, pipe) for pipe in _PIPES if (ratio := top[f"{pipe}_ratio"] or 0) > 0), reverse=True
    )
    yield "its pipes are busy for: " + ", ".join(f"{pipe} {percent(ratio)}" for ratio, pipe in busy[:5])
    if len(kernels := details.kernels) > 1:
        rows = {limit: is_any(kernels["limit"], limit) for limit in _LIMITS}
        shares = {limit: floats(kernels["share"])[own].sum() for limit, own in rows.items() if own.any()}
        largest = sorted(shares, key=lambda limit: -shares[limit])
        yield "all kernel time by busiest pipe: " + ", ".join(
            f"{own} {percent(shares[own])}" for own in largest
        )


def name(text: object, width: int = 48) -> str:
    return shortened(text, width) if isinstance(text, str) else "(unnamed)"

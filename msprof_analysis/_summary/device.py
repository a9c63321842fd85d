"""The findings that are each about one device: the one that has the most of what they describe."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._base.arrays import bools, ints, is_any
from .._base.records import Record, records
from .._base.wording import counted, duration, listed, percent, size
from .._view import MATMUL, Identity, lacks_collectives
from .details import Clues, Details
from .gather import Evidence
from .sentences import WORTH_SAYING, Finding, capitalized, name, rate

_BUSY_PIPE, _BOUND_PIPE = 0.3, 0.6
_TRIVIAL = 0.01
_LIMITS = {
    "cube": "the cube unit",
    "vector": "the vector unit",
    "scalar": "scalar work",
    "memory": "memory transfer",
}
_PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")
_IDLE_PARTS = {
    "host": ("host_bound", "late launches", "because the host launches work too late"),
    "wait": ("stream_wait", "waits", "because streams wait for each other"),
    "profiler": (
        "profiler_overhead",
        "the profiler's pauses",
        "because the profiler pauses after each kernel",
    ),
    "other_tasks": ("copies", "copies and other tasks", "while copies and other tasks run"),
    "unknown": ("idle", "unknown", "for a reason that the capture does not show"),
}
IDLE_CAUSES = [cause for cause, _, _ in _IDLE_PARTS.values()]


class _Subject(NamedTuple):
    times: Record
    clues: Clues
    label: str | None
    """None if it is the only device."""
    whole: str

    def finding(self, cause: str, ns: int, predicate: str, evidence: list[str]) -> Finding:
        """Such as "On rank 3, 40% of the step is ..."."""
        share = ns / self.times["window_ns"]
        text = f"{f'On {self.label}, ' if self.label else ''}{percent(share)} of {self.whole} {predicate}"
        return Finding(cause, share, text, evidence, Identity.of(self.times))


def device_findings(evidence: Evidence, whole: str) -> Iterator[tuple[float, Finding]]:
    """Each with its weight: its share of the time of all devices."""
    run, devices = evidence.run, records(evidence.devices)
    has_peers = sum(len(reader.ranks) for reader in run.readers) > 1
    subjects = [
        _Subject(times, clues, run.label_of(Identity.of(times)) if has_peers else None, whole)
        for times, clues in zip(devices, evidence.clues, strict=True)
        if times["window_ns"]
    ]
    total = sum(own.times["window_ns"] for own in subjects)
    knows_collectives = not any(map(lacks_collectives, run.selected))
    kinds: dict[Callable[[_Subject, int], Finding], Callable[[_Subject], int]] = {
        _communication: lambda own: own.times["exposed_communication_ns"],
        _idle if knows_collectives else _not_computing: lambda own: own.times["free_ns"],
        _waiting_kernels: lambda own: _ns(own.clues.waiting_kernel),
        _ai_cpu: lambda own: _ns(own.clues.ai_cpu_kernel),
    }
    late = {Identity.of(own) for own in records(evidence.verdict.stragglers)}
    longest_wait = ints(evidence.verdict.stragglers["late_ns"]).max(initial=0)
    for word, time_of in kinds.items():
        subject, weight = max(subjects, key=time_of), sum(map(time_of, subjects)) / total
        share = time_of(subject) / subject.times["window_ns"]
        if share >= WORTH_SAYING and (weight >= WORTH_SAYING or Identity.of(subject.times) in late):
            finding = word(subject, time_of(subject))
            if word is _idle and Identity.of(subject.times) not in late and longest_wait > time_of(subject):
                finding.evidence.append(
                    "it waits longer for the late rank, so less idle time may gain nothing"
                )
            yield weight, finding
    for subject in subjects:
        if evidence.details and Identity.of(subject.times) == evidence.details.identity:
            yield from _compute(subject, evidence.details, sum(map(_own_compute, subjects)) / total)


def _ns(clue: Record | None) -> int:
    return int(clue["ns"]) if clue else 0


def _own_compute(subject: _Subject) -> int:
    return int(subject.times["compute_ns"]) - _ns(subject.clues.waiting_kernel) - _fallbacks(subject)


def _fallbacks(subject: _Subject) -> int:
    """The time on the AI CPU, if it is enough for a finding of its own."""
    ns = _ns(subject.clues.ai_cpu_kernel)
    return ns if ns >= WORTH_SAYING * subject.times["window_ns"] else 0


def _communication(subject: _Subject, ns: int) -> Finding:
    top, text = subject.clues.collective or {}, "is communication that compute does not hide"
    line = f"{name(top['op_type'])}: {counted(top['count'], 'call')}, {duration(top['total_ns'])}"
    if top["transfer_ns"] is None:
        line += f", the longest {duration(top['max_ns'])}; any waiting for other ranks is included"
    else:
        line += f": {duration(top['waiting_ns'])} of waiting and {duration(top['transfer_ns'])} of transfer"
        if top["bandwidth_bytes_per_s"] is not None:
            line += f"; {size(top['size_bytes'])} at {rate(top['bandwidth_bytes_per_s'])}"
        if top["link_bytes_per_s"] is not None:
            line += f", each link at {rate(top['link_bytes_per_s'])}"
    # Any of the waiting may be what compute hides.
    if 2 * ((top["waiting_ns"] or 0) - (top["total_ns"] - top["exposed_ns"])) > ns:
        text += ", mostly waiting for other ranks"
    elif 2 * top["exposed_ns"] > ns and re.search("(?i)send|receive|recv", top["op_type"] or ""):
        text += ", mostly sends and receives, which wait for the other side"
    return subject.finding("exposed_communication", ns, text, [line])


def _waiting_kernels(subject: _Subject, ns: int) -> Finding:
    top = subject.clues.waiting_kernel or {}
    which = name(top["op_name"], 64) + (" and its like" if top["share"] < 0.9 else "")
    text = f"is communication within {which}, which cannot end before every rank has joined"
    return subject.finding("waiting_kernels", ns, text, ["it counts as compute in the table"])


def _ai_cpu(subject: _Subject, ns: int) -> Finding:
    top = subject.clues.ai_cpu_kernel or {}
    text = "runs on the AI CPU while the AI Cores are idle; "
    text += f"{name(top['op_name'], 64)} takes {percent(top['share'])} of it"
    return subject.finding("ai_cpu", ns, text, [])


def _idle(subject: _Subject, ns: int) -> Finding:
    times = {part: subject.times[f"free_{part}_ns"] for part in _IDLE_PARTS}
    times["unknown"] -= times["profiler"]
    main = max(times, key=times.__getitem__)
    cause, _, because = _IDLE_PARTS[main]
    parts = [f"{_IDLE_PARTS[part][1]} {percent(own / ns)}" for part, own in times.items() if 200 * own >= ns]
    lines = [f"of the idle time: {', '.join(parts)}"] if len(parts) > 1 else []
    if gap := subject.clues.gap:
        line = f"longest gap: {duration(gap['duration_ns'])} before {name(gap['after'], 40)}"
        if gap["host_call"] is not None and 2 * gap["host_call_ns"] >= gap["duration_ns"]:
            line += f", host in {name(gap['host_call'], 40)}"
        elif gap["cause"] == "host" and subject.clues.has_calls:
            line += ", host mostly outside CANN"
        lines.append(line)
    if main == "host" and (switches := subject.clues.host_switches):
        lines.append(f"the profiler adds to the host's work: {listed(switches)}")
    share, how = ns / subject.times["window_ns"], "mostly" if 2 * times[main] > ns else "in part"
    device = capitalized(subject.label or "the device")
    text = f"{device} is idle for {percent(share)} of {subject.whole}, {how} {because}"
    return Finding(cause, share, text, lines, Identity.of(subject.times))


def _not_computing(subject: _Subject, ns: int) -> Finding:
    return subject.finding("idle", ns, "is communication or idle time; export comm_ops too to tell which", [])


def _compute(subject: _Subject, details: Details, weight: float) -> Iterator[tuple[float, Finding]]:
    """It weighs as much as its largest kernel, or as what it takes beyond half of the time."""
    has_fallbacks, kernels = bool(_fallbacks(subject)), details.kernels
    is_own = ~bools(kernels["waits_for_ranks"]) & ~(bools(kernels["on_ai_cpu"]) & has_fallbacks)
    if not is_own.any() or (ns := _own_compute(subject)) < _TRIVIAL * subject.times["window_ns"]:
        return
    [top], totals = records(kernels[int(is_own.argmax()) :][:1]), ints(kernels["total_ns"])
    share, whole, lines = top["total_ns"] / max(totals[is_own].sum(), 1), "it", []
    if details.covered_ns:
        share, whole = top["share"], "the kernel time"
        covers = zip(records(kernels[:3]), details.covered_ns, strict=True)
        shares = (f"{kernel_name(own, 36)} {percent(ns / subject.times['compute_ns'])}" for own, ns in covers)
        lines.append(f"kernels run side by side; of the compute time, they cover: {', '.join(shares)}")
    text = f"is {'compute' if is_own.all() else 'other compute'}; "
    text += f"{kernel_name(top, 64)} takes {percent(share)} of {whole}"
    cause, limit = limit_of(top)
    lines += _pipe_lines(top, details) if top["limit"] else ()
    finding = subject.finding(cause, ns, text + limit, lines)
    yield max(weight * share, weight - 0.5), finding._replace(kernel=top)


def kernel_name(kernel: Record, width: int) -> str:
    return name(kernel["op_name"], width) + (" (AI CPU)" if kernel["on_ai_cpu"] else "")


def limit_of(kernel: Record) -> tuple[str, str]:
    """The cause, and the end of the sentence."""
    limit, ratio = kernel["limit"], kernel["limit_ratio"]
    if limit is None or 2 * kernel["counted_ns"] < kernel["total_ns"]:
        return "compute", ""
    if ratio < _BUSY_PIPE:
        return "compute", " and keeps no pipe busy"
    if ratio < _BOUND_PIPE:
        return "compute", f" and keeps no pipe more than {percent(ratio)} busy"
    # A matmul loads its operands many times over from the cache, so its loads are busy whatever limits it.
    if limit == "memory" and (kernel["mac_ratio"] or re.search(MATMUL, kernel["op_name"] or "")):
        if (kernel["mac_ratio"] or 0) < _BOUND_PIPE:
            return (
                "compute",
                f" and keeps the cube unit busy for only {percent(kernel['mac_ratio'] or 0)} of its time",
            )
        limit = "cube"
    return f"{limit}_bound", f" and is bound by {_LIMITS[limit]}"


def pipes_of(top: Record) -> str:
    busy = sorted(
        ((ratio, pipe) for pipe in _PIPES if (ratio := top[f"{pipe}_ratio"] or 0) > 0), reverse=True
    )
    return "its pipes are busy for: " + ", ".join(f"{pipe} {percent(ratio)}" for ratio, pipe in busy[:5])


def _pipe_lines(top: Record, details: Details) -> Iterator[str]:
    yield pipes_of(top)
    if len(kernels := details.kernels) > 1:
        counted_ns = {
            limit: ints(kernels["counted_ns"])[is_any(kernels["limit"], limit)].sum() for limit in _LIMITS
        }
        total = max(sum(counted_ns.values()), 1)
        largest = sorted(filter(counted_ns.get, counted_ns), key=lambda limit: -counted_ns[limit])
        shares = ", ".join(f"{limit} {percent(counted_ns[limit] / total)}" for limit in largest)
        with_counters = percent(total / max(ints(kernels["total_ns"]).sum(), 1))
        yield f"{with_counters} of the kernel time has counters; by busiest pipe: {shares}"

"""From each finding and each piece of advice to its cause: a few stops in the timelines, and a table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from .._analysis import Wait, imbalance_of, rank_label
from .._base.intervals import Intervals
from .._base.records import Record, records
from .._base.wording import duration
from .._summary import Finding, capitalized, extra_compute_line
from .._view import Identity
from . import instances
from .instances import Instance
from .links import ANY_LANE, COMMUNICATION, COMPUTE, NO_LANE, Link, Place, to_rows
from .subjects import DeviceSubject, RunSubject

_GAP_PART_BY_CAUSE = {
    **dict.fromkeys(["host_bound", "task_queue", "host_settings", "launch_blocking"], "host_ns"),
    "stream_wait": "wait_ns",
    "profiler_overhead": "profiler_ns",
    "idle": "unknown_ns",
}
"""For the causes of findings and the ids of rules."""
_EXAMPLES = {
    "kernel": (COMPUTE, "The longest kernel", "The longest of the kernels that this is about."),
    "kernels": (NO_LANE, "One instance", "The longest kernel that this is about, with those that adjoin it."),
    "call": (ANY_LANE, "The longest call", "The longest of the host's calls that this is about."),
    "collective": (COMMUNICATION, "One collective", "The collective that the fix would shorten most."),
}


class Stop(NamedTuple):
    title: str
    device: Identity
    find: Callable[[DeviceSubject], Instance | None]
    """It is called once the device is read. A stop that is not found is left out."""


class Trail(NamedTuple):
    id: str
    text: str
    stops: list[Stop]
    tables: dict[str, Link]
    """By title. The page leaves out those whose section it lacks."""
    is_minor: bool = False
    """One of many, each for a row of a table."""


def trail_id(run: RunSubject, kind: str, index: int) -> str:
    return f"{kind}-{index + 1}" if run.number is None else f"run-{run.number + 1}-{kind}-{index + 1}"


def trails(run: RunSubject) -> Iterator[Trail]:
    for index, finding in enumerate(run.findings):
        stops, tables = list(_of_finding(run, finding)), _tables(run, finding.cause, finding.device)
        yield Trail(trail_id(run, "finding", index), f"{finding.text}.", stops, tables)
    for index, row in enumerate([*run.advice.advice, *run.advice.hints]):
        device = Identity.of(row) if row["profile_id"] else None
        stops, tables = list(_of_advice(run, row)), _tables(run, row["id"], device)
        yield Trail(trail_id(run, "advice", index), row["evidence"], stops, tables)


def trails_of_waits(run: RunSubject) -> Iterator[Trail]:
    for index, wait in enumerate(run.evidence.verdict.waits):
        late = capitalized(rank_label(run.evidence.run, wait.awaited))
        text = f"{late} is {duration(wait.late_ns)} late in all, in one of its groups."
        yield Trail(trail_id(run, "wait", index), text, list(_of_wait(run, wait)), {}, is_minor=True)


def _tables(run: RunSubject, cause: str, device: Identity | None) -> dict[str, Link]:
    if cause in ("straggler", "start_skew", "late_rank", "missing_kernels"):
        return {"Who waits for whom": {"section": "who-waits"}}
    if cause.startswith("pipeline"):
        return {"All stages": {"section": "pipeline"}}
    if not device or not run.evidence.run.is_selected(device):
        return {}
    title, link = "All kernels", to_rows("kernels")
    if cause in _GAP_PART_BY_CAUSE or cause in ("copies", "data_loader", "host_sync"):
        title, link = "All gaps", {"section": "idle-time"}
    elif cause in ("exposed_communication", "retransmission") or cause.endswith(
        ("collective", "collectives")
    ):
        title, link = "All collectives", {"section": "collectives"}
    elif cause in ("garbage_collection", "allocation_churn", "online_compilation", "aclop_path"):
        title, link = "All host calls", {"section": "host-calls"}
    elif cause in ("unequal_blocks", "one_block"):
        title, link = "Its blocks", {"section": "blocks"}
    return {title: link | {"device": run.key(device)}}


def _of_finding(run: RunSubject, finding: Finding) -> Iterator[Stop]:
    evidence, cause, device = run.evidence, finding.cause, finding.device
    if cause == "straggler":
        yield from _of_late_rank(run, records(evidence.verdict.stragglers[:1])[0])
    elif cause == "start_skew":
        yield from _of_late_rank(run, evidence.verdict.late_starters[0])
    elif cause.startswith("pipeline"):
        yield from _of_pipeline(run, cause)
    elif device and (kernel := finding.kernel):
        find = partial(instances.longest_call, kernel["op_name"], kernel["on_ai_cpu"])
        yield Stop("Its longest call", device, find)
    elif device:
        yield from _of_clues(run, cause, device)


def _of_clues(run: RunSubject, cause: str, device: Identity) -> Iterator[Stop]:
    devices = [Identity.of(own) for own in records(run.evidence.devices.select(Identity._fields))]
    clues = run.evidence.clues[devices.index(device)]
    if cause == "exposed_communication" and clues.collective:
        yield Stop("The most exposed collective", device, partial(instances.most_exposed, clues.collective))
    elif kernel := {"waiting_kernels": clues.waiting_kernel, "ai_cpu": clues.ai_cpu_kernel}.get(cause):
        find = partial(instances.longest_call, kernel["op_name"], cause == "ai_cpu" or None)
        yield Stop("Its longest call", device, find)
    elif cause == "copies":
        yield Stop("The longest copies", device, instances.longest_copy)
    elif part := _GAP_PART_BY_CAUSE.get(cause):
        yield Stop("A typical gap", device, partial(instances.typical_gap, part, None))
        yield Stop("The longest gap", device, instances.longest_gap)


def _of_advice(run: RunSubject, row: Record) -> Iterator[Stop]:
    rule, example = row["id"], run.advice.examples.get(row["id"])
    if rule == "late_rank":
        absent = (own for own in records(run.evidence.verdict.stragglers) if not own["in_input"])
        yield from _of_late_rank(
            run,
            row if row["profile_id"] else next((own for own in absent if own["rank"] == row["rank"]), row),
        )
    elif rule.startswith("pipeline"):
        yield from _of_pipeline(run, rule)
    elif example and (part := _GAP_PART_BY_CAUSE.get(rule)):
        window, zero = run.advice.run.window, run.advice.run.zero_ns
        replayed = window and Intervals.between(zero + window[0], zero + window[1])
        yield Stop("A typical gap", example.device, partial(instances.typical_gap, part, replayed))
    elif example and example.kind:
        lane, title, caption = _EXAMPLES[example.kind]
        yield _known(title, example.device, Place(lane, example.start_ns, example.end_ns), caption)


def _of_late_rank(run: RunSubject, rank: Record) -> Iterator[Stop]:
    evidence = run.evidence
    waits = (own for own in evidence.verdict.waits if is_about(own, rank))
    # Its worst case, in a group in which the lateness is mostly its own.
    if wait := max(
        waits, key=lambda own: (2 * (own.inherited_ns or 0) < own.late_ns, own.longest_ns), default=None
    ):
        yield from _of_wait(run, wait)
    first = records(evidence.verdict.stragglers[:1])
    if not rank["profile_id"] or not first or (device := Identity.of(rank)) != Identity.of(first[0]):
        return
    if extra := evidence.extra_compute:
        yield Stop("The kernel that loses most", device, partial(_slower_kernel, extra))
    elif first[0]["cause"] in ("host", "idle"):
        part = "host_ns" if first[0]["cause"] == "host" else "unknown_ns"
        yield Stop("A typical gap", device, partial(instances.typical_gap, part, None))


def _slower_kernel(extra: Record, subject: DeviceSubject) -> Instance | None:
    found = instances.longest_call(extra["op_name"], None, subject)
    line = capitalized(extra_compute_line(subject.run, extra))
    return found and Instance(found.place, f"{line}. This is its longest call.")


def is_about(wait: Wait, rank: Record) -> bool:
    """Whether this is the rank that is waited for. One that is not in the input may have no number."""
    keys = ["profile_id", "rank", "device_id"]
    keys += ["group_name", "remote_rank"] if rank["profile_id"] is rank["rank"] is None else []
    return all(wait.awaited.get(key) == rank[key] for key in keys if key in rank)


def _of_wait(run: RunSubject, wait: Wait) -> Iterator[Stop]:
    late, by = rank_label(run.evidence.run, wait.awaited), duration(wait.longest_ns)
    if own := wait.latecomer:
        if own.since_ns is not None and own.since_ns < own.start_ns:
            place = Place(NO_LANE, own.since_ns, own.start_ns)
            caption = (
                f"What {late} does since the group's previous collective. It comes {by} late to the next."
            )
        else:
            place = Place(ANY_LANE, own.start_ns, own.end_ns)
            caption = f"{capitalized(late)} comes {by} late to this collective."
        yield _known("Where it is late", own.device, place, caption)
    if own := wait.waiter:
        why = f"comes {by} late" if wait.latecomer else f"is not in the input. The ranks' median wait is {by}"
        caption = f"This device waits here for {late}, which {why}."
        yield _known("The wait for it", own.device, Place(ANY_LANE, own.start_ns, own.end_ns), caption)


def _of_pipeline(run: RunSubject, cause: str) -> Iterator[Stop]:
    stages = run.evidence.stages
    waiting = max(stages, key=lambda own: own["waiting_ns"], default=None)
    if cause == "pipeline_imbalance" and (found := imbalance_of(stages)):
        waiting = found.victim
        if device := device_of_stage(run, found.heavy):
            yield Stop("The slowest stage", device, _whole_window)
    if waiting and (device := device_of_stage(run, waiting)):
        yield Stop(f"A wait of stage {waiting['stage']}", device, instances.longest_send)


def device_of_stage(run: RunSubject, stage: Record) -> Identity | None:
    ranks = set(stage["ranks"])
    return next((own for own in run.all_devices if own.rank in ranks), None)


def _whole_window(subject: DeviceSubject) -> Instance | None:
    if not len(window := subject.device.window):
        return None
    place = Place(NO_LANE, int(window.starts[0]), int(window.ends[-1]))
    return Instance(place, "All the work of one of its ranks.")


def _known(title: str, device: Identity, place: Place, caption: str) -> Stop:
    return Stop(title, device, lambda _: Instance(place, caption))

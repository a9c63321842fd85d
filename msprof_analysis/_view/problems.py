"""What a capture lacks, and so what its figures cannot show. `ProblemKind` has the kinds."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from .._base.arrays import MISSING, TEXT, gaps, holes, ints
from .._base.problems import Problem, ProblemKind, Severity, empty_steps, missing_kernels
from .._base.records import from_records
from .._base.wording import counted, duration, listed, ranges, shortened
from .._storage import Manifest
from .._tables import reasons
from .._tables.communication import COMM_OPS
from .._tables.framework import FRAMEWORK_LAUNCHES
from .._tables.workload import API_CALLS, OPS, PMU, TASKS
from .device import Device
from .grouping import runs_of
from .reader import Reader
from .view import View, problems_of

LACKS_COLLECTIVES = "comm_ops was not exported, so any communication counts as free time"
_NOT_MEASURED = "the device's kernels or collectives are missing, so it has no figures"
_ONLY_DURATIONS = "msprof op records no start times, so there is no timeline, step, idle time or overlap"
_MOST_RANKS = 2**20


class RunProblem(Problem, frozen=True):
    """A problem, with its place among the runs."""

    rank: int | None = None
    run: str | None = None
    capture: str = ""
    """The folder to leave out when it is worded, because all files are in it."""


class DeviceCheck(NamedTuple):
    run: str
    problems: list[RunProblem]
    least_ranks: int
    """How many ranks the job has at least, by the device's collectives."""


def lacks_collectives(reader: Reader) -> bool:
    return reader.requested_tables is not None and COMM_OPS.name not in reader.requested_tables


def check_device(device: Device) -> DeviceCheck:
    """What only a device's rows can show. Give the results to `all_problems`."""
    profile_id, rank, device_id, run = device.identity
    problems = [
        RunProblem(Severity.WARNING, kind, message, profile_id, device_id, count=count, rank=rank, run=run)
        for kind, message, count in _of_device(device)
    ]
    peers = ints(device.whole.collective_steps["remote_rank"])
    sizes = ints(device.whole.collectives["rank_size"])
    setup = device.reader.entry.setup
    stated = (own.ranks[-1] + 1 for own in setup.parallel_groups.values())
    least = max(
        sizes.max(initial=0), peers.max(initial=-1) + 1, setup.distributed_args.get("world_size", 0), *stated
    )
    return DeviceCheck(run, problems, int(least))


def all_problems(view: View, checks: Iterable[DeviceCheck]) -> list[RunProblem]:
    """Those of the selection, the worst first. One that has no run may concern any."""
    problems: list[RunProblem] = []
    least_ranks: dict[str, int] = {}
    for check in checks:
        problems += check.problems
        least_ranks[check.run] = max(least_ranks.get(check.run, 0), check.least_ranks)
    is_partial = any(inventory.manifest.selected_ranks is not None for inventory in view.inventories)
    first, *others = view.contents.readers
    capture = "" if others else first.entry.path
    for run in view.runs:
        for reader, device_ids in run.selected.items():
            for problem in (*problems_of(reader, device_ids), *_of_profile(reader)):
                rank = reader.entry.rank if problem.device_id is None else reader.ranks.get(problem.device_id)
                problems.append(_placed(problem, run.label, rank, capture))
        missing = _missing_ranks(run.readers, least_ranks.get(run.label, 0), is_partial)
        problems += (_placed(own, run.label) for own in missing)
    # The ranks that one inventory lacks may be in another.
    problems += (
        _placed(own, run) for own, run in view.input_problems if own.kind is not ProblemKind.MISSING_RANKS
    )
    only_run = view.runs[0].label if len(view.contents.runs) == 1 else None
    problems += (_placed(own, only_run) for own in (*_of_input(view), *view.selection_problems))
    return sorted(problems, key=lambda problem: list(Severity).index(problem.severity))


def problem_rows(problems: Iterable[RunProblem]) -> pa.RecordBatch:
    """The rows of `completeness`, whose messages stand alone."""
    text, number = TEXT, pa.int64()
    rows = (msgspec.to_builtins(problem) | {"message": worded(problem)} for problem in problems)
    places = {"profile_id": text, "rank": number, "device_id": number, "run": text, "file": text}
    return from_records(rows, severity=text, kind=text, message=text, **places, count=number)


def worded(problem: Problem) -> str:
    """The sentence, with the file and the tables that failed."""
    message = problem.text()
    if isinstance(problem, RunProblem) and problem.capture:
        message = message.removeprefix(f"{problem.capture}/")
    is_failure = problem.kind is ProblemKind.FAILED and problem.tables
    return f"{listed(problem.tables)} failed: {message}" if is_failure else message


def _placed(problem: Problem, run: str | None, rank: int | None = None, capture: str = "") -> RunProblem:
    return RunProblem(**msgspec.structs.asdict(problem), rank=rank, run=run, capture=capture)


def _of_input(view: View) -> Iterator[Problem]:
    # A temporary inventory has the tables that its reader asked for.
    requests = (own.manifest.requested_tables for own in view.inventories if not own.is_fresh)
    for tables in {tuple(own) for own in requests if own is not None}:
        yield Problem(Severity.WARNING, ProblemKind.TABLES_LEFT_OUT, f"only {listed(tables)} were exported")
        if COMM_OPS.name not in tables:
            yield Problem(Severity.WARNING, ProblemKind.COLLECTIVES_LEFT_OUT, LACKS_COLLECTIVES)
    yield from view.contents.duplicate_notes


def rank_holes(
    manifest: Manifest, device_ranks: Mapping[str, Mapping[int | None, int | None]]
) -> Iterator[Problem]:
    """The warnings about missing ranks, for an export whose files cannot be read yet."""
    readers = [Reader(entry, PurePath(entry.path), {}, [], [], None) for entry in manifest.profiles]
    for reader in readers:
        ranks = device_ranks[reader.entry.profile_id]
        reader.ranks = {MISSING if own is None else own: rank for own, rank in ranks.items()}
    is_partial = bool(manifest.selected_ranks or manifest.selected_devices)
    for group in runs_of(readers).values():
        folder = os.path.commonpath([reader.path for reader in group.readers]) or "."
        found = _missing_ranks(group.readers, 0, is_partial)
        yield from (replace(own, file=folder) for own in found if own.severity is Severity.WARNING)


def _missing_ranks(readers: list[Reader], least_ranks: int, is_partial: bool) -> Iterator[Problem]:
    ranks = {rank for reader in readers for rank in (reader.entry.rank, *reader.ranks.values())}
    present = {rank for rank in ranks if rank is not None}
    if present and (missing := set(range(min(max(max(present) + 1, least_ranks), _MOST_RANKS))) - present):
        # One rank of a job is often looked at alone. A hole among several is more likely a loss.
        has_hole = len(present) > 1 and min(missing) < max(present)
        severity = Severity.WARNING if has_hole and not is_partial else Severity.NOTE
        subject = f"rank {ranges(missing)} is" if len(missing) == 1 else f"ranks {ranges(missing)} are"
        yield Problem(severity, ProblemKind.MISSING_RANKS, f"{subject} not in the input", count=len(missing))


def _of_profile(reader: Reader) -> Iterator[Problem]:
    def note(kind: ProblemKind, message: str) -> Problem:
        return Problem(Severity.NOTE, kind, message, reader.entry.profile_id)

    if any(own.kind is ProblemKind.NO_DEVICE and own.file for own in reader.problems):
        return  # No option of the profiler would help.
    if not reader.entry.has_start_times:
        yield note(ProblemKind.UNUSABLE_START_TIMES, _ONLY_DURATIONS)
        if not reader.has(PMU):
            remedy = "run msprof op with --aic-metrics=PipeUtilization"
            yield note(ProblemKind.NO_COUNTERS, f"no counters, so what limits a kernel is unknown; {remedy}")
        return
    if reader.entry.level == "level0":
        lack = "level 0 records no operator types, shapes, or sizes of collectives"
        yield note(ProblemKind.LEVEL, f"{lack}; set profiler_level=Level1 (msprof: --task-time=l1)")
    if not reader.has(API_CALLS):
        subject, remedy = "no host calls", "set profiler_level=Level1 (msprof: --ascendcl=on)"
        if reader.entry.source == "csv":
            subject, remedy = "a CSV has no host calls", "give the PROF_* folder, or set export_type=Db"
        lack = "idle time cannot be explained"
        if reader.has(FRAMEWORK_LAUNCHES) and reader.has(TASKS):
            lack = "it is unknown what the host did in a gap"
        yield note(ProblemKind.NO_HOST_CALLS, f"{subject}, so {lack}; {remedy}")
    if not reader.has(PMU):
        remedy = "set aic_metrics=PipeUtilization (msprof: --aic-metrics=PipeUtilization)"
        yield note(ProblemKind.NO_COUNTERS, f"no counters, so what limits a kernel is unknown; {remedy}")


def _of_device(device: Device) -> Iterator[tuple[ProblemKind, str, int | None]]:
    if not device.is_measured:
        yield ProblemKind.NOT_MEASURED, _NOT_MEASURED, None
        return
    if not len(device.kernels):
        yield ProblemKind.NO_KERNELS, f"no kernel ran{' in the selected time' if device.period else ''}", None
    _ = device.tasks, device.collectives  # Reading them counts the impossible ones.
    left_out = device.impossible
    if n := max(left_out[TASKS.name], device.impossible_kernels) + left_out[COMM_OPS.name]:
        message = f"{counted(n, 'task')} with an impossible time left out"
        for row in device.whole.overlong[:1].to_pylist():
            name, length = (
                shortened(row["op_name"] or "a kernel", 48),
                duration(row["end_ns"] - row["start_ns"]),
            )
            message += f": {name} would last {length}, past later kernels of its own stream"
        yield ProblemKind.IMPOSSIBLE_TIMES, message, n
    yield from _distortions(device)
    dropped = (own for own in device.reader.dropped if own.device_id == device.device_id)
    n = sum(
        own.rows for own in dropped if (own.table, own.reason) == (OPS.name, reasons.NO_DEVICE_RECORD.name)
    )
    lost = [missing_kernels(None, n)] if n and not _is_recorded(device, ProblemKind.MISSING_KERNELS) else []
    yield from ((own.kind, own.message, own.count) for own in (*lost, *steps_without_work(device)))


def _distortions(device: Device) -> Iterator[tuple[ProblemKind, str, int | None]]:
    """What the profiler, or a later tool, has done to the figures."""
    if not device.has_timeline and device.reader.entry.has_start_times:
        message = (
            "kernels of one stream share their start times, as after a spreadsheet has rounded them, so only "
            "durations are known; use the original file"
        )
        yield ProblemKind.UNUSABLE_START_TIMES, message, len(device.whole.kernels)
    if n := device.counters[1]:
        message = (
            f"the counters of {counted(n, 'kernel')} are left out: their core time far exceeds the duration"
        )
        yield ProblemKind.IMPOSSIBLE_COUNTERS, message, n
    if (skew := device.clock_skew).ns:
        message = (
            f"the host's and the device's clocks disagree: {skew.early_kernels:,} of "
            f"{skew.launched_kernels:,} kernels start before their launch, by up to {duration(skew.ns)}, "
            "which is allowed for"
        )
        yield ProblemKind.CLOCK_SKEW, message, skew.early_kernels
    if floor := device.gap_floor_ns:
        has_switch = device.reader.entry.setup.switches.get("l2_cache") is True
        remedy = (
            "without l2_cache, the likely cause" if has_switch else "with fewer options, such as l2_cache"
        )
        message = (
            f"the profiler seems to pause for {duration(floor)} after each kernel; profile again {remedy}"
        )
        yield ProblemKind.PROFILER_OVERHEAD, message, None


def steps_without_work(device: Device) -> Iterator[Problem]:
    """Those between steps with work, unless the export, which knows less of steps, has told of them."""
    marks = device.recorded_marks
    if len(marks) < 2 or _is_recorded(device, ProblemKind.EMPTY_STEPS):
        return
    ids = ints(marks["step_id"])
    if device.reader.entry.source == "csv":  # It has no trace of such a step but the gap in the numbers.
        count, first_ids = gaps(ids)
    else:
        first_ids = ids[holes(np.isin(ids, ints(device.whole.steps["step_id"])))].tolist()
        count = len(first_ids)
    if count:
        yield empty_steps(None, count, first_ids)


def _is_recorded(device: Device, kind: ProblemKind) -> bool:
    return any(
        own.kind is kind and own.device_id in (None, device.device_id) for own in device.reader.problems
    )

"""Launches reconciled with executions: the table AscendTask."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..._tables.conform import UNSET_U32
from ..store import Loss
from .columns import Array, Columns, run_starts, take
from .entry_types import UNKNOWN, device_types, is_kernel
from .ids import NO_STREAM
from .launches import is_type, launch_parts, launches, task_types, wide
from .logs import executions, log_path
from .workspace import Workspace

_CLOCK_SLACK_NS = 1_000_000


def _own_parts(raw: Workspace) -> Columns:
    """The rows of `launch_parts` for this device, with their ids and their row as `part`."""
    tasks, parts = raw.host.once(launches), raw.host.once(launch_parts)
    own = tasks.only("stream task batch model_id")[parts.launch]
    own = own.plus(launch=parts.launch, context=parts.context, part=np.arange(len(parts)))
    return own[tasks.device[parts.launch] == raw.folder.device_id]


def matched(raw: Workspace) -> Columns:
    """The executions that are kept, each with its `part` and its `launch` if the host recorded one."""
    with raw.meanwhile(executions):
        parts = _own_parts(raw)
    runs = raw.once(executions)
    if raw.has_flips:
        index, key = Index(wide(parts, "stream batch task context")), wide(runs, "stream batch task context")
        row = index.first(key)
        unwanted = row != index.last(key)
        if (astray := _lacks_flips(runs, parts)).any():
            by_time = _by_time(raw, runs, parts)
            if moved := int((astray & (by_time != row)).sum()):
                message = (
                    "a record of a wrap of the task ids is missing, so "
                    f"{counted(moved, 'task')} had to be matched with their launches by time"
                )
                raw.warn(ProblemKind.UNMATCHED_RECORDS, log_path(raw), message, moved)
                row, unwanted = np.where(astray, by_time, row), unwanted & ~astray
                runs = runs.plus(batch=np.where(astray, take(parts.batch, row), runs.batch))
        count = int(unwanted.sum())
        message = f"{counted(count, 'task')} dropped because several launches have the same ids"
        raw.lose(Loss("tasks", reasons.AMBIGUOUS_LAUNCH, count), log_path(raw), message)
    else:
        row, unwanted = _in_turn(raw, runs, parts), np.zeros(len(runs), np.bool_)
        runs = runs.plus(batch=take(parts.batch, row, 0))
    if raw.folder.settings.text("dynamic") == "on":
        # As officially: a profiler that attaches to a running program sees a part of a graph's first run.
        opens = run_starts(row)
        first_replay = opens & ~np.roll(opens, -1) & (row != NO_ROW) & ~unwanted
        raw.lose(Loss("tasks", reasons.FIRST_REPLAY, int(first_replay.sum())))
        unwanted |= first_replay
    links = Columns(part=take(parts.part, row), launch=take(parts.launch, row)).narrowed()
    return runs.plus(**vars(links), kept=~unwanted)


def _lacks_flips(runs: Columns, parts: Columns) -> Array:
    """The executions on streams whose batches the two sides count differently, as when a file aged out."""
    last_batches = np.full((2, 2**16), NO_ROW, np.int32)
    for last, side in zip(last_batches, (runs, parts), strict=True):
        np.maximum.at(last, side.stream, side.batch)
    on_device, on_host = last_batches
    differs: Array = (on_device != on_host) & (on_host != NO_ROW)
    return differs[runs.stream]


def _by_time(raw: Workspace, runs: Columns, parts: Columns) -> Array:
    """The latest launch with the same ids. No queue is so long that they wrap around within it."""
    launched = raw.host.folder.host_counter.instants(raw.host.once(launches).time[parts.launch]).ns
    started = raw.folder.device_counter.instants(runs.start).ns
    index = Index(wide(parts, "stream task context"))
    row = index.last_up_to(wide(runs, "stream task context"), launched, started + _CLOCK_SLACK_NS)
    runs_again = ~run_starts(row) & (take(parts.model_id, row, UNSET_U32) == UNSET_U32)
    return np.where(runs_again, NO_ROW, row)


def _in_turn(raw: Workspace, runs: Columns, parts: Columns) -> Array:
    """Without batches, the n-th execution of some ids is their n-th launch, or a replay of a graph's."""
    index, key = Index(wide(parts, "stream task context")), wide(runs, "stream task context")
    row, last = index.claim(key, np.zeros(len(parts), np.int64)), index.last(key)
    row = np.where((row == NO_ROW) & (take(parts.model_id, last, UNSET_U32) != UNSET_U32), last, row)
    # A launch that is left over shows a lost execution, which would shift all later ones.
    shifted = (last != NO_ROW) & ~np.isin(last, row)
    return np.where(shifted, _by_time(raw, runs, parts), row) if shifted.any() else row


def monotonic_ns(raw: Workspace, counts: Array) -> arrays.Floats:
    """Device counts on the host's monotonic clock, as doubles like those that the parser stores."""
    clock = raw.folder.device_counter
    anchor_ns = clock.anchor_ns - raw.folder.wall_clock.offset_ns
    ns: arrays.Floats = (
        float(anchor_ns) + (counts - np.int64(clock.anchor_ticks)) / raw.folder.device_mhz * 1000
    )
    return ns


def ascend_task(raw: Workspace) -> pa.RecordBatch:
    """Executions in order of their start, and then the launches that have none."""
    runs, parts, tasks = raw.once(matched), _own_parts(raw), raw.host.once(launches)
    has_run = np.zeros(len(raw.host.once(launch_parts)) + 1, np.bool_)
    has_run[runs.part] = True
    idle = parts[~has_run[parts.part]]
    _reconcile(raw, runs, parts)
    kept = np.flatnonzero(runs.kept)
    # An envelope and its sub-task can start together; the key puts the sub-task first.
    runs = runs.only("stream task context batch launch type start end")[
        kept[np.argsort(runs.start[kept], kind="stable")]
    ]
    launch = np.append(runs.launch, idle.launch)
    start, never = monotonic_ns(raw, runs.start), np.full(len(idle), -1)
    unknown = arrays.repeated(UNKNOWN, len(launch))
    ids = {
        name: np.append(getattr(runs, name), getattr(idle, name))
        for name in ("stream", "task", "context", "batch")
    }
    return arrays.batch_of(
        **{f"{name}_id": column for name, column in ids.items()},
        model_id=take(tasks.model_id, launch, UNSET_U32),
        index_id=take(tasks.request, launch),
        connection_id=take(tasks.connection, launch),
        start_time=np.append(start, never),
        duration=np.append(monotonic_ns(raw, runs.end) - start, never),
        host_task_type=arrays.where_text(
            launch == NO_ROW, unknown, task_types(raw, take(tasks.type, launch), launch == NO_ROW)
        ),
        device_task_type=device_types(raw, np.append(runs.type, never)),
    )


def _reconcile(raw: Workspace, runs: Columns, parts: Columns) -> None:
    tasks = raw.host.once(launches)
    # A graph's kernels are submitted once, when it is loaded, and need not run at all.
    expected = is_type(raw, tasks, "KERNEL.*|FFTS_PLUS") & (tasks.model_id == UNSET_U32)
    expected &= tasks.device == raw.folder.device_id
    ran = np.zeros(len(tasks) + 1, np.bool_)
    ran[runs.launch] = True
    if missing := int((expected & ~ran[:-1]).sum()):
        launched = counted(int(expected.sum()), "kernel")
        message = f"no execution of {missing:,} of the {launched} that the host launched"
        raw.warn(ProblemKind.MISSING_KERNELS, log_path(raw), message, missing)
    # Work that was queued before the collection has no launch either, but it precedes all that has one.
    known = runs.launch != NO_ROW
    first_known = np.full(2**16, 2**63 - 1)
    np.minimum.at(first_known, runs.stream[known], runs.start[known])
    if known.any():  # Where only a launch tells the stream, it could be any.
        first_known[NO_STREAM] = first_known[first_known < 2**63 - 1].max(initial=0)
    late = (runs.start > first_known[runs.stream]) | (not len(parts))
    if strangers := int((~known & late & (runs.context == UNSET_U32) & is_kernel(raw, runs.type)).sum()):
        message = f"{counted(strangers, 'kernel')} ran without a record on the host"
        raw.warn(ProblemKind.UNMATCHED_RECORDS, log_path(raw), message, strangers)

"""Launches reconciled with executions: the table AscendTask."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._base.lookup import narrowed
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..._tables.conform import UNSET_U32
from ..store import Loss
from .columns import Array, Columns, concat, run_starts, take
from .entry_types import UNKNOWN, device_types, is_kernel
from .ids import NO_STREAM
from .launches import is_type, key_of, launch_parts, launches, task_types
from .logs import executions, log_path
from .windows import Batches, in_batches, picked
from .workspace import Workspace

_CLOCK_SLACK_NS = 1_000_000


def _own_parts(raw: Workspace) -> Columns:
    """The rows of `launch_parts` for this device, with their ids and their row as `part`."""
    tasks, parts = raw.host.once(launches), raw.host.once(launch_parts)
    part = narrowed(np.flatnonzero(tasks.device[parts.launch] == raw.folder.device_id))
    own = picked(raw, parts.only("launch context"), part).plus(part=part)
    return own.plus(**vars(tasks.only("stream task batch")[own.launch]))


def matched(raw: Workspace) -> Columns:
    """The executions in order of their start, and whether they are `kept`.

    Each has its row in `executions` as `execution`, and its `part` and `launch` if the host recorded one.
    """
    # Without any records of the host, the parser gives no tasks. Here they have the host type UNKNOWN.
    runs = _matched_by_key(raw)
    # An envelope and its sub-task can start together; the key puts the sub-task first.
    order = narrowed(np.argsort(runs.start, kind="stable"))
    return picked(raw, runs.without("key"), order).plus(execution=order)


def _matched_by_key(raw: Workspace) -> Columns:
    with raw.meanwhile(executions):
        parts = _own_parts(raw)
    runs = raw.once(executions)
    if raw.has_flips:
        index, key = (
            Index(key_of(parts, "stream task context batch")),
            key_of(runs, "stream task context batch"),
        )
        row = index.first(key)
        unwanted = take(index.is_shared(), row, False)
        del index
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
    part, launch = (narrowed(take(column, row)) for column in (parts.part, parts.launch))
    return runs.plus(part=part, launch=launch, kept=~unwanted)


def _lacks_flips(runs: Columns, parts: Columns) -> Array:
    """The executions on streams whose batches the two sides count differently, as when a file aged out."""
    last_batches = np.full((2, 2**16), NO_ROW, np.int32)
    for last, side in zip(last_batches, (runs, parts), strict=True):
        np.maximum.at(last, side.stream, side.batch)
    on_device, on_host = last_batches
    differs: Array = (on_device != on_host) & (on_host != NO_ROW)
    return differs[runs.stream]


def _is_in_graph(raw: Workspace, parts: Columns, rows: Array) -> Array:
    return take((raw.host.once(launches).model_id != UNSET_U32)[parts.launch], rows, False)


def _by_time(raw: Workspace, runs: Columns, parts: Columns) -> Array:
    """The latest launch with the same ids. No queue is so long that they wrap around within it."""
    launched = raw.host.folder.host_counter.instants(raw.host.once(launches).time[parts.launch]).ns
    started = raw.folder.device_counter.instants(runs.start).ns
    index = Index(key_of(parts, "stream task context"))
    row = index.last_up_to(key_of(runs, "stream task context"), launched, started + _CLOCK_SLACK_NS)
    runs_again = ~run_starts(row) & ~_is_in_graph(raw, parts, row)
    return np.where(runs_again, NO_ROW, row)


def _in_turn(raw: Workspace, runs: Columns, parts: Columns) -> Array:
    """Without batches, the n-th execution of some ids is their n-th launch, or a replay of a graph's."""
    index, key = Index(key_of(parts, "stream task context")), key_of(runs, "stream task context")
    row, last = index.claim(key, np.zeros(len(parts), np.int64)), index.last(key)
    row = np.where((row == NO_ROW) & _is_in_graph(raw, parts, last), last, row)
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


def ascend_task(raw: Workspace) -> Batches:
    """Executions in order of their start, and then the launches that have none."""
    runs, parts, tasks = raw.once(matched), raw.host.once(launch_parts), raw.host.once(launches)
    is_idle = np.append((tasks.device == raw.folder.device_id)[parts.launch], False)
    has_launches = bool(is_idle.any())
    is_idle[runs.part] = False
    idle = np.flatnonzero(is_idle)
    _reconcile(raw, runs, has_launches)

    def batch(rows: slice) -> pa.RecordBatch:
        ran = runs[rows][runs.kept[rows]]
        start = monotonic_ns(raw, ran.start)
        ran = ran.plus(start=start, duration=monotonic_ns(raw, ran.end) - start)
        own = parts[idle[max(0, rows.start - len(runs)) : max(0, rows.stop - len(runs))]]
        never = np.full(len(own), -1)
        own = own.plus(
            **vars(tasks.only("stream task batch")[own.launch]), start=never, duration=never, type=never
        )
        names = "stream task context batch launch start duration type"
        return _task_rows(raw, concat([ran.only(names), own.only(names)]))

    return in_batches(raw, len(runs) + len(idle), batch)


def _task_rows(raw: Workspace, runs: Columns) -> pa.RecordBatch:
    tasks, launch = raw.host.once(launches), runs.launch
    from_launch = Columns(
        model_id=take(tasks.model_id, launch, UNSET_U32),
        index_id=take(tasks.request, launch),
        connection_id=take(tasks.connection, launch),
    )
    return arrays.batch_of(
        **{f"{name}_id": column for name, column in vars(runs.only("stream task context batch")).items()},
        **vars(from_launch.narrowed()),
        start_time=runs.start,
        duration=runs.duration,
        host_task_type=arrays.where_text(
            launch == NO_ROW,
            arrays.repeated(UNKNOWN, len(launch)),
            task_types(raw, take(tasks.type, launch), launch == NO_ROW),
        ),
        device_task_type=device_types(raw, runs.type),
    )


def _reconcile(raw: Workspace, runs: Columns, has_launches: bool) -> None:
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
    late = (runs.start > first_known[runs.stream]) | (not has_launches)
    if strangers := int((~known & late & (runs.context == UNSET_U32) & is_kernel(raw, runs.type)).sum()):
        message = f"{counted(strangers, 'kernel')} ran without a record on the host"
        raw.warn(ProblemKind.UNMATCHED_RECORDS, log_path(raw), message, strangers)

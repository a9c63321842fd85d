"""The device's start and end logs, paired to executions."""

from pathlib import Path

import numpy as np

from ..._base.index import NO_ROW, Index
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..._tables.conform import UNSET_U32
from ..store import Loss
from . import layouts, scheduler
from .columns import Array, Columns, concat, first_at_least, run_starts, take
from .flips import batches
from .launches import launches, wide
from .layouts import Stream
from .scheduler import STREAM_MASK
from .slices import blocks_with_holes, read, stream_path
from .workspace import Workspace

SUB_TASK = 256
"""Added to the type of a sub-task, to tell it from that of a queue entry."""

_TASK_FUNCTIONS, _SUB_TASK_FUNCTIONS = (0, 1), (34, 35)
_PLACE_HOLDER, _EVENT_RECORD = 3, 4


def log_stream(raw: Workspace) -> Stream:
    return layouts.STARS_LOG if raw.folder.chip.has_stars else layouts.HWTS_LOG


def log_path(raw: Workspace) -> Path:
    return stream_path(raw, log_stream(raw).kind)


def _is_expanded(raw: Workspace) -> bool:
    """Only the host knows how the device packs its ids."""
    return 1 in read(raw, layouts.EXPAND_STREAM_SPEC).expanded[:1]


def unpacked_ids(raw: Workspace, s: Array, t: Array, may_swap: Array | bool = True) -> tuple[Array, Array]:
    """The stream and the task in the two packed words of a record."""
    if raw.host.once(_is_expanded):
        swapped = (s >= 0x8000) & may_swap
        return np.where(swapped, t, s) & 0x7FFF, np.where(swapped, t & 0x8000 | s & 0x7FFF, t)
    long_task, swapped = s & 0x1000 != 0, s & 0x3000 == 0x2000
    task = np.select([long_task, swapped], [s & 0xE000 | t & 0x1FFF, t & 0xF000 | s & 0x0FFF], t)
    return np.where(swapped, t, s) & STREAM_MASK, task


def packed_key(stream: Array, task: Array, context: Array) -> Array:
    key: Array = stream.astype(np.int64) << 48 | task.astype(np.int64) << 32 | context
    return key


def stars_sequence(header: Array) -> Array:
    return (header >> 6).astype(np.uint8) & 15


def numbering_gaps(raw: Workspace, stream: Stream, sequence: Array) -> Array:
    """The rows before which records are missing, by their numbers of 4 bits. They are reported."""
    steps = np.diff(sequence) & 15
    # A counter that never moves is not in use.
    rows = np.flatnonzero((steps != 1) & steps.any()) + 1
    if len(rows):
        message = f"{counted(len(rows), 'gap')} in the numbering of its records, so some are missing"
        raw.warn(ProblemKind.LOST_RECORDS, stream_path(raw, stream.kind), message)
    return rows


def _stars_logs(raw: Workspace, block: Array) -> Columns:
    header = block["header"].copy()
    function, entry_type = header & 0x3F, header >> 10
    may_swap = (entry_type != _PLACE_HOLDER) & (entry_type != _EVENT_RECORD)
    stream, task = unpacked_ids(raw, block["s"].copy(), block["t"].copy(), may_swap)
    of_sub_task = function >> 1 == _SUB_TASK_FUNCTIONS[0] >> 1
    return Columns(
        key=packed_key(stream, task, np.where(of_sub_task, block["context"], np.uint32(UNSET_U32))),
        time=block["count"].copy(),
        type=np.where(of_sub_task, block["sub_type"] + np.uint16(SUB_TASK), entry_type),
        is_end=function & 1 == 1,
        is_log=of_sub_task | (function <= _TASK_FUNCTIONS[1]),
        sequence=stars_sequence(header),
    )


def _hwts_logs(raw: Workspace, block: Array) -> Columns:
    kind = block["header"] & 7
    return Columns(
        key=packed_key(block["stream"] & STREAM_MASK, block["task"], np.full(len(block), UNSET_U32)),
        time=block["count"].copy(),
        type=block["type"].astype(np.uint16),
        is_end=kind == 1,
        is_log=kind <= 1,
        sequence=block["header"] >> 4,
    )


def _logs(raw: Workspace) -> Columns:
    """Logs are in the same `stretch` if no record is known to be lost between them."""
    decode = _stars_logs if raw.folder.chip.has_stars else _hwts_logs
    blocks, holes, count = [], [], 0
    for block, _, own_holes in blocks_with_holes(raw, log_stream(raw)):
        blocks.append(decode(raw, block))
        holes += [count + row for row in own_holes]
        count += len(block)
    records = concat(blocks.pop(0) for _ in range(len(blocks)))
    after_hole = np.zeros(count + 1, np.bool_)
    after_hole[holes] = after_hole[numbering_gaps(raw, log_stream(raw), records.sequence)] = True
    stretch = np.cumsum(after_hole[:-1], dtype=np.min_scalar_type(int(after_hole.sum())))
    logs = records.only("key time type is_end").plus(stretch=stretch)[records.is_log]
    if len(states := scheduler.task_states(raw)):
        states = states.plus(key=packed_key(states.stream, states.task, np.full(len(states), UNSET_U32)))
        states = states.only("key time type is_end").plus(stretch=np.zeros(len(states), np.uint8))
        logs = concat([logs, states[~np.isin(states.key, logs.key)]])
    return logs


def _partners(starts: Columns, ends: Columns) -> Array:
    """The row of each start's end. Both are sorted by key and time."""
    in_step = np.array_equal(starts.key, ends.key) and np.array_equal(starts.stretch, ends.stretch)
    if in_step and (starts.time <= ends.time).all():
        return np.arange(len(starts))
    opens_group = run_starts(starts.key)
    group, group_starts = np.cumsum(opens_group) - 1, np.flatnonzero(opens_group)
    low, high = np.searchsorted(ends.key, starts.key), np.searchsorted(ends.key, starts.key, "right")
    end_times = np.append(ends.time, 0)
    in_turn = np.minimum(low + np.arange(len(starts)) - group_starts[group], len(ends))
    complete = (np.bincount(group)[group] == high - low) & (starts.time <= end_times[in_turn])
    complete &= starts.stretch == np.append(ends.stretch, 0)[in_turn]
    complete = np.bincount(group, ~complete)[group] == 0
    # Where logs were lost, a start takes the first end that follows it, unless the next start comes first.
    following = first_at_least(ends.time, low, high, starts.time)
    overtaken = ~np.roll(opens_group, -1) & (np.roll(starts.time, -1) <= end_times[following])
    return np.where(complete, in_turn, np.where(overtaken, NO_ROW, following))


def _may_run_again(raw: Workspace, keys: Array, starts: Columns, ends: Columns) -> Array:
    """All but the tasks that the host launched once, outside a graph, and whose ids are logged once."""
    tasks = raw.host.once(launches)
    tasks = tasks.only("stream task model_id")[tasks.device == raw.folder.device_id]
    index, ids = Index(wide(tasks, "stream task")), [keys >> 48, keys >> 32 & 0xFFFF]
    launch = index.first(ids)
    again: Array = (launch != index.last(ids)) | (take(tasks.model_id, launch) != UNSET_U32)
    for logs in (starts, ends):
        again |= np.searchsorted(logs.key, keys, "right") - np.searchsorted(logs.key, keys) > 1
    return again


def executions(raw: Workspace) -> Columns:
    """Sorted by `key` and `start`. Times are counts of the device's clock."""
    logs = _logs(raw)
    scheduler.report_undecoded(raw)
    starts, ends = (side.sorted_by(side.key, side.time) for side in (logs[~logs.is_end], logs[logs.is_end]))
    partners = _partners(starts, ends)
    # The end after a hole may be that of a later run, whose start was lost with this one's end.
    if len(across := np.flatnonzero((partners != NO_ROW) & (take(ends.stretch, partners) != starts.stretch))):
        partners[across[_may_run_again(raw, starts.key[across], starts, ends)]] = NO_ROW
    paired = partners != NO_ROW
    for lacking, reason, count in (
        ("end log", reasons.LOST_END_LOG, len(starts) - int(paired.sum())),
        ("start log", reasons.LOST_START_LOG, len(ends) - int(paired.sum())),
    ):
        message = f"{counted(count, 'task')} dropped because the {lacking} is missing"
        raw.lose(Loss("tasks", reason, count), log_path(raw), message)
    starts = starts[paired]
    ids = Columns(
        stream=(starts.key >> 48).astype(np.uint16),
        task=(starts.key >> 32).astype(np.uint16),
        time=starts.time,
    )
    batch, is_sub_task = np.zeros(len(ids), np.int32), starts.type >= SUB_TASK
    for chosen in (is_sub_task, ~is_sub_task):
        batch[chosen] = batches(ids[chosen], scheduler.flips(raw), on_host=False)
    return ids.only("stream task").plus(
        key=starts.key,
        context=starts.key.astype(np.uint32),
        batch=batch,
        type=starts.type,
        start=starts.time,
        end=ends.time[partners[paired]],
    )

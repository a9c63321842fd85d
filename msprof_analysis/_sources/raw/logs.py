"""The device's start and end logs, paired to executions."""

from pathlib import Path

import numpy as np

from ..._base.index import NO_ROW, Index
from ..._tables.conform import UNSET_U32
from . import layouts, scheduler
from .columns import Array, Columns, concat, take
from .entry_types import SUB_TASK
from .flips import batches
from .ids import packed_key, streams_of, unpacked_ids
from .launches import key_of, launches
from .layouts import Stream
from .pairing import in_stretches, partners, report_unpaired, stars_sequence, starts_and_ends
from .scheduler import STREAM_MASK
from .skipped import report_unknown
from .slices import stream_path
from .windows import picked
from .workspace import Workspace

FUSION_FUNCTIONS = (22, 23)

_TASK_FUNCTIONS, _SUB_TASK_FUNCTIONS = (0, 1), (34, 35)
_PLACE_HOLDER, _EVENT_RECORD = 3, 4


def log_stream(raw: Workspace) -> Stream:
    if raw.folder.chip.is_950_generation:
        return layouts.STARS_LOG_950
    return layouts.STARS_LOG if raw.folder.chip.has_stars else layouts.HWTS_LOG


def log_path(raw: Workspace) -> Path:
    return stream_path(raw, log_stream(raw).kind)


def _stars_logs(raw: Workspace, block: Array) -> Columns:
    header = block["header"].copy()
    function, entry_type = (header & 0x3F).astype(np.uint8), header >> 10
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
        function=function,
    )


def _stars_950_logs(raw: Workspace, block: Array) -> Columns:
    header = block["header"].copy()
    function = (header & 0x3F).astype(np.uint8)
    return Columns(
        key=block["task"].astype(np.int64),
        time=block["count"].copy(),
        type=header >> 10,
        is_end=function & 1 == 1,
        is_log=function <= _TASK_FUNCTIONS[1],
        sequence=stars_sequence(header),
        function=function,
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
    stream = log_stream(raw)
    if stream is layouts.STARS_LOG_950:
        records = in_stretches(raw, stream, _stars_950_logs)
        report_unknown(raw, stream, "function", records.function, (*_TASK_FUNCTIONS, *FUSION_FUNCTIONS))
    elif stream is layouts.STARS_LOG:
        records = in_stretches(raw, stream, _stars_logs)
        report_unknown(raw, stream, "function", records.function[~records.is_log])
    else:
        records = in_stretches(raw, stream, _hwts_logs)
    logs = records.only("key time type is_end stretch")[records.is_log]
    if len(states := scheduler.task_states(raw)):
        states = states.plus(key=packed_key(states.stream, states.task, np.full(len(states), UNSET_U32)))
        states = states.only("key time type is_end").plus(stretch=np.zeros(len(states), np.uint8))
        logs = concat([logs, states[~np.isin(states.key, logs.key)]])
    return logs


def _ids(raw: Workspace, keys: Array) -> Columns:
    if raw.folder.chip.is_950_generation:
        context = np.full(len(keys), UNSET_U32, np.uint32)
        return Columns(stream=streams_of(raw, keys), task=keys.astype(np.uint32), context=context)
    stream, task = (keys >> 48).astype(np.uint16), (keys >> 32).astype(np.uint16)
    return Columns(stream=stream, task=task, context=keys.astype(np.uint32))


def _may_run_again(raw: Workspace, keys: Array, starts: Columns, ends: Columns) -> Array:
    """All but the tasks that the host launched once, outside a graph, and whose ids are logged once."""
    tasks = raw.host.once(launches)
    tasks = tasks.only("stream task model_id")[tasks.device == raw.folder.device_id]
    index, ids = Index(key_of(tasks, "stream task")), key_of(_ids(raw, keys), "stream task")
    launch = index.first(ids)
    again: Array = (launch != index.last(ids)) | (take(tasks.model_id, launch) != UNSET_U32)
    for logs in (starts, ends):
        again |= np.searchsorted(logs.key, keys, "right") - np.searchsorted(logs.key, keys) > 1
    return again


def executions(raw: Workspace) -> Columns:
    """Sorted by `key` and `start`. Times are counts of the device's clock."""
    # On the 310P and 910A the parser makes a task with a meaningless start from an end log alone. It also
    # pairs a replay's start before a hole with a later replay's end. Here both count as lost.
    starts, ends = starts_and_ends(raw, _logs(raw))
    scheduler.report_undecoded(raw)
    end = partners(raw, starts, ends)
    # The end after a hole may be that of a later run, whose start was lost with this one's end.
    if len(across := np.flatnonzero((end != NO_ROW) & (take(ends.stretch, end) != starts.stretch))):
        end[across[_may_run_again(raw, starts.key[across], starts, ends)]] = NO_ROW
    paired = end != NO_ROW
    count = int(paired.sum())
    report_unpaired(raw, log_stream(raw), "tasks", "task", len(starts) - count, len(ends) - count)
    end_times = raw.keep(ends.time[end[paired]])
    del ends, end
    starts = picked(raw, starts.only("key time type"), np.flatnonzero(paired))
    ids = raw.keep(_ids(raw, starts.key))
    timed = ids.only("stream task").plus(time=starts.time)
    batch, is_sub_task = np.zeros(len(ids), np.int32), starts.type >= SUB_TASK
    for chosen in (is_sub_task, ~is_sub_task):
        batch[chosen] = batches(timed[chosen], scheduler.flips(raw), on_host=False)
    return ids.plus(key=starts.key, batch=batch, type=starts.type, start=starts.time, end=end_times)

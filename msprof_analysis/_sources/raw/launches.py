"""The tasks that the host submitted, and the table HostTask."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index, occurrence
from ..._base.problems import ProblemKind
from ..._tables import reasons
from ..._tables.conform import UNSET_U32
from ..store import Loss
from . import layouts
from .calls import calls, is_step_info
from .columns import Array, Columns, concat, enum, is_among, spread, take
from .details import context_ids, context_ranges
from .flips import batches
from .nesting import Nesting
from .slices import read, stream_path
from .strings import hashes, type_codes, type_names, unhashed
from .vocabulary import RUNTIME
from .windows import Batches, by_window, in_batches, in_order, picked, windows
from .workspace import Workspace

_FLIP, _MAINTENANCE = 98, 6
_DPU = 1
_WITH_SUB_TASKS = "KERNEL_(AICORE|AIVEC|MIX_AIC|MIX_AIV|SIMT)|FFTS_PLUS"


def is_type(raw: Workspace, tasks: Columns, pattern: str) -> Array:
    return is_among(tasks.type, type_codes(raw, RUNTIME, pattern))


def task_types(raw: Workspace, types: Array, missing: Array | None = None) -> pa.Array:
    return enum(types.view("u8"), type_names(raw, RUNTIME), missing)


def _submitted(raw: Workspace) -> Columns:
    has_unique_ids = raw.folder.chip.is_950_generation
    records = read(raw, layouts.TASK_TRACK_950 if has_unique_ids else layouts.TASK_TRACK)
    rows = np.flatnonzero((records.device >> 12 != _DPU) & (records.type != _MAINTENANCE))
    rows = in_order(rows, records.time)
    is_flip = (records.type == _FLIP)[rows]
    flips, tasks = records[rows[is_flip]], picked(raw, records, rows[~is_flip])
    del records, rows
    if has_unique_ids:
        return tasks.plus(batch=np.zeros(len(tasks), np.int32))
    if not raw.has_flips:
        return tasks.plus(batch=tasks.flip.astype(np.int32))
    return tasks.plus(batch=batches(_by_device_and_stream(tasks), _by_device_and_stream(flips), on_host=True))


def _by_device_and_stream(records: Columns) -> Columns:
    return records.only("time task").plus(stream=records.device.astype(np.uint32) << 16 | records.stream)


def launches(raw: Workspace) -> Columns:
    """In order of time, with the calls that hold them."""
    tasks, spans = _submitted(raw), raw.once(calls)
    if len(tasks) and not len(spans):
        message = "no host calls, so kernels lack their descriptions and collectives are not found"
        raw.warn(ProblemKind.NOT_COLLECTED, stream_path(raw, layouts.API.kind), message)
    tasks = raw.keep(tasks.plus(**vars(raw.once(Nesting).ancestors(raw, tasks))))
    lccl = np.array(
        [key for key, name in raw.once(hashes).items() if name.startswith("Lccl") and key < 2**64], "u8"
    )
    is_operator = ~is_step_info(raw, spans) & ~np.isin(spans.item, lccl)
    computes, is_ffts_plus = is_type(raw, tasks, "KERNEL.*|STARS_COMMON"), is_type(raw, tasks, "FFTS_PLUS")
    in_collective = tasks.communication != NO_ROW
    is_compute = take(is_operator, tasks.node, False) & (computes | is_ffts_plus & ~in_collective)
    captured_models = _captured_models(raw)

    def from_calls(own: Columns) -> Columns:
        call = np.where(own.is_compute | (own.communication != NO_ROW), own.node, own.innermost)
        return Columns(
            model_id=np.where(own.model == NO_ROW, captured_models(own), take(spans.item, own.model)),
            request=take(spans.request, own.model),
            connection=np.where(call == NO_ROW, -1, call + 1),
        )

    tasks = tasks.plus(is_compute=is_compute)
    tasks = tasks.plus(**vars(by_window(raw, tasks, from_calls).narrowed()))
    orphaned = in_collective & (tasks.node == NO_ROW)
    raw.lose(Loss("host_tasks", reasons.OUTSIDE_OPERATOR, int(orphaned.sum())))
    return picked(raw, tasks.without("innermost model flip aging"), np.flatnonzero(~orphaned))


def _captured_models(raw: Workspace) -> Callable[[Columns], Array]:
    """The n-th graph that is captured on a stream owns that stream's n-th batch."""
    records = read(raw, layouts.CAPTURE_STREAM_INFO)
    starts = records[records.status == 0]
    if not len(starts):
        return lambda tasks: np.full(len(tasks), UNSET_U32)
    starts = starts.sorted_by(starts.time)
    whole = key_of(starts, "device stream model origin time")
    starts = starts[Index(whole).first(whole) == np.arange(len(starts))]
    stream = key_of(starts, "device stream")
    captures = Index([*stream, occurrence(Index(stream).first(stream))])

    def models_of(tasks: Columns) -> Array:
        row = captures.first(key_of(tasks, "device stream batch"))
        return np.where(tasks.time >= take(starts.time, row, 2**63 - 1), take(starts.model, row), UNSET_U32)

    return models_of


def key_of(records: Columns, names: str) -> list[Array]:
    """Columns as the parts of an `Index` key, which must fit in int64."""
    parts = vars(records.only(names)).values()
    return [part.view(np.int64) if part.dtype == np.uint64 else part for part in parts]


def launch_parts(raw: Workspace) -> Columns:
    """A row for each `context` of each `launch`. One with sub-tasks also has a row as their `envelope`."""
    tasks = raw.once(launches)
    return concat(_parts_of(raw, tasks[rows], rows.start) for rows in windows(raw, len(tasks)))


def _parts_of(raw: Workspace, tasks: Columns, first_row: int) -> Columns:
    of_nodes, _, ids = raw.once(context_ids)
    lists_ids = tasks.is_compute & is_type(raw, tasks, _WITH_SUB_TASKS)
    record = of_nodes.latest(np.where(lists_ids, tasks.node, NO_ROW))
    listed = take(of_nodes.records.count, record, 0)
    low, in_range = context_ranges(raw, np.where(tasks.is_compute, NO_ROW, tasks.communication))
    sub_tasks = listed + in_range
    launch, number = spread(sub_tasks + 1)
    context = np.full(len(launch), UNSET_U32, np.uint32)
    is_other = ~tasks.is_compute & (tasks.communication == NO_ROW)
    if not raw.folder.chip.is_950_generation:
        context[(is_other & is_type(raw, tasks, "KERNEL_MIX_AI[CV]"))[launch]] = 0
    rows = np.flatnonzero(number < listed[launch])
    context[rows] = ids[of_nodes.records.first[record[launch[rows]]] + number[rows]]
    rows = np.flatnonzero(number < in_range[launch])
    context[rows] = low[launch[rows]] + number[rows]
    envelope = (number > 0) & (number == sub_tasks[launch])
    return Columns(launch=launch + first_row, context=context, envelope=envelope).narrowed()


def host_task(raw: Workspace) -> Batches:
    parts = raw.once(launch_parts)
    return in_batches(raw, len(parts), lambda rows: _host_task_rows(raw, parts[rows]))


def _host_task_rows(raw: Workspace, parts: Columns) -> pa.RecordBatch:
    names = "device stream task batch model_id request connection time thread type kernel"
    tasks = raw.once(launches).only(names)[parts.launch]
    return arrays.batch_of(
        device_id=tasks.device,
        stream_id=tasks.stream,
        task_id=tasks.task,
        batch_id=tasks.batch,
        context_ids=parts.context,
        model_id=tasks.model_id,
        request_id=tasks.request,
        connection_id=tasks.connection,
        timestamp=tasks.time,
        thread_id=tasks.thread,
        task_type=task_types(raw, tasks.type),
        kernel_name=unhashed(raw, tasks.kernel, missing=tasks.kernel == 0),
    )

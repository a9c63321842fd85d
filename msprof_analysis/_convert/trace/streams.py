"""The spans on a device's streams: tasks, markers and the turns of fused kernels."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, int_columns, span, take_column
from ..._base.index import NO_ROW, Index
from ..._tables import Table
from ..._tables.communication import KFC_TURNS
from ..._tables.graphs import LOGICAL_STREAMS
from ..._tables.markers import DEVICE_MARKERS, MARKERS
from ..._tables.memory import MEMORY_COPIES
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from ..._view import LAUNCH_KEY, TASK_KEY, Device, same_executions
from .links import COPY
from .model import (
    PLACE_ARGS,
    Columns,
    Flow,
    Spans,
    all_rows,
    args_of,
    joined_text,
    numbered,
    or_no_id,
)

PROCESS = "Ascend Hardware"
TABLES = (TASKS, OPS, AUXILIARY_OPS, DEVICE_MARKERS, KFC_TURNS)

_IDS = (*TASK_KEY, "model_id", "connection_id")
_DESCRIPTION = ("op_name", "task_type", "grid_dim", "block_dim")


def spans_of(device: Device, all_arrows: bool = True) -> Iterator[Spans]:
    """Officially arrows lead only to kernels and copies, and not to events or the steps of collectives."""
    yield _tasks(device, all_arrows)
    yield _markers(device)
    turns = device.timed(KFC_TURNS, ["phase", "turn", *PLACE_ARGS.values()])
    names = joined_text(turns["phase"], " ", turns["turn"])
    yield _on_streams(device, turns, names, args_of(turns, PLACE_ARGS), {})


def _on_streams(
    device: Device, rows: pa.RecordBatch, names: pa.Array, args: Columns, arrivals: Mapping[Flow, Ints]
) -> Spans:
    streams = arrays.ints(rows["stream_id"])
    graphs = device.whole.read(LOGICAL_STREAMS, ["stream_id", "logical_stream_id"])
    mapped = Index([arrays.ints(graphs["stream_id"])]).first([streams])
    logical = arrays.ints(take_column(graphs["logical_stream_id"], mapped))
    tracks = np.where(logical < 0, streams, logical)
    return Spans(PROCESS, tracks, numbered("Stream"), *span(rows), names, args, arrivals=arrivals)


def _tasks(device: Device, all_arrows: bool) -> Spans:
    rows = _described_tasks(device)  # No selection changes which task stands for which.
    rows = arrays.filter(rows, device.is_selected(TASKS, rows))
    copies = device.whole.read(MEMORY_COPIES, [*TASK_KEY, "size_bytes", "direction"])
    args = {
        "Model Id": or_no_id(rows["model_id"]),
        "Task Type": rows["task_type"],
        **args_of(rows, PLACE_ARGS),
        "Batch Id": rows["batch_id"],
        "Subtask Id": or_no_id(rows["context_id"]),
        "connection_id": rows["connection_id"],
        "Grid Dim": rows["grid_dim"],
        "Block Dim": rows["block_dim"],
    }
    if len(copies):
        copy = Index(int_columns(copies, TASK_KEY)).first(int_columns(rows, TASK_KEY))
        sizes, (starts, ends) = take_column(copies["size_bytes"], copy), span(rows)
        args["size(B)"], args["operation"] = sizes, take_column(copies["direction"], copy)
        args["bandwidth(GB/s)"] = arrays.from_numpy(arrays.floats(sizes) / _nan_for_zero(ends - starts))
    connections = arrays.ints(rows["connection_id"])
    if not all_arrows:
        connections = np.where(_is_launched(device, rows), connections, NO_ROW)
    arrivals = dict.fromkeys([Flow.LAUNCH, Flow.OPERATOR], connections)
    return _on_streams(device, rows, rows["op_name"], args, arrivals)


def launched_tasks(device: Device) -> pa.RecordBatch:
    """The kernels and the copies, selected or not."""
    tasks = _described_tasks(device)
    return arrays.filter(tasks, _is_launched(device, tasks))


def _is_launched(device: Device, tasks: pa.RecordBatch) -> arrays.Mask:
    """A collective stands for its own tasks."""
    collectives = arrays.ints(device.whole.collectives["connection_id"])
    is_work = arrays.bools(tasks["is_op"]) | arrays.matches(tasks["task_type"], COPY)
    return is_work & ~np.isin(arrays.ints(tasks["connection_id"]), collectives)


def _nan_for_zero(values: Ints) -> arrays.Floats:
    return np.where(values == 0, np.nan, values)


def _described_tasks(device: Device) -> pa.RecordBatch:
    """All kernels, and then the tasks that are none. A CSV has only the former."""
    ops = arrays.concat(_described(device, table) for table in (OPS, AUXILIARY_OPS))
    tasks = all_rows(device, TASKS, [*_IDS, "task_type", "host_task_type", "device_task_type"])
    is_op = np.not_equal(same_executions(tasks, ops), NO_ROW)
    tasks = arrays.filter(tasks, ~(is_op | _stands_for_subtasks(tasks)))
    host_type, device_type = tasks["host_task_type"], tasks["device_task_type"]
    names = arrays.where_text(arrays.is_any(host_type, "FFTS_PLUS", "UNKNOWN"), device_type, host_type)
    # A trace that was read has no host types, and shows the device's where its name is another.
    shows_device_type = arrays.is_any(host_type, "MEMCPY_ASYNC", None) & ~arrays.is_null(device_type)
    tasks = arrays.with_columns(
        tasks,
        op_name=arrays.coalesce(names, tasks["task_type"]),
        task_type=arrays.where_text(shows_device_type, device_type, tasks["task_type"]),
        **dict.fromkeys(["grid_dim", "block_dim"], pa.nulls(len(tasks), arrays.TEXT)),
        is_op=np.zeros(len(tasks), np.bool_),
    )
    parts = [ops, tasks.select(ops.schema.names)]
    del ops, tasks  # So that each column is freed once it is joined.
    return arrays.concat(parts.pop(0) for _ in range(2))


def _described(device: Device, table: Table) -> pa.RecordBatch:
    ops = all_rows(device, table, [*_IDS, *_DESCRIPTION, "kernel_name", "resolved_task_type"])
    return arrays.with_columns(
        ops.drop_columns(["kernel_name", "resolved_task_type"]),
        op_name=arrays.coalesce(ops["op_name"], ops["kernel_name"], ops["resolved_task_type"]),
        task_type=arrays.coalesce(ops["task_type"], ops["resolved_task_type"]),
        is_op=np.ones(len(ops), np.bool_),
    )


def _stands_for_subtasks(tasks: pa.RecordBatch) -> arrays.Mask:
    """Such a task would show the time of its sub-tasks twice."""
    is_whole, (starts, ends) = arrays.is_null(tasks["context_id"]), span(tasks)
    parts = np.flatnonzero(~is_whole)
    if not len(parts):
        return np.zeros(len(starts), np.bool_)
    parts, key = parts[np.argsort(starts[parts])], int_columns(tasks, LAUNCH_KEY)
    # Ids repeat, so a sub-task must also start within the task.
    last = Index([ids[parts] for ids in key]).last_up_to(key, starts[parts], ends)
    has_parts: arrays.Mask = (last != NO_ROW) & (starts[parts[last]] >= starts)
    return is_whole & has_parts


def _markers(device: Device) -> Spans:
    rows = device.timed(DEVICE_MARKERS, ["connection_id", *PLACE_ARGS.values()])
    on_host = device.reader.read(MARKERS, ["connection_id", "message"])
    on_host = arrays.filter(on_host, ~arrays.is_null(on_host["connection_id"]))
    connections = arrays.ints(rows["connection_id"])
    names = take_column(
        on_host["message"], Index([arrays.ints(on_host["connection_id"])]).first([connections])
    )
    return _on_streams(device, rows, names, args_of(rows, PLACE_ARGS), {Flow.MARKER: connections})

"""The spans on a device's streams: tasks, markers and the turns of fused kernels."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.index import NO_ROW, Index
from ..._tables.communication import KFC_TURNS
from ..._tables.graphs import LOGICAL_STREAMS
from ..._tables.markers import DEVICE_MARKERS, MARKERS
from ..._tables.memory import MEMORY_COPIES
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from .model import (
    PLACE_ARGS,
    Columns,
    Flow,
    Spans,
    args_of,
    first_known,
    joined_text,
    numbered,
    or_no_id,
    times,
)
from .side import Side, at_rows, kept

PROCESS = "Ascend Hardware"
TABLES = (TASKS, OPS, AUXILIARY_OPS, DEVICE_MARKERS, KFC_TURNS)

_LAUNCH_KEY = ("stream_id", "batch_id", "task_id")
_KEY = (*_LAUNCH_KEY, "context_id")
_IDS = (*_KEY, "model_id", "connection_id")
_DESCRIPTION = ("op_name", "task_type", "grid_dim", "block_dim")


def spans_of(device: Side) -> Iterator[Spans]:
    yield _tasks(device)
    yield _markers(device)
    turns = device.timed(KFC_TURNS, ["phase", "turn", *PLACE_ARGS.values()])
    names = joined_text(turns["phase"], " ", turns["turn"])
    yield _on_streams(device, turns, names, args_of(turns, PLACE_ARGS), {})


def _key(rows: Columns, names: tuple[str, ...]) -> list[Ints]:
    return [arrays.ints(rows[name]) for name in names]


def _on_streams(
    device: Side, rows: Columns, names: pa.Array, args: Columns, arrivals: Mapping[Flow, Ints]
) -> Spans:
    streams = arrays.ints(rows["stream_id"])
    graphs = device.read(LOGICAL_STREAMS, ["stream_id", "logical_stream_id"])
    mapped = Index(_key(graphs, ("stream_id",))).first([streams])
    logical = arrays.ints(at_rows(graphs["logical_stream_id"], mapped))
    tracks = np.where(logical < 0, streams, logical)
    return Spans(PROCESS, tracks, numbered("Stream"), *times(rows), names, args, arrivals=arrivals)


def _tasks(device: Side) -> Spans:
    rows = _described_tasks(device)
    copies = device.read(MEMORY_COPIES, [*_KEY, "size_bytes", "direction"])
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
    if len(copies["size_bytes"]):
        copy = Index(_key(copies, _KEY)).first(_key(rows, _KEY))
        sizes, (starts, ends) = at_rows(copies["size_bytes"], copy), times(rows)
        args["size(B)"], args["operation"] = sizes, at_rows(copies["direction"], copy)
        args["bandwidth(GB/s)"] = arrays.from_numpy(arrays.floats(sizes) / _nan_for_zero(ends - starts))
    arrivals = dict.fromkeys([Flow.LAUNCH, Flow.OPERATOR], arrays.ints(rows["connection_id"]))
    return _on_streams(device, rows, rows["op_name"], args, arrivals)


def _nan_for_zero(values: Ints) -> arrays.Floats:
    return np.where(values == 0, np.nan, values)


def _described_tasks(device: Side) -> Columns:
    """The kernels, and then the tasks that are none. A CSV has only the former."""
    columns = [*_IDS, *_DESCRIPTION, "kernel_name", "resolved_task_type"]
    ops = _joined(device.timed(OPS, columns), device.timed(AUXILIARY_OPS, columns))
    resolved = ops.pop("resolved_task_type")
    ops["op_name"] = first_known(ops["op_name"], ops.pop("kernel_name"), resolved)
    ops["task_type"] = first_known(ops["task_type"], resolved)

    tasks = device.timed(TASKS, [*_IDS, "task_type", "host_task_type", "device_task_type"])
    tasks = kept(tasks, ~(_is_among(tasks, ops) | _stands_for_subtasks(tasks)))
    host_type, device_type = tasks["host_task_type"], tasks["device_task_type"]
    names = arrays.where_text(arrays.is_any(host_type, "FFTS_PLUS", "UNKNOWN", None), device_type, host_type)
    nothing = pa.nulls(len(names), arrays.TEXT)
    tasks |= {"op_name": first_known(names, tasks["task_type"]), "grid_dim": nothing, "block_dim": nothing}
    is_copy = arrays.is_any(host_type, "MEMCPY_ASYNC") & ~arrays.is_null(device_type)
    tasks["task_type"] = arrays.where_text(is_copy, device_type, tasks["task_type"])
    return _joined(ops, tasks)


def _joined(rows: Columns, more: Columns) -> Columns:
    return {name: pa.concat_arrays([rows.pop(name), more[name]]) for name in list(rows)}


def _is_among(tasks: Columns, ops: Columns) -> arrays.Mask:
    """The start nearly always tells, and is far quicker to look up than the whole key."""
    row = Index(_key(ops, ("start_ns",))).first(_key(tasks, ("start_ns",)))
    found: arrays.Mask = row != NO_ROW
    differs = np.zeros(len(row), np.bool_)
    for name in _KEY if found.any() else ():
        differs |= arrays.ints(ops[name])[row] != arrays.ints(tasks[name])
    if (unsure := found & differs).any():
        whole_key, asked = ("start_ns", *_KEY), kept(tasks, unsure)
        rivals = kept(ops, np.isin(arrays.ints(ops["start_ns"]), arrays.ints(asked["start_ns"])))
        found[unsure] = Index(_key(rivals, whole_key)).has(_key(asked, whole_key))
    return found


def _stands_for_subtasks(tasks: Columns) -> arrays.Mask:
    """Such a task would show the time of its sub-tasks twice."""
    is_whole, (starts, ends) = arrays.is_null(tasks["context_id"]), times(tasks)
    parts = np.flatnonzero(~is_whole)
    if not len(parts):
        return np.zeros(len(starts), np.bool_)
    parts, key = parts[np.argsort(starts[parts])], _key(tasks, _LAUNCH_KEY)
    # Ids repeat, so a sub-task must also start within the task.
    last = Index([ids[parts] for ids in key]).last_up_to(key, starts[parts], ends)
    has_parts: arrays.Mask = (last != NO_ROW) & (starts[parts[last]] >= starts)
    return is_whole & has_parts


def _markers(device: Side) -> Spans:
    rows = device.timed(DEVICE_MARKERS, ["connection_id", *PLACE_ARGS.values()])
    on_host = device.read(MARKERS, ["connection_id", "message"])
    on_host = kept(on_host, ~arrays.is_null(on_host["connection_id"]))
    connections = arrays.ints(rows["connection_id"])
    names = at_rows(on_host["message"], Index(_key(on_host, ("connection_id",))).first([connections]))
    return _on_streams(device, rows, names, args_of(rows, PLACE_ARGS), {Flow.MARKER: connections})

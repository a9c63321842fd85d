"""The spans of collectives and their steps, and how they overlap with compute."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._analysis import overlap
from ..._base import arrays
from ..._base.arrays import Ints, span
from ..._tables.communication import COMM_OPS, COMM_STEPS
from ..._view import Device
from .model import (
    Flow,
    Spans,
    args_of,
    or_no_id,
)

TABLES = (COMM_OPS, COMM_STEPS)

_PROCESS = "Communication"
_OP_ARGS = {
    "rank_size": "rank_size",
    "connection_id": "connection_id",
    "data_type": "data_type",
    "alg_type": "alg_type",
    "count": "element_count",
}
_STEP_ARGS = {
    "notify_id": "notify_id",
    "stream id": "stream_id",
    "task id": "task_id",
    "context id": "context_id",
    "task type": "step_type",
    "src rank": "local_rank",
    "dst rank": "remote_rank",
    "transport type": "transport_type",
    "size(Byte)": "size_bytes",
    "data type": "data_type",
    "link type": "link_type",
}
_OVERLAP_TRACKS = ("Computing", "Communication", "Communication(Not Overlapped)", "Free")


def spans_of(device: Device) -> Iterator[Spans]:
    common = ["op_name", "group_name", "model_id"]
    ops = device.timed(COMM_OPS, [*common, "relayed", "retried", *_OP_ARGS.values()])
    facts = ["plane_id", "estimated_duration_ns", "bandwidth_bytes_per_s"]
    steps = device.timed(COMM_STEPS, [*common, *facts, *_STEP_ARGS.values()])
    op_tracks, step_tracks, names = _tracks(ops, steps)

    args = {"model id": or_no_id(ops["model_id"]), **args_of(ops, _OP_ARGS)}
    args |= {"relay": _yes_or_no(ops["relayed"]), "retry": _yes_or_no(ops["retried"])}
    arrivals = dict.fromkeys([Flow.LAUNCH, Flow.OPERATOR], arrays.ints(ops["connection_id"]))
    yield Spans(_PROCESS, op_tracks, names.__getitem__, *span(ops), ops["op_name"], args, arrivals=arrivals)

    args = {"model id": or_no_id(steps["model_id"]), **args_of(steps, _STEP_ARGS)}
    args["duration estimated(us)"] = arrays.from_numpy(arrays.floats(steps["estimated_duration_ns"]) / 1e3)
    args["bandwidth(GB/s)"] = arrays.from_numpy(arrays.floats(steps["bandwidth_bytes_per_s"]) / 1e9)
    step_names = arrays.coalesce(steps["step_type"], steps["op_name"])
    yield Spans(_PROCESS, step_tracks, names.__getitem__, *span(steps), step_names, args)


def _yes_or_no(flags: pa.Array) -> pa.Array:
    return arrays.text(arrays.strings(["no", "yes"]), flags.cast(pa.int32()))


def _tracks(ops: pa.RecordBatch, steps: pa.RecordBatch) -> tuple[Ints, Ints, dict[int, str]]:
    """The tids of both, and their names. Each group is followed by its planes."""
    groups = pa.concat_arrays([_group_titles(ops), _group_titles(steps)])
    titles = groups.dictionary.to_pylist()
    op_count = len(ops)
    levels = np.append(np.zeros(op_count, np.int64), arrays.ints(steps["plane_id"]).clip(min=0) + 1)
    width = int(levels.max(initial=0)) + 1
    places, tids = np.unique(arrays.ints(groups.indices) * width + levels, return_inverse=True)
    names = {
        tid: f"Plane {place % width - 1}" if place % width else f"Group {titles[place // width]} {_PROCESS}"
        for tid, place in enumerate(places.tolist())
    }
    return tids[:op_count], tids[op_count:], names


def _group_titles(rows: pa.RecordBatch) -> pa.Array:
    return arrays.coalesce(rows["group_name"], arrays.repeated("N/A", len(rows)))


def overlap_spans(device: Device, only_between_work: bool = False) -> Iterator[Spans]:
    parts = overlap(device)
    if only_between_work:
        parts = parts._replace(free=parts.free & (parts.compute | parts.communication).hull)
    for tid, part in enumerate(parts):
        tracks, names = np.full(len(part), tid), arrays.repeated(_OVERLAP_TRACKS[tid], len(part))
        yield Spans("Overlap Analysis", tracks, _OVERLAP_TRACKS.__getitem__, part.starts, part.ends, names)

"""The spans of collectives and their steps, and how they overlap with compute."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.intervals import Intervals
from ..._tables.communication import COMM_OPS, COMM_STEPS
from ..._tables.workload import OPS, TASKS
from .model import Columns, Flow, Spans, args_of, first_known, or_no_id, times
from .side import Side, kept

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
# As officially, these tasks do not widen the time that counts as free.
_OUTSIDE_WINDOW = "^(KERNEL_(AICORE|AIVEC|MIX_AIC|MIX_AIV)|FFTS_PLUS|PROFILING_(EN|DIS)ABLE)$"


def spans_of(device: Side) -> Iterator[Spans]:
    common = ["op_name", "group_name", "model_id"]
    ops = device.timed(COMM_OPS, [*common, "relayed", "retried", *_OP_ARGS.values()])
    facts = ["plane_id", "estimated_duration_ns", "bandwidth_bytes_per_s"]
    steps = device.timed(COMM_STEPS, [*common, *facts, *_STEP_ARGS.values()])
    op_tracks, step_tracks, names = _tracks(ops, steps)

    args = {"model id": or_no_id(ops["model_id"]), **args_of(ops, _OP_ARGS)}
    args |= {"relay": _yes_or_no(ops["relayed"]), "retry": _yes_or_no(ops["retried"])}
    arrivals = dict.fromkeys([Flow.LAUNCH, Flow.OPERATOR], arrays.ints(ops["connection_id"]))
    yield Spans(_PROCESS, op_tracks, names.__getitem__, *times(ops), ops["op_name"], args, arrivals=arrivals)

    args = {"model id": or_no_id(steps["model_id"]), **args_of(steps, _STEP_ARGS)}
    args["duration estimated(us)"] = arrays.from_numpy(arrays.floats(steps["estimated_duration_ns"]) / 1e3)
    args["bandwidth(GB/s)"] = arrays.from_numpy(arrays.floats(steps["bandwidth_bytes_per_s"]) / 1e9)
    step_names = first_known(steps["step_type"], steps["op_name"])
    yield Spans(_PROCESS, step_tracks, names.__getitem__, *times(steps), step_names, args)


def _yes_or_no(flags: pa.Array) -> pa.Array:
    return arrays.text(arrays.strings(["no", "yes"]), flags.cast(pa.int32()))


def _tracks(ops: Columns, steps: Columns) -> tuple[Ints, Ints, dict[int, str]]:
    """The tids of both, and their names. Each group is followed by its planes."""
    groups = pa.concat_arrays([_group_titles(ops), _group_titles(steps)])
    titles = groups.dictionary.to_pylist()
    op_count = len(ops["op_name"])
    levels = np.append(np.zeros(op_count, np.int64), arrays.ints(steps["plane_id"]).clip(min=0) + 1)
    width = int(levels.max(initial=0)) + 1
    places, tids = np.unique(arrays.ints(groups.indices) * width + levels, return_inverse=True)
    names = {
        tid: f"Plane {place % width - 1}" if place % width else f"Group {titles[place // width]} {_PROCESS}"
        for tid, place in enumerate(places.tolist())
    }
    return tids[:op_count], tids[op_count:], names


def _group_titles(rows: Columns) -> pa.Array:
    return first_known(rows["group_name"], arrays.repeated("N/A", len(rows["group_name"])))


def overlap(device: Side) -> Iterator[Spans]:
    ops = device.timed(OPS, ["is_communication"])
    compute = Intervals.of(*times(kept(ops, ~arrays.bools(ops["is_communication"]))))
    communication = Intervals.of(*times(device.timed(COMM_OPS)))
    busy = compute | communication
    tasks = device.timed(TASKS, ["host_task_type"])
    starts, ends = times(kept(tasks, ~arrays.matches(tasks["host_task_type"], _OUTSIDE_WINDOW)))
    instants = np.concatenate([starts, ends, busy.starts[:1], busy.ends[-1:]])
    if not len(instants):
        return
    window = Intervals.of(instants.min(keepdims=True), instants.max(keepdims=True))
    parts = {
        "Computing": compute,
        "Communication": communication,
        "Communication(Not Overlapped)": communication - compute,
        "Free": window - busy,
    }
    for tid, (name, part) in enumerate(parts.items()):
        tracks, names = np.full(len(part), tid), arrays.repeated(name, len(part))
        yield Spans("Overlap Analysis", tracks, list(parts).__getitem__, part.starts, part.ends, names)

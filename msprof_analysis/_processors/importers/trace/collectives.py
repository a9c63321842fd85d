"""Collectives and their steps."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.arrays import MISSING, Ints, ints
from ...._base.index import NO_ROW, Index
from ...._sources.trace import COLLECTIVE_STEPS, COLLECTIVES, TASK_SPANS
from ...._tables.communication import COMM_OPS, COMM_STEPS
from ...._tables.conform import UNSET_U32
from ...context import Context
from ...fields import fill, non_negative, number_in, reworded, scaled
from .device import connected
from .rows import on_device, recipe, timed

_NO_NOTIFY = str(2**64 - 1)


def _group_name(lane_name: str) -> str | None:
    """Until 2025 a lane had the group's place in a list, which differs from rank to rank."""
    match = re.fullmatch("Group (.*) Communication", lane_name, re.DOTALL)
    return match[1] if match and not re.fullmatch("[0-9]{1,4}", match[1]) else None


def _op_type(name: str) -> str | None:
    return f"{name.partition('__')[0]}_" if "__" in name else None


def _yes_or_no(text: pa.Array) -> pa.Array:
    return arrays.from_numpy(arrays.is_any(text, "yes"), ~arrays.is_any(text, "yes", "no"))


def _origins(groups: pa.Array) -> pa.Array:
    is_mc2 = arrays.matches(groups, " Aicpu$")
    return arrays.text(arrays.strings(["hccl", "mc2"]), arrays.from_numpy(is_mc2.astype(np.int32)))


def _collectives(context: Context) -> pa.RecordBatch:
    rows = arrays.sort_by(connected(context, on_device(context, context.load(COLLECTIVES))), "start_ns")
    return arrays.with_columns(rows, group_name=arrays.map_text(rows["lane_name"], _group_name))


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    rows = timed(context, _collectives(context))
    yield arrays.with_columns(
        fill(context, rows, element_count=non_negative("element_count")),
        op_name=rows["name"],
        op_type=arrays.map_text(rows["name"], _op_type),
        origin=_origins(rows["group_name"]),
        relayed=_yes_or_no(rows["relay"]),
        retried=_yes_or_no(rows["retry"]),
        model_id=rows["comm_model_id"],
    )


def _latest_begun(
    ops: pa.RecordBatch, of_ops: Ints, steps: pa.RecordBatch, of_steps: Ints, or_first: arrays.Mask
) -> Ints:
    """Steps beside the main stream may begin, and even end, before their collective does."""
    index, key = Index([ints(ops["device_id"]), of_ops]), [ints(steps["device_id"]), of_steps]
    starts, ends = arrays.span(steps)
    begun = index.last_up_to(key, ints(ops["start_ns"]), np.maximum(starts, ends - 1))
    return np.where((begun == NO_ROW) & or_first, index.first(key), begun)


def _group_lanes(ops: pa.RecordBatch, steps: pa.RecordBatch) -> tuple[Ints, Ints]:
    """The planes of a group follow its own lane. In 2023 one lane had all collectives, and came last."""
    own = ints(ops["thread_id"])
    lanes, planes = np.unique(own), ints(steps["thread_id"])
    by_plane = planes - ints(steps["plane_id"]) - 1
    before = lanes[(np.searchsorted(lanes, planes) - 1).clip(min=0)] if len(lanes) else by_plane
    return own, np.where(np.isin(by_plane, lanes), by_plane, before)


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    ids = ["device_id", "stream_id", "task_id", "start_ns"]
    tasks = on_device(context, context.load(TASK_SPANS.only(*ids, "batch_id", "connection_id")))
    by_ids, ops = Index(arrays.int_columns(tasks, ids)), _collectives(context)
    for batch in context.scan(COLLECTIVE_STEPS):
        renamed = {
            name.removeprefix("comm_"): batch[name] for name in batch.schema.names if name.startswith("comm_")
        }
        steps = fill(
            context,
            timed(context, arrays.with_columns(batch, **renamed)),
            plane_id=number_in("lane_name", "Plane #"),
            size_bytes=non_negative("size_bytes"),
            estimated_duration_ns=scaled("estimated_us", 1e3),
            bandwidth_bytes_per_s=scaled("gb_per_s", 1e9),
            notify_id=reworded("notify_id", {_NO_NOTIFY: None, "-1": None}),
        )
        task = arrays.take(tasks, by_ids.first(arrays.int_columns(steps, ids)))
        connections = ints(task["connection_id"])
        connections = np.where(connections == UNSET_U32, MISSING, connections)
        op_lanes, step_lanes = _group_lanes(ops, steps)
        is_known = connections != MISSING
        by_launch = _latest_begun(ops, ints(ops["connection_id"], fill=-2), steps, connections, is_known)
        # With an id that no collective has, it is of a replay, or of one that began before the collection.
        by_time = _latest_begun(ops, op_lanes, steps, step_lanes, ~is_known)
        op = arrays.take(ops, np.where(by_launch == NO_ROW, by_time, by_launch))
        yield arrays.with_columns(
            steps,
            step_type=steps["name"],
            op_name=op["name"],
            group_name=op["group_name"],
            origin=_origins(op["group_name"]),
            batch_id=task["batch_id"],
            connection_id=np.where(~is_known, ints(op["connection_id"]), connections),
        )


RECIPES = [recipe(COMM_OPS, COLLECTIVES, _op_rows), recipe(COMM_STEPS, COLLECTIVE_STEPS, _step_rows)]

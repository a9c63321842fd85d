"""The tables that torch_npu adds to the db."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.groups import Groups
from ..._base.index import Index, occurrence
from ..._tables.framework import (
    FRAMEWORK_ALLOCATIONS,
    FRAMEWORK_LAUNCHES,
    FRAMEWORK_MEMORY,
    FRAMEWORK_OPS,
    GARBAGE_COLLECTIONS,
    STEPS,
)
from ..._view import with_host_spans
from .draft import Draft, Field, Fields
from .enums import FRAMEWORK_API_TYPES
from .fields import DEVICE, SPAN, enum, global_tid, interned, unsigned


def _of_operators(column: str, none: int) -> Field:
    """Operators have a sentinel where the other kinds have NULL."""

    def numbers(_: Draft, rows: pa.RecordBatch) -> pa.Array:
        missing = arrays.is_null(rows[column]) & ~arrays.is_any(rows["kind"], "op")
        return arrays.from_numpy(arrays.ints(rows[column], fill=none), missing)

    return numbers


def _held_until(column: str) -> Field:
    return lambda _, rows: pc.subtract(rows[column], rows["allocation_ns"])


_OP: Fields = {
    "startNs:T": "start_ns",
    "endNs:T": "end_ns",
    "globalTid": global_tid,
    "connectionId": "link_id",
    "name": interned("name"),
    "sequenceNumber": _of_operators("sequence_number", -1),
    "fwdThreadId": _of_operators("forward_thread_id", 0),
    "inputDtypes": interned("input_data_types", none=None),
    "inputShapes": interned("input_shapes", none=None),
    "callchainId": "chain_id",
    "type": enum("kind", "ENUM_API_TYPE"),
}
_POOL_TOTALS = ("allocated", "reserved", "active")
_PLACE: Fields = {"streamPtr": unsigned("stream_address"), "deviceId": DEVICE}
_MEMORY_RECORD: Fields = {
    "component": interned("component"),
    "timestamp": "timestamp_ns",
    **{f"total{total.title()}": f"{total}_bytes" for total in _POOL_TOTALS},
    **_PLACE,
}
_ALLOCATION: Fields = {
    "name": interned("op_name"),
    "size": "size_bytes",
    "allocationTime": "allocation_ns",
    "releaseTime": "release_ns",
    "activeReleaseTime": "active_release_ns",
    "duration": _held_until("release_ns"),
    "activeDuration": _held_until("active_release_ns"),
    **{
        f"{event}Total{total.title()}": f"{event}_total_{total}_bytes"
        for event in ("allocation", "release")
        for total in _POOL_TOTALS
    },
    **_PLACE,
}


def write_framework(draft: Draft) -> None:
    _write_steps(draft)
    if draft.profile.has(FRAMEWORK_OPS):
        draft.enums["ENUM_API_TYPE"].names.update(FRAMEWORK_API_TYPES)
        _write_ops(draft)
    draft.copy(FRAMEWORK_MEMORY, "MEMORY_RECORD", _MEMORY_RECORD)
    draft.copy(FRAMEWORK_ALLOCATIONS, "OP_MEMORY", _ALLOCATION)
    draft.copy(GARBAGE_COLLECTIONS, "GC_RECORD", {**SPAN, "globalTid": global_tid})


def _write_steps(draft: Draft) -> None:
    """A step has one row. If the host did not record it, it spans its kernels on all devices."""
    steps = draft.profile.read(STEPS, "step_id start_ns end_ns origin")
    steps = with_host_spans(draft.profile.reader, steps, arrays.is_any(steps["origin"], "host"))
    on_host, ids = arrays.bools(steps["on_host"]), arrays.ints(steps["step_id"])
    is_first = Index([ids, on_host.astype(np.int64)]).first([ids, np.ones_like(ids)]) == np.arange(len(ids))
    draft.write("STEP_TIME", {"id": "step_id", **SPAN}, arrays.filter(steps, is_first))
    of_kernels = pa.Table.from_batches([arrays.filter(steps, ~np.isin(ids, ids[on_host]))])
    spans = of_kernels.group_by("step_id").aggregate([("start_ns", "min"), ("end_ns", "max")])
    for batch in spans.sort_by("step_id").to_batches():
        draft.write("STEP_TIME", {"id": "step_id", "startNs": "start_ns_min", "endNs": "end_ns_max"}, batch)


def _write_ops(draft: Draft) -> None:
    """An op's own id serves as its id in CONNECTION_IDS, which leads to its launches or its queue entry."""
    launches = draft.profile.reader.read(FRAMEWORK_LAUNCHES, "op_id connection_id")
    if draft.profile.period:  # A launch goes with its operator.
        selected = arrays.ints(draft.profile.read(FRAMEWORK_OPS, "op_id")["op_id"])
        launches = arrays.filter(launches, np.isin(arrays.ints(launches["op_id"]), selected))
    if unlinked := launches["connection_id"].null_count:
        draft.warn(f"{unlinked:,} launches of operators are left out: they match no host call")
    launches = arrays.filter(launches, ~arrays.is_null(launches["connection_id"]))
    draft.write("CONNECTION_IDS", {"id": "op_id", "connectionId": "connection_id"}, launches)
    launching = Index([arrays.ints(launches["op_id"])])
    for ops in draft.scan(FRAMEWORK_OPS):
        is_queued = ~arrays.is_null(ops["queue_id"])
        draft.write(
            "CONNECTION_IDS", {"id": "op_id", "connectionId": "queue_id"}, arrays.filter(ops, is_queued)
        )
        is_linked = is_queued | launching.has([arrays.ints(ops["op_id"])])
        link_ids = arrays.null_where(ops["op_id"], ~is_linked)
        chain_ids = _write_call_stacks(draft, ops)
        draft.write("PYTORCH_API", _OP, arrays.with_columns(ops, link_id=link_ids, chain_id=chain_ids))


def _write_call_stacks(draft: Draft, ops: pa.RecordBatch) -> pa.Array:
    """Returns the id of each operator's stack. Those with the same one share the id of one of them."""
    stacks = Groups(ops, ["call_stack"])
    ids = np.empty(len(stacks.counts), np.int64)
    ids[stacks.of_row] = arrays.ints(ops["op_id"])
    frames = pc.split_pattern(stacks.keys["call_stack"].cast(pa.string()), ";")
    stack = arrays.ints(pc.list_parent_indices(frames))
    rows = arrays.batch_of(id=ids[stack], frame=frames.flatten().dictionary_encode(), depth=occurrence(stack))
    draft.write("PYTORCH_CALLCHAINS", {"id": "id", "stack": interned("frame"), "stackDepth": "depth"}, rows)
    return arrays.from_numpy(ids[stacks.of_row], arrays.is_null(ops["call_stack"]))

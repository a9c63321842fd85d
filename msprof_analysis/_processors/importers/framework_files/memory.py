"""The states of the memory pools and their blocks: PyTorch's own, and those of the graph engine."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.arrays import Ints, Mask
from ...._base.groups import Groups
from ...._base.index import NO_ROW, previous_in_group
from ...._sources.framework import POOL_EVENTS
from ...._tables import reasons
from ...._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from ...._tables.memory import OP_MEMORY
from ...context import Context, Recipe
from ...db_fields import unsigned
from ...task_queue import holders, where_asked
from ...times import Early, drop_before_start
from .spans import check_clock, of_main_store, operators, queue

_TOTALS = ("allocated_bytes", "reserved_bytes", "active_bytes")
_STATE = ["device_id", "timestamp_ns", "component", *_TOTALS, "stream_address"]
_ALLOCATORS = ("empty_tensor", "malloc_workspace")


def _own_events(context: Context) -> pa.RecordBatch:
    check_clock(context)
    events = drop_before_start(context, context.load(POOL_EVENTS), Early.KEEP)
    if len(devices := context.profile.device_ranks.keys() - {None}) == 1:
        # PyTorch counts only the devices that are visible to it.
        events = arrays.with_columns(events, device_id=arrays.repeated(devices.pop(), len(events)))
    return arrays.with_columns(events, stream_address=unsigned("stream").compute(context, events))


def _graph_events(context: Context) -> pa.RecordBatch:
    columns = (
        "device_id timestamp_ns op_name event size_bytes address total_allocated_bytes total_reserved_bytes"
    )
    events = arrays.sort_by(of_main_store(context, OP_MEMORY, columns.split()), "timestamp_ns")
    return arrays.with_columns(
        events,
        component=arrays.repeated("GE", len(events)),
        allocated_bytes=events["total_allocated_bytes"],
        reserved_bytes=events["total_reserved_bytes"],
        active_bytes=pa.nulls(len(events), pa.int64()),
        stream_address=pa.nulls(len(events), arrays.TEXT),
    )


def _latest(devices: Ints, is_wanted: Mask) -> Ints:
    """For each row, the last wanted one of its device up to and including itself."""
    order = np.argsort(devices, kind="stable")
    found = arrays.take_ints(
        order, np.maximum.accumulate(np.where(is_wanted[order], np.arange(len(order)), NO_ROW))
    )
    latest = np.empty_like(found)
    latest[order] = found
    return np.where(devices[latest] == devices, latest, NO_ROW)


def _state_rows(context: Context) -> Iterator[pa.RecordBatch]:
    """Each state of PyTorch's pool or of the graph engine's is followed by the sum of the two."""
    graph = _graph_events(context)
    graph = arrays.with_columns(graph, active_bytes=arrays.repeated(0, len(graph)))
    states = arrays.concat(own.select(_STATE) for own in (_own_events(context), graph))
    states = arrays.sort_by(states, "timestamp_ns")
    devices, is_summed = arrays.ints(states["device_id"]), arrays.is_any(states["component"], "PTA", "GE")
    own, other = (_latest(devices, arrays.is_any(states["component"], name)) for name in ("PTA", "GE"))

    def total(name: str) -> pa.Array:
        values = np.append(arrays.ints(states[name], fill=0), 0)
        return arrays.from_numpy(
            values[own] + values[other], np.append(arrays.is_null(states[name]), False)[own]
        )

    sums = arrays.with_columns(
        states,
        component=arrays.repeated("PTA+GE", len(states)),
        stream_address=arrays.take_column(states["stream_address"], own),
        **{name: total(name) for name in _TOTALS},
    )
    order = np.argsort(np.append(np.arange(len(states)), np.flatnonzero(is_summed)), kind="stable")
    yield arrays.take(arrays.concat([states, arrays.filter(sums, is_summed)]), order)


def _blocks(context: Context, events: pa.RecordBatch, key: Sequence[str]) -> pa.RecordBatch:
    """An allocation takes the next release of either kind, until one repeats or the address is used again."""
    # A release without an allocation gives no row. torch_npu 5.0 gives it one.
    before = previous_in_group(Groups(events, ["device_id", *key]).of_row)
    after = np.full(len(events) + 1, NO_ROW)
    after[before[before != NO_ROW]] = np.flatnonzero(before != NO_ROW)

    def is_event(name: str) -> Mask:
        return np.append(arrays.is_any(events["event"], name), False)

    opens = np.flatnonzero(is_event("allocate"))
    first = np.where(is_event("allocate")[after[opens]], NO_ROW, after[opens])
    release, active = (
        np.select([is_event(name)[first], is_event(name)[after[first]]], [first, after[first]], NO_ROW)
        for name in ("release", "active_release")
    )
    unpaired = len(events) - len(opens) - int((release != NO_ROW).sum() + (active != NO_ROW).sum())
    context.count_dropped(np.broadcast_to(True, unpaired), reasons.NO_START)
    blocks, freed = (
        arrays.take(events, opens),
        arrays.take(events, np.where(release == NO_ROW, active, release)),
    )
    return arrays.with_columns(
        blocks,
        allocation_ns=blocks["timestamp_ns"],
        release_ns=arrays.take_column(events["timestamp_ns"], release),
        active_release_ns=arrays.take_column(events["timestamp_ns"], active),
        **{f"allocation_total_{name}": blocks[name] for name in _TOTALS},
        **{f"release_total_{name}": freed[name] for name in _TOTALS},
    )


def _op_names(context: Context, blocks: pa.RecordBatch) -> pa.Array:
    """What a dequeue allocates goes to the PyTorch operator that queued it, not to its `aclnn` call."""
    spans, times = context.once(operators), blocks["allocation_ns"]
    instants = arrays.with_columns(blocks, start_ns=times, end_ns=times)
    asked, is_queued = where_asked(context.once(queue), instants)
    rows = np.where(
        is_queued,
        holders(spans, arrays.matches(spans["name"], "^(aten|npu)"), asked),
        holders(spans, ~arrays.is_any(spans["name"], *_ALLOCATORS), asked),
    )
    return arrays.take_column(spans["name"], rows)


def _block_rows(context: Context) -> Iterator[pa.RecordBatch]:
    events = _own_events(context)
    events = context.drop(events, arrays.ints(events["is_external"]) != 0, reasons.EXTERNAL_MEMORY)
    blocks = _blocks(context, events, ["address"])
    yield arrays.with_columns(blocks, op_name=_op_names(context, blocks))
    yield _blocks(context, _graph_events(context), ["address", "op_name"])


RECIPES = [
    Recipe(FRAMEWORK_MEMORY, [POOL_EVENTS], _state_rows),
    Recipe(FRAMEWORK_ALLOCATIONS, [POOL_EVENTS], _block_rows),
]

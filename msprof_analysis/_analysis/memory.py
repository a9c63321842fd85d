"""The peak of a device's memory, and who held it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, TEXT, ints, matches
from .._base.groups import Groups
from .._base.records import from_records, records
from .._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from .._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from .._view import Device


def _series(rows: pa.RecordBatch, size: str) -> pa.RecordBatch:
    series = arrays.batch_of(timestamp_ns=rows["timestamp_ns"], size_bytes=rows[size])
    return arrays.sort_by(arrays.filter(series, ints(rows[size]) != MISSING), "timestamp_ns")


def memory_series(device: Device) -> dict[str, pa.RecordBatch]:
    """`timestamp_ns` and `size_bytes` of each measure that was collected, the most telling first."""
    pools = device.read(FRAMEWORK_MEMORY, "timestamp_ns component allocated_bytes reserved_bytes")
    is_sum = matches(pools["component"], r"\+")
    pools = arrays.filter(pools, is_sum if is_sum.any() else ~arrays.is_any(pools["component"], "GE"))
    sampled = device.read(NPU_MEMORY, "timestamp_ns scope total_bytes")
    of_graphs = device.read(OP_MEMORY, "timestamp_ns total_allocated_bytes")
    found = {
        "allocated": _series(pools, "allocated_bytes"),
        "reserved": _series(pools, "reserved_bytes"),
        "process": _series(arrays.filter(sampled, matches(sampled["scope"], "app")), "total_bytes"),
        "device": _series(arrays.filter(sampled, matches(sampled["scope"], "device")), "total_bytes"),
        "graph_engine": _series(of_graphs, "total_allocated_bytes"),
    }
    return {measure: series for measure, series in found.items() if len(series)}


def memory_peaks(device: Device) -> pa.RecordBatch:
    peaks = [
        {"measure": measure, "peak_bytes": peak["size_bytes"], "timestamp_ns": peak["timestamp_ns"]}
        for measure, series in memory_series(device).items()
        for peak in records(series.slice(int(ints(series["size_bytes"]).argmax()), 1))
    ]
    return from_records(peaks, measure=TEXT, peak_bytes=pa.int64(), timestamp_ns=pa.int64())


def _live_tensors(device: Device, instant: int) -> pa.RecordBatch:
    blocks = device.read(FRAMEWORK_ALLOCATIONS, "op_name size_bytes allocation_ns release_ns")
    release = ints(blocks["release_ns"])
    live = (ints(blocks["allocation_ns"]) <= instant) & ((release == MISSING) | (release > instant))
    return arrays.filter(blocks, live)


def _modules(device: Device, instant: int) -> pa.RecordBatch:
    """The modules are sampled apart from the total, so each counts with its sample nearest to the peak."""
    samples = device.read(MODULE_MEMORY, "module reserved_bytes timestamp_ns")
    nearest_first = np.argsort(np.abs(ints(samples["timestamp_ns"]) - instant), kind="stable")
    return _first_of_each(arrays.take(samples, nearest_first), "module")


def _live_blocks(device: Device, instant: int) -> pa.RecordBatch:
    events = arrays.sort_by(
        device.read(OP_MEMORY, "op_name size_bytes event address timestamp_ns"), "timestamp_ns"
    )
    latest_first = np.flatnonzero(ints(events["timestamp_ns"]) <= instant)[::-1]
    latest = _first_of_each(arrays.take(events, latest_first), "address")[::-1]
    return arrays.filter(latest, arrays.is_any(latest["event"], "allocate"))


def _first_of_each(rows: pa.RecordBatch, column: str) -> pa.RecordBatch:
    return arrays.take(rows, np.unique(Groups(rows, [column]).of_row, return_index=True)[1])


_HOLDERS: dict[str, Callable[[Device, int], pa.RecordBatch]] = {
    "allocated": _live_tensors,
    "process": _modules,
    "graph_engine": _live_blocks,
}
"""Each gives blocks, whose first columns are the holder and the size."""


def memory_holders(device: Device) -> pa.RecordBatch:
    rows = []
    for measure, peak, instant in (own.values() for own in records(memory_peaks(device))):
        if measure in _HOLDERS:
            blocks = _HOLDERS[measure](device.whole, instant)
            groups = Groups(blocks, blocks.schema.names[:1])
            sizes = groups.sums(ints(blocks[1]).clip(min=0)).tolist()
            # What no record explains, such as the weights from before the collection, has no holder.
            held = [*zip(groups.keys[0].to_pylist(), sizes, strict=True), (None, peak - sum(sizes))]
            rows += [
                {
                    "measure": measure,
                    "holder": holder,
                    "size_bytes": size,
                    "share": size / peak if peak else 0,
                }
                for holder, size in sorted(held, key=lambda own: -own[1])
                if size > 0
            ]
    return from_records(rows, measure=TEXT, holder=TEXT, size_bytes=pa.int64(), share=pa.float64())

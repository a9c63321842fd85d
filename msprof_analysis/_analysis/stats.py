"""Statistics of durations: of kernels, host calls and collectives."""

import re

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, share_of, span
from .._base.groups import Groups
from .._view import Device, Profile

KERNEL_KEYS = {
    "type": ("op_type", "task_type"),
    "name": ("op_name",),
    "shape": ("op_name", "input_shapes", "input_data_types", "input_formats"),
}
COLLECTIVE_NAME = r"^(?P<kind>.*?)(?:_(?P<tag>[^_]*)_(?P<index>-?[0-9]{1,9})_(?P<repeat>[0-9]{1,9}))?$"
_BYTES_BY_DATA_TYPE = {
    name: size
    for size, names in {
        1: "INT8 UINT8 HIF8 FP8E4M3 FP8E5M2 FP8E8M0",
        2: "INT16 UINT16 FP16 BFP16",
        4: "INT32 UINT32 FP32",
        8: "INT64 UINT64 FP64",
        16: "INT128",
    }.items()
    for name in names.split()
}


def duration_totals(groups: Groups, durations: Ints) -> pa.RecordBatch:
    """The keys of each group, with its count, its total and its share of all."""
    totals = groups.sums(durations)
    share = share_of(totals, int(totals.sum()))
    return arrays.with_columns(groups.keys, count=groups.counts, total_ns=totals, share=share)


def duration_stats(groups: Groups, durations: Ints) -> pa.RecordBatch:
    """The same with the spread."""
    in_order, lasts = groups.sorted(durations), np.cumsum(groups.counts) - 1
    return arrays.with_columns(
        duration_totals(groups, durations),
        min_ns=in_order[lasts + 1 - groups.counts],
        median_ns=groups.quantile(in_order, 0.5),
        p95_ns=groups.quantile(in_order, 0.95),
        max_ns=in_order[lasts],
    )


def largest_first(rows: pa.RecordBatch, column: str = "total_ns") -> pa.RecordBatch:
    return arrays.sort_by(rows, column, descending=True)


def kernel_stats(device: Device, by: str) -> pa.RecordBatch:
    kernels = device.kernels
    return largest_first(duration_stats(Groups(kernels, KERNEL_KEYS[by]), ints(kernels["duration_ns"])))


def host_call_stats(profile: Profile) -> pa.RecordBatch:
    starts, ends = span(profile.calls)
    stats = duration_stats(Groups(profile.calls, ("level", "name")), ends - starts)
    # The levels nest, so a share of all would count time twice.
    levels, totals = Groups(stats, ["level"]), ints(stats["total_ns"])
    return largest_first(
        arrays.with_columns(stats, share=share_of(totals, levels.sums(totals)[levels.of_row]))
    )


def collective_stats(device: Device) -> pa.RecordBatch:
    ops = device.collectives
    # At level 0 the type is the name without its group and numbers.
    unnumbered = arrays.map_text(ops["op_name"], lambda name: re.sub(COLLECTIVE_NAME, r"\g<kind>", name))
    ops = arrays.with_columns(ops, op_type=arrays.coalesce(ops["op_type"], unnumbered))
    groups = Groups(ops, ("op_type", "group_name"))
    durations, elements = ints(ops["duration_ns"]), ints(ops["element_count"])
    element_bytes = ints(arrays.text_numbers(ops["data_type"], _BYTES_BY_DATA_TYPE.get))
    known = (elements != MISSING) & (element_bytes != MISSING)
    sizes, timed = (groups.sums(np.where(known, own, 0)) for own in (elements * element_bytes, durations))
    stats = arrays.with_columns(
        duration_stats(groups, durations),
        exposed_ns=groups.sums(durations - device.whole.compute.covered(*span(ops))),
        size_bytes=arrays.from_numpy(sizes, missing=groups.sums(known.astype(np.int64)) == 0),
        bandwidth_bytes_per_s=np.where(timed > 0, share_of(sizes, timed) * 1e9, np.nan),
    )
    return largest_first(stats)

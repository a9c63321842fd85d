"""Statistics of durations: of kernels, host calls and collectives."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.arrays import MISSING, Floats, Ints, Mask, ints, share_of, span
from .._base.groups import Groups
from .._view import Device, Profile, common_names, on_ai_cpu

KERNEL_KEYS = {
    "type": ("op_type", "task_type"),
    "kernel": ("op_name", "on_ai_cpu"),
    "name": ("op_name", "on_ai_cpu"),
    "shape": ("op_name", "input_shapes", "input_data_types", "input_formats", "on_ai_cpu"),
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


def kernel_groups(device: Device, by: str) -> Groups:
    """By "kernel" is by name, but for the nodes of a graph, which go by their type."""
    kernels = device.kernels
    names = common_names(kernels) if by == "kernel" else kernels["op_name"]
    return Groups(arrays.with_columns(kernels, op_name=names, on_ai_cpu=on_ai_cpu(kernels)), KERNEL_KEYS[by])


def kernel_stats(device: Device, by: str) -> pa.RecordBatch:
    return largest_first(duration_stats(kernel_groups(device, by), ints(device.kernels["duration_ns"])))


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
    if ops["op_type"].null_count:  # At level 0 the type is the name without its group and numbers.
        kinds = pc.extract_regex(ops["op_name"].dictionary, COLLECTIVE_NAME).field("kind")
        ops = arrays.with_columns(
            ops, op_type=arrays.coalesce(ops["op_type"], arrays.text(kinds, ops["op_name"].indices))
        )
    groups = Groups(ops, ("op_type", "group_name"))
    durations, elements = ints(ops["duration_ns"]), ints(ops["element_count"])
    element_bytes = ints(arrays.text_numbers(ops["data_type"], _BYTES_BY_DATA_TYPE.get))
    known = (elements != MISSING) & (element_bytes != MISSING)
    parts = device.collective_parts
    is_split = parts.transfers != MISSING

    def total(values: Ints, wanted: Mask) -> pa.Array:
        is_unknown = groups.sums(wanted.astype(np.int64)) == 0
        return arrays.from_numpy(groups.sums(np.where(wanted, values, 0)), missing=is_unknown)

    def rate(sizes: Ints, times: Ints, wanted: Mask) -> Floats:
        time = ints(total(times, wanted))
        return np.where(time > 0, share_of(ints(total(sizes, wanted)), time) * 1e9, np.nan)

    sizes, is_timed = elements * element_bytes, np.full(len(ops), device.has_timeline)
    stats = arrays.with_columns(
        duration_stats(groups, durations),
        exposed_ns=total(durations - device.whole.compute.covered(*span(ops)), is_timed),
        waiting_ns=total(durations - parts.transfers, is_split),
        transfer_ns=total(parts.transfers, is_split),
        size_bytes=total(sizes, known),
        bandwidth_bytes_per_s=rate(sizes, parts.transfers, known & is_split),
        link_bytes_per_s=rate(parts.link_bytes, parts.link_ns, is_split),
    )
    return largest_first(stats)

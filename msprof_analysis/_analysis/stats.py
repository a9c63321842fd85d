"""Statistics of durations: of kernels, host calls and collectives."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._base.arrays import Floats, Ints
from .._view.device import DeviceRows
from .._view.profile import NONE, ProfileRows, filled, ints, nullable, span

KERNEL_KEYS = {
    "type": ("op_type", "task_type"),
    "name": ("op_name",),
    "shape": ("op_name", "input_shapes", "input_data_types", "input_formats"),
}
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


class Groups:
    """The rows of a frame by some of its categorical columns, in which null is a value too."""

    def __init__(self, frame: pd.DataFrame, keys: Sequence[str]) -> None:
        self.of_row = np.zeros(len(frame), np.int64)
        for key in keys:
            codes = frame[key].cat.codes.to_numpy(np.int64) + 1
            self.of_row, _ = pd.factorize(self.of_row * (len(frame[key].cat.categories) + 1) + codes)
        self.counts = np.bincount(self.of_row)
        examples = np.empty(len(self.counts), np.int64)
        examples[self.of_row] = np.arange(len(frame))
        self.keys = frame[list(keys)].iloc[examples].reset_index(drop=True)

    def sums(self, values: Ints) -> Ints:
        totals = np.zeros(len(self.counts), np.int64)
        np.add.at(totals, self.of_row, values)
        return totals

    def sorted(self, values: Ints) -> Ints:
        """Values that are not negative, group after group and rising within each."""
        bits = int(values.max(initial=0)).bit_length()
        if bits + len(self.counts).bit_length() > 63:
            return values[np.lexsort((values, self.of_row))]
        return np.sort(self.of_row << bits | values) & (1 << bits) - 1  # Ten times as fast.

    def quantile(self, in_order: Ints, share: float) -> Floats:
        """Interpolated linearly, as NumPy does by default. `in_order` is from `sorted`."""
        firsts, position = np.cumsum(self.counts) - self.counts, (self.counts - 1) * share
        below, above = (in_order[firsts + side(position).astype(np.int64)] for side in (np.floor, np.ceil))
        value: Floats = below + (above - below) * (position % 1)
        return value


def share_of(parts: Ints, whole: int | Ints) -> Floats:
    shares: Floats = np.divide(parts, whole, out=np.zeros(len(parts)), where=np.not_equal(whole, 0))
    return shares


def duration_stats(groups: Groups, durations: Ints) -> pd.DataFrame:
    totals, in_order, lasts = groups.sums(durations), groups.sorted(durations), np.cumsum(groups.counts) - 1
    return groups.keys.assign(
        count=groups.counts,
        total_ns=totals,
        share=share_of(totals, int(totals.sum())),
        min_ns=in_order[lasts + 1 - groups.counts],
        median_ns=groups.quantile(in_order, 0.5),
        p95_ns=groups.quantile(in_order, 0.95),
        max_ns=in_order[lasts],
    )


def largest_first(frame: pd.DataFrame, column: str = "total_ns") -> pd.DataFrame:
    return frame.sort_values(column, ascending=False, kind="stable", ignore_index=True)


def kernel_stats(device: DeviceRows, by: str) -> pd.DataFrame:
    kernels = device.kernels
    return largest_first(duration_stats(Groups(kernels, KERNEL_KEYS[by]), ints(kernels, "duration_ns")))


def host_call_stats(profile: ProfileRows) -> pd.DataFrame:
    starts, ends = span(profile.calls)
    stats = duration_stats(Groups(profile.calls, ("level", "name")), ends - starts)
    # The levels nest, so a share of all would count time twice.
    levels = Groups(stats, ["level"])
    totals = ints(stats, "total_ns")
    return largest_first(stats.assign(share=share_of(totals, levels.sums(totals)[levels.of_row])))


def collective_kinds(collectives: pd.DataFrame) -> "pd.Series[str]":
    """The type; at level 0, the name without its group and numbers."""
    names = collectives["op_name"].astype(object).astype("string")
    unnumbered = names.str.replace(r"_[^_]*_-?[0-9]+_[0-9]+$", "", regex=True)
    return filled(collectives["op_type"], unnumbered.astype("category"))


def collective_stats(device: DeviceRows) -> pd.DataFrame:
    ops = device.collectives
    groups = Groups(ops.assign(op_type=collective_kinds(ops)), ("op_type", "group_name"))
    durations, elements = ints(ops, "duration_ns"), ints(ops, "element_count")
    element_bytes = ops["data_type"].astype(object).map(_BYTES_BY_DATA_TYPE).fillna(0).to_numpy(np.int64)
    known = (elements != NONE) & (element_bytes > 0)
    sizes, timed = groups.sums(np.where(known, elements * element_bytes, 0)), groups.sums(durations * known)
    stats = duration_stats(groups, durations).assign(
        exposed_ns=groups.sums(durations - device.compute.covered(*span(ops))),
        size_bytes=nullable(np.where(groups.sums(known.astype(np.int64)) > 0, sizes, NONE)),
        bandwidth_bytes_per_s=np.where(timed > 0, share_of(sizes, timed) * 1e9, np.nan),
    )
    return largest_first(stats)

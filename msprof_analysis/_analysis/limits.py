"""Which pipe of the cores a kernel keeps busiest."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, ints
from .._base.index import NO_ROW
from .._tables.workload import PMU
from .._view import Device, waits_for_ranks
from .stats import duration_stats, duration_totals, kernel_groups, largest_first

PIPES = {
    "cube": ("mac",),
    "vector": ("vec",),
    "scalar": ("scalar",),
    "memory": ("mte1", "mte2", "mte3", "fixpipe"),
}


def kernel_limits(device: Device, by: str, with_spread: bool = False) -> pa.RecordBatch:
    """For each kernel its totals and its limit; `with_spread` adds the other columns of `kernel_stats`."""
    kernels, whole = device.kernels, device.whole
    groups, durations, (counters, _) = (
        kernel_groups(device, by),
        ints(kernels["duration_ns"]),
        device.counters,
    )
    # The pipes of a kernel that waits for other ranks only show it polling.
    waits = waits_for_ranks(kernels)
    counted = (counters != NO_ROW) & ~waits
    counters, group, weights = counters[counted], groups.of_row[counted], durations[counted] + 1e-9
    stored, unknown = device.reader.as_stored(PMU).schema.names, np.full(len(groups.counts), np.nan)

    def mean_ratio(metric: str) -> Floats:
        ratios = arrays.floats(whole.read(PMU, [metric])[metric])[counters]
        known = np.isfinite(ratios)
        sums, total = (
            np.bincount(group[known], own[known], len(unknown)) for own in (ratios * weights, weights)
        )
        means: Floats = np.divide(sums, total, out=unknown.copy(), where=total > 0)
        return means

    def busiest(pipe: str) -> Floats:
        # On the 910B's two kinds of cores, on chips with one kind, and on the 310B.
        names = [f"aic_{pipe}_ratio", f"aiv_{pipe}_ratio", f"{pipe}_ratio", f"{pipe}_exe_ratio"]
        most: Floats = np.fmax.reduce([unknown, *(mean_ratio(name) for name in names if name in stored)])
        return most

    pipes = {f"{pipe}_ratio": busiest(pipe) for own in PIPES.values() for pipe in own}
    ratios = np.array([np.fmax.reduce([pipes[f"{pipe}_ratio"] for pipe in own]) for own in PIPES.values()])
    highest = np.fmax.reduce(ratios)
    codes = arrays.from_numpy(np.nan_to_num(ratios, nan=-1).argmax(axis=0), missing=~(highest > 0))
    limits = arrays.with_columns(
        (duration_stats if with_spread else duration_totals)(groups, durations),
        limit=arrays.text(arrays.strings(list(PIPES)), codes),
        limit_ratio=np.where(highest > 0, highest, np.nan),
        **pipes,
        counted_ns=groups.sums(np.where(counted, durations, 0)),
        waits_for_ranks=groups.sums(waits.astype(np.int64)) > 0,
    )
    return largest_first(limits)

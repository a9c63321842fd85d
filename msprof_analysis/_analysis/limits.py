"""Which pipe of the cores a kernel keeps busiest."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, Ints, ints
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
_CELLS_AT_ONCE = 2**21
_ENDS_EARLY = 0.8
"""Above this share of the other kind of core's time, the ratios stay those that the official tool shows."""


def kernel_limits(device: Device, by: str, with_spread: bool = False) -> pa.RecordBatch:
    """For each kernel its totals and its limit; `with_spread` adds the other columns of `kernel_stats`."""
    groups, durations = kernel_groups(device, by), ints(device.kernels["duration_ns"])
    counters = Counters(device, groups.of_row, len(groups.counts))
    limits = arrays.with_columns(
        (duration_stats if with_spread else duration_totals)(groups, durations),
        **counters.limits(),
        counted_ns=groups.sums(np.where(counters.is_counted, durations, 0)),
        waits_for_ranks=groups.sums(waits_for_ranks(device.kernels).astype(np.int64)) > 0,
    )
    return largest_first(limits)


class Counters:
    """Those of `count` groups of a device's kernels. A kernel whose group is negative is left out."""

    def __init__(self, device: Device, groups: Ints, count: int) -> None:
        self._count, (rows, _) = count, device.counters
        # The pipes of a kernel that waits for other ranks only show it polling.
        self.is_counted = (rows != NO_ROW) & ~waits_for_ranks(device.kernels) & (groups >= 0)
        rows, groups = rows[self.is_counted], groups[self.is_counted]
        durations = ints(device.kernels["duration_ns"])[self.is_counted]
        weights = durations + 1e-9
        self.means: dict[str, Floats] = {}
        """Of the ratios and rates, weighted by the durations; NaN where no kernel has one."""
        self._busy: dict[str, Floats] = {}
        """The same, but lower for a kind of core that ends early."""

        def mean(values: Floats) -> Floats:
            known = np.isfinite(values)
            sums, total = (
                np.bincount(groups[known], own[known], count) for own in (values * weights, weights)
            )
            means: Floats = np.divide(sums, total, out=np.full(count, np.nan), where=total > 0)
            return means

        shares = _shares_of_sides(device.whole, rows, durations)
        for name, column in _rates(device.whole):
            self.means[name] = self._busy[name] = mean(values := arrays.floats(column)[rows])
            if (share := shares.get(name.partition("_")[0])) is not None:
                self._busy[name] = mean(values * share)

    def _busiest(self, pipe: str) -> Floats:
        # On the 910B's two kinds of cores, on chips with one kind, and on the 310B.
        names = [f"aic_{pipe}_ratio", f"aiv_{pipe}_ratio", f"{pipe}_ratio", f"{pipe}_exe_ratio"]
        means = (self._busy[name] for name in names if name in self._busy)
        most: Floats = np.fmax.reduce([np.full(self._count, np.nan), *means])
        return most

    def limits(self) -> dict[str, pa.Array | Floats]:
        """The busiest kind of pipe, its ratio, and the ratio of each pipe."""
        pipes = {f"{pipe}_ratio": self._busiest(pipe) for own in PIPES.values() for pipe in own}
        ratios = np.array(
            [np.fmax.reduce([pipes[f"{pipe}_ratio"] for pipe in own]) for own in PIPES.values()]
        )
        highest = np.fmax.reduce(ratios)
        codes = arrays.from_numpy(np.nan_to_num(ratios, nan=-1).argmax(axis=0), missing=~(highest > 0))
        limit = arrays.text(arrays.strings(list(PIPES)), codes)
        return {"limit": limit, "limit_ratio": np.where(highest > 0, highest, np.nan), **pipes}


def _shares_of_sides(device: Device, rows: Ints, durations: Ints) -> dict[str, Floats]:
    """A MIX kernel is not limited by cores that are busy throughout, but done long before the others."""
    names = {side: f"{side}_total_time_ns" for side in ("aic", "aiv")}
    if not set(names.values()) <= set(device.reader.as_stored(PMU).schema.names):
        return {}
    stored = device.read(PMU, list(names.values()))
    times = {side: arrays.floats(stored[name])[rows] for side, name in names.items()}
    # In 2023 the cube's time could be twice the duration.
    whole = np.fmin(np.fmax(times["aic"], times["aiv"]), durations)
    is_early = {side: (own > 0) & (own < _ENDS_EARLY * whole) for side, own in times.items()}
    return {
        side: np.divide(times[side], whole, out=np.ones(len(whole)), where=early)
        for side, early in is_early.items()
        if early.any()
    }


def _rates(device: Device) -> Iterator[tuple[str, pa.Array]]:
    """A few at a time: each read opens the file, and all at once can be large."""
    stored = device.reader.as_stored(PMU).schema.names
    names = [name for name in stored if name.endswith(("_ratio", "_rate", "_per_s"))]
    at_once = max(_CELLS_AT_ONCE // max(len(device.kernels), 1), 1)
    for first in range(0, len(names), at_once):
        yield from arrays.columns_of(device.read(PMU, names[first : first + at_once])).items()

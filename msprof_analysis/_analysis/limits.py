"""Which pipe of the cores a kernel keeps busiest."""

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.index import NO_ROW, Index
from .._tables.workload import PMU
from .._view.device import DeviceRows
from .._view.profile import ints
from .stats import KERNEL_KEYS, Groups, largest_first, share_of

PIPES = {
    "cube": ("mac",),
    "vector": ("vec",),
    "scalar": ("scalar",),
    "memory": ("mte1", "mte2", "mte3", "fixpipe"),
}
_KEY = ("start_ns", "stream_id", "context_id")


def _metric_names(pipe: str) -> list[str]:
    """On the 910B's two kinds of cores, on chips with one kind, and on the 310B."""
    return [f"aic_{pipe}_ratio", f"aiv_{pipe}_ratio", f"{pipe}_ratio", f"{pipe}_exe_ratio"]


def kernel_limits(device: DeviceRows, by: str) -> pd.DataFrame:
    kernels, keys = device.kernels, device.read(PMU, " ".join(_KEY))
    kernel = Index([ints(kernels, name) for name in _KEY]).first([ints(keys, name) for name in _KEY])
    groups = Groups(kernels, KERNEL_KEYS[by])
    matched = np.flatnonzero(kernel != NO_ROW)
    group, weights = groups.of_row[kernel[matched]], ints(kernels, "duration_ns")[kernel[matched]] + 1e-9
    stored = device.profile.inventory._column_names(PMU.name)

    def mean_ratio(metric: str) -> Floats:
        ratios = device.read(PMU, metric)[metric].to_numpy()[matched]
        known = np.isfinite(ratios)
        sums, total = (
            np.bincount(group[known], part[known], len(groups.counts)) for part in (ratios * weights, weights)
        )
        means: Floats = np.divide(sums, total, out=np.full(len(total), np.nan), where=total > 0)
        return means

    def busiest(names: list[str]) -> Floats:
        most: Floats = np.fmax.reduce([np.full(len(groups.counts), np.nan), *map(mean_ratio, names)])
        return most

    pipes = {
        f"{pipe}_ratio": busiest([name for name in _metric_names(pipe) if name in stored])
        for own in PIPES.values()
        for pipe in own
    }
    ratios = np.array([np.fmax.reduce([pipes[f"{pipe}_ratio"] for pipe in own]) for own in PIPES.values()])
    highest = np.fmax.reduce(ratios)
    codes = np.where(highest > 0, np.nan_to_num(ratios, nan=-1).argmax(axis=0), -1)
    totals = groups.sums(ints(kernels, "duration_ns"))
    limits = groups.keys.assign(
        count=groups.counts,
        total_ns=totals,
        share=share_of(totals, int(totals.sum())),
        limit=pd.Categorical.from_codes(codes, pd.Index(PIPES)),
        limit_ratio=np.where(codes < 0, np.nan, highest),
        **pipes,
    )
    return largest_first(limits)

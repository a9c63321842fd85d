"""How much a figure differs between two runs of one program. docs/compare.md has the grounds."""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from .._analysis import call_sigmas
from .._base.arrays import Floats, Ints
from .._base.groups import Groups
from .._base.records import Record
from .._comparing import SIGMA_PER_QUARTILE_RANGE, error_of_mean

TOTAL_SHIFT, PAUSE_SHIFT = 0.02, 0.1
"""Of all kernels, and of communication or idle time. A shift lasts for a run, so no step shows it."""
LEAST_SHARE = 0.0035
"""A smaller part of the kernel time, or of the step, is not told from noise."""
DEVIATIONS = 4
ENOUGH_SAMPLES = 5
_LEAST_SHIFT = 0.05


def kernel_shift(durations: ArrayLike) -> Floats:
    """The share by which all calls of a kernel may differ from those of a rerun."""
    return np.maximum(call_sigmas(durations), _LEAST_SHIFT)


def variance_of_kernels(groups: Groups, durations: Ints) -> Floats:
    """A few calls do not show their noise, so that of real kernels of their length is assumed."""
    means = groups.sums(durations) / groups.counts
    sigmas = means * call_sigmas(means)
    assumed = np.where(groups.counts < ENOUGH_SAMPLES, sigmas**2 / groups.counts, 0)
    return np.maximum(error_of_mean(groups, groups.sorted(durations)) ** 2, assumed)


def variance_of_mean(values: Ints) -> float:
    low, high = np.quantile(values, [0.25, 0.75])
    return float((SIGMA_PER_QUARTILE_RANGE * (high - low)) ** 2 / len(values))


def noise_of_medians(*runs: Record) -> float:
    """By how much the steps of some runs differ by chance, as far as their own spread shows."""
    spreads = ((own["high_ns"] - own["low_ns"]) ** 2 / own["count"] for own in runs if own["count"] > 1)
    return DEVIATIONS * sqrt(sum(spreads))


def noise_of_kernels(ns: Ints, calls: Floats, variances: Floats) -> Floats:
    """From the time of some calls, their number, and the variance of its change."""
    noise: Floats = np.maximum(kernel_shift(ns / calls) * ns, DEVIATIONS * np.sqrt(variances)).clip(min=1)
    return noise

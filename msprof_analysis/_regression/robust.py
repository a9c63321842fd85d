"""Typical durations of the kernels of one device, and how sure they are."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, Ints, ints
from .._base.groups import Groups

_FEW, _FEW_USES, _MANY_USES = 3, 5, 20
_SPIKES = 0.005
# For normal noise: the deviation by the quartiles' distance, and a median's error by that of a mean.
_SIGMA_PER_QUARTILE_RANGE, _MEDIAN_PENALTY = 0.7413, 1.2533


def kernel_figures(
    kernels: pa.RecordBatch, keys: Sequence[str], step_of_row: Ints, steps: int
) -> pa.RecordBatch:
    """A row for each key. `kernels` are in order of time. Errors are in ns here."""
    groups = Groups(kernels, keys)
    durations = ints(kernels["duration_ns"])
    durations = durations if steps else _without_warm_up(groups, durations)
    median, median_error = _median(groups, durations)
    mean, mean_error = _mean(groups, durations, _MANY_USES if steps else _FEW)
    if steps >= _FEW:
        # A step repeats the same mix of sizes under one name, so its mean varies far less than its calls.
        in_steps = Groups(arrays.batch_of(group=groups.of_row, step=step_of_row), ["group", "step"])
        of_steps, means = Groups(in_steps.keys, ["group"]), in_steps.sums(durations) // in_steps.counts
        repeats = of_steps.counts >= _FEW
        mean[repeats], mean_error[repeats] = (part[repeats] for part in _mean(of_steps, means, _FEW))
    elif steps:  # A few calls in one step are different uses, not samples of one. Each counts in full.
        mean_error[groups.counts <= _FEW_USES * steps] = 0
    return arrays.with_columns(
        groups.keys,
        samples=groups.counts,
        calls=groups.counts / max(steps, 1),
        median_ns=median,
        median_error=median_error,
        mean_ns=mean,
        mean_error=mean_error,
    )


def _without_warm_up(groups: Groups, durations: Ints) -> Ints:
    """A first call counts no more than the slowest of the others. Capping it, unlike dropping, is gradual."""
    firsts = np.full(len(groups.counts), len(durations))
    np.minimum.at(firsts, groups.of_row, np.arange(len(durations)))
    capped, slowest = durations.copy(), np.zeros(len(firsts), np.int64)
    capped[firsts] = 0
    np.maximum.at(slowest, groups.of_row, capped)
    capped[firsts] = np.where(groups.counts > 1, np.minimum(durations[firsts], slowest), durations[firsts])
    return capped


def _error_of_mean(groups: Groups, in_order: Ints) -> Floats:
    """By the quartiles, so that a few calls of a much larger size do not pass for noise."""
    spread = groups.quantile(in_order, 0.75) - groups.quantile(in_order, 0.25)
    error: Floats = _SIGMA_PER_QUARTILE_RANGE * spread / np.sqrt(groups.counts)
    return error


def _median(groups: Groups, values: Ints) -> tuple[Floats, Floats]:
    in_order = groups.sorted(values)
    return groups.quantile(in_order, 0.5), _MEDIAN_PENALTY * _error_of_mean(groups, in_order)


def _mean(groups: Groups, values: Ints, enough: int) -> tuple[Floats, Floats]:
    """Of `enough` values or more, the very highest count as much as the next."""
    in_order = groups.sorted(values)
    spikes = np.where(groups.counts >= enough, np.ceil(_SPIKES * groups.counts), 0).astype(np.int64)
    ceiling = in_order[np.cumsum(groups.counts) - 1 - spikes]
    means = groups.sums(np.minimum(values, ceiling[groups.of_row])) / groups.counts
    return means, _error_of_mean(groups, in_order)

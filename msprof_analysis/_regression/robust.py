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


def kernel_figures(calls: pa.RecordBatch, keys: Sequence[str], is_one_pass: bool) -> pa.RecordBatch:
    """A row for each key. Errors are in ns here.

    The calls are in order of time. Each has its `step`, and the number of `steps` of that kind; 0 outside.
    """
    groups = Groups(calls, keys)
    durations, of_steps = ints(calls["duration_ns"]), ints(calls["steps"])
    steps, total = groups.sums(of_steps) // groups.counts, groups.sums(durations)
    durations = (
        durations
        if of_steps.all()
        else np.where(of_steps > 0, durations, _without_warm_up(groups, durations))
    )
    in_order = groups.sorted(durations)
    # In a single pass through a model, the longest call is its largest use, and no spike.
    enough = np.where(steps > 0, _MANY_USES, _FEW) + is_one_pass * len(durations)
    mean, mean_error = _mean(groups, durations, enough)
    # A few calls in one step are different uses, not samples of one. Each counts in full.
    mean_error[(steps < _FEW) & (groups.counts <= _FEW_USES * steps)] = 0
    if (steps >= _FEW).any():
        # A step repeats the same mix of sizes under one name, so its mean varies far less than its calls.
        in_steps = Groups(arrays.batch_of(group=groups.of_row, step=calls["step"]), ["group", "step"])
        by_step, means = Groups(in_steps.keys, ["group"]), in_steps.sums(durations) // in_steps.counts
        repeats = by_step.counts >= _FEW
        mean[repeats], mean_error[repeats] = (part[repeats] for part in _mean(by_step, means, _FEW))
    return arrays.with_columns(
        groups.keys,
        samples=groups.counts,
        calls=groups.counts / steps.clip(min=1),
        median_ns=groups.quantile(in_order, 0.5),
        median_error=_MEDIAN_PENALTY * _error_of_mean(groups, in_order),
        mean_ns=mean,
        mean_error=mean_error,
        low_ns=groups.quantile(in_order, 0.05),
        high_ns=groups.quantile(in_order, 0.95),
        max_ns=groups.quantile(in_order, 1),
        overlap=arrays.share_of(groups.sums(ints(calls["overlap_ns"])), total),
        order=np.arange(len(steps), dtype=np.float64),
    )


def relative_error(values: Ints) -> float:
    """Of their median; 0 if there are too few to tell."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    error = _MEDIAN_PENALTY * _SIGMA_PER_QUARTILE_RANGE * (high - low) / np.sqrt(len(values))
    return float(error / max(median, 1)) if len(values) >= _FEW else 0.0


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


def _mean(groups: Groups, values: Ints, enough: Ints | int) -> tuple[Floats, Floats]:
    """Of `enough` values or more, the very highest count as much as the next."""
    in_order = groups.sorted(values)
    spikes = np.where(groups.counts >= enough, np.ceil(_SPIKES * groups.counts), 0).astype(np.int64)
    ceiling = in_order[np.cumsum(groups.counts) - 1 - spikes]
    means = groups.sums(np.minimum(values, ceiling[groups.of_row])) / groups.counts
    return means, _error_of_mean(groups, in_order)

"""Typical durations of the kernels of one device, and how sure they are."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, Ints, Mask, ints
from .._base.groups import Groups
from .._comparing import SIGMA_PER_QUARTILE_RANGE, error_of_mean

_FEW, _FEW_USES, _MANY_USES = 3, 5, 20
_SPIKES = 0.005
_LONGEST_CYCLE, _FEWEST_IN_A_CYCLE, _WIDE = 16, 6, 0.1
_CHANCE_OF_A_CYCLE = 3
"""The least of many estimates of one noise is hardly ever this many times too small."""
# For normal noise: the deviation by the distance of two values; a median's error by a mean's.
_SIGMA_PER_MEAN_DISTANCE, _MEDIAN_PENALTY = 0.8862, 1.2533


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
    mean, mean_error = _mean(groups, durations, enough, steps < _FEW)
    burst = np.zeros(len(steps))
    # A few calls in one step are different uses, not samples of one. Each counts in full.
    mean_error[(steps < _FEW) & (groups.counts <= _FEW_USES * steps)] = 0
    if (steps >= _FEW).any():
        # A step repeats the same mix of sizes under one name, so its mean varies far less than its calls.
        codes = groups.of_row << 32 | ints(calls["step"]) + 1
        order = np.argsort(codes, kind="stable")  # A benchmark has too many steps to hash.
        firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        in_step = np.diff(firsts, append=len(order))
        by_step = Groups(arrays.batch_of(group=groups.of_row[order[firsts]]), ["group"])
        means = np.add.reduceat(durations[order], firsts) // in_step
        repeats = by_step.counts >= _FEW
        mean[repeats], mean_error[repeats] = (part[repeats] for part in _mean(by_step, means, _FEW, repeats))
        counts = by_step.sorted(in_step)
        burst = by_step.quantile(counts, 1.0) - by_step.quantile(counts, 0.0) * (by_step.counts >= steps)
    return arrays.with_columns(
        groups.keys,
        samples=groups.counts,
        calls=groups.counts / steps.clip(min=1),
        median_ns=groups.quantile(in_order, 0.5),
        median_error=_MEDIAN_PENALTY * error_of_mean(groups, in_order),
        mean_ns=mean,
        mean_error=mean_error,
        low_ns=groups.quantile(in_order, 0.05),
        high_ns=groups.quantile(in_order, 0.95),
        max_ns=groups.quantile(in_order, 1),
        burst=burst,
        overlap=arrays.share_of(groups.sums(ints(calls["overlap_ns"])), total),
        order=np.arange(len(steps), dtype=np.float64),
    )


def relative_error(values: Ints) -> float:
    """Of their median; 0 if there are too few to tell."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    error = _MEDIAN_PENALTY * SIGMA_PER_QUARTILE_RANGE * (high - low) / np.sqrt(len(values))
    return float(error / max(median, 1)) if len(values) >= _FEW else 0.0


def mean_of_cycles(values: Ints) -> float | None:
    """If short and long ones follow a pattern, their mean over a whole number of its cycles."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    if len(values) < _FEWEST_IN_A_CYCLE or high - low <= _WIDE * median:
        return None
    sigmas, cycles = _noise_in_cycles(np.zeros(len(values), np.int64), values, np.array([len(values)]))
    is_regular = _CHANCE_OF_A_CYCLE * sigmas[0] < SIGMA_PER_QUARTILE_RANGE * (high - low)
    return float(values[len(values) % cycles[0] :].mean()) if is_regular else None


def _noise_in_cycles(groups: Ints, values: Ints, counts: Ints) -> tuple[Floats, Ints]:
    """The deviation by how values differ from those a cycle before, for the cycle that fits each group best.

    Sizes that follow each other in blocks have a cycle of 1. The values are by group, and then by time.
    """
    sigmas = np.full((_LONGEST_CYCLE, len(counts)), np.inf)
    for cycle in range(1, min(_LONGEST_CYCLE, int(counts.max()) // 2) + 1):
        steps = np.abs(values[cycle:] - values[:-cycle]) * (groups[cycle:] == groups[:-cycle])
        fits = counts >= max(2 * cycle, _FEWEST_IN_A_CYCLE)
        sums = np.bincount(groups[cycle:], steps, len(counts))
        sigmas[cycle - 1, fits] = _SIGMA_PER_MEAN_DISTANCE * sums[fits] / (counts[fits] - cycle)
    return sigmas.min(axis=0), sigmas.argmin(axis=0) + 1


def _without_warm_up(groups: Groups, durations: Ints) -> Ints:
    """A first call counts no more than the slowest of the others. Capping it, unlike dropping, is gradual."""
    firsts = np.full(len(groups.counts), len(durations))
    np.minimum.at(firsts, groups.of_row, np.arange(len(durations)))
    capped, slowest = durations.copy(), np.zeros(len(firsts), np.int64)
    capped[firsts] = 0
    np.maximum.at(slowest, groups.of_row, capped)
    capped[firsts] = np.where(groups.counts > 1, np.minimum(durations[firsts], slowest), durations[firsts])
    return capped


def _mean(groups: Groups, values: Ints, enough: Ints | int, needs_error: Mask) -> tuple[Floats, Floats]:
    """Of `enough` values or more, the very highest count as much as the next."""
    in_order = groups.sorted(values)
    spikes = np.where(groups.counts >= enough, np.ceil(_SPIKES * groups.counts), 0).astype(np.int64)
    ceiling = in_order[np.cumsum(groups.counts) - 1 - spikes]
    means = groups.sums(np.minimum(values, ceiling[groups.of_row])) / groups.counts
    errors = error_of_mean(groups, in_order)
    # A regular mix of sizes is no noise.
    if (is_wide := needs_error & (errors * np.sqrt(groups.counts) > _WIDE * means)).any():
        rows = np.flatnonzero(is_wide[groups.of_row])
        rows = rows[np.argsort(groups.of_row[rows], kind="stable")]
        sigmas, _ = _noise_in_cycles(groups.of_row[rows], values[rows], groups.counts * is_wide)
        errors = np.minimum(errors, _CHANCE_OF_A_CYCLE * sigmas / np.sqrt(groups.counts))
    return means, errors

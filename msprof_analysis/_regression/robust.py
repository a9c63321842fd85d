"""Typical durations of the kernels of one device, and how sure they are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._arrays import Floats, Ints
from ..analysis._rows import ints
from ..analysis._stats import Groups

_ENOUGH_STEPS = 3
_SPIKES = 0.005
# For normal noise: the deviation by the quartiles' distance, and a median's error by that of a mean.
_SIGMA_PER_QUARTILE_RANGE, _MEDIAN_PENALTY = 0.7413, 1.2533


def kernel_figures(kernels: pd.DataFrame, keys: Sequence[str], step_of_row: Ints, steps: int) -> pd.DataFrame:
    """`kernels` are in order of time. Errors are in ns here."""
    groups = Groups(kernels, keys)
    durations = _without_warm_up(groups, ints(kernels, "duration_ns"), has_steps=steps > 0)
    median, median_error = _median(groups, durations)
    mean, mean_error = _mean(groups, durations)
    if steps >= _ENOUGH_STEPS:
        # A step repeats the same mix of sizes under one name, so its mean varies far less than its calls.
        means = pd.Series(durations).groupby([groups.of_row, step_of_row]).mean()
        of_steps = Groups(pd.DataFrame({"group": pd.Categorical(means.index.get_level_values(0))}), ["group"])
        repeats = of_steps.counts >= _ENOUGH_STEPS
        mean[repeats], mean_error[repeats] = (
            part[repeats] for part in _median(of_steps, means.to_numpy(np.int64))
        )
    return groups.keys.assign(
        samples=groups.counts,
        calls=groups.counts / max(steps, 1),
        median_ns=median,
        median_error=median_error,
        mean_ns=mean,
        mean_error=mean_error,
    )


def _without_warm_up(groups: Groups, durations: Ints, has_steps: bool) -> Ints:
    """A first call counts no more than the slowest of the others. Capping it, unlike dropping, is gradual."""
    firsts = np.full(len(groups.counts), len(durations))
    np.minimum.at(firsts, groups.of_row, np.arange(len(durations)))
    capped, slowest = durations.copy(), np.zeros(len(firsts), np.int64)
    capped[firsts] = 0
    np.maximum.at(slowest, groups.of_row, capped)
    # Two calls in a marked step are more likely two uses than a cold and a warm one.
    can_tell = groups.counts >= (3 if has_steps else 2)
    capped[firsts] = np.where(can_tell, np.minimum(durations[firsts], slowest), durations[firsts])
    return capped


def _median(groups: Groups, values: Ints) -> tuple[Floats, Floats]:
    in_order = groups.sorted(values)
    low, median, high = (groups.quantile(in_order, share) for share in (0.25, 0.5, 0.75))
    return median, _MEDIAN_PENALTY * _SIGMA_PER_QUARTILE_RANGE * (high - low) / np.sqrt(groups.counts)


def _mean(groups: Groups, values: Ints) -> tuple[Floats, Floats]:
    ceiling = groups.quantile(groups.sorted(values), 1 - _SPIKES)
    by_group = pd.Series(np.minimum(values, ceiling[groups.of_row])).groupby(groups.of_row)
    return np.array(by_group.mean(), np.float64), np.array(by_group.sem().fillna(0), np.float64)

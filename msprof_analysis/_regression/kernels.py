"""The kernels of two runs side by side, with counts that can be compared, and the thresholds of each."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from .._comparing import Unit
from .measurement import IN_PREFILL, NAME, OUTSIDE_STEPS, PART, TUNING, Measurement, common_details
from .scaling import Scale
from .settings import PER_KERNEL, Settings
from .verdicts import GROSS_CHANGE, SIDES, judged, learned_noise

_MANY_SAMPLES = 10
_BENCHMARK_CALLS, _MOST_SET_UP = 100, 0.25
_FEW_KERNELS, _RARE = 8, 0.1
_NAMELESS = "KERNEL_[A-Z_]+|AI_CORE|AI_CPU|MIX_AI[CV]"


def side_by_side(base: Measurement, new: Measurement, scale: Scale, settings: Settings) -> pd.DataFrame:
    """`before_time` and `after_time` are calls times mean, of one device in one step or run of the base."""
    details = common_details(base, new)
    before, after = (
        run.kernels(details).add_prefix(f"{side}_") for side, run in zip(SIDES, (base, new), strict=True)
    )
    counts = {f"{side}_{name}": 0 for side in SIDES for name in ("calls", "samples")}
    rows = _with_counts_alike(before.join(after, how="outer").reset_index().fillna(counts), base, new, scale)
    rows["waived"] = matching(rows[NAME], settings.ignore)
    rows["ignored"] |= rows["waived"] | (rows[PART] == TUNING)
    rows["family"] = [new.node_types.get(name, name) for name in rows[NAME]]
    for side in SIDES:
        rows[f"{side}_time"] = (rows[f"{side}_calls"] * rows[f"{side}_mean_ns"]).fillna(0)
    rows = _with_thresholds(rows, base, settings)
    rows["learned"] = learned_noise(rows["before_noise"].fillna(0), base, GROSS_CHANGE)
    is_alike = base.has_parts and base.devices == new.devices
    return judged(rows, settings, base.devices if is_alike else 1, base.is_of_launches)


def _with_counts_alike(rows: pd.DataFrame, base: Measurement, new: Measurement, scale: Scale) -> pd.DataFrame:
    """Adds `ignored`, for kernels that one side cannot have; and `missing`, the base's calls less the new."""
    is_outside = rows[PART] == OUTSIDE_STEPS
    before = rows["before_calls"].mask(is_outside, rows["before_calls"] / base.units)
    after = rows["after_calls"] / np.where(is_outside, base.units, scale.length)
    is_one_sided = (before == 0) | (after == 0)
    # Set-up and cut ends do not grow with the length of a run. They are less than a call in each repetition.
    is_set_up = (
        ((after - before).abs() < scale.repetitions / 2)
        & (scale.length != 1)
        & np.isfinite(scale.repetitions)
        & ~is_outside
    )
    # Work that comes every few steps does not come equally often in each step of a longer run.
    burst = rows[["before_burst", "after_burst"]].min(axis=1, skipna=False) * (base.steps != new.steps)
    is_periodic = (after - before).abs() * max(min(base.steps, new.steps), 1) < burst
    return rows.assign(
        before_calls=before,
        after_calls=after.mask((is_set_up | is_periodic) & ~is_one_sided, before),
        missing=before - after,
        ignored=_may_be_unseen(rows, is_set_up, base, new) & is_one_sided,
    )


def _may_be_unseen(
    rows: pd.DataFrame, is_set_up: "pd.Series[bool]", base: Measurement, new: Measurement
) -> "pd.Series[bool]":
    """The kernels that one side may have run without measuring them."""
    in_base, in_new = rows["before_calls"] > 0, rows["after_calls"] > 0
    # What precedes the first marked step is not measured. What follows the last one is.
    is_unseen = is_set_up & (bool(base.steps) != bool(new.steps))
    is_unseen |= (rows[PART] == OUTSIDE_STEPS) & (
        (bool(base.steps), base.unit) != (bool(new.steps), new.unit)
    )
    if new.steps:
        is_unseen &= ~(rows["after_order"] > rows["after_order"][in_base].max())
    # A CSV omits kernels without a description.
    base_is_csv, new_is_csv = (run.setup.get("source") == "csv" for run in (base, new))
    if base_is_csv != new_is_csv:
        is_unseen |= rows[NAME].astype(str).str.fullmatch(_NAMELESS) & (in_new if base_is_csv else in_base)
    in_prefill = rows[PART].astype(str).str.startswith(IN_PREFILL)
    return is_unseen | (in_prefill & (not in_base[in_prefill].any() or not in_new[in_prefill].any()))


def matching(names: "pd.Series[str]", patterns: Iterable[str]) -> "pd.Series[bool]":
    return names.isin([name for name in names.unique() if any(fnmatchcase(name, own) for own in patterns)])


def _with_thresholds(rows: pd.DataFrame, base: Measurement, settings: Settings) -> pd.DataFrame:
    rows = rows.assign(**{name: float(getattr(settings, name)) for name in PER_KERNEL})
    # What a benchmark calls once is set-up, and all of that one call is warm-up.
    is_once = (rows[PART] == OUTSIDE_STEPS) & (rows["before_samples"] <= base.runs * base.devices)
    if not base.steps and rows["before_calls"].max() >= _BENCHMARK_CALLS:
        is_once = rows["before_calls"].between(0, 1, "right")
    most_set_up_ns = _MOST_SET_UP * rows["before_time"].sum()
    if rows["before_time"][is_once].sum() < most_set_up_ns:
        rows.loc[is_once, "kernel_percent"] = max(settings.kernel_percent, 100 * GROSS_CHANGE)
    # In a benchmark every kernel is there for a reason, even beside a cache flush that takes all the time.
    samples = rows[["before_samples", "after_samples"]].replace(0, np.nan).min(axis=1)
    is_rare = (rows["before_samples"] <= _RARE * rows["before_samples"].max()) & (not base.has_layers)
    is_rare &= base.unit is not Unit.MARKED or rows[PART] == OUTSIDE_STEPS
    is_rare &= rows["before_time"][is_rare].sum() < most_set_up_ns
    if (
        rows[NAME][~is_once & ~is_rare].nunique() <= _FEW_KERNELS
        and settings.min_share_percent <= Settings().min_share_percent
    ):
        rows.loc[(samples >= _MANY_SAMPLES * base.devices) | base.is_of_launches, "min_share_percent"] = 0
    for pattern, own in settings.kernels.items():
        for name, value in own.items():
            rows.loc[matching(rows[NAME], [pattern]), name] = float(value)
    return rows

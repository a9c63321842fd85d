"""The kernels of two runs side by side, each with its verdict."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from statistics import NormalDist

import numpy as np
import pandas as pd

from .measurement import IN_PREFILL, NAME, OUTSIDE_STEPS, PART, Measurement, common_details
from .scaling import Scale
from .settings import PER_KERNEL, Settings

STATUSES = ("regressed", "added", "suspect", "overlapped", "improved", "removed", "unchanged", "ignored")
NOISE_SIGMAS = 3
GROSS_CHANGE = 0.5
"""A name can stand for calls of very different sizes. Their spread is no noise, and must not excuse this."""
_ENOUGH_SAMPLES, _MANY_SAMPLES = 5, 20
_BENCHMARK_CALLS, _MOST_SET_UP = 100, 0.25
_FEW_KERNELS = 8
_OTHER_COUNT = 0.01
_MORE_OVERLAP = 0.25
_NAMELESS = "KERNEL_[A-Z_]+|AI_CORE|AI_CPU|MIX_AI[CV]"
_SIDES = ("before", "after")


def side_by_side(base: Measurement, new: Measurement, scale: Scale, settings: Settings) -> pd.DataFrame:
    """`before_time` and `after_time` are calls times mean, of one device in one step or run of the base."""
    details = common_details(base, new)
    before, after = (
        run.kernels(details).add_prefix(f"{side}_") for side, run in zip(_SIDES, (base, new), strict=True)
    )
    counts = {f"{side}_{name}": 0 for side in _SIDES for name in ("calls", "samples")}
    rows = _with_counts_alike(before.join(after, how="outer").reset_index().fillna(counts), base, new, scale)
    rows["ignored"] |= matching(rows[NAME], settings.ignore)
    rows["family"] = [new.node_types.get(name, name) for name in rows[NAME]]
    for side in _SIDES:
        rows[f"{side}_time"] = (rows[f"{side}_calls"] * rows[f"{side}_mean_ns"]).fillna(0)
    rows = _with_thresholds(rows, base, settings)
    rows["learned"] = NOISE_SIGMAS * rows["before_noise"].fillna(0) * np.sqrt(1 + 1 / base.runs)
    return _judged(rows, settings)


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
    # A CSV omits kernels without a description.
    has_csv = "csv" in (base.setup.get("source"), new.setup.get("source"))
    is_unseen = rows[NAME].astype(str).str.fullmatch(_NAMELESS) & has_csv
    is_unseen |= is_set_up & (bool(base.steps) != bool(new.steps))
    is_unseen |= is_outside & ((bool(base.steps), base.unit) != (bool(new.steps), new.unit))
    in_prefill = rows[PART].astype(str).str.startswith(IN_PREFILL)
    is_unseen |= in_prefill & (not before[in_prefill].any() or not after[in_prefill].any())
    return rows.assign(
        before_calls=before,
        after_calls=after.mask(is_set_up & ~is_one_sided, before),
        missing=before - after,
        ignored=is_unseen & is_one_sided,
    )


def matching(names: "pd.Series[str]", patterns: Iterable[str]) -> "pd.Series[bool]":
    return names.isin([name for name in names.unique() if any(fnmatchcase(name, own) for own in patterns)])


def _with_thresholds(rows: pd.DataFrame, base: Measurement, settings: Settings) -> pd.DataFrame:
    rows = rows.assign(**{name: float(getattr(settings, name)) for name in PER_KERNEL})
    # What a benchmark calls once is set-up, and all of that one call is warm-up.
    is_once = (rows[PART] == OUTSIDE_STEPS) & (rows["before_samples"] <= base.runs * base.devices)
    if not base.steps and rows["before_calls"].max() >= _BENCHMARK_CALLS:
        is_once = rows["before_calls"].between(0, 1, "right")
    if rows["before_time"][is_once].sum() < _MOST_SET_UP * rows["before_time"].sum():
        rows.loc[is_once, "kernel_percent"] = max(settings.kernel_percent, 100 * GROSS_CHANGE)
    # In a benchmark every kernel is there for a reason, even beside a cache flush that takes all the time.
    is_frequent = rows[["before_samples", "after_samples"]].min(axis=1) >= _MANY_SAMPLES
    if (
        rows[NAME][~is_once].nunique() <= _FEW_KERNELS
        and settings.min_share_percent <= Settings().min_share_percent
    ):
        rows.loc[is_frequent, "min_share_percent"] = 0
    for pattern, own in settings.kernels.items():
        for name, value in own.items():
            rows.loc[matching(rows[NAME], [pattern]), name] = float(value)
    return rows


def total_time(rows: pd.DataFrame, side: str = "before") -> float:
    return float(rows[f"{side}_time"][~rows["ignored"]].sum())


def _judged(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    total = max(total_time(rows), 1)
    matched = (rows["before_calls"] > 0) & (rows["after_calls"] > 0)
    samples = rows[["before_samples", "after_samples"]].min(axis=1)
    # Each kernel is tested by its median and by its mean, and all tests share one chance of a false alarm.
    tests = 2 * max(1, int((matched & ~rows["ignored"]).sum()))
    sigmas = -NormalDist().inv_cdf(settings.false_alarm_percent / 100 / tests)
    rows = rows.assign(
        recounted=matched & ((rows["after_calls"] / rows["before_calls"] - 1).abs() > _OTHER_COUNT)
    )
    fewer_calls = rows[["before_calls", "after_calls"]].min(axis=1)
    least, most = _change_of_the_calls_that_stayed(rows)

    def chance(figure: str) -> "pd.Series[float]":
        """How far noise alone can move it. A few calls cannot tell."""
        # Where calls came or went, the spread of the side with more is allowed for already.
        has_more = (rows["recounted"] & (rows[f"{side}_calls"] > fewer_calls) for side in _SIDES)
        before, after = (
            rows[f"{side}_{figure}_error"].mask(own, 0) for side, own in zip(_SIDES, has_more, strict=True)
        )
        error = np.hypot(before, after)
        error = pd.Series(error).fillna(0).clip(upper=np.log1p(GROSS_CHANGE) / sigmas)
        return pd.Series(sigmas * error).where(samples >= _ENOUGH_SAMPLES, 0)

    def shift(figure: str) -> pd.DataFrame:
        before, after = (rows[f"{side}_{figure}_ns"].clip(lower=1) for side in _SIDES)
        distance, share = np.log(after / before), (after - before) * rows["before_calls"] / total
        distance = distance.mask(
            rows["recounted"], distance.clip(most.clip(upper=0), least.clip(lower=0))
        ).abs()
        # The shapes of one kernel, and the nodes of one type, count together where they have moved together.
        of_family, family_share = (
            part.groupby(rows["family"]).transform("sum") for part in (share, rows["before_time"] / total)
        )
        has_moved = of_family * np.sign(share) * 100 > rows["kernel_percent"] * family_share
        large = distance > np.log1p(rows["kernel_percent"] / 100)
        large &= (
            np.maximum(share.abs(), of_family.abs().where(has_moved, 0)) * 100 >= rows["min_share_percent"]
        )
        certain = large & (distance > chance(figure)) & (distance > rows["learned"])
        figures = {"before_ns": before, "after_ns": after, "change": after / before - 1, "share": share}
        return pd.DataFrame({**figures, "statistic": figure, "large": large, "certain": certain})

    by_median, by_mean = shift("median"), shift("mean")
    by_median_holds = by_median["certain"] & (by_median["change"] > 0)
    found = by_median.mask(by_mean["certain"] & (by_mean["change"] > 0) & ~by_median_holds, by_mean, axis=0)
    slower, certain, large = (
        found["change"] > 0,
        found.pop("certain").astype(bool),
        found.pop("large").astype(bool),
    )
    conditions = {
        "ignored": rows["ignored"],
        "added": rows["before_calls"] == 0,
        "removed": rows["after_calls"] == 0,
        "regressed": certain & slower,
        "improved": certain,
        "suspect": large & slower,
    }
    by_time = (rows["after_time"] - rows["before_time"]) / total
    found["share"] = found["share"].where(matched & (large | ~rows["recounted"]), by_time)
    status = np.select(list(conditions.values()), list(conditions), "unchanged")
    return rows.join(found).assign(chance=np.expm1(chance("mean")), status=status, excused=False)


def _change_of_the_calls_that_stayed(rows: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """The least and the most, as logarithms. Calls that went or came may be the short or the long ones."""
    calls = rows[["before_calls", "after_calls"]].min(axis=1)
    bounds = {}
    for side in _SIDES:
        mean, is_larger = rows[f"{side}_mean_ns"], rows[f"{side}_calls"] > calls
        others = (rows[f"{side}_calls"] - calls) / calls
        low, high = rows[f"{side}_low_ns"].clip(upper=mean), rows[f"{side}_high_ns"]
        # A few very long calls can put the mean above the high end.
        longest = (mean + others * (mean - low)).clip(upper=high.where(high >= mean, np.inf))
        shortest = (mean - others * (rows[f"{side}_max_ns"] - mean)).clip(lower=low)
        bounds[side] = [np.log(own.where(is_larger, mean).clip(lower=1)) for own in (shortest, longest)]
    return bounds["after"][0] - bounds["before"][1], bounds["after"][1] - bounds["before"][0]


def excused_by_overlap(rows: pd.DataFrame) -> pd.DataFrame:
    """For a step that got faster. A kernel beside a collective shares the memory's bandwidth with it."""
    overlaps = (rows["after_overlap"] - rows["before_overlap"] >= _MORE_OVERLAP) & (rows["change"] > 0)
    overlaps &= ~rows["ignored"] & ~rows["recounted"]
    is_large = rows["status"].isin(("regressed", "suspect"))
    return rows.assign(excused=overlaps, status=rows["status"].mask(overlaps & is_large, "overlapped"))

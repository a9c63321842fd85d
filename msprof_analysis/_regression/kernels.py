"""The kernels of two runs side by side, each with its verdict."""

from fnmatch import fnmatchcase
from statistics import NormalDist

import numpy as np
import pandas as pd

from .measurement import NAME, Measurement, common_details, length_ratio
from .settings import PER_KERNEL, Settings

STATUSES = ("regressed", "added", "suspect", "improved", "removed", "unchanged", "ignored")
NOISE_SIGMAS = 3
_ENOUGH_SAMPLES = 5
# A name can stand for calls of very different sizes. Their spread is no noise, and must not excuse this.
_GROSS_CHANGE = 0.5
_BENCHMARK_CALLS, _MOST_SET_UP = 100, 0.25
_NAMELESS = "KERNEL_[A-Z_]+|AI_CORE|AI_CPU|MIX_AI[CV]"


def side_by_side(base: Measurement, new: Measurement, settings: Settings) -> pd.DataFrame:
    """`before_time` and `after_time` are calls times mean, of one device in one step or run of the base."""
    details = common_details(base, new)
    rows = (
        base.kernels(details)
        .add_prefix("before_")
        .join(new.kernels(details).add_prefix("after_"), how="outer")
    )
    rows = rows.reset_index().fillna(
        {f"{side}_{name}": 0 for side in ("before", "after") for name in ("calls", "samples")}
    )
    calls, length = rows["after_calls"], length_ratio(base, new) if settings.scale_counts else 1
    rows["ignored"] = _matching(rows, settings.ignore) | _unseen_by_one_side(rows, base, new, length)
    # Not all calls grow with the length of a run, so any count from unscaled to scaled is no change.
    rows["after_calls"] = rows["before_calls"].clip(
        np.minimum(calls, calls / length), np.maximum(calls, calls / length)
    )
    for side in ("before", "after"):
        rows[f"{side}_time"] = (rows[f"{side}_calls"] * rows[f"{side}_mean_ns"]).fillna(0)
    rows = _with_thresholds(rows, base, settings)
    rows["learned"] = NOISE_SIGMAS * rows["before_noise"].fillna(0) * np.sqrt(1 + 1 / base.runs)
    return _judged(rows, settings)


def _unseen_by_one_side(
    rows: pd.DataFrame, base: Measurement, new: Measurement, length: float
) -> "pd.Series[bool]":
    """A CSV omits kernels without a description, and a baseline of steps those that run outside them."""
    is_added = rows["before_calls"] == 0
    has_csv = "csv" in (base.setup.get("source"), new.setup.get("source"))
    nameless = (
        rows[NAME].astype(str).str.fullmatch(_NAMELESS) & (is_added | (rows["after_calls"] == 0)) & has_csv
    )
    return nameless | is_added & (rows["after_calls"] < length / 2) & bool(base.steps and not new.steps)


def _matching(rows: pd.DataFrame, patterns: list[str]) -> "pd.Series[bool]":
    names = [name for name in rows[NAME].unique() if any(fnmatchcase(name, pattern) for pattern in patterns)]
    return rows[NAME].isin(names)


def _with_thresholds(rows: pd.DataFrame, base: Measurement, settings: Settings) -> pd.DataFrame:
    rows = rows.assign(**{name: float(getattr(settings, name)) for name in PER_KERNEL})
    # What a benchmark calls once is set-up, and all of that one call is warm-up.
    once = rows["before_calls"].between(0, 1, "right")
    is_benchmark = not base.steps and rows["before_calls"].max() >= _BENCHMARK_CALLS
    if is_benchmark and rows["before_time"][once].sum() < _MOST_SET_UP * rows["before_time"].sum():
        rows.loc[once, "kernel_percent"] = max(settings.kernel_percent, 100 * _GROSS_CHANGE)
    for pattern, own in settings.kernels.items():
        for name, value in own.items():
            rows.loc[_matching(rows, [pattern]), name] = float(value)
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

    def chance(figure: str) -> "pd.Series[float]":
        """How far noise alone can move it. A few calls cannot tell."""
        error = np.hypot(rows[f"before_{figure}_error"], rows[f"after_{figure}_error"])
        error = pd.Series(error).fillna(0).clip(upper=np.log1p(_GROSS_CHANGE) / sigmas)
        return pd.Series(sigmas * error).where(samples >= _ENOUGH_SAMPLES, 0)

    def shift(figure: str) -> pd.DataFrame:
        before, after = (rows[f"{side}_{figure}_ns"].clip(lower=1) for side in ("before", "after"))
        distance, share = np.log(after / before).abs(), (after - before) * rows["before_calls"] / total
        # The shapes of one kernel count together, where the kernel as a whole has moved.
        of_name, name_share = (
            part.groupby(rows[NAME]).transform("sum") for part in (share, rows["before_time"] / total)
        )
        together = of_name.abs().where(
            of_name * np.sign(share) * 100 > rows["kernel_percent"] * name_share, 0
        )
        large = distance > np.log1p(rows["kernel_percent"] / 100)
        large &= np.maximum(share.abs(), together) * 100 >= rows["min_share_percent"]
        certain = distance > chance(figure)
        figures = {"before_ns": before, "after_ns": after, "change": after / before - 1, "share": share}
        return pd.DataFrame(
            {
                **figures,
                "statistic": figure,
                "large": large,
                "certain": large & certain & (distance > rows["learned"]),
            }
        )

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
    found["share"] = found["share"].where(matched, (rows["after_time"] - rows["before_time"]) / total)
    return rows.join(found).assign(
        chance=np.expm1(chance("mean")),
        status=np.select(list(conditions.values()), list(conditions), "unchanged"),
    )

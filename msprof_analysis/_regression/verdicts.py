"""The verdict on each kernel: whether its change is large, and beyond the noise."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from .measurement import Measurement
from .settings import Settings

STATUSES = ("regressed", "added", "suspect", "overlapped", "improved", "removed", "unchanged", "ignored")
SIDES = ("before", "after")
GROSS_CHANGE = 0.5
"""A name can stand for calls of very different sizes. Their spread is no noise, and must not excuse this."""
MOST_NOISE = 0.25
"""Of a total. Reruns that differ by more would hide any slowdown."""
_NOISE_SIGMAS = 3
ENOUGH_SAMPLES = 5
_OTHER_COUNT = 0.01
_MORE_OVERLAP = 0.25


def learned_noise(deviation: Any, base: Measurement, most: float = MOST_NOISE) -> Any:
    """How far one more run may be from the reruns of a baseline, as a logarithm."""
    return np.minimum(_NOISE_SIGMAS * deviation * np.sqrt(1 + 1 / base.runs), np.log1p(most))


def total_time(rows: pd.DataFrame, side: str = "before") -> float:
    return float(rows[f"{side}_time"][~rows["ignored"]].sum())


def judged(rows: pd.DataFrame, settings: Settings, devices: int, has_assumed_noise: bool) -> pd.DataFrame:
    """With several `devices`, the slowest is judged too. With assumed noise, a few calls have errors too."""
    total = max(total_time(rows), 1)
    matched = (rows["before_calls"] > 0) & (rows["after_calls"] > 0)
    samples = rows[["before_samples", "after_samples"]].min(axis=1)
    figures = ("median", "mean", "slowest")[: 2 + (devices > 1)]
    # The errors are those of all devices together.
    errors = {f"{side}_slowest_error": rows[f"{side}_median_error"] * np.sqrt(devices) for side in SIDES}
    rows = rows.assign(**errors)
    # All tests of all kernels share one chance of a false alarm.
    tests = len(figures) * max(1, int((matched & ~rows["ignored"]).sum()))
    sigmas = -NormalDist().inv_cdf(settings.false_alarm_percent / 100 / tests)
    rows = rows.assign(
        recounted=matched & ((rows["after_calls"] / rows["before_calls"] - 1).abs() > _OTHER_COUNT)
    )
    fewer_calls = rows[["before_calls", "after_calls"]].min(axis=1)
    least, most = _change_of_the_calls_that_stayed(rows)

    def chance(figure: str) -> "pd.Series[float]":
        """How far noise alone can move it. A few calls cannot tell."""
        # Where calls came or went, the spread of the side with more is allowed for already.
        has_more = (rows["recounted"] & (rows[f"{side}_calls"] > fewer_calls) for side in SIDES)
        before, after = (
            rows[f"{side}_{figure}_error"].mask(own, 0) for side, own in zip(SIDES, has_more, strict=True)
        )
        error = np.hypot(before, after)
        error = pd.Series(error).fillna(0).clip(upper=np.log1p(GROSS_CHANGE) / sigmas)
        return pd.Series(sigmas * error).where((samples >= ENOUGH_SAMPLES) | has_assumed_noise, 0)

    def shift(figure: str) -> pd.DataFrame:
        before, after = (rows[f"{side}_{figure}_ns"].clip(lower=1) for side in SIDES)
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
        if (
            figure == "slowest" and not has_assumed_noise
        ):  # Among many devices, one has spikes in all its few calls.
            certain &= samples >= ENOUGH_SAMPLES * devices
        shown = {"before_ns": before, "after_ns": after, "change": after / before - 1, "share": share}
        return pd.DataFrame(
            {**shown, "least": np.expm1(distance), "statistic": figure, "large": large, "certain": certain}
        )

    def holds(found: pd.DataFrame, column: str = "certain") -> "pd.Series[bool]":
        return found[column].astype(bool) & (found["change"] > 0)

    found, *others = map(shift, figures)
    for other in others:
        for column in ("certain", "large")[: 1 + has_assumed_noise]:
            found = found.mask(holds(other, column) & ~holds(found, column), other, axis=0)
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
    for side in SIDES:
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

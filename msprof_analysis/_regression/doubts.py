"""What keeps two runs from being judged, and what the reader of a verdict should know."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._base.wording import counted, duration, listed, percent, ranges
from .checks import Check, optional_totals, step_allowance
from .launches import launch_doubts, launch_notes
from .measurement import NAME, PART, TUNING, Measurement, common_details
from .scaling import Scale
from .settings import Settings
from .verdicts import total_time

_LEAST_EVENNESS = 0.8
_SURELY_TIMED_NS = 500


def obstacles(
    base: Measurement, new: Measurement, scale: Scale, kernels: pd.DataFrame, settings: Settings
) -> Iterator[str]:
    """Why the two cannot be judged at all."""
    yield from (f"{side}: {flaw}" for side, run in (("base", base), ("new", new)) for flaw in run.flaws)
    if base.flaws or new.flaws:
        return
    if base.is_of_launches != new.is_of_launches:
        side = "base" if base.is_of_launches else "new"
        yield f"{side}: a result of msprof op, which times a kernel alone; compare it with another one"
        return
    if base.chip and new.chip and base.chip != new.chip:
        yield f"the chips differ: {base.chip} and {new.chip}"
    if new.ranks and len(base.ranks) > 1 and (missing := set(base.ranks) - set(new.ranks)):
        yield f"new: lacks rank {ranges(missing)} of the base"
    elif new.devices < base.devices and not (new.ranks and base.ranks):
        yield f"new: has {new.devices} of the base's {base.devices} devices"
    if new.evenness < _LEAST_EVENNESS * base.evenness:
        yield f"new: a device has {percent(new.evenness)} of the calls of another, so it may be cut short"
    rows = kernels[~kernels["ignored"]]
    if (timeless := (rows["after_median_ns"] == 0) & (rows["before_median_ns"] >= _SURELY_TIMED_NS)).any():
        yield f"new: the durations of {listed(rows[NAME][timeless], most=2)} are zero"
    if not (total := total_time(rows)):
        yield "every kernel is ignored"
        return
    if (
        common := total_time(rows[rows["after_calls"] > 0]) / total
    ) * 100 < settings.min_common_percent or not common:
        key = "name and shape" if common_details(base, new) else "name"
        yield f"too little in common: by {key}, {percent(common)} of the base's kernel time is in the new run"
    for side, run, sign, other, length in (
        ("base", base, -1, "after", 1),
        ("new", new, 1, "before", scale.length),
    ):
        lost = run.lost_calls / run.devices / max(run.steps, 1) / length
        if (
            share := _time_of_lost(sign * rows["missing"], rows[f"{other}_max_ns"], lost) / total
        ) * 100 > settings.min_share_percent:
            calls = counted(run.lost_calls, "kernel call")
            yield f"{side}: {calls} lost, which may be {share:.1%} of the kernel time"
    for name, key, limit in optional_totals(base, new, settings):
        if limit is not None and not (key in base.totals and key in new.totals):
            yield f"{name} is to be checked, but was not recorded in both runs"


def _time_of_lost(missing: "pd.Series[float]", longest_ns: "pd.Series[float]", lost: float) -> float:
    """At worst, the lost calls are the longest of those that the other side has more of."""
    order = longest_ns.fillna(0).sort_values(ascending=False).index
    calls = np.diff(missing[order].clip(lower=0).cumsum().clip(upper=lost), prepend=0)
    return float((calls * longest_ns.fillna(0)[order]).sum())


def blind_spots(
    base: Measurement, new: Measurement, kernels: pd.DataFrame, steps: list[Check], settings: Settings
) -> Iterator[str]:
    """Why finding no regression is no pass."""
    if new.is_of_launches:
        yield from launch_doubts(new, kernels)
    is_gated = base.unit.is_step and base.has_parts
    is_wanted = is_gated or new.unit.is_step or settings.step_percent is not None
    if is_wanted and not (new.has_timeline and base.has_timeline):
        yield "the step time cannot be judged, since start times are unusable"
    elif (
        is_gated
        and steps
        and steps[0].allowed is None
        and (change := steps[0].change or 0) > step_allowance(base, new, settings)
    ):
        yield f"new: takes {change:.0%} longer, which may be warm-up, since it has no steps"
    if "prefill_window_ns" in base.totals and new.steps and "prefill_window_ns" not in new.totals:
        yield "new: has no prefill step, unlike the base"
    first = kernels[(kernels[PART] == TUNING) & ~kernels["waived"]]
    changes = first["after_mean_ns"] / first["before_mean_ns"] - 1
    if (
        is_slower := changes
        > first[["chance", "learned"]].max(axis=1).clip(lower=first["kernel_percent"] / 100)
    ).any():
        yield (
            f"new: the first calls of {listed(first[NAME][is_slower].unique(), most=2)} are "
            f"{changes[is_slower].max():.0%} slower; if they are mere tuning, leave them out with --start-ms"
        )
    # Nothing else shows that a CSV was cut between two lines of its only step, or before its last loop.
    rows = kernels[~kernels["ignored"]]
    ends_sooner = base.last_kernel not in (None, new.last_kernel) and (rows["missing"] > 0).any()
    if (
        new.setup.get("source") == "csv"
        and not new.is_of_launches
        and (new.units == 1 or not base.steps)
        and ends_sooner
        and not (rows["missing"] < 0).any()
    ):
        last = rows[rows[NAME] == base.last_kernel]
        if (last["missing"] > 0).any():
            yield "new: lacks the kernels with which the base ends, so its CSV may be cut short"


def notes(base: Measurement, new: Measurement, scale: Scale, kernels: pd.DataFrame) -> Iterator[str]:
    for name in dict.fromkeys([*base.setup, *new.setup]):
        before, after = (run.setup.get(name) for run in (base, new))
        if before and after and before != after:
            yield f"{name} changed from {before} to {after}"
    if not (base.chip and new.chip):
        yield "the chip of one side is not recorded, so it was not checked"
    if base.details != new.details:
        lacking = sorted(set(base.details) ^ set(new.details))
        yield f"only one side has {', '.join(lacking)}, so kernels were matched without"
    if base.devices != new.devices:
        yield f"devices changed from {base.devices} to {new.devices}"
    if scale.length != 1 and np.isfinite(scale.repetitions):
        before_units, after_units = (run.units if run.steps else 1 for run in (base, new))
        if (ratio := f"{scale.length * after_units / before_units:.3g}") != "1":
            yield f"the new run has {ratio} times the repetitions, so its counts were scaled"
    elif base.units != new.units and base.steps and not base.unit.is_step and scale.length == 1:
        yield f"the base has {counted(base.units, base.unit.value)}, and the new run {new.units:,}"
    yield from launch_notes(base, new, kernels)
    if not base.has_parts:
        yield "the baseline is of format 1, which has no step time; write it again to have that checked"
    if len(overlapped := kernels[kernels["status"] == "overlapped"]):
        added = duration((overlapped["after_time"] - overlapped["before_time"]).sum())
        names = listed(overlapped[NAME].unique(), most=2)
        yield f"{names}: {added} slower beside a collective that it now overlaps, in a faster step"
    yield from (f"{side}: {note}" for side, run in (("base", base), ("new", new)) for note in run.notes)

"""Checks of a whole run, and whether it can be judged at all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.wording import listed, percent, ranges
from .kernels import NOISE_SIGMAS, total_time
from .measurement import NAME, Measurement, common_details, length_ratio
from .settings import Settings

_MEMORY_MEASURES = ("allocated", "reserved", "process", "graph_engine", "device")
_LEAST_EVENNESS = 0.8
_SURELY_TIMED_NS = 500


class Check(NamedTuple):
    name: str
    unit: str
    before: float
    after: float
    change: float | None
    """None from nothing."""
    allowed: float | None
    """None if it is only reported."""
    regressed: bool


def _check(name: str, unit: str, before: float, after: float, allowed: float | None) -> Check:
    regressed = allowed is not None and after > before * (1 + allowed)
    return Check(name, unit, before, after, after / before - 1 if before else None, allowed, bool(regressed))


def checks(base: Measurement, new: Measurement, kernels: pd.DataFrame, settings: Settings) -> list[Check]:
    rows = kernels[~kernels["ignored"]]
    before = total_time(rows)
    # Independent slips of many kernels average out. A total that is one kernel is as noisy as that kernel.
    slack = (
        rows[["learned", "chance"]].max(axis=1).clip(lower=rows["kernel_percent"] / 100) * rows["before_time"]
    )
    learned = NOISE_SIGMAS * base.total_noise * np.sqrt(1 + 1 / base.runs)
    allowed = float(max(settings.total_percent / 100, np.linalg.norm(slack) / max(before, 1), learned))
    compute = _check("compute", "ns", before, total_time(rows, "after"), allowed)
    found = [compute, _calls_check(rows, compute, settings)]
    length = length_ratio(base, new) if settings.scale_counts else 1
    for name, key, limit in _optional(base, new, settings):
        if key in base.totals and key in new.totals:
            after = new.totals[key] / (length if key.endswith("_ns") else 1)
            found.append(_check(name, key.rpartition("_")[2], base.totals[key], after, limit and limit / 100))
    return found


def _calls_check(rows: pd.DataFrame, compute: Check, settings: Settings) -> Check:
    """The total if only the calls had changed. The noise of the other kernels cannot drown that out."""
    costs = rows["before_mean_ns"].fillna(rows["after_mean_ns"])
    changes = (rows["after_calls"] - rows["before_calls"]) * costs
    # What replaces a kernel may be as much slower as that kernel might have been.
    replaced = -(changes.clip(upper=0) * rows["kernel_percent"] / 100).sum()
    allowed = float(max(settings.min_share_percent / 100, replaced / max(compute.before, 1)))
    check = _check(
        "added and removed calls", "ns", compute.before, compute.before + float(changes.sum()), allowed
    )
    paid_for = compute.after < compute.before * (1 - settings.total_percent / 100)
    return check._replace(regressed=check.regressed and not paid_for)


def _optional(base: Measurement, new: Measurement, settings: Settings) -> list[tuple[str, str, float | None]]:
    keys = [f"peak_{measure}_bytes" for measure in _MEMORY_MEASURES]
    memory = next((key for key in keys if key in base.totals and key in new.totals), keys[0])
    return [
        ("communication", "communication_ns", settings.communication_percent),
        ("idle time", "idle_ns", settings.idle_percent),
        ("peak memory", memory, settings.memory_percent),
    ]


def obstacles(
    base: Measurement, new: Measurement, kernels: pd.DataFrame, settings: Settings
) -> Iterator[str]:
    """Why the two cannot be judged."""
    yield from (f"{side}: {flaw}" for side, run in (("base", base), ("new", new)) for flaw in run.flaws)
    if base.flaws or new.flaws:
        return
    if base.chip and new.chip and base.chip != new.chip:
        yield f"the chips differ: {base.chip} and {new.chip}"
    if new.ranks and len(base.ranks) > 1 and (missing := set(base.ranks) - set(new.ranks)):
        yield f"new: lacks rank {ranges(missing)} of the base"
    elif new.devices < base.devices and not (new.ranks and base.ranks):
        yield f"new: has {new.devices} of the base's {base.devices} devices"
    if new.evenness < _LEAST_EVENNESS * base.evenness:
        yield f"new: a device has {percent(new.evenness)} of the calls of another, so it may be cut short"
    if (
        timeless := (kernels["after_median_ns"] == 0)
        & (kernels["before_median_ns"] >= _SURELY_TIMED_NS)
        & ~kernels["ignored"]
    ).any():
        yield f"new: the durations of {listed(kernels[NAME][timeless], most=2)} are zero"
    if not (total := total_time(kernels)):
        yield "every kernel is ignored"
    elif (
        common := total_time(kernels[kernels["after_calls"] > 0]) / total
    ) * 100 < settings.min_common_percent or not common:
        key = "name and shape" if common_details(base, new) else "name"
        yield f"too little in common: by {key}, {percent(common)} of the base's compute is in the new run"
    for name, key, limit in _optional(base, new, settings):
        if limit is not None and not (key in base.totals and key in new.totals):
            yield f"{name} is to be checked, but was not recorded in both runs"


def notes(base: Measurement, new: Measurement, settings: Settings) -> Iterator[str]:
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
    if settings.scale_counts and (length := length_ratio(base, new)) != 1:
        yield f"the new run has {length:.3g} times the calls and no steps to go by, so its counts were scaled"
    yield from (f"{side}: {note}" for side, run in (("base", base), ("new", new)) for note in run.notes)

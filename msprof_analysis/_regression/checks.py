"""The checks of a whole run: its kernel time, its calls, its step time, and what the user adds."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from .measurement import IN_PREFILL, OUTSIDE_STEPS, PART, PER_UNIT, Measurement
from .scaling import Scale
from .settings import STEP_PERCENT, Settings
from .verdicts import GROSS_CHANGE, learned_noise, total_time

KERNEL_TIME, STEP_TIME, MEAN_STEP_TIME = "compute", "step time", "mean step time"
_REPETITION_TIME, _RUN_TIME, _WHOLE_RUN = (
    "time of a repetition",
    "time of the run",
    "kernel time of the whole run",
)
ALWAYS_SHOWN = (KERNEL_TIME, STEP_TIME, _REPETITION_TIME, _RUN_TIME, _WHOLE_RUN)
_CYCLE_TIME = "step time over a cycle"
_UNEVEN, _SURE_STEPS = 3, 5
_MEMORY_MEASURES = ("allocated", "reserved", "process", "graph_engine", "device")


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

    @property
    def title(self) -> str:
        """In `summary`, compute is a union of kernels. Here it is their sum."""
        return "kernel time" if self.name == KERNEL_TIME else self.name


def _check(name: str, unit: str, before: float, after: float, allowed: float | None) -> Check:
    regressed = allowed is not None and after > before * (1 + allowed)
    return Check(name, unit, before, after, after / before - 1 if before else None, allowed, bool(regressed))


def kernel_checks(base: Measurement, kernels: pd.DataFrame, settings: Settings) -> list[Check]:
    rows = kernels[~kernels["ignored"]]
    before = total_time(rows)
    # Independent slips of many kernels average out. A total that is one kernel is as noisy as that kernel.
    slack = (
        rows[["learned", "chance"]].max(axis=1).clip(lower=rows["kernel_percent"] / 100) * rows["before_time"]
    )
    learned = learned_noise(base.total_noise, base)
    allowed = float(max(settings.total_percent / 100, np.linalg.norm(slack) / max(before, 1), learned))
    allowed += _growth(rows[rows["excused"]]) / max(before, 1)
    kernel_time = _check(KERNEL_TIME, "ns", before, total_time(rows, "after"), allowed)
    return [kernel_time, _calls_check(rows, kernel_time, settings)]


def _growth(rows: pd.DataFrame) -> float:
    return float((rows["after_time"] - rows["before_time"]).clip(lower=0).sum())


def _calls_check(rows: pd.DataFrame, kernel_time: Check, settings: Settings) -> Check:
    """The total if only the calls had changed. The noise of the other kernels cannot drown that out."""
    costs = rows["before_mean_ns"].fillna(rows["after_mean_ns"])
    changes = (rows["after_calls"] - rows["before_calls"]) * costs
    # Where one name has calls of many sizes, those that came or went need not be typical.
    is_mixed = (
        rows["recounted"]
        & (rows["status"] == "unchanged")
        & (rows["change"].abs() > rows["kernel_percent"] / 100)
    )
    changes = changes.mask(is_mixed, rows["after_time"] - rows["before_time"])
    # What replaces a kernel may be as much slower as that kernel might have been.
    replaced = -(changes.clip(upper=0) * rows["kernel_percent"] / 100).sum()
    before = kernel_time.before
    is_new = rows["after_calls"] >= (1 + GROSS_CHANGE) * rows["before_calls"]
    least_percent = min(settings.min_share_percent, *rows["min_share_percent"][is_new].unique(), np.inf)
    allowed = float(max(least_percent / 100, replaced / max(before, 1)))
    check = _check("added and removed calls", "ns", before, before + float(changes.sum()), allowed)
    paid_for = kernel_time.after < before * (1 - settings.total_percent / 100)
    return check._replace(regressed=check.regressed and not paid_for)


def step_checks(
    base: Measurement, new: Measurement, scale: Scale, kernels: pd.DataFrame, settings: Settings
) -> Iterator[Check]:
    """The first is the step time, or without steps on both sides the time of the run, if that is known."""
    has_steps = bool(base.steps and new.steps)
    # The time of a benchmark's repetitions is mostly the host's, so it is only shown unless asked for.
    gates = has_steps and (settings.step_percent is not None or (base.unit.is_step and new.unit.is_step))
    allowed = step_allowance(base, new, settings)
    # What a setting or noise excuses in a kernel must not fail here instead.
    is_loosened = (kernels["kernel_percent"] > Settings().kernel_percent) & (kernels["status"] != "regressed")
    is_excused = kernels["waived"] | (is_loosened & ~kernels["ignored"]) | (kernels["status"] == "suspect")
    in_steps = kernels[is_excused & (kernels[PART] != OUTSIDE_STEPS)]
    in_prefill = in_steps[PART].astype(str).str.startswith(IN_PREFILL)
    has_periods = "period_ns" in base.totals and "period_ns" in new.totals
    main = STEP_TIME if base.steps and base.unit.is_step else _REPETITION_TIME if base.steps else _RUN_TIME
    figures = {
        main: ("period_ns" if has_periods else "window_ns", allowed),
        MEAN_STEP_TIME: ("mean_period_ns", max(allowed, GROSS_CHANGE)),
        _CYCLE_TIME: ("cycle_period_ns", _step_floor(base, settings)),
        "step time on the host": ("host_window_ns", allowed),
        "prefill step time": ("prefill_window_ns", allowed),
    }
    known = dict(base.totals)
    if "cycle_period_ns" not in known and "mean_period_ns" in known and base.steps > _SURE_STEPS:
        known["cycle_period_ns"], figures[_CYCLE_TIME] = known["mean_period_ns"], ("cycle_period_ns", allowed)
    for name, (key, limit) in figures.items():
        if key in known and key in new.totals and (gates or name == main):
            before, after = known[key], new.totals[key] / scale.length
            excused = _growth(in_steps[in_prefill == key.startswith(IN_PREFILL)])
            check = _check(name, "ns", before, after, limit + excused / max(before, 1) if gates else None)
            yield check
            if check.regressed:  # The others would say the same.
                return


def step_allowance(base: Measurement, new: Measurement, settings: Settings) -> float:
    sigmas = -NormalDist().inv_cdf(settings.false_alarm_percent / 100 / 2)
    # A run that has become uneven must not excuse itself by that.
    most = (
        _UNEVEN * base.step_error * np.sqrt(base.steps / max(new.steps, 1))
        if base.steps >= _SURE_STEPS
        else np.inf
    )
    error = np.hypot(base.step_error, min(new.step_error, most))
    return float(max(_step_floor(base, settings), min(np.expm1(sigmas * error), GROSS_CHANGE)))


def _step_floor(base: Measurement, settings: Settings) -> float:
    percent = STEP_PERCENT if settings.step_percent is None else settings.step_percent
    return float(max(percent / 100, learned_noise(base.step_noise, base)))


def other_checks(base: Measurement, new: Measurement, scale: Scale, settings: Settings) -> Iterator[Check]:
    for name, key, limit in optional_totals(base, new, settings):
        if key in base.totals and key in new.totals:
            after = new.totals[key] / (scale.length if key in PER_UNIT else 1)
            yield _check(name, key.rpartition("_")[2], base.totals[key], after, limit and limit / 100)


def optional_totals(
    base: Measurement, new: Measurement, settings: Settings
) -> list[tuple[str, str, float | None]]:
    """Each with its name, its key among the totals, and the percentage at which it gates."""
    keys = [f"peak_{measure}_bytes" for measure in _MEMORY_MEASURES]
    memory = next((key for key in keys if key in base.totals and key in new.totals), keys[0])
    return [
        ("communication", "communication_ns", settings.communication_percent),
        ("idle time", "idle_ns", settings.idle_percent),
        ("peak memory", memory, settings.memory_percent),
        (_WHOLE_RUN, "run_kernel_ns", None),
    ]

"""The steps of a device that count, what each consists of, and how they make up a typical one."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base import arrays
from .._base.arrays import MISSING, Floats, Ints, Mask, ints, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, occurrence
from .._base.intervals import Intervals
from .._base.wording import counted, duration, percent
from .._comparing import Unit, measured_steps, tuning_calls, unit_of, work_of_steps
from .._view import Device

_WORTH_A_NOTE, _A_FEW = 0.05, 0.03


class Mode(NamedTuple):
    """How a run is measured, so that it can be held against the others."""

    ignore: tuple[str, ...] = ()
    use_steps: bool = True
    counts_idle: bool | None = None
    """By default, unless it is the loop of a benchmark."""


@dataclass(frozen=True)
class Steps:
    """Without steps, the whole run is the only one."""

    device: Device
    unit: Unit
    counts_idle: bool
    """False for the calls of a benchmark, whose pauses are the host's, and where start times are lost."""
    starts: Ints
    ends: Ints
    """The windows. Each step has one, but the whole run as many as the selection leaves."""
    of_kernel: Ints
    """For each selected kernel its step, if it counts."""
    is_ignored: Mask
    notes: list[str]
    is_mean: bool = False
    """Whether the mean step is taken for the typical one, and not the median."""

    @property
    def count(self) -> int:
        return 1 if self.unit is Unit.RUN else len(self.starts)

    def by_step(self, of_windows: Ints) -> Ints:
        return of_windows.sum(keepdims=True) if self.unit is Unit.RUN else of_windows

    def covered(self, time: Intervals) -> Ints:
        return self.by_step(time.covered(self.starts, self.ends))

    @cached_property
    def durations(self) -> Ints:
        """Of the selected kernels, as far as the selected time does not cut them."""
        device = self.device
        is_cut = self.unit is Unit.RUN and device.period and device.has_timeline
        return device.window.covered(*span(device.kernels)) if is_cut else ints(device.kernels["duration_ns"])

    @cached_property
    def kernel_ns(self) -> Ints:
        return np.bincount(self.of_kernel + 1, self.durations, self.count + 1)[1:].astype(np.int64)

    @cached_property
    def compute_ns(self) -> Ints:
        if not self.device.has_timeline:
            return self.kernel_ns
        kept = arrays.filter(self.device.kernels, ~self.is_ignored)
        return self.covered(Intervals.of(*span(kept)) if self.is_ignored.any() else self.device.whole.compute)

    @cached_property
    def exposed_ns(self) -> Ints:
        whole = self.device.whole
        return self.covered(whole.communication - whole.compute)

    @cached_property
    def free_ns(self) -> Ints:
        free = self.by_step(self.ends - self.starts) - self.covered(self.device.whole.busy)
        return free * self.counts_idle

    @cached_property
    def times(self) -> Ints:
        return self.compute_ns + self.exposed_ns + self.free_ns

    @property
    def typical_ns(self) -> int:
        return round(self.times.mean() if self.is_mean else np.median(self.times))

    @cached_property
    def weights(self) -> Floats:
        """With which the mean of the steps is their median. Medians of parts would not add up to that."""
        apart = (self.times - np.median(self.times)) * (not self.is_mean)
        below, above = -apart[apart < 0].sum(), apart[apart > 0].sum()
        weights: Floats = np.ones(self.count)
        weights[apart < 0] = min(above / (below or 1), 1)
        weights[apart > 0] = min(below / (above or 1), 1)
        weights /= weights.sum()
        return weights

    def typical(self, of_steps: Ints) -> float:
        return float(self.weights @ of_steps)

    @cached_property
    def of_collective(self) -> Ints:
        """For each selected collective, the step in which it ends."""
        ends = ints(self.device.collectives["end_ns"])
        if self.unit is Unit.RUN:
            return np.zeros(len(ends), np.int64)
        steps = np.searchsorted(self.ends, ends).clip(max=self.count - 1)
        return np.where((self.starts[steps] < ends) & (ends <= self.ends[steps]), steps, NO_ROW)

    def mean_count(self, steps: Ints) -> float:
        """How many of some work a typical step has, from the step of each."""
        return round(self.typical(np.bincount(steps + 1, minlength=self.count + 1)[1:]), 2)


def may_be_a_benchmark(device: Device) -> bool:
    """If ranks wait for each other, one's pauses are a part of the others' time."""
    return not (len(device.layers.numbers) or len(device.collectives) or len(device.waiting_kernels))


def steps_of(device: Device, mode: Mode) -> Steps:
    names = device.kernels["op_name"]
    unwanted = [n for n in names.dictionary.to_pylist() if any(fnmatchcase(n, own) for own in mode.ignore)]
    is_ignored, unit = arrays.is_any(names, *unwanted), unit_of(device) if mode.use_steps else Unit.RUN
    notes = ["no kernel has a name that is to be ignored"] if mode.ignore and not is_ignored.any() else []
    if not device.reader.entry.has_start_times:
        return _launches(device, is_ignored, notes)
    is_loop = unit is Unit.REPETITION and may_be_a_benchmark(device)
    counts_idle = device.has_timeline and (not is_loop if mode.counts_idle is None else mode.counts_idle)
    if unit is Unit.RUN or not len((measured := measured_steps(device)).rows):
        if device.period and device.period.window:
            notes.append(
                "the selected time holds no whole step, so the runs may be doing different things in it"
            )
        of_kernel, window = np.where(is_ignored, NO_ROW, 0), device.window
        return Steps(device, Unit.RUN, counts_idle, window.starts, window.ends, of_kernel, is_ignored, notes)
    rows = measured.rows
    starts, ends, has_pause = _windows(device)
    if 0 < len(prefills := rows[measured.is_prefill[rows]]) < len(rows):
        typical = duration(np.median((ends - starts)[prefills]))
        notes.append(f"left out: {counted(len(prefills), 'prefill step')} of {typical}, which --step selects")
        rows = rows[~measured.is_prefill[rows]]
    if unit is not Unit.MARKED and not len(device.layers.numbers):
        is_tuning, phases = tuning_calls(device.kernels)
        if 0 < len(steady := rows[~np.isin(rows, measured.of_kernel[is_tuning])]) < len(rows):
            notes.append(f"{phases}; the first are taken for tuning, and left out")
            rows = steady
    if (is_short := _lack_a_few(measured.of_kernel, rows)).any():
        notes.append(
            f"left out: {counted(int(is_short.sum()), 'step')} with a few kernels less, perhaps lost"
        )
        rows = rows[~is_short]
    rows = rows[has_pause[rows]] if has_pause[rows].any() else rows
    places = np.full(len(device.marks), NO_ROW)
    places[rows] = np.arange(len(rows))
    of_kernel = np.where(is_ignored, NO_ROW, take_ints(places, measured.of_kernel))
    durations = ints(device.kernels["duration_ns"]) * ~is_ignored
    if (outside := int(durations[measured.is_outside].sum())) > _WORTH_A_NOTE * durations.sum():
        share = percent(outside / durations.sum())
        notes.append(f"left out: {duration(outside)} of other kernels outside the steps, {share} of all")
    return Steps(device, unit, counts_idle, starts[rows], ends[rows], of_kernel, is_ignored, notes)


def _launches(device: Device, is_ignored: Mask, notes: list[str]) -> Steps:
    """Of `msprof op`, where an option sets their number. A call is one launch of each kernel."""
    names, durations = Groups(device.kernels, ["op_name"]), ints(device.kernels["duration_ns"])
    launches = names.counts[names.of_row]
    count = int(launches[~is_ignored].min()) if not is_ignored.all() else 1
    # Of a kernel with more launches than another, those around its median.
    order, places = np.argsort(durations, kind="stable"), np.empty(len(durations), np.int64)
    places[order] = occurrence(names.of_row[order])
    places -= (launches - count) // 2
    of_kernel = np.where((places >= 0) & (places < count) & ~is_ignored, places, NO_ROW)
    if len(names.counts) > 1:
        notes = [*notes, "a call is one launch of each kernel, however many were profiled"]
    no_time = np.zeros(count, np.int64)
    return Steps(device, Unit.REPETITION, False, no_time, no_time, of_kernel, is_ignored, notes)


def _lack_a_few(of_kernel: Ints, steps: Ints) -> Mask:
    """Which steps have slightly fewer kernels than most. One lost call would shift all later ones."""
    counts = np.bincount(of_kernel + 1, minlength=steps.max() + 2)[steps + 1]
    usual = np.bincount(counts).argmax()
    is_short: Mask = (counts < usual) & (counts >= (1 - _A_FEW) * usual) & (np.mean(counts == usual) >= 0.5)
    return is_short


def _windows(device: Device) -> tuple[Ints, Ints, Mask]:
    """For each of `marks`, its work with the pause before it; and whether a step precedes it."""
    (first, last), apart = work_of_steps(device), np.diff(ints(device.marks["step_id"]))
    ends = np.maximum.accumulate(last)
    follows = (last[:-1] != MISSING) & (last[1:] != MISSING)
    follows &= apart <= (np.median(apart) if len(apart) else 0)
    has_pause = np.append(False, follows)
    starts = np.where(has_pause, np.roll(ends, 1), np.minimum(first, ends))
    # A first step counts only if it is alone. Then the pause after it stands in.
    is_first = ~has_pause & np.append(follows, False)
    return starts, np.where(is_first, np.maximum(ends, np.roll(first, -1)), ends), has_pause

"""Which steps of a device are measured, and which kernels are theirs."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from .._base import arrays
from .._base.arrays import Ints, Mask, ints, span, take_ints
from .._base.index import NO_ROW
from .._view import PREFILL, REPETITION, Device, hulls

WHOLE_STEP = 0.9


class Unit(str, Enum):
    """What a run consists of."""

    MARKED = "marked step"
    INFERRED = "inferred step"
    REPETITION = "repetition"
    RUN = "run"

    @property
    def is_step(self) -> bool:
        return self in (Unit.MARKED, Unit.INFERRED)


class MeasuredSteps(NamedTuple):
    rows: Ints
    """In `marks`. There are none if steps do not tell the time."""
    of_kernel: Ints
    """For each selected kernel, its step's row if that is measured."""
    is_outside: Mask
    """For each, whether it is of a kind that no step has, and counts for the run as a whole."""
    is_prefill: Mask
    """For each of `marks`."""
    skipped: dict[str, int]
    """Kernel calls, by why they do not count."""


def unit_of(device: Device) -> Unit:
    if not len(device.marks):
        return Unit.RUN
    if len(device.recorded_marks):
        return Unit.MARKED
    # The executions of a graph are steps, however little they hold.
    is_loop = arrays.is_any(device.marks["kind"], REPETITION).any() and device.kernels["model_id"].null_count
    return Unit.REPETITION if is_loop else Unit.INFERRED


def measured_steps(device: Device, has_parts: bool = True) -> MeasuredSteps:
    marks, whole = device.marks, device.whole
    counts_between = has_parts or not len(whole.recorded_marks)  # Format 1 left out only what marks did.
    steps, is_outside = _with_kernels_between(whole) if counts_between else (whole.kernel_step_rows, None)
    steps = device.of_selected_kernels(steps)
    is_prefill = arrays.is_any(device.step_kinds, PREFILL) & has_parts
    selected, counts = (
        np.bincount(own.kernel_step_rows + 1, minlength=len(marks) + 1)[1:] for own in (device, whole)
    )
    rows, skipped = np.flatnonzero(counts), {}
    if not device.period or device.period.steps is None:  # Steps that the user chose all count.
        if len(rows) > 1 and _is_unfinished(whole, rows, counts):
            skipped["of the last step, as unfinished"], rows = int(selected[rows[-1]]), rows[:-1]
        if len(rows) > 1 and is_prefill[rows[0]] in is_prefill[rows[1:]]:
            skipped["of the first step, as warm-up"], rows = int(selected[rows[0]]), rows[1:]
    # A slower run fits less of a step into the same time, which would look like less work.
    is_cut = selected[rows] < counts[rows]
    skipped["of steps that the selected time cuts"] = int(selected[rows[is_cut]].sum())
    durations = ints(device.kernels["duration_ns"])
    if is_cut.all() or 2 * durations[steps != NO_ROW].sum() <= durations.sum():
        return whole_run(device)
    outside = np.zeros(len(steps), np.bool_) if is_outside is None else device.of_selected_kernels(is_outside)
    skipped["outside the steps"] = int(((steps == NO_ROW) & ~outside).sum())
    is_measured = np.zeros(len(marks) + 1, np.bool_)
    is_measured[rows[~is_cut]] = True
    if unit_of(device) is Unit.REPETITION:  # One call is no news.
        skipped.pop("of the first step, as warm-up", None)
    return MeasuredSteps(
        rows[~is_cut], np.where(is_measured[steps], steps, NO_ROW), outside, is_prefill, skipped
    )


def _is_unfinished(device: Device, rows: Ints, counts: Ints) -> bool:
    """Whether the last of the steps has far fewer kernels than the others, or is only the start of one."""
    if (calls := counts[rows[-1]]) >= (fewest := counts[rows[:-1]].min()):
        return False
    names = ints(device.kernels["op_name"].indices)
    before, last = (names[device.kernel_step_rows == row] for row in rows[-2:])
    return bool(calls < WHOLE_STEP * fewest or np.array_equal(before[:calls], last))


def whole_run(device: Device) -> MeasuredSteps:
    no_step = np.full(len(device.kernels), NO_ROW)
    return MeasuredSteps(no_step[:0], no_step, no_step != NO_ROW, np.zeros(len(device.marks), np.bool_), {})


def _with_kernels_between(device: Device) -> tuple[Ints, Mask]:
    """Each kernel's step, also for one between steps; and which are of no step's kind."""
    steps, names = device.kernel_step_rows, ints(device.kernels["op_name"].indices) + 1
    if not len(inside := np.flatnonzero(steps != NO_ROW)) or len(inside) == len(steps):
        return steps, np.zeros(len(steps), np.bool_)
    places = np.arange(len(steps))
    before = take_ints(steps, np.maximum.accumulate(np.where(steps != NO_ROW, places, NO_ROW)))
    is_between, is_after = (steps == NO_ROW) & (before != NO_ROW), places > inside[-1]
    # After the last step, only what follows the others too is a part of it.
    if steps[inside].min() < steps[inside].max() or not len(device.recorded_marks):
        is_between &= ~is_after | np.isin(names, names[is_between & ~is_after])
    # What does not follow the last step must precede the next, or there is one step more than it has calls.
    following = steps[inside[np.searchsorted(inside, places).clip(max=len(inside) - 1)]]
    steps = np.where(is_between, np.where(np.isin(names, names[is_after]), before, following), steps)
    # Marks say that what precedes them is of no interest.
    is_outside = (steps == NO_ROW) & (is_after | (not len(device.recorded_marks)))
    return steps, is_outside & ~np.isin(names, names[steps != NO_ROW])


def work_of_steps(device: Device) -> tuple[Ints, Ints]:
    """For each of `marks`, the start of its first work and the end of its last; that is `MISSING` if idle."""
    whole = device.whole
    work = (
        (_with_kernels_between(whole)[0], whole.kernels),
        (whole.step_rows(whole.collectives), whole.collectives),
    )
    return hulls(len(device.marks), ((rows, *span(own)) for rows, own in work))

"""The time on a device that torch_npu gives to each step."""

from typing import NamedTuple

import numpy as np

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, span
from .._base.index import NO_ROW, Index
from .._view import Device, hulls, with_host_spans


class StepRanges(NamedTuple):
    """The recorded steps in which the device did something, selected or not. Inferred ones are left out."""

    ids: Ints
    starts: Ints
    ends: Ints
    host_starts: Ints
    """`MISSING` for a step that was not marked on the host."""

    def rows_at(self, instants: Ints) -> Ints:
        """For each instant the first range that holds it; `NO_ROW` if none does."""
        rows = np.searchsorted(np.maximum.accumulate(self.ends), instants, "right")
        has_begun = np.append(self.starts, np.iinfo(np.int64).max)[rows] <= instants
        return np.where(has_begun, rows, NO_ROW)

    def ids_at(self, instants: Ints) -> Ints:
        return arrays.take_ints(self.ids, self.rows_at(instants))


def step_ranges(device: Device) -> StepRanges:
    """From a step's first work to the end of what it launched last, or to its end on the host if later."""
    device = device.whole
    marks = device.recorded_marks
    if not len(marks):
        return StepRanges(*np.empty((4, 0), np.int64))
    parts = [
        (device.step_rows(rows), device.launches(rows).starts, *span(rows))
        for rows in (device.kernels, device.collectives)
    ]
    steps, launched, starts, ends = map(np.concatenate, zip(*parts, strict=True))
    first, _ = hulls(len(marks), [(steps, starts, ends)])
    order = np.lexsort((ends, launched))
    last = arrays.take_ints(ends[order], Index([steps[order]]).last([np.arange(len(marks))]))
    marks, first, last = arrays.filter(marks, last != MISSING), first[last != MISSING], last[last != MISSING]
    marks = with_host_spans(device.reader, marks, arrays.bools(marks["on_host"]))
    ids, on_host = ints(marks["step_id"]), arrays.bools(marks["on_host"])
    # Without the host's times, the step is taken to last until the next one begins.
    following = np.where(np.roll(ids, -1) == ids + 1, np.roll(first, -1), MISSING)
    ends = np.maximum(np.maximum(last, first + 1), np.where(on_host, ints(marks["end_ns"]), following))
    return StepRanges(ids, first, ends, np.where(on_host, ints(marks["start_ns"]), MISSING))

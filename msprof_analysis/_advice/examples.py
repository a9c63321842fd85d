"""When a fault occurs: one instance of it, which the report shows in the timeline."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Ints, span
from .._base.index import NO_ROW
from .._view import Identity
from .rule import Hit
from .subject import Subject

_LONGEST_SEQUENCE = 40


class Example(NamedTuple):
    """Its times are on the device's clock."""

    device: Identity
    kind: Literal["kernel", "kernels", "call", "collective"] | None = None
    """None if the fault is in no single one of these."""
    start_ns: int = 0
    end_ns: int = 0


def example_of(subject: Subject, hit: Hit) -> Example:
    device = subject.device
    if hit.kernels is not None and len(rows := np.unique(np.arange(len(subject.kernels))[hit.kernels])):
        rows, (starts, ends) = _around_longest(rows, subject.durations), span(subject.kernels)
        times = int(starts[rows[0]]), int(ends[rows].max())
        return Example(device.identity, "kernels" if len(rows) > 1 else "kernel", *times)
    if hit.calls is not None and len(hit.calls):
        start, end = (instant - device.clock_skew.ns for instant in _longest(hit.calls))
        return Example(device.identity, "call", start, end)
    if hit.edit is not None:
        timeline, rows = subject.timeline, subject.timeline.tasks.collective_rows
        saved = np.where(rows == NO_ROW, 0, (timeline.costs * (1 - hit.edit))[timeline.task_nodes])
        if saved.max(initial=0) > 0:
            return Example(
                device.identity, "collective", *_longest(device.collectives[rows[saved.argmax()] :][:1])
            )
    return Example(device.identity)


def _around_longest(rows: Ints, durations: Ints) -> Ints:
    """The longest kernel, with those that adjoin it if they are as few as a fusion replaces."""
    longest, sequences = int(durations[rows].argmax()), rows - np.arange(len(rows))
    adjoining: Ints = rows[sequences == sequences[longest]]
    return adjoining if len(adjoining) <= _LONGEST_SEQUENCE else rows[longest : longest + 1]


def _longest(rows: pa.RecordBatch) -> tuple[int, int]:
    starts, ends = span(rows)
    row = (ends - starts).argmax()
    return int(starts[row]), int(ends[row])

"""The time on the host that belongs to a device's selected steps."""

import numpy as np

from .._base import arrays
from .._base.arrays import MISSING, ints, span
from .._base.index import NO_ROW
from .._base.intervals import Intervals
from .device import Device
from .steps import hulls, with_host_spans


def host_time_of_steps(device: Device) -> Intervals:
    """When the host ran them; where that is not recorded, when it launched them."""
    assert device.period
    whole, marks = device.whole, device.marks
    if arrays.is_any(marks["origin"], "framework").any():
        marks = with_host_spans(device.reader, marks, arrays.bools(marks["on_host"]))
    starts, ends = span(marks)
    if not arrays.bools(marks["on_host"]).any():
        parts = ((whole.step_rows(rows), whole.launches(rows)) for rows in (whole.kernels, whole.collectives))
        starts, ends = hulls(
            len(marks),
            (
                (np.where(own.starts == MISSING, NO_ROW, rows), own.starts, own.ends + 1)
                for rows, own in parts
            ),
        )
    chosen = device.period.has_step(ints(marks["step_id"]))
    return Intervals.of(starts[chosen], ends[chosen])

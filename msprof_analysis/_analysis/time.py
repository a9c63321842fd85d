"""Where a device's time goes."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, nullable, span
from .._view import Device


def split(device: Device, starts: Ints, ends: Ints) -> dict[str, Ints]:
    """The parts of any windows. Compute, exposed communication and free time add up to each."""
    whole = device.whole
    compute, communication, busy = (
        part.covered(starts, ends) for part in (whole.compute, whole.communication, whole.busy)
    )
    return {
        "window_ns": ends - starts,
        "compute_ns": compute,
        "communication_ns": communication,
        "exposed_communication_ns": busy - compute,
        "hidden_communication_ns": communication - (busy - compute),
        "free_ns": ends - starts - busy,
    }


def if_timed(device: Device, figures: dict[str, Ints]) -> dict[str, pa.Array]:
    """The figures, which are null if the start times that they rest on are lost."""
    return {
        name: arrays.from_numpy(ns, np.full(len(ns), not device.has_timeline)) for name, ns in figures.items()
    }


def time_by_device(device: Device) -> pa.RecordBatch:
    window = device.window
    start, end = (window.starts[:1], window.ends[-1:]) if len(window) else (np.full(1, MISSING),) * 2
    totals = {name: ns.sum(keepdims=True) for name, ns in split(device, window.starts, window.ends).items()}
    parts = if_timed(device, totals)
    return arrays.batch_of(start_ns=nullable(start), end_ns=nullable(end), **parts)


def time_by_step(device: Device) -> pa.RecordBatch:
    return arrays.with_columns(device.steps, **split(device, *span(device.steps)))

"""msprof's overlap analysis, which converted files show. It is close to the split of `time_by_device`."""

from typing import NamedTuple

import numpy as np

from .._base import arrays
from .._base.arrays import span
from .._base.intervals import Intervals
from .._tables import Table
from .._tables.workload import AUXILIARY_OPS, OPS, TASKS
from .._view import Device

# Tasks of these types do not widen the time in which a device can be free.
_OUTSIDE_WINDOW = "^(KERNEL_(AICORE|AIVEC|MIX_AIC|MIX_AIV)|FFTS_PLUS|PROFILING_(EN|DIS)ABLE)$"


class Overlap(NamedTuple):
    """In the order of the official codes."""

    compute: Intervals
    communication: Intervals
    exposed_communication: Intervals
    free: Intervals


def overlap(device: Device) -> Overlap:
    """The four parts of the selected time. As officially, auxiliary ops compute, and copies widen `free`."""
    whole = device.whole
    compute = _computing(whole, OPS) | _computing(whole, AUXILIARY_OPS)
    busy = compute | whole.communication
    parts = compute, whole.communication, whole.communication - compute, _window(whole, busy) - busy
    return Overlap(*(part & device.selected_time if device.period else part for part in parts))


def _computing(device: Device, table: Table) -> Intervals:
    ops = device.timed(table, "is_communication")
    return Intervals.of(*span(arrays.filter(ops, ~arrays.bools(ops["is_communication"]))))


def _window(device: Device, busy: Intervals) -> Intervals:
    tasks = device.timed(TASKS, "host_task_type task_type")
    types = arrays.coalesce(tasks["host_task_type"], tasks["task_type"])  # A unified db has only the second.
    starts, ends = span(arrays.filter(tasks, ~arrays.matches(types, _OUTSIDE_WINDOW)))
    instants = np.concatenate([starts, ends, busy.starts[:1], busy.ends[-1:]])
    return Intervals.between(instants.min(), instants.max()) if len(instants) else busy

"""OVERLAP_ANALYSIS: when each device computed, communicated, or did neither."""

import numpy as np

from ..._base import arrays
from ..._base.intervals import Intervals
from ..._tables.model import Table
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from ..._view.device import DeviceRows, devices_in
from ..._view.profile import NONE, filled, matches, span, where
from .draft import Draft
from .fields import STAND_IN_DEVICE

# Tasks of these types do not widen the time in which a device can be free.
_OUTSIDE_WINDOW = "^(?:KERNEL_(?:AICORE|AIVEC|MIX_AIC|MIX_AIV)|FFTS_PLUS|PROFILING_(?:ENABLE|DISABLE))$"


def write_overlap(draft: Draft) -> None:
    written = 0
    for device in devices_in(draft.profile):
        device_id = STAND_IN_DEVICE if device.device_id == NONE else device.device_id
        if not device.is_measured:
            if device.failed_tables:
                draft.warnings.append(f"device {device_id} has no overlap analysis: its export is incomplete")
            continue
        for name, intervals in _classes(device).items():
            rows = {
                "id:key": np.arange(written, written := written + len(intervals)),
                "deviceId": np.full(len(intervals), device_id),
                "startNs:N": intervals.starts,
                "endNs:N": intervals.ends,
                "type": np.full(len(intervals), draft.enums["ENUM_OVERLAP_ANALYSIS_TYPE"].code(name)),
            }
            draft.database.insert("OVERLAP_ANALYSIS", arrays.batch_of(**rows))


def _computing(device: DeviceRows, table: Table) -> Intervals:
    ops = device.spans(table, "start_ns end_ns is_communication")
    return Intervals.of(*span(where(ops, ~ops["is_communication"].to_numpy())))


def _window(device: DeviceRows, busy: Intervals) -> Intervals:
    tasks = device.spans(TASKS, "start_ns end_ns host_task_type task_type")
    types = filled(tasks["host_task_type"], tasks["task_type"])
    starts, ends = span(where(tasks, ~matches(types, _OUTSIDE_WINDOW)))
    return Intervals.of(np.sort(np.append(starts, busy.starts))[:1], np.sort(np.append(ends, busy.ends))[-1:])


def _classes(device: DeviceRows) -> dict[str, Intervals]:
    compute = _computing(device, OPS) | _computing(device, AUXILIARY_OPS)
    busy = compute | device.communication
    return {
        "COMPUTE": compute,
        "COMMUNICATION": device.communication,
        "COMM_NOT_OVERLAP_COMP": device.communication - compute,
        "FREE": _window(device, busy) - busy,
    }

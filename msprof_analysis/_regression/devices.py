"""What the gate needs of one device: a small result, which `measuring` merges with those of the others."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._analysis import memory_peaks, time_by_device, time_by_step
from .._base import arrays
from .._base.arrays import Ints, ints
from .._base.index import NO_ROW
from .._base.records import records
from .._view import Device, lacks_collectives
from .measurement import DETAILS, NAME
from .robust import kernel_figures

_WHOLE_STEP = 0.9


class DeviceFigures(NamedTuple):
    rank: int | None
    calls: int
    steps: int
    by_name: pa.RecordBatch
    by_shape: pa.RecordBatch | None
    totals: dict[str, float]
    skipped: dict[str, int]
    """Kernel calls, by why they were not measured."""
    impossible: int


def device_figures(device: Device, use_steps: bool) -> DeviceFigures:
    steps, skipped = _measured_steps(device) if use_steps else (np.empty(0, np.int64), {})
    kernels, step_rows = device.kernels.select([NAME, *DETAILS, "duration_ns"]), np.empty(0, np.int64)
    if len(steps):
        measured = np.isin(device.kernel_step_rows, steps)
        kernels, step_rows = arrays.filter(kernels, measured), device.kernel_step_rows[measured]
    has_details = any(kernels[name].null_count < len(kernels) for name in DETAILS)
    return DeviceFigures(
        rank=device.identity.rank,
        calls=len(device.kernels),
        steps=len(steps),
        by_name=kernel_figures(kernels, [NAME], step_rows, len(steps)),
        by_shape=kernel_figures(kernels, [NAME, *DETAILS], step_rows, len(steps)) if has_details else None,
        totals=_totals(device, ints(device.marks["step_id"])[steps]),
        skipped=skipped,
        impossible=device.impossible["ops"],
    )


def _measured_steps(device: Device) -> tuple[Ints, dict[str, int]]:
    """Their rows in `marks`, and the calls that this skips. There are none if steps do not tell the time."""
    if not len(device.recorded_marks):
        return np.empty(0, np.int64), {}
    in_step, durations = device.kernel_step_rows != NO_ROW, ints(device.kernels["duration_ns"])
    selected, counts = (
        np.bincount(rows[rows != NO_ROW], minlength=len(device.marks))
        for rows in (device.kernel_step_rows, device.whole.kernel_step_rows)
    )
    steps, skipped = np.flatnonzero(counts), {"outside the steps": int((~in_step).sum())}
    if not device.period or device.period.steps is None:  # Steps that the user chose all count.
        if len(steps) > 1 and counts[steps[-1]] < _WHOLE_STEP * counts[steps[:-1]].min():
            skipped["of the last step, as unfinished"], steps = int(selected[steps[-1]]), steps[:-1]
        if len(steps) > 1:
            skipped["of the first step, as warm-up"], steps = int(selected[steps[0]]), steps[1:]
    # A slower run fits less of a step into the same time, which would look like less work.
    is_cut = selected[steps] < counts[steps]
    skipped["of steps that the selected time cuts"] = int(selected[steps[is_cut]].sum())
    if is_cut.all() or 2 * durations[in_step].sum() <= durations.sum():
        return steps[:0], {}
    return steps[~is_cut], skipped


def _totals(device: Device, step_ids: Ints) -> dict[str, float]:
    totals = {f"peak_{own['measure']}_bytes": own["peak_bytes"] for own in records(memory_peaks(device))}
    if lacks_collectives(device.reader):
        return totals
    if len(step_ids):
        times = time_by_step(device)
        times = arrays.filter(times, np.isin(ints(times["step_id"]), step_ids))
    else:
        times = time_by_device(device)
    communication, idle = (float(np.median(ints(times[name]))) for name in ("communication_ns", "free_ns"))
    return totals | {"communication_ns": communication, "idle_ns": idle}

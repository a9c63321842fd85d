"""What the gate needs of one device: a small result, which `measuring` merges with those of the others."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._analysis import memory_peaks, time_by_device, time_by_step
from .._base import arrays
from .._base.arrays import Mask, ints, span
from .._base.groups import Groups
from .._base.index import NO_ROW
from .._base.records import records
from .._comparing import MeasuredSteps, Unit, frequency_of, measured_steps, tuning_calls, unit_of, whole_run
from .._view import Device, common_names, lacks_collectives, on_ai_cpu
from .measurement import DETAILS, IN_PREFILL, KERNEL, NAME, ON_AI_CPU, OUTSIDE_STEPS, PART, TUNING
from .robust import kernel_figures
from .steps import once_in_a_step, step_times

_PARTS = ("", ON_AI_CPU, IN_PREFILL, f"{IN_PREFILL}, {ON_AI_CPU}", OUTSIDE_STEPS, TUNING)
WITHOUT_DURATION = "with a duration of zero"


class Mode(NamedTuple):
    """How a run is measured, so that it can be held against the other side."""

    use_steps: bool = True
    has_parts: bool = True


class DeviceFigures(NamedTuple):
    rank: int | None
    start_ns: int
    calls: int
    steps: int
    unit: Unit
    units: int
    once: list[str]
    node_types: dict[str, str]
    has_layers: bool
    knows_cores: bool
    has_timeline: bool
    last_kernel: str | None
    frequency_mhz: float | None
    by_name: pa.RecordBatch
    by_shape: pa.RecordBatch | None
    totals: dict[str, float]
    step_error: float
    skipped: dict[str, int]
    """Kernel calls, by why they were not measured."""
    impossible: int
    launches: pa.RecordBatch | None
    """Of a result of `msprof op`."""
    after_tuning: "DeviceFigures | None" = None
    phases: str = ""


def device_figures(device: Device, mode: Mode) -> DeviceFigures:
    unit, kernels = unit_of(device), device.kernels
    has_steps = mode.use_steps and unit is not Unit.RUN
    steps = measured_steps(device, mode.has_parts) if has_steps else whole_run(device)
    counts = (steps.of_kernel != NO_ROW) | steps.is_outside | (not len(steps.rows))
    is_untimed = _is_untimed(kernels)
    has_layers = unit is Unit.INFERRED or (unit is Unit.RUN and len(device.layers.numbers) > 0)
    is_one_pass = len(steps.rows) < 2 and (unit.is_step or has_layers)
    by_name, by_shape = _kernel_tables(device, steps, counts & ~is_untimed, mode, is_one_pass)
    totals, step_error = step_times(device, steps) if len(steps.rows) else ({}, 0.0)
    figures = DeviceFigures(
        rank=device.identity.rank,
        start_ns=int(ints(kernels["start_ns"])[0]),
        calls=len(kernels),
        steps=len(steps.rows),
        unit=unit,
        units=max(int(np.count_nonzero(np.bincount(device.kernel_step_rows + 1)[1:])), 1),
        once=once_in_a_step(device),
        node_types=_node_types(kernels),
        has_layers=has_layers,
        knows_cores=kernels["task_type"].null_count < len(kernels),
        has_timeline=device.has_timeline,
        last_kernel=kernels[NAME][np.flatnonzero(counts & ~steps.is_outside)[-1]].as_py(),
        frequency_mhz=frequency_of(device),
        by_name=by_name,
        by_shape=by_shape,
        totals=_totals(device, steps) | totals,
        step_error=step_error,
        skipped=steps.skipped | {WITHOUT_DURATION: int(is_untimed.sum())},
        impossible=device.impossible_kernels,
        launches=None if device.reader.entry.has_start_times else _launches(device, ~is_untimed),
    )
    if unit is Unit.MARKED or has_layers or not (tuning := tuning_calls(kernels))[0].any():
        return figures
    by_name, by_shape = _kernel_tables(device, whole_run(device), ~is_untimed, mode, False, tuning[0])
    rest = figures._replace(steps=0, by_name=by_name, by_shape=by_shape, skipped={}, units=1)
    whole = {name: ns for name, ns in figures.totals.items() if name.startswith(("run_", "peak_"))}
    return figures._replace(after_tuning=rest._replace(totals=whole), phases=tuning[1])


def _launches(device: Device, counts: Mask) -> pa.RecordBatch:
    columns = ["block_num", "duration_ns"]
    return arrays.filter(device.read_kernels(columns).select([NAME, *columns]), counts)


def _is_untimed(kernels: pa.RecordBatch) -> Mask:
    """Calls of no duration, of a kernel whose other calls have one. Their time is lost."""
    names = ints(kernels[NAME].indices)
    is_zero: Mask = ints(kernels["duration_ns"]) == 0
    is_zero[is_zero] = np.isin(names[is_zero], names[~is_zero])
    return is_zero


def _kernel_tables(
    device: Device,
    steps: MeasuredSteps,
    counts: Mask,
    mode: Mode,
    is_one_pass: bool,
    is_tuning: Mask | bool = False,
) -> tuple[pa.RecordBatch, pa.RecordBatch | None]:
    kernels = device.kernels
    names, is_cpu = ints(kernels[NAME].indices), on_ai_cpu(kernels) & mode.has_parts
    # A kernel that has moved to the AI CPU altogether is the same kernel, and slower.
    is_cpu[is_cpu] = np.isin(names[is_cpu], names[~is_cpu])
    is_prefill = np.append(steps.is_prefill, False)[steps.of_kernel]
    prefills = int(steps.is_prefill[steps.rows].sum())
    parts = np.where(steps.is_outside, _PARTS.index(OUTSIDE_STEPS), is_cpu + 2 * is_prefill)
    parts = np.where(is_tuning, _PARTS.index(TUNING), parts)
    rows = arrays.with_columns(
        kernels.select([NAME, *DETAILS, "duration_ns"]),
        **{PART: arrays.text(arrays.strings(_PARTS), arrays.from_numpy(parts))},
        step=steps.of_kernel,
        steps=np.where(steps.is_outside, 0, np.where(is_prefill, prefills, len(steps.rows) - prefills)),
        overlap_ns=device.whole.communication.covered(*span(kernels)),
    )
    rows = arrays.filter(rows, counts)
    has_details = any(rows[name].null_count < len(rows) for name in DETAILS)
    by_shape = kernel_figures(rows, [*KERNEL, *DETAILS], is_one_pass) if has_details else None
    return kernel_figures(rows, KERNEL, is_one_pass), by_shape


def _node_types(kernels: pa.RecordBatch) -> dict[str, str]:
    pairs = Groups(arrays.batch_of(name=kernels[NAME], common=common_names(kernels)), ["name", "common"])
    return {own["name"]: own["common"] for own in records(pairs.keys) if own["name"] != own["common"]}


def _totals(device: Device, steps: MeasuredSteps) -> dict[str, float]:
    totals = {f"peak_{own['measure']}_bytes": own["peak_bytes"] for own in records(memory_peaks(device))}
    totals["run_kernel_ns"] = int(ints(device.kernels["duration_ns"]).sum())
    if not device.has_timeline:
        return totals
    times = time_by_device(device)
    totals["window_ns"] = times["window_ns"][0].as_py()
    if lacks_collectives(device.reader):
        return totals
    if len(steps.rows):
        times = time_by_step(device)
        times = arrays.filter(
            times, np.isin(ints(times["step_id"]), ints(device.marks["step_id"])[steps.rows])
        )
    communication, idle = (float(np.median(ints(times[name]))) for name in ("communication_ns", "free_ns"))
    return totals | {"communication_ns": communication, "idle_ns": idle}

"""What a summary keeps of a device: a few clues of each, and the details of one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _analysis as analysis
from .._analysis import Queues, largest_first
from .._base import arrays
from .._base.arrays import ints, span
from .._base.intervals import Intervals
from .._base.records import Record, records
from .._view import FETCHES, Device, Identity, common_names, on_ai_cpu

GROUPINGS = ("kernel", "name", "type", "shape", "operator", "module", "layer")
_MOST_GAPS = 10
_SIDE_BY_SIDE = 1.1


class Clues(NamedTuple):
    """The evidence for a finding about this device, should it be the one with the most of something."""

    collective: Record | None
    """The type and group with the most exposed time."""
    gap: Record | None
    waiting_kernel: Record | None
    """`op_name` of the largest of the kernels that communicate; `ns` in which only such kernels run."""
    ai_cpu_kernel: Record | None
    """The same of the kernels on the AI CPU."""
    host_switches: list[str]
    """Those of the profiler that slow the host."""
    has_calls: bool


class Details(NamedTuple):
    """The rows are those of `analysis`, without the columns that name the device."""

    identity: Identity
    kernels: pa.RecordBatch
    """With what limits each."""
    collectives: pa.RecordBatch
    gaps: pa.RecordBatch
    operators: pa.RecordBatch
    modules: pa.RecordBatch
    ranges: pa.RecordBatch
    layers: pa.RecordBatch
    layer_kernels: pa.RecordBatch
    memory_peaks: pa.RecordBatch
    memory_holders: pa.RecordBatch
    blocks: pa.RecordBatch
    top: pa.RecordBatch
    """Kernel time in the grouping that was asked for."""
    covered_ns: list[int]
    """If kernels run side by side: for the first few `kernels`, the time in which one of its calls runs."""
    before_first_kernel: Record | None
    """`ns` of the host's first step that precede the window, and the `loader_ns` among them."""


def clues_of(device: Device, queues: Queues) -> Clues:
    collectives = analysis.collective_stats(device) if len(device.collectives) else None
    return Clues(
        collectives and records(largest_first(collectives, "exposed_ns")[:1])[0],
        next(iter(records(queues.longest_gaps(1))), None),
        _largest(device.waiting_kernels, device.compute.length - device.own_compute.length),
        _on_ai_cpu_alone(device),
        device.reader.entry.setup.host_switches,
        len(device.reader.calls) > 0,
    )


def _largest(kernels: pa.RecordBatch, ns: int) -> Record | None:
    if not len(kernels):
        return None
    names = common_names(kernels)
    totals = np.bincount(ints(names.indices) + 1, ints(kernels["duration_ns"]))
    name = [None, *names.dictionary.to_pylist()][totals.argmax()]
    return {"op_name": name, "share": totals.max() / max(totals.sum(), 1), "ns": ns}


def _on_ai_cpu_alone(device: Device) -> Record | None:
    """An AI CPU kernel that runs beside one on the AI Cores schedules that, and is no fallback."""
    if not (is_cpu := on_ai_cpu(device.kernels)).any() or not device.has_timeline:
        return None
    cores, kernels = (
        Intervals.of(*span(arrays.filter(device.kernels, ~is_cpu))),
        arrays.filter(device.kernels, is_cpu),
    )
    names = ints(device.kernels["op_name"].indices)
    is_alone = ~np.isin(names[is_cpu], names[~is_cpu]) & (
        2 * cores.covered(*span(kernels)) < ints(kernels["duration_ns"])
    )
    kernels = arrays.filter(kernels, is_alone)
    return _largest(kernels, ((Intervals.of(*span(kernels)) & device.window) - cores).length)


def details_of(device: Device, queues: Queues, by: str) -> Details:
    tables = {
        "kernel": analysis.kernel_limits(device, "kernel", with_spread=True),
        "operator": analysis.time_by_operator(device),
        "module": analysis.time_by_module(device),
        "layer": analysis.time_by_layer(device),
    }
    return Details(
        identity=device.identity,
        kernels=tables["kernel"],
        collectives=analysis.collective_stats(device),
        gaps=queues.longest_gaps(_MOST_GAPS),
        operators=tables["operator"],
        modules=tables["module"],
        ranges=analysis.time_by_range(device),
        layers=tables["layer"],
        layer_kernels=analysis.layer_kernels(device),
        memory_peaks=analysis.memory_peaks(device),
        memory_holders=analysis.memory_holders(device),
        blocks=analysis.block_balance(device),
        top=tables[by] if by in tables else analysis.kernel_limits(device, by, with_spread=True),
        covered_ns=[_covered(device, own) for own in records(tables["kernel"][: 3 * _overlap(device)])],
        before_first_kernel=_before_first_kernel(device),
    )


def _overlap(device: Device) -> bool:
    kernel_ns = device.window.covered(*span(device.kernels)).sum()
    return bool(kernel_ns > _SIDE_BY_SIDE * device.compute.length)


def _covered(device: Device, kernel: Record) -> int:
    kernels = device.kernels
    own = arrays.is_any(common_names(kernels), kernel["op_name"]) & (
        on_ai_cpu(kernels) == kernel["on_ai_cpu"]
    )
    return (Intervals.of(*(side[own] for side in span(kernels))) & device.window).length


def _before_first_kernel(device: Device) -> Record | None:
    marks, steps = device.recorded_marks, device.steps
    if not len(steps) or not len(device.window) or not arrays.bools(marks["on_host"]).any():
        return None
    began = ints(marks["start_ns"])[ints(marks["step_id"]) == steps["step_id"][0].as_py()][0]
    before = Intervals.between(began, device.window.starts[0]) & device.selected_time
    calls = device.reader.operators
    loading = Intervals.of(*span(arrays.filter(calls, arrays.matches(calls["name"], FETCHES))))
    return {"ns": before.length, "loader_ns": (before & loading).length}


def extra_compute(slow: Device, peer: Device) -> Record | None:
    """The kernel with which one device loses the most against another, and how much slower the rest is."""
    own, others = (
        {row["op_name"]: row["total_ns"] for row in records(rows) if not row["waits_for_ranks"]}
        for rows in (analysis.kernel_limits(device, "kernel") for device in (slow, peer))
    )
    name = max(own, key=lambda name: own[name] - others.get(name, 0), default=None)
    if not others.get(name) or (extra := own[name] - others[name]) <= 0:
        return None
    rest, usual_rest = (sum(totals.values()) - totals[name] for totals in (own, others))
    return {
        "op_name": name,
        "peer": peer.identity,
        "extra_ns": extra,
        "ratio": own[name] / others[name],
        "rest_ratio": rest / usual_rest if usual_rest else None,
    }

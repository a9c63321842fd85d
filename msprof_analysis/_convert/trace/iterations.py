"""The spans of steps: the framework's, and the iterations of graphs with their phases."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import span
from ..._tables.framework import STEPS
from ..._tables.markers import STEP_ALL_REDUCES, STEP_GET_NEXT, STEP_TRACE
from ..._view import Device, Profile
from .model import (
    HostOrDevice,
    Spans,
    all_rows,
    joined_text,
)
from .streams import PROCESS

TABLES = (STEPS, STEP_TRACE, STEP_ALL_REDUCES, STEP_GET_NEXT)

_FIRST_MODEL_TID = 70_000
_PHASES = {
    "Iteration": ("start_ns", "end_ns"),
    "FP_BP Time": ("forward_start_ns", "backward_end_ns"),
    "Iteration Refresh": ("backward_end_ns", "end_ns"),
}


def framework_steps(owner: HostOrDevice) -> Spans:
    rows = owner.timed(STEPS, ["step_id", "origin"])
    rows = arrays.filter(rows, arrays.is_any(rows["origin"], "host") == isinstance(owner, Profile))
    names = arrays.number_names(rows["step_id"], "Step {}".format)
    return Spans("Steps", np.zeros(len(names), np.int64), lambda _: "Steps", *span(rows), names)


def graph_iterations(device: Device) -> Spans:
    # Unlike msprof's, iterations have only `Iteration ID`, and `Reduce_<i>_<k>` counts k for each device.
    # Each phase is selected by its own time, and no selection renumbers all-reduces.
    rows = arrays.concat([*_phases(device), _all_reduces(device), _fetches(device)])
    rows = arrays.filter(rows, device.is_selected(STEP_TRACE, rows))
    tracks = arrays.ints(rows["model_id"]) + _FIRST_MODEL_TID
    names, args = rows["name"], {"Iteration ID": rows["iteration_id"]}
    return Spans(PROCESS, tracks, _track_name, *span(rows), names, args)


def _track_name(tid: int) -> str:
    return f"Step Trace(Model ID:{(tid - _FIRST_MODEL_TID) % 2**32})"


def _part(rows: pa.RecordBatch, iterations: pa.Array, *name: str | pa.Array) -> pa.RecordBatch:
    common = rows.select(["model_id", "start_ns", "end_ns"])
    return arrays.with_columns(common, iteration_id=iterations, name=joined_text(*name))


def _phases(device: Device) -> Iterator[pa.RecordBatch]:
    steps = all_rows(device, STEP_TRACE, ["model_id", "iteration_id", "forward_start_ns", "backward_end_ns"])
    earliest, latest = span(steps)
    for phase, (start, end) in _PHASES.items():
        rows = arrays.with_columns(steps, start_ns=steps[start], end_ns=steps[end])
        starts, ends = span(rows)
        marked = ~(arrays.is_null(steps[start]) | arrays.is_null(steps[end]))
        possible = (earliest.min(initial=2**63 - 1) <= starts) & (starts <= ends)
        possible &= ends <= latest.max(initial=0)
        device.impossible[STEP_TRACE.name] += int((marked & ~possible).sum())
        rows = arrays.filter(rows, marked & possible)
        yield _part(rows, rows["iteration_id"], f"{phase} ", rows["iteration_id"])


def _all_reduces(device: Device) -> pa.RecordBatch:
    rows = all_rows(device, STEP_ALL_REDUCES, ["model_id", "index_id"])
    numbers = arrays.from_numpy(np.arange(len(rows)))
    return _part(rows, rows["index_id"], "Reduce_", rows["index_id"], "_", numbers)


def _fetches(device: Device) -> pa.RecordBatch:
    rows = all_rows(device, STEP_GET_NEXT, ["model_id", "index_id"])
    return _part(rows, rows["index_id"], arrays.repeated("GetNext", len(rows)))

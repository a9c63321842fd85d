"""`step_trace`: iterations, each with its all-reduces in further columns."""

import numpy as np
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import int_columns
from ..._base.index import NO_ROW, Index
from ..._base.progress import Warn
from ..._base.wording import counted
from ..._tables.markers import STEP_ALL_REDUCES, STEP_TRACE
from ..._view import Profile
from . import cells
from .dialect import dialect_of
from .sheet import DEVICE, Field, Sheet, in_order

_PHASES = ("forward_start_ns", "backward_end_ns", "forward_backward_ns", "refresh_ns", "data_wait_ns")


def step_trace(profile: Profile, warn: Warn) -> Sheet:
    # Officially the first `Reduce Duration` wraps, and a row with fewer all-reduces lacks cells.
    dialect = dialect_of(profile)
    duration = dialect.duration.of_ns
    fields = [
        DEVICE,
        Field("Iteration ID", "iteration_id", cells.integer),
        Field("FP Start(us)", "forward_start_ns", cells.instant),
        Field("BP End(us)", "backward_end_ns", cells.instant),
        Field("Iteration End(us)", "end_ns", cells.instant),
        Field("Iteration Time(us)", "duration_ns", duration),
        Field("FP to BP Time(us)", "forward_backward_ns", duration),
        Field("Iteration Refresh(us)", "refresh_ns", duration),
        Field("Data Aug Bound(us)", "data_wait_ns", duration),
        Field("Model ID", "model_id", cells.model_id),
    ]
    steps = profile.read(STEP_TRACE, [field.column for field in fields])
    more = {name: pc.fill_null(steps[name], 0) for name in _PHASES if dialect.is_native}
    ids = ["device_id", "model_id"]
    of_step, of_reduce = [*ids, "end_ns"], [*ids, "iteration_end_ns"]
    reduces = profile.reader.read(STEP_ALL_REDUCES, [*of_reduce, "start_ns", "duration_ns"])
    reduces = arrays.sort_by(reduces, "start_ns")
    by_step, step_key = Index(int_columns(reduces, of_reduce)), int_columns(steps, of_step)
    claimed = np.zeros(len(reduces), np.int64)
    # Each turn gives every iteration its next all-reduce.
    while (rows := by_step.claim(step_key, claimed)).max(initial=NO_ROW) != NO_ROW:
        start, length = f"reduce_start_{len(fields)}", f"reduce_duration_{len(fields)}"
        found = arrays.take(reduces, rows)
        more |= {start: found["start_ns"], length: found["duration_ns"]}
        fields += [
            Field("Reduce Start(us)", start, cells.instant),
            Field("Reduce Duration(us)", length, duration),
        ]
    recorded = Index(int_columns(profile.reader.read(STEP_TRACE, of_step), of_step))
    if left_out := int(
        (~recorded.has(int_columns(profile.read(STEP_ALL_REDUCES, of_reduce), of_reduce))).sum()
    ):
        warn(f"step_trace: {counted(left_out, 'all-reduce')} of no recorded iteration left out")
    return Sheet(fields, in_order(arrays.with_columns(steps, **more), arrays.ints(steps["device_id"])))

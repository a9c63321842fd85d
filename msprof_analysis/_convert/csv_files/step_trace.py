"""`step_trace`: iterations, each with its all-reduces in further columns."""

import numpy as np
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._base.wording import counted
from ..._tables.markers import STEP_ALL_REDUCES, STEP_TRACE
from ..._view.profile import ProfileRows
from . import cells
from .dialect import dialect_of
from .rows import key_of, load
from .sheet import DEVICE, Field, Sheet, Warn, in_order

_PHASES = ("forward_start_ns", "backward_end_ns", "forward_backward_ns", "refresh_ns", "data_wait_ns")


def step_trace(profile: ProfileRows, warn: Warn) -> Sheet:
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
    steps = load(profile, STEP_TRACE, [field.column for field in fields])
    more = {name: pc.fill_null(steps[name], 0) for name in _PHASES if dialect.is_native}
    ids = ["device_id", "model_id"]
    reduces = load(profile, STEP_ALL_REDUCES, [*ids, "iteration_end_ns", "start_ns", "duration_ns"])
    reduces = arrays.take(reduces, np.argsort(arrays.ints(reduces["start_ns"]), kind="stable"))
    by_step, step_key = Index(key_of(reduces, [*ids, "iteration_end_ns"])), key_of(steps, [*ids, "end_ns"])
    claimed = np.zeros(len(reduces), np.int64)
    left_out = len(reduces)
    # Each turn gives every iteration its next all-reduce.
    while (rows := by_step.claim(step_key, claimed)).max(initial=NO_ROW) != NO_ROW:
        start, length = f"reduce_start_{len(fields)}", f"reduce_duration_{len(fields)}"
        found = arrays.take(reduces, rows)
        more |= {start: found["start_ns"], length: found["duration_ns"]}
        fields += [
            Field("Reduce Start(us)", start, cells.instant),
            Field("Reduce Duration(us)", length, duration),
        ]
        left_out -= int((rows != NO_ROW).sum())
    if left_out:
        warn(f"step_trace: {counted(left_out, 'all-reduce')} of no recorded iteration left out")
    return Sheet(fields, in_order(arrays.with_columns(steps, **more), arrays.ints(steps["device_id"])))

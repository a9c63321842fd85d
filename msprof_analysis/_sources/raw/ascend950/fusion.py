"""The parts of fused tasks: the table FusionTask."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from .. import layouts
from ..columns import Array, Columns, enum, take
from ..entry_types import UNKNOWN, device_types
from ..ids import streams_of
from ..logs import FUSION_FUNCTIONS
from ..matching import monotonic_ns
from ..pairing import in_stretches, partners, report_unpaired, stars_sequence, starts_and_ends
from ..workspace import Workspace

_PART_BITS = 9
_UNITS = {-1: UNKNOWN, 0: "CPU", 1: "AICPU", 2: "AICORE", 3: "CCU", 4: "CCU"}
_FIRST_CCU = 3


def _decoded(raw: Workspace, block: Array) -> Columns:
    fields = {name: block[name].copy() for name in ("header", "task", "part", "accelerator")}
    return Columns(**fields, time=block["count"].copy(), sequence=stars_sequence(block["header"]))


def _logs(raw: Workspace) -> Columns:
    logs = in_stretches(raw, layouts.STARS_LOG_950, _decoded)
    logs = logs[np.isin(logs.header & 0x3F, FUSION_FUNCTIONS)]
    is_end, part = logs.header & 1 == 1, logs.part % 2**_PART_BITS
    # A task's parts run side by side. Only if end logs do not name theirs must they be taken in turn.
    key = logs.task.astype(np.int64) << _PART_BITS | part * part[is_end].any()
    return logs.plus(is_end=is_end, key=key)


def fusion_task(raw: Workspace) -> pa.RecordBatch | None:
    # The parser puts all parts on stream 0, and always pairs them in turn.
    if not len(logs := _logs(raw)):
        return None
    starts, ends = starts_and_ends(raw, logs)
    end = partners(raw, starts, ends)
    # The end after a hole may be that of a later run, unless there is only one.
    logged = sum(
        np.searchsorted(s.key, starts.key, "right") - np.searchsorted(s.key, starts.key)
        for s in (starts, ends)
    )
    paired = (end != NO_ROW) & ((take(ends.stretch, end) == starts.stretch) | (logged == 2))
    parts = starts.plus(end=take(ends.time, end))[paired]
    lone = len(starts) - len(parts), len(ends) - len(parts)
    report_unpaired(raw, layouts.STARS_LOG_950, "fusion_tasks", "fused part", *lone)
    parts = parts.sorted_by(parts.time)
    unit = np.frexp(parts.part & 0x1F)[1] - 1  # The highest bit that is set.
    return arrays.batch_of(
        stream_id=streams_of(raw, parts.task),
        task_id=parts.task,
        acc_id=parts.accelerator,
        task_type=device_types(raw, parts.header >> 10),
        fusion_task_type=enum(unit, _UNITS),
        mission_id=arrays.from_numpy(parts.part >> 5 & 0xF, unit < _FIRST_CCU),
        ccu_die_id=arrays.from_numpy(unit - _FIRST_CCU, unit < _FIRST_CCU),
        start_time=monotonic_ns(raw, parts.time),
        end_time=monotonic_ns(raw, parts.end),
    )

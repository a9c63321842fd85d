"""The hardware counters of kernels and the times of their blocks: MetricSummary and V6BlockPmu."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.lookup import narrowed
from ...._base.problems import ProblemKind
from ...._base.wording import counted
from ...._tables import reasons
from ...._tables.conform import UNSET_U32
from ...store import Loss
from .. import layouts
from ..columns import Array, Columns, concat, take
from ..core_sides import CUBE, VECTOR, metrics, sides
from ..ids import streams_of
from ..matching import monotonic_ns
from ..pairing import in_stretches, partners, stars_sequence
from ..skipped import report_unknown
from ..slices import stream_path
from ..workspace import Workspace

_BLOCK_RECORD, _TASK_RECORD = 41, 42
_MAIN, _MIX, _OVERFLOW = 0b001, 0b010, 0b100
_WORDS = 11


class _Records(NamedTuple):
    tasks: Columns
    """With `sums`: the cycles, and then the counters."""
    blocks: Columns


def _records(raw: Workspace) -> _Records:
    sums = []  # Apart, since most records are those of blocks, whose counters no table has.

    def decoded(_: Workspace, block: Array) -> Columns:
        function = (block["header"] & 0x3F).astype(np.uint8)
        own = block[function == _TASK_RECORD]
        sums.append(Columns(sums=np.column_stack([own["cycles"], own["counters"]])))
        fields = {name: block[name].copy() for name in ("task", "status", "core", "start", "end")}
        sequence = stars_sequence(block["header"])
        return Columns(**fields, function=function, side=block["flags"] & 1, sequence=sequence)

    records = in_stretches(raw, layouts.COUNTERS_950, decoded)
    report_unknown(raw, layouts.COUNTERS_950, "function", records.function, (_BLOCK_RECORD, _TASK_RECORD))
    tasks = records[records.function == _TASK_RECORD].plus(sums=concat(sums).sums)
    # The stream's end may be cut without a sign.
    exposed = records.stretch.any() | (np.arange(len(tasks)) == len(tasks) - 1)
    blocks = records.only("task side core start end")[records.function == _BLOCK_RECORD]
    return _Records(tasks.plus(may_lack_partner=exposed), blocks)


def _other_sides(raw: Workspace, records: Columns, mains: Array) -> Array:
    """For the main record of each MIX kernel, the row with its other kind of core."""
    rows = records.only("stretch start end").plus(key=records.task, row=np.arange(len(records)))
    starts = rows.plus(time=rows.start)[mains[records.status[mains] & _MIX != 0]]
    ends = rows.plus(time=rows.end)[records.status & _MAIN == 0]
    starts, ends = (side.sorted_by(side.key, side.time) for side in (starts, ends))
    end = partners(raw, starts, ends)
    # The record after a hole may be that of a later run.
    is_own = (take(ends.stretch, end) == starts.stretch) | (take(ends.start, end) <= starts.end)
    other = np.full(len(records), NO_ROW)
    other[starts.row[is_own]] = take(ends.row, end[is_own])
    return other[mains]


def _ids(raw: Workspace, tasks: Array) -> dict[str, Array]:
    return {
        "task_id": tasks,
        "stream_id": streams_of(raw, tasks),
        "subtask_id": np.full(len(tasks), UNSET_U32),
    }


def measured(raw: Workspace) -> pa.RecordBatch:
    """What `metric_summary` needs: a row for each record of a kernel's main core."""
    # Each side of a MIX kernel has its own record, whose span is its total time; versions of the parser
    # disagree on that. The parser keeps counters that overflowed, and for a lost second record takes 0 or a
    # later replay's.
    records, path = raw.once(_records).tasks, stream_path(raw, layouts.COUNTERS_950.kind)
    mains = np.flatnonzero(records.status & _MAIN)
    others = _other_sides(raw, records, mains)
    raw.lose(Loss("pmu", reasons.NO_EXECUTION, len(records) - len(mains) - int((others != NO_ROW).sum())))
    is_invalid = records.status & _OVERFLOW != 0
    overflowed = is_invalid[mains] | take(is_invalid, others, False)
    message = (
        f"the counters of {counted(count := int(overflowed.sum()), 'kernel')} overflowed, and are left out"
    )
    raw.lose(Loss("pmu", reasons.COUNTER_OVERFLOW, count), path, message)
    mains, others = mains[~overflowed], others[~overflowed]
    kernels = records.only("task status side end may_lack_partner")[mains]
    lacking = (kernels.status & _MIX != 0) & (others == NO_ROW) & kernels.may_lack_partner
    if count := int(lacking.sum()):
        message = (
            f"a record of {counted(count, 'MIX kernel')} is missing, so one kind of core has no counters"
        )
        raw.warn(ProblemKind.LOST_RECORDS, path, message, count)
    total_us = ((records.end - records.start) / raw.folder.device_mhz).round(2)
    sides(raw)  # For its findings, which `metric_summary` is too late to report.
    columns = {}
    for side in (CUBE, VECTOR):
        rows = np.where(kernels.side == side, mains, others)
        words = arrays.from_numpy(narrowed((records.sums[rows] * (rows != NO_ROW)[:, None]).reshape(-1)))
        columns[f"sums_{side}"] = pa.FixedSizeListArray.from_arrays(words, _WORDS)
        columns[f"total_{side}"] = arrays.from_numpy(take(total_us, rows, 0), lacking & (rows == NO_ROW))
    return arrays.batch_of(
        **_ids(raw, kernels.task),
        batch_id=np.zeros(len(kernels), np.int32),
        end_time=monotonic_ns(raw, kernels.end),
        **columns,
    )


def metric_summary(raw: Workspace, part: pa.RecordBatch) -> pa.RecordBatch:
    """For some rows of `measured`."""
    columns: dict[str, pa.Array] = {}
    for number, side in enumerate(sides(raw)):
        sums, total = (
            arrays.ints(part[f"sums_{number}"].flatten()).reshape(-1, _WORDS),
            part[f"total_{number}"],
        )
        values, unknown = metrics(raw, side, sums, arrays.floats(total)), arrays.is_null(total)
        columns |= {name: arrays.from_numpy(column, unknown) for name, column in values.items()}
    return arrays.with_columns(part, **columns)


def blocks(raw: Workspace) -> pa.RecordBatch | None:
    if not len(records := raw.once(_records).blocks):
        return None
    return arrays.batch_of(
        **_ids(raw, records.task),
        batch_id=pa.nulls(len(records), pa.int64()),
        core_type=records.side,
        core_id=records.core,
        start_time=monotonic_ns(raw, records.start),
        duration=(records.end - records.start) / raw.folder.device_mhz,
    )

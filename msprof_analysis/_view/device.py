"""What one device did in the selected time: its kernels, collectives, tasks and steps."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, span
from .._base.index import NO_ROW
from .._base.intervals import Intervals
from .._base.problems import ProblemKind
from .._tables import Table
from .._tables.communication import COMM_OPS, COMM_STEPS
from .._tables.framework import STEPS
from .._tables.workload import AUXILIARY_OPS, OPS, PMU, TASKS
from .launches import EXECUTION_KEY, Launches, LaunchFinder, same_executions
from .reader import Names, Reader, RowFilter
from .steps import hulls, marked_steps, step_rows, step_windows
from .times import Period

_IDS = (*EXECUTION_KEY, "model_id", "connection_id")
KERNEL_COLUMNS = (
    *_IDS,
    "op_name",
    "op_type",
    "task_type",
    "resolved_task_type",
    "kernel_name",
    "is_communication",
)
"""What `as_kernels` and the search for launches need of `ops`."""
_TENSORS = ("input_shapes", "input_data_types", "input_formats")
# These belong to the step that launched them, even where they run beside the next.
_WORK = {table.name for table in (TASKS, OPS, AUXILIARY_OPS, COMM_OPS, COMM_STEPS)}
# As in `aclnnMul_TransposeAiCore_Transpose`, and in a binary's `Mul_<hash>_high_performance_210000000`.
_TYPE_IN_NAME = re.compile(r"aclnn\w*_([^\W_]+)|([^\W_]+)_[0-9a-f]{32}(?:_\w*)?")


class Identity(NamedTuple):
    """The columns with which every result about a device begins."""

    profile_id: str
    rank: int | None
    device_id: int | None
    run: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Identity":
        return cls(*(row[name] for name in cls._fields))


class Device:
    """Its rows are sorted by start, and lack those whose times are impossible."""

    def __init__(self, reader: Reader, device_id: int, run: str, period: Period | None = None) -> None:
        self.reader, self.device_id, self.period = reader, device_id, period
        number, rank = (
            None if device_id == MISSING else device_id,
            reader.ranks.get(device_id, reader.entry.rank),
        )
        self.identity = Identity(reader.entry.profile_id, rank, number, run)
        self._whole = Device(reader, device_id, run) if period else None
        self.launches: LaunchFinder = self._whole.launches if self._whole else LaunchFinder(reader, device_id)
        self.impossible: Counter[str] = self._whole.impossible if self._whole else Counter()
        """The rows left out, by table, once it has been read."""

    @property
    def whole(self) -> "Device":
        """The same device, in all steps and at all times."""
        return self._whole or self

    def read(self, table: Table, columns: Names) -> pa.RecordBatch:
        """The selected rows as they are stored."""
        return self.reader.read(table, columns, self.device_id, self._keep)

    def timed(self, table: Table, columns: Names = ()) -> pa.RecordBatch:
        """The selected rows with their times, where those are possible."""
        rows, self.impossible[table.name] = self.reader.timed(table, columns, self.device_id, self._keep)
        return arrays.sort_by(rows, rows.schema.names[0])

    @cached_property
    def kernels(self) -> pa.RecordBatch:
        if self._whole:
            return self._part(OPS, self._whole.kernels)
        return as_kernels(self.timed(OPS, [*KERNEL_COLUMNS, "duration_ns", *_TENSORS]))

    @cached_property
    def collectives(self) -> pa.RecordBatch:
        facts = "op_name op_type group_name data_type element_count rank_size"
        return self.timed(COMM_OPS, f"{facts} model_id connection_id duration_ns")

    @cached_property
    def tasks(self) -> pa.RecordBatch:
        if self._whole:
            return self._part(TASKS, self._whole.tasks)
        return self.timed(TASKS, [*_IDS, "task_type"])

    @cached_property
    def kernel_launches(self) -> Launches:
        return self.launches(self.kernels)

    @cached_property
    def window(self) -> Intervals:
        """The time that its figures are of: the selected part of that from the first work to the last."""
        return self._whole.window & self.selected_time if self._whole else self.busy.hull

    @cached_property
    def compute(self) -> Intervals:
        return self._whole.compute & self.window if self._whole else Intervals.of(*span(self.kernels))

    @cached_property
    def communication(self) -> Intervals:
        return (
            self._whole.communication & self.window if self._whole else Intervals.of(*span(self.collectives))
        )

    @cached_property
    def busy(self) -> Intervals:
        return self.compute | self.communication

    @cached_property
    def marks(self) -> pa.RecordBatch:
        """All steps as they were marked, selected or not."""
        if self._whole:
            return self._whole.marks
        return marked_steps(self.reader, self.device_id, lambda: self.kernel_launches.threads)

    def step_rows(self, rows: pa.RecordBatch) -> Ints:
        """For each of some tasks, kernels or collectives, its row in `marks`."""
        return step_rows(self.marks, rows, lambda: self.launches(rows))

    @cached_property
    def kernel_step_rows(self) -> Ints:
        return self.step_rows(self.kernels)

    def step_ids(self, rows: pa.RecordBatch) -> Ints:
        return arrays.take_ints(ints(self.marks["step_id"]), self.step_rows(rows))

    @cached_property
    def steps(self) -> pa.RecordBatch:
        """The selected steps in which it did something, each with its whole window on the device."""
        if self._whole:
            return self._part(STEPS, self._whole.steps)
        work = (self.kernel_step_rows, self.kernels), (self.step_rows(self.collectives), self.collectives)
        first, last = hulls(len(self.marks), ((steps, *span(rows)) for steps, rows in work))
        return step_windows(self.marks, first, last, self.busy)

    @cached_property
    def selected_time(self) -> Intervals:
        return (self.period or Period(None, None)).time(lambda: Intervals.of(*span(self.steps)))

    def host_time_of_steps(self) -> Intervals:
        """When the host ran the selected steps; for those marked on the device, when it launched them."""
        assert self.period
        whole, marks = self.whole, self.marks
        starts, ends = span(marks)
        if not arrays.bools(marks["on_host"]).any():
            parts = (
                (whole.step_rows(rows), whole.launches(rows)) for rows in (whole.kernels, whole.collectives)
            )
            starts, ends = hulls(
                len(marks),
                (
                    (np.where(own.starts == MISSING, NO_ROW, rows), own.starts, own.ends + 1)
                    for rows, own in parts
                ),
            )
        chosen = self.period.has_step(ints(marks["step_id"]))
        return Intervals.of(starts[chosen], ends[chosen])

    def is_selected(self, table: Table, rows: pa.RecordBatch) -> Mask:
        """Which of its rows are in the selected steps and time."""
        if not self.period:
            return np.ones(len(rows), np.bool_)
        if table.name == PMU.name:
            return np.not_equal(same_executions(rows, self._selected_ops), NO_ROW)
        by_launch = table.name in _WORK and self.period.steps is not None
        step_ids = self.whole.step_ids(rows) if by_launch else None
        return self.period.mask(table, rows, lambda: self.selected_time, step_ids)

    @property
    def _keep(self) -> RowFilter | None:
        return self.is_selected if self.period else None

    @cached_property
    def _selected_ops(self) -> pa.RecordBatch:
        return self.read(OPS, EXECUTION_KEY)

    def _part(self, table: Table, rows: pa.RecordBatch) -> pa.RecordBatch:
        return arrays.filter(rows, self.is_selected(table, rows))

    @property
    def failed_tables(self) -> set[str]:
        """Those that the export could not make for this device."""
        return {
            name
            for problem in self.reader.problems
            if problem.kind is ProblemKind.FAILED and problem.device_id in (None, self.device_id)
            for name in problem.tables
            if all(
                file.entry.device_id not in (None, self.device_id) for file in self.reader.files.get(name, ())
            )
        }

    @property
    def is_measured(self) -> bool:
        """False if kernels or collectives are unknown, which must not pass for a device that did nothing."""
        lost = (own for own in self.reader.problems if own.kind is ProblemKind.MISSING_COLLECTIVES)
        is_known = COMM_OPS.name not in self.failed_tables and all(
            p.device_id != self.device_id for p in lost
        )
        return is_known and bool(self.reader.files_of(OPS, self.device_id))


def as_kernels(ops: pa.RecordBatch) -> pa.RecordBatch:
    """The ops that compute. Those without a name or a type go by the nearest thing known."""
    ops = arrays.filter(ops, ~arrays.bools(ops["is_communication"]))
    names = arrays.coalesce(ops["op_name"], ops["kernel_name"], ops["resolved_task_type"])
    types = ops["op_type"]
    return arrays.with_columns(
        ops,
        op_name=names,
        op_type=arrays.coalesce(types, arrays.map_text(names, _type_in_name)) if types.null_count else types,
        task_type=arrays.coalesce(ops["task_type"], ops["resolved_task_type"]),
    )


def _type_in_name(name: str) -> str:
    return match[1] or match[2] if (match := _TYPE_IN_NAME.fullmatch(name)) else name

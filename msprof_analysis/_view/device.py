"""What one device did in the selected time: its kernels, collectives, tasks and steps."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, int_columns, ints, span
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals
from .._base.problems import ProblemKind
from .._tables import Table
from .._tables.communication import COMM_OPS, COMM_STEPS
from .._tables.framework import STEPS
from .._tables.workload import AUXILIARY_OPS, OPS, PMU, TASKS
from .collectives import STEP_COLUMNS, CollectiveParts, collective_parts, is_point_to_point
from .counters import counter_rows
from .identity import Identity
from .kernels import KERNEL_COLUMNS, as_kernels, have_lost_their_starts, is_overlong, waits_for_ranks
from .launch_timing import ClockSkew, clock_skew, gap_floor
from .launches import EXECUTION_KEY, Launches, LaunchFinder, same_executions
from .reader import Names, Reader, RowFilter
from .steps import hulls, marked_steps, step_rows, step_windows
from .structure.device import REPETITION, LayerCalls, inferred_steps, layer_calls
from .structure.kinds import DECODE, step_kinds
from .structure.sequence import Sequence
from .times import Period

T = TypeVar("T")

_IDS = (*EXECUTION_KEY, "model_id", "connection_id")
_TENSORS = ("input_shapes", "input_data_types", "input_formats")
# These belong to the step that launched them, even where they run beside the next.
_WORK = {table.name for table in (TASKS, OPS, AUXILIARY_OPS, COMM_OPS, COMM_STEPS)}


def _of_the_whole(find: Callable[["Device"], T]) -> "cached_property[T]":
    """A property that no selection changes."""
    return cached_property(
        lambda device: getattr(device.whole, find.__name__) if device.period else find(device)
    )


class Device:
    """Its rows are sorted by start, and lack those whose times are impossible."""

    def __init__(
        self,
        reader: Reader,
        device_id: int,
        run: str,
        period: Period | None = None,
        whole: "Device | None" = None,
    ) -> None:
        self.reader, self.device_id, self.period = reader, device_id, period
        number, rank = (
            None if device_id == MISSING else device_id,
            reader.ranks.get(device_id, reader.entry.rank),
        )
        self.identity = Identity(reader.entry.profile_id, rank, number, run)
        self._whole = (whole or Device(reader, device_id, run)) if period else None
        self.launches: LaunchFinder = self._whole.launches if self._whole else LaunchFinder(reader, device_id)
        self.impossible: Counter[str] = self._whole.impossible if self._whole else Counter()
        """The rows left out, by table, once it has been read."""
        self.overlong = arrays.batch_of()
        """The further kernels left out, since they outlast later ones of their stream."""

    @property
    def whole(self) -> "Device":
        """The same device, in all steps and at all times."""
        return self._whole or self

    def during(self, period: Period | None) -> "Device":
        """The same device at another time. What has been read is shared."""
        return (
            Device(self.reader, self.device_id, self.identity.run, period, self.whole)
            if period
            else self.whole
        )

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
            return arrays.filter(self._whole.kernels, self._kernel_is_selected)
        return self.read_kernels(["duration_ns", *_TENSORS])

    def read_kernels(self, columns: Iterable[str]) -> pa.RecordBatch:
        """The rows of `kernels`, with other columns."""
        if self._whole:
            return arrays.filter(self._whole.read_kernels(columns), self._kernel_is_selected)
        kernels = as_kernels(self.timed(OPS, [*KERNEL_COLUMNS, *columns]))
        overlong = is_overlong(kernels)
        self.overlong = arrays.filter(kernels, overlong)
        return arrays.filter(kernels, ~overlong)

    @property
    def impossible_kernels(self) -> int:
        _ = self.kernels  # Reading them counts those.
        return self.impossible[OPS.name] + len(self.whole.overlong)

    def of_selected_kernels(self, values: NDArray[Any]) -> NDArray[Any]:
        """From values for `whole.kernels`, those for `kernels`."""
        return values[self._kernel_is_selected] if self._whole else values

    @cached_property
    def _kernel_is_selected(self) -> Mask:
        return self.is_selected(OPS, self.whole.kernels)

    @cached_property
    def counters(self) -> tuple[Ints, int]:
        """Each kernel's row in `whole.read(PMU, ...)`, and how many have none since theirs is impossible."""
        return counter_rows(self.reader, self.device_id, self.kernels)

    @_of_the_whole
    def has_timeline(self) -> bool:
        """False if only durations can be trusted, as after a spreadsheet has rounded the starts."""
        entry = self.reader.entry
        return entry.has_start_times and (entry.source != "csv" or not have_lost_their_starts(self.kernels))

    @_of_the_whole
    def clock_skew(self) -> ClockSkew:
        return clock_skew(self.kernels, self.kernel_launches)

    @_of_the_whole
    def gap_floor_ns(self) -> int:
        """The pause that the profiler itself causes after each kernel."""
        is_expected = self.reader.entry.setup.switches.get("l2_cache") is True
        return gap_floor(self.kernels, self.kernel_launches.earlier_by(self.clock_skew.ns).ends, is_expected)

    @cached_property
    def collectives(self) -> pa.RecordBatch:
        facts = "op_name op_type group_name data_type element_count rank_size origin retried"
        return self.timed(COMM_OPS, f"{facts} model_id connection_id duration_ns")

    @cached_property
    def collective_parts(self) -> CollectiveParts:
        """For each of `collectives`, what its steps tell."""
        if self._whole:
            return self._whole.collective_parts.of(self.is_selected(COMM_OPS, self._whole.collectives))
        return collective_parts(self.collectives, self.collective_steps)

    @cached_property
    def collective_steps(self) -> pa.RecordBatch:
        return self.timed(COMM_STEPS, STEP_COLUMNS)

    @cached_property
    def tasks(self) -> pa.RecordBatch:
        if self._whole:
            return self._part(TASKS, self._whole.tasks)
        tasks, _ = self.timed(TASKS, [*_IDS, "task_type"]), self.kernels
        if not len(self.overlong):
            return tasks
        spans = ("stream_id", "start_ns", "end_ns")
        return arrays.filter(tasks, ~Index(int_columns(self.overlong, spans)).has(int_columns(tasks, spans)))

    @cached_property
    def kernel_launches(self) -> Launches:
        return self.launches(self.kernels)

    @cached_property
    def window(self) -> Intervals:
        """The time that its figures are of: the selected part of that from the first work to the last."""
        return self._whole.window & self.selected_time if self._whole else self.busy.hull

    @cached_property
    def compute(self) -> Intervals:
        return self._whole.compute & self.window if self._whole else self._time_of(self.kernels)

    @cached_property
    def communication(self) -> Intervals:
        return self._whole.communication & self.window if self._whole else self._time_of(self.collectives)

    @cached_property
    def waiting_kernels(self) -> pa.RecordBatch:
        """Those that communicate. They count as compute, but last as long as another rank is late."""
        return arrays.filter(self.kernels, waits_for_ranks(self.kernels))

    @cached_property
    def own_compute(self) -> Intervals:
        """Compute without those."""
        if self._whole:
            return self._whole.own_compute & self.window
        if not len(self.waiting_kernels):
            return self.compute
        return self._time_of(arrays.filter(self.kernels, ~waits_for_ranks(self.kernels)))

    def _time_of(self, rows: pa.RecordBatch) -> Intervals:
        return Intervals.of(*span(rows if self.has_timeline else rows[:0]))

    @cached_property
    def busy(self) -> Intervals:
        return self.compute | self.communication

    @_of_the_whole
    def marks(self) -> pa.RecordBatch:
        """All steps as they were marked, or else inferred, selected or not."""
        marks = self.recorded_marks
        if len(marks) or not len(self.busy):
            return marks
        return inferred_steps(self._sequence, int(self.busy.ends[-1]))

    @_of_the_whole
    def recorded_marks(self) -> pa.RecordBatch:
        marks = marked_steps(self.reader, self.device_id, lambda: self.kernel_launches.threads)
        return marks if self.has_timeline else marks[:0]

    @cached_property
    def _sequence(self) -> Sequence:
        return Sequence.of(self.kernels)

    @property
    def is_on_main_stream(self) -> Mask:
        """For each of `kernels`. The others run beside those, so that their order among them is chance."""
        whole, is_main = self.whole, np.zeros(len(self.whole.kernels), np.bool_)
        is_main[whole._sequence.rows] = True
        return self.of_selected_kernels(is_main)

    @_of_the_whole
    def step_kinds(self) -> pa.Array:
        """For each of `marks`: `step`, `repetition`, or what tells it from the other steps."""
        plain = self.marks["kind"]
        if len(plain) < 2 or arrays.is_any(plain, REPETITION).any():
            return plain
        kinds = step_kinds(self._sequence, self.kernel_step_rows[self._sequence.rows], len(plain))
        # The program has called them steps, so it takes more than a difference to call them otherwise.
        if kinds is None or (len(self.recorded_marks) and not arrays.is_any(kinds, DECODE).any()):
            return plain
        return arrays.coalesce(kinds, plain)

    @cached_property
    def layers(self) -> LayerCalls:
        """All executions of a layer, selected or not, and that of each of `kernels`."""
        if self._whole:
            calls = self._whole.layers
            return calls._replace(of_kernel=self.of_selected_kernels(calls.of_kernel))
        if not self.reader.entry.has_start_times:
            return LayerCalls.none(len(self.kernels))
        # On a pipeline's middle stage nothing but a send lies between two passes.
        sends = ints(self.collectives["start_ns"])[is_point_to_point(self.collectives)]
        kinds = ints(self.step_kinds.indices)
        return layer_calls(self._sequence, self.marks, self.kernel_step_rows, kinds, sends)

    def step_rows(self, rows: pa.RecordBatch) -> Ints:
        """For each of some tasks, kernels or collectives, its row in `marks`."""
        return step_rows(self.marks, rows, lambda: self.launches.submitted(self.launches(rows)))

    @cached_property
    def kernel_step_rows(self) -> Ints:
        if self._whole:
            return self.of_selected_kernels(self._whole.kernel_step_rows)
        return step_rows(self.marks, self.kernels, lambda: self.launches.submitted(self.kernel_launches))

    def step_ids(self, rows: pa.RecordBatch) -> Ints:
        return arrays.take_ints(ints(self.marks["step_id"]), self.step_rows(rows))

    @cached_property
    def steps(self) -> pa.RecordBatch:
        """The selected steps in which it did something, each with its whole window on the device."""
        if self._whole:
            return self._part(STEPS, self._whole.steps)
        work = (self.kernel_step_rows, self.kernels), (self.step_rows(self.collectives), self.collectives)
        first, last = hulls(len(self.marks), ((steps, *span(rows)) for steps, rows in work))
        return step_windows(arrays.with_columns(self.marks, kind=self.step_kinds), first, last, self.busy)

    @cached_property
    def selected_time(self) -> Intervals:
        return (self.period or Period(None, None)).time(lambda: Intervals.of(*span(self.steps)))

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

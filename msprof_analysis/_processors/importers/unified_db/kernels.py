"""Which rows of TASK are kernels, and which description each has. See docs/inventory.md."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index
from ...._base.lookup import Lookup, concat_columns
from ...._sources.parser_table import reading
from ...._sources.unified_db import in_db
from ...._tables.conform import UNSET_U32
from ...context import Context
from ...db_fields import texts
from ...kernels import KERNEL_TYPES, Role, is_auxiliary
from ...tasks import key_of
from .tasks import TASK, in_our_names

COMPUTE_INFO = in_db("COMPUTE_TASK_INFO", ints="globalTaskId name", optional="taskType")
# The kernels that run collectives on the AI CPU.
SCHEDULE_INFO = replace(COMPUTE_INFO, name="COMMUNICATION_SCHEDULE_TASK_INFO")

_LAUNCH = ("device_id", "stream_id", "task_id")
_SPANS = TASK.only("globalTaskId", "deviceId", "streamId", "taskId", "contextId", "startNs", "endNs")


class _Spans:
    """Tasks by launch and time. The db has no batch, so only time tells a wrapped task id from the first."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        starts, ends, *launch = concat_columns(
            key_of(batch, ("start_ns", "end_ns", *_LAUNCH)) for batch in batches
        )
        order = np.argsort(starts, kind="stable")
        self._index = Index([part[order] for part in launch])
        self._starts, self._ends = starts[order], ends[order]

    def overlap(self, tasks: pa.RecordBatch) -> arrays.Mask:
        """Which tasks share their launch, and some of their time, with one of these."""
        if not len(self._index):
            return np.zeros(len(tasks), np.bool_)
        latest = self._index.last_up_to(key_of(tasks, _LAUNCH), self._starts, arrays.ints(tasks["end_ns"]))
        found: arrays.Mask = (latest != NO_ROW) & (self._ends[latest] >= arrays.ints(tasks["start_ns"]))
        return found


def _is_parent(tasks: pa.RecordBatch) -> arrays.Mask:
    return np.equal(key_of(tasks, ["context_id"])[0], -1)


class Kernels:
    def __init__(self, context: Context, more_columns: Iterable[str] = ()) -> None:
        """`more_columns` are those of the descriptions that the caller wants."""
        self._context = context
        optional = reading(ints=" ".join([*COMPUTE_INFO.optional, *more_columns]))
        self.descriptions = Lookup(
            (
                [arrays.ints(batch["globalTaskId"])],
                arrays.with_columns(
                    batch.drop_columns(["globalTaskId"]),
                    is_scheduled=np.full(len(batch), source is SCHEDULE_INFO),
                ),
            )
            for source in (COMPUTE_INFO, SCHEDULE_INFO)
            for batch in context.chunks(replace(source, optional=optional))
        )
        types, names = (texts(context, self.descriptions.distinct_values[c]) for c in ("taskType", "name"))
        self._auxiliary = np.append(
            is_auxiliary(types, names), False
        )  # The extra entry is what NO_ROW picks.

        has_contexts = "contextid" in (context.column_names(TASK) or ())
        source = _SPANS.where("contextId", UNSET_U32, -1, negated=True)
        stored = context.chunks(source) if has_contexts else [next(context.chunks(_SPANS))]
        sub_tasks = [arrays.filter(batch, ~_is_parent(batch)) for batch in map(in_our_names, stored)]
        self._sub_tasks = _Spans(sub_tasks)
        self._described_sub_tasks = _Spans(
            arrays.filter(batch, self._described(batch)) for batch in sub_tasks
        )

    def scan(self) -> Iterator[pa.RecordBatch]:
        """The tasks that are kernels, with their `role` and their row in `descriptions`."""
        for batch in map(in_our_names, self._context.scan(TASK)):
            batch = arrays.with_columns(
                batch,
                description=self.descriptions.index.last([arrays.ints(batch["globalTaskId"])]),
                resolved_task_type=texts(self._context, batch["taskType"]),
            )
            described = arrays.ints(batch["description"]) != NO_ROW
            batch = arrays.filter(
                batch, described | arrays.matches(batch["resolved_task_type"], KERNEL_TYPES)
            )
            values = self.descriptions.value_numbers(arrays.ints(batch["description"]))
            role = np.where(self._auxiliary[values], Role.AUXILIARY, Role.OP)
            role[self._stood_for(batch, values != NO_ROW)] = Role.SAME_KERNEL
            yield arrays.with_columns(batch, role=role)

    def _described(self, tasks: pa.RecordBatch) -> arrays.Mask:
        return self.descriptions.index.has([arrays.ints(tasks["globalTaskId"])])

    def _stood_for(self, tasks: pa.RecordBatch, described: arrays.Mask) -> arrays.Mask:
        """Sub-tasks stand for their launch, unless only the parent has a description."""
        is_parent = _is_parent(tasks)
        # A task that the host recorded keeps the device's type only if it is an FFTS+ envelope.
        is_envelope = key_of(tasks, ["connection_id"])[0] != -1
        is_envelope &= ~arrays.matches(tasks["resolved_task_type"], "KERNEL")
        stood_for = is_parent & np.where(
            described, self._described_sub_tasks.overlap(tasks), is_envelope | self._sub_tasks.overlap(tasks)
        )
        if (bare_sub_tasks := ~is_parent & ~described).any():
            stood_for |= bare_sub_tasks & self._standing_parents.overlap(tasks)
        return stood_for

    @cached_property
    def _standing_parents(self) -> _Spans:
        def standing(tasks: pa.RecordBatch) -> pa.RecordBatch:
            parents = arrays.filter(tasks, _is_parent(tasks) & self._described(tasks))
            return arrays.filter(
                parents, self._sub_tasks.overlap(parents) & ~self._described_sub_tasks.overlap(parents)
            )

        return _Spans(standing(in_our_names(stored)) for stored in self._context.chunks(_SPANS))

"""Which tasks are kernels, and which description each has. See docs/inventory.md."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.lookup import concat_columns
from .._sources.parser_table import Origin, ParserTable, reading
from .._tables.conform import UNSET_U32
from .context import Context
from .tasks import ASCEND_TASK, TASK_KEY, by_key, key_of, never_reported, resolve_types

_TASK_INFO = ParserTable(
    Origin.HOST,
    "ge_info.db",
    "TaskInfo",
    reading(ints="device_id stream_id task_id context_id batch_id", texts="op_name task_type"),
)
TASK_INFO = _TASK_INFO.sharing().only(*TASK_KEY, "op_name", "task_type")
AUXILIARY_TYPES = ("WRITE_BACK", "INVALID", "HCCL_AI_CPU", "COMMUNICATION", "HCCL")

KERNEL_TYPES = "^(KERNEL_.*|FUSION_KERNEL|FUSION|AI_CORE|AI_CPU|AICPU_[HD]|AIV_SQE|AIC|AIV|MIX_AIC|MIX_AIV)$"
_SUB_TASKS = ASCEND_TASK.only(*TASK_KEY, "device_task_type", "start_time", "duration").where(
    "context_id", UNSET_U32, -1, negated=True
)


class Role(IntEnum):
    OP = 0
    AUXILIARY = 1
    SAME_KERNEL = 2
    """The parent or a sub-task of a launch for which another row stands."""


def of_device(source: ParserTable, context: Context) -> ParserTable:
    """The rows of a host table that are about the context's device."""
    assert context.folder.device_id is not None
    return source.where("device_id", context.folder.device_id)


def is_auxiliary(types: pa.Array, names: pa.Array) -> arrays.Mask:
    """Which descriptions are of no compute kernel."""
    on_vector_cores = arrays.is_any(types, "COMMUNICATION", "HCCL") & arrays.matches(names, "AivKernel$")
    return arrays.is_any(types, *AUXILIARY_TYPES) & ~on_vector_cores


class Kernels:
    def __init__(self, context: Context, task_info: ParserTable = TASK_INFO) -> None:
        self._context = context
        self.descriptions = by_key(TASK_KEY, context.chunks(of_device(task_info, context)))
        self._described = self.descriptions.index
        types, names = (self.descriptions.distinct_values[name] for name in ("task_type", "op_name"))
        self._auxiliary = np.append(
            is_auxiliary(types, names), False
        )  # The extra entry is what NO_ROW picks.

        described, starts, ends, *launch = concat_columns(
            map(self._sub_task_facts, context.chunks(_SUB_TASKS))
        )
        by_start = np.argsort(starts, kind="stable")
        self._sub_tasks = Index([part[by_start] for part in launch])
        self._sub_task_starts, self._sub_task_ends = starts[by_start], np.append(ends[by_start], np.nan)
        self._described_sub_tasks = Index([part[described] for part in launch])

    def scan(self, tasks: ParserTable = ASCEND_TASK) -> Iterator[pa.RecordBatch]:
        """The stored tasks that are kernels, with their `role` and their row in `descriptions`."""
        # A key names a launch, which a graph replays. Of several descriptions only one is taken, so that no
        # row is multiplied.
        for batch in self._context.scan(tasks):
            key = key_of(batch)
            description = self._described.last(key)
            role = np.where(
                self._auxiliary[self.descriptions.value_numbers(description)], Role.AUXILIARY, Role.OP
            )
            role[self._stood_for(batch, key, description != NO_ROW)] = Role.SAME_KERNEL
            types = resolve_types(batch, self._context.folder.chip)
            batch = arrays.with_columns(batch, description=description, role=role, resolved_task_type=types)
            yield arrays.filter(batch, (description != NO_ROW) | arrays.matches(types, KERNEL_TYPES))

    def _sub_task_facts(self, batch: pa.RecordBatch) -> list[NDArray[Any]]:
        batch = arrays.filter(batch, ~never_reported(batch) & ~arrays.is_null(batch["context_id"]))
        key = key_of(batch)
        return [self._described.has(key), *_stored_span(batch), *key[:-1]]

    def _stood_for(
        self, batch: pa.RecordBatch, key: list[arrays.Ints], described: arrays.Mask
    ) -> arrays.Mask:
        """Sub-tasks stand for their launch, unless only the parent has a description."""
        # Even without a sub-task, an undescribed FFTS+ envelope is no kernel: it may be a collective's.
        *launch, context_id = key
        is_parent: arrays.Mask = context_id == -1
        is_envelope = is_parent & ~described & arrays.is_any(batch["host_task_type"], "FFTS_PLUS")
        if not len(self._sub_tasks):
            return is_envelope
        parent_described = self._described.has([*launch, np.full(len(batch), -1)])
        parent_stands = parent_described & ~self._described_sub_tasks.has(launch)
        # By time, because one replay of a launch can lose its sub-task while the others keep theirs.
        starts, ends = _stored_span(batch)
        latest = self._sub_tasks.last_up_to(launch, self._sub_task_starts, ends)
        has_sub_task = self._sub_task_ends[latest] >= starts
        return is_envelope | np.where(parent_stands, ~is_parent, is_parent & has_sub_task)


def _stored_span(batch: pa.RecordBatch) -> tuple[arrays.Floats, arrays.Floats]:
    starts = arrays.floats(batch["start_time"])
    with np.errstate(invalid="ignore", over="ignore"):
        return starts, starts + arrays.floats(batch["duration"])


def has_role(batch: pa.RecordBatch, role: Role) -> arrays.Mask:
    found: arrays.Mask = arrays.ints(batch["role"]) == role
    return found

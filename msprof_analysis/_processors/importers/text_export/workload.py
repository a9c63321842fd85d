"""Tasks, iterations, steps and operators from their CSV files."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._base import arrays
from ...._base.index import Index
from ...._base.problems import ProblemKind
from ...._sources.parser_table import reading
from ...._sources.text_export import (
    CommunicationStore,
    L2CacheStore,
    OperatorStore,
    StepTimeStore,
    StepTraceStore,
    TaskTimeStore,
    stored,
)
from ...._tables import reasons
from ...._tables.bandwidth import L2_CACHE
from ...._tables.markers import STEP_ALL_REDUCES, STEP_TRACE
from ...._tables.totals import OPERATOR_TIMES, STEP_TIMES
from ...._tables.workload import OPS, TASKS
from ...context import Context, Recipe
from ...times import moved
from .rows import completed, on_epoch, placed, row_by_row, unless_empty

_TASKS, _ITERATIONS, _OPERATORS = map(stored, (TaskTimeStore, StepTraceStore, OperatorStore))
_CORE_TYPES = "^(AI_CORE|AI_VECTOR_CORE|MIX_AI[CV]|AI_CPU|DSA(_SQE)?|FUSION)$"
_PHASES = ("forward_start_ns", "backward_end_ns", "forward_backward_ns", "refresh_ns", "data_wait_ns")


def _tasks(rows: pa.RecordBatch) -> pa.RecordBatch:
    types = arrays.map_text(rows["task_type"], lambda own: own if own.lower() == "other" else own.upper())
    return arrays.with_columns(rows, task_type=types, end_ns=moved(rows["start_ns"], rows["duration_ns"]))


def _kernels(rows: pa.RecordBatch) -> pa.RecordBatch:
    """A described task has the type of its core. Any other has one from the host or the device."""
    rows = _tasks(rows)
    names, types = rows["name"], rows["task_type"]
    is_core = arrays.matches(types, _CORE_TYPES)
    communicates = arrays.matches(names, "(Aicpu|Aiv)Kernel$")
    rows = arrays.with_columns(
        rows,
        op_name=names,
        task_type=arrays.null_where(types, ~is_core | arrays.is_null(names)),
        resolved_task_type=types,
        is_communication=communicates,
    )
    is_kernel = is_core | communicates | arrays.matches(types, "^KERNEL")
    return arrays.filter(rows, is_kernel)


def _kernel_rows(context: Context) -> Iterator[pa.RecordBatch]:
    communicates = False
    for batch in placed(context, _TASKS):
        communicates |= bool(arrays.matches(batch["task_type"], "(?i)^(communication|hccl)$").any())
        yield completed(context, _kernels(batch))
    if communicates and not any(isinstance(store, CommunicationStore) for store in context.profile.stores):
        message = "has the tasks of collectives but not the collectives, whose time therefore counts as free"
        context.warn(ProblemKind.MISSING_COLLECTIVES, _TASKS, message)


def _iterations(context: Context) -> pa.RecordBatch:
    """Returns each once: every file of 2023 repeats them all."""
    names = [name for name in context.column_names(_ITERATIONS) or [] if name.startswith("reduce_")]
    source = replace(_ITERATIONS, optional={**_ITERATIONS.optional, **reading(ints=" ".join(names))})
    rows = arrays.concat(unless_empty(placed(context, source)))
    key = arrays.int_columns(rows, ("device_id", "model_id", "iteration_id", "end_ns"))
    return context.drop(rows, Index(key).first(key) != np.arange(len(rows)), reasons.DUPLICATE)


def _unless_zero(values: pa.Array) -> pa.Array:
    """Zero stands for what was not marked."""
    return arrays.null_where(values, arrays.ints(values) == 0)


def _iteration_rows(context: Context) -> Iterator[pa.RecordBatch]:
    rows = _iterations(context)
    phases = {name: _unless_zero(rows[name]) for name in (*_PHASES, "end_ns")}
    starts = moved(phases["end_ns"], rows["duration_ns"], sign=-1)
    yield completed(context, arrays.with_columns(rows, **phases, start_ns=starts))


def _all_reduces(context: Context) -> Iterator[pa.RecordBatch]:
    rows = _iterations(context)
    for number in itertools.count():
        start, duration = f"reduce_start_{number}", f"reduce_duration_{number}"
        if not {start, duration} <= set(rows.schema.names):
            return
        starts = on_epoch(context, _unless_zero(rows[start]))
        own = arrays.with_columns(
            rows.select(["device_id", "model_id"]),
            index_id=rows["iteration_id"],
            iteration_end_ns=rows["end_ns"],
            start_ns=starts,
            end_ns=moved(starts, rows[duration]),
        )
        yield arrays.filter(own, ~arrays.is_null(starts))


def _all_reduce_rows(context: Context) -> Iterator[pa.RecordBatch]:
    yield completed(context, arrays.sort_by(arrays.concat(unless_empty(_all_reduces(context))), "start_ns"))


def _operator_rows(context: Context) -> Iterator[pa.RecordBatch]:
    def in_one_line(text: pa.Array) -> pa.Array:
        return arrays.text(pc.replace_substring_regex(text.dictionary, r";[\r\n]+", ";"), text.indices)

    rows = context.load(_OPERATORS)
    # Other files lose a spreadsheet's row of sums for its lack of a time.
    is_sum = arrays.matches(rows["name"], "(?i)^(total|sum|合计|总计)$") & (
        np.arange(len(rows)) == len(rows) - 1
    )
    rows = context.drop(rows, is_sum | arrays.is_null(rows["name"]), reasons.NO_KEY)
    yield arrays.with_columns(rows, **{own: in_one_line(rows[own]) for own in ("input_shapes", "call_stack")})


RECIPES = [
    row_by_row(TASKS, _TASKS, _tasks),
    Recipe(OPS, [_TASKS], _kernel_rows),
    row_by_row(L2_CACHE, stored(L2CacheStore)),
    row_by_row(STEP_TIMES, stored(StepTimeStore)),
    Recipe(OPERATOR_TIMES, [_OPERATORS], _operator_rows),
    Recipe(STEP_TRACE, [_ITERATIONS], _iteration_rows),
    Recipe(STEP_ALL_REDUCES, [_ITERATIONS], _all_reduce_rows),
]

"""Tasks, kernels, iterations and the cores' frequency."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import Index
from ...._base.problems import missing_kernels
from ...._sources.trace import CALLS, COLLECTIVES, FLOWS, FREQUENCIES, ITERATIONS, TASK_SPANS
from ...._tables import reasons
from ...._tables.cores import CORE_FREQUENCY
from ...._tables.markers import STEP_TRACE
from ...._tables.workload import AUXILIARY_OPS, OPS, TASKS
from ...context import Context
from ...fields import fill, number_in
from ...kernels import KERNEL_TYPES, is_auxiliary
from ...lost_launches import lost_launches
from ...repeats import marked_at_once
from ...times import moved
from .rows import on_device, recipe, timed

_DESCRIBED_TYPES = ("AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "MIX_AIV", "AI_CPU", "DSA_SQE")
_TYPE_AS_NAME = "^[A-Z][A-Z0-9_]*$"
_PLACE = ("lane", "start_ns")


def arrivals(context: Context) -> pa.RecordBatch:
    """The ends of the flows that lead from an operator to a device."""
    return context.load(FLOWS.only(*_PLACE, "flow_id").where("cat", "async_npu").where("ph", "f"))


def _stand_in_ids(context: Context) -> Index | None:
    """Traces of 2023 have no connection ids. There the number of a flow ties an operator to its work."""
    ids = context.load(TASK_SPANS.only("connection_id"))["connection_id"]
    return Index(arrays.int_columns(arrivals(context), _PLACE)) if ids.null_count == len(ids) else None


def connected(context: Context, work: pa.RecordBatch) -> pa.RecordBatch:
    if (flows := context.once(_stand_in_ids)) is None:
        return work
    ids = flows.first(arrays.int_columns(work, _PLACE))
    return arrays.with_columns(work, connection_id=arrays.nullable(ids))


def _launched(context: Context) -> Index:
    ends = context.load(FLOWS.only(*_PLACE).where("ph", "f"))
    return Index(arrays.int_columns(ends, _PLACE))


def is_kernel(context: Context, tasks: pa.RecordBatch) -> arrays.Mask:
    names, types = tasks["name"], tasks["task_type"]
    found = arrays.is_any(types, *_DESCRIBED_TYPES) | arrays.matches(types, KERNEL_TYPES)
    found |= arrays.matches(names, "AivKernel$")
    # In 2024 that was the type of all kernels but the AI CPU's. Copies and events have flows too.
    if (
        is_other := arrays.is_any(types, "Other")
        & ~arrays.matches(names, "(?i)^(memcpy|memset|event|notify)")
    ).any():
        found |= is_other & context.once(_launched).has(arrays.int_columns(tasks, _PLACE))
    return found


def _repeats(context: Context) -> arrays.Mask:
    ids = context.load(
        TASK_SPANS.only("device_id", "stream_id", "task_id", "context_id", "start_ns", "end_ns")
    )
    return arrays.bools(marked_at_once(ids)["is_repeat"]) if len(ids) else np.zeros(0, np.bool_)


def _tasks(context: Context) -> Iterator[pa.RecordBatch]:
    repeats, first = _repeats(context), 0
    for batch in context.scan(TASK_SPANS):
        marks = {"is_repeat": repeats[first : first + len(batch)], "is_kernel": is_kernel(context, batch)}
        first += len(batch)
        yield connected(context, arrays.with_columns(batch, **marks))


def _task_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in _tasks(context):
        # A task without a description is named for the type that the host gave it.
        is_named_so = ~arrays.bools(batch["is_kernel"]) & arrays.matches(batch["name"], _TYPE_AS_NAME)
        task_type = arrays.where_text(is_named_so, batch["name"], batch["task_type"])
        is_copy = arrays.is_any(batch["name"], "MEMCPY_ASYNC")
        on_queue = arrays.null_where(
            batch["task_type"], ~(is_copy | arrays.matches(batch["task_type"], "_SQE$"))
        )
        yield timed(context, arrays.with_columns(batch, task_type=task_type, device_task_type=on_queue))


def _described(context: Context, tasks: pa.RecordBatch) -> pa.RecordBatch:
    tasks = timed(context, tasks)
    names, types = tasks["name"], tasks["task_type"]
    is_nameless = arrays.matches(names, KERNEL_TYPES)
    context.flag(is_nameless, reasons.NO_DESCRIPTION)
    is_core = (
        ~is_nameless & ~arrays.matches(types, "^(KERNEL_.*|Other)$") & (arrays.ints(tasks["is_vague"]) < 1)
    )
    return arrays.with_columns(
        tasks,
        op_name=arrays.null_where(names, is_nameless),
        task_type=arrays.null_where(types, ~is_core),
        resolved_task_type=types,
        is_communication=arrays.matches(names, "(Aicpu|Aiv)Kernel$"),
    )


def _is_auxiliary(tasks: pa.RecordBatch) -> arrays.Mask:
    found: arrays.Mask = is_auxiliary(tasks["task_type"], tasks["name"]) & ~arrays.bools(tasks["is_repeat"])
    return found


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in _tasks(context):
        context.count_dropped(_is_auxiliary(batch), reasons.NOT_COMPUTE)
        kernels = arrays.filter(batch, arrays.bools(batch["is_kernel"]))
        yield _described(
            context, context.drop(kernels, arrays.bools(kernels["is_repeat"]), reasons.SAME_KERNEL)
        )
    _report_lost_kernels(context)


def _auxiliary_rows(context: Context) -> Iterator[pa.RecordBatch]:
    return (_described(context, arrays.filter(batch, _is_auxiliary(batch))) for batch in _tasks(context))


def _report_lost_kernels(context: Context) -> None:
    work = [context.load(own.only("connection_id"))["connection_id"] for own in (TASK_SPANS, COLLECTIVES)]
    columns = CALLS.only("call_type", "connection_id", "start_ns", "end_ns")
    calls = context.load(columns.where("level", "node", "model"))
    if count := lost_launches(calls, calls["call_type"], np.concatenate([arrays.ints(own) for own in work])):
        context.ledger.problems.append(missing_kernels(context.path(TASK_SPANS), count))


def _iteration_rows(context: Context) -> Iterator[pa.RecordBatch]:
    rows = timed(context, context.load(ITERATIONS))
    rows = fill(context, rows, model_id=number_in("lane_name", r".*Model ID:\s*#"))
    first, last = (
        arrays.null_where(rows[name], arrays.ints(rows[name]) < arrays.ints(rows["start_ns"]))
        for name in ("forward_start_ns", "backward_end_ns")
    )
    yield arrays.with_columns(
        rows,
        forward_start_ns=first,
        backward_end_ns=last,
        forward_backward_ns=moved(last, first, sign=-1),
        refresh_ns=moved(rows["end_ns"], last, sign=-1),
    )


def _frequency_rows(context: Context) -> Iterator[pa.RecordBatch]:
    rows = fill(context, context.load(FREQUENCIES), die_id=number_in("name", ".* Die #"))
    rows = context.drop(rows, arrays.is_null(rows["start_ns"]), reasons.INVALID_TIME)
    key = arrays.int_columns(rows, ["device_id", "die_id", "start_ns", "frequency_mhz"])
    rows = context.drop(rows, Index(key).first(key) != np.arange(len(rows)), reasons.DUPLICATE)
    yield on_device(context, arrays.with_columns(rows, timestamp_ns=rows["start_ns"]))


RECIPES = [
    recipe(TASKS, TASK_SPANS, _task_rows),
    recipe(OPS, TASK_SPANS, _op_rows, check=_report_lost_kernels),
    recipe(AUXILIARY_OPS, TASK_SPANS, _auxiliary_rows),
    recipe(STEP_TRACE, ITERATIONS, _iteration_rows),
    recipe(CORE_FREQUENCY, FREQUENCIES, _frequency_rows),
]

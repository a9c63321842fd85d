"""`task_time`: every task of the devices."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._base.wording import counted
from ..._tables.workload import AUXILIARY_OPS, HOST_TASKS, OPS, TASKS
from ..._view.profile import NONE, ProfileRows, picked
from . import cells
from .dialect import dialect_of
from .rows import EXECUTION_KEY, LAUNCH_KEY, TASK_KEY, filled, key_of, load, same_executions, stacked
from .sheet import DEVICE, NO_SHEET, Field, Sheet, Warn, in_order


def task_time(profile: ProfileRows, warn: Warn) -> Sheet:
    if not profile.has(TASKS):
        if profile.has(OPS):
            warn("task_time: not written, since the inventory has no table tasks for this profile")
        return NO_SHEET
    fields = [
        DEVICE,
        Field("kernel_name", "name", cells.text),
        Field("kernel_type", "task_type", cells.text),
        Field("stream_id", "stream_id", cells.integer),
        Field("task_id", "task_id", cells.integer),
        Field("task_time(us)", "duration_ns", dialect_of(profile).duration.of_ns),
        Field("task_start(us)", "start_ns", cells.instant),
        Field("task_stop(us)", "end_ns", cells.instant),
    ]
    tasks = load(profile, TASKS, [*EXECUTION_KEY, "end_ns", "duration_ns", "task_type"])
    hidden = _shown_by_another(tasks)
    if later := int((hidden & ~arrays.is_null(tasks["context_id"])).sum()):
        warn(f"task_time: {counted(later, 'sub-task')} left out; the format has only the first of a launch")
    tasks = arrays.filter(tasks, ~hidden)
    described = _descriptions(profile, tasks)
    tasks = arrays.with_columns(
        tasks,
        name=_names(profile, tasks, described),
        task_type=filled(described["task_type"], tasks["task_type"]),
    )
    shown = tasks.select([field.column for field in fields])
    return Sheet(fields, in_order(shown, arrays.ints(tasks["start_ns"])))


def _shown_by_another(tasks: pa.RecordBatch) -> arrays.Mask:
    """The file has no context ids. So a MIX or FFTS+ launch that begins with sub-task 0 has only that row."""
    contexts = arrays.ints(tasks["context_id"])
    sub_tasks = arrays.filter(tasks, contexts != NONE)
    if not len(sub_tasks):
        return np.zeros(len(tasks), np.bool_)
    sub_tasks = arrays.take(sub_tasks, np.argsort(arrays.ints(sub_tasks["start_ns"]), kind="stable"))
    starts, ends, numbers = key_of(sub_tasks, ["start_ns", "end_ns", "context_id"])
    by_launch, launches = Index(key_of(sub_tasks, LAUNCH_KEY)), key_of(tasks, LAUNCH_KEY)
    # By time as well as by ids, which repeat where the batch is unknown.
    last = by_launch.last_up_to(launches, starts, arrays.ints(tasks["end_ns"]))
    in_launch = (contexts != NONE) | (picked(ends, last) >= arrays.ints(tasks["start_ns"]))
    found: arrays.Mask = in_launch & (contexts != 0) & (picked(numbers, by_launch.first(launches)) == 0)
    return found


def _descriptions(profile: ProfileRows, tasks: pa.RecordBatch) -> pa.RecordBatch:
    texts = ["kernel_name", "op_name", "task_type"]
    ops = stacked(*(load(profile, table, [*EXECUTION_KEY, *texts]) for table in (OPS, AUXILIARY_OPS)))
    return arrays.take(ops.select(texts), same_executions(tasks, ops))


def _names(profile: ProfileRows, tasks: pa.RecordBatch, described: pa.RecordBatch) -> pa.Array:
    """As the host submitted it, even if nameless. The op's name serves where no such record has names."""
    of_op = filled(described["kernel_name"], described["op_name"])
    submitted = load(profile, HOST_TASKS, [*TASK_KEY, "kernel_name"])
    if submitted["kernel_name"].null_count == len(submitted):
        return of_op
    rows = Index(key_of(submitted, TASK_KEY)).last(key_of(tasks, TASK_KEY))
    of_host = arrays.take(submitted.select(["kernel_name"]), rows)["kernel_name"]
    return arrays.where_text(rows == NO_ROW, of_op, filled(of_host, described["kernel_name"]))

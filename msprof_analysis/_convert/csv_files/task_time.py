"""`task_time`: every task of the devices."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, int_columns, take_ints
from ..._base.index import NO_ROW, Index
from ..._base.progress import Warn
from ..._base.wording import counted
from ..._tables.workload import AUXILIARY_OPS, HOST_TASKS, OPS, TASKS
from ..._view import EXECUTION_KEY, LAUNCH_KEY, TASK_KEY, Profile, same_executions
from . import cells
from .dialect import dialect_of
from .sheet import DEVICE, NO_SHEET, Field, Sheet, in_order


def task_time(profile: Profile, warn: Warn) -> Sheet:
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
    tasks = profile.read(TASKS, [*EXECUTION_KEY, "end_ns", "duration_ns", "task_type"])
    is_whole = profile.is_whole(TASKS)
    hidden = _shown_by_another(tasks, tasks if is_whole else profile.reader.read(TASKS, tasks.schema.names))
    if later := int((hidden & ~arrays.is_null(tasks["context_id"])).sum()):
        warn(f"task_time: {counted(later, 'sub-task')} left out; the format has only the first of a launch")
    tasks = arrays.filter(tasks, ~hidden)
    described = _descriptions(profile, tasks)
    tasks = arrays.with_columns(
        tasks,
        name=_names(profile, tasks, described),
        task_type=arrays.coalesce(described["task_type"], tasks["task_type"]),
    )
    shown = tasks.select([field.column for field in fields])
    return Sheet(fields, in_order(shown, arrays.ints(tasks["start_ns"])))


def _shown_by_another(tasks: pa.RecordBatch, all_tasks: pa.RecordBatch) -> arrays.Mask:
    """The file has no context ids. So a MIX or FFTS+ launch that begins with sub-task 0 has only that row."""
    sub_tasks = arrays.filter(all_tasks, ~arrays.is_null(all_tasks["context_id"]))
    if not len(sub_tasks):
        return np.zeros(len(tasks), np.bool_)
    sub_tasks = arrays.sort_by(sub_tasks, "start_ns")
    contexts = arrays.ints(tasks["context_id"])
    starts, ends, numbers = int_columns(sub_tasks, ["start_ns", "end_ns", "context_id"])
    by_launch, launches = Index(int_columns(sub_tasks, LAUNCH_KEY)), int_columns(tasks, LAUNCH_KEY)
    # By time as well as by ids, which repeat where the batch is unknown.
    last = by_launch.last_up_to(launches, starts, arrays.ints(tasks["end_ns"]))
    in_launch = (contexts != MISSING) | (take_ints(ends, last) >= arrays.ints(tasks["start_ns"]))
    found: arrays.Mask = in_launch & (contexts != 0) & (take_ints(numbers, by_launch.first(launches)) == 0)
    return found


def _descriptions(profile: Profile, tasks: pa.RecordBatch) -> pa.RecordBatch:
    texts = ["kernel_name", "op_name", "task_type"]
    ops = arrays.concat(
        profile.reader.read(table, [*EXECUTION_KEY, *texts]) for table in (OPS, AUXILIARY_OPS)
    )
    return arrays.take(ops.select(texts), same_executions(tasks, ops))


def _names(profile: Profile, tasks: pa.RecordBatch, described: pa.RecordBatch) -> pa.Array:
    """As the host submitted it, even if nameless. The op's name serves where no such record has names."""
    of_op = _name_or(described["kernel_name"], described["op_name"])
    submitted = profile.reader.read(HOST_TASKS, [*TASK_KEY, "kernel_name"])
    if submitted["kernel_name"].null_count == len(submitted):
        return of_op
    rows = Index(int_columns(submitted, TASK_KEY)).last(int_columns(tasks, TASK_KEY))
    of_host = arrays.take_column(submitted["kernel_name"], rows)
    return arrays.where_text(rows == NO_ROW, of_op, _name_or(of_host, described["kernel_name"]))


def _name_or(names: pa.Array, otherwise: pa.Array) -> pa.Array:
    """Unlike `coalesce`, it takes an empty name for none."""
    return arrays.where_text(arrays.is_any(names, None, ""), otherwise, names)

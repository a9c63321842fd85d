"""TASK, which holds the device's tasks and its mstx marks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import Index
from ...._sources.unified_db import in_db
from ...._tables import reasons
from ...._tables.markers import DEVICE_MARKERS
from ...._tables.workload import TASKS
from ...context import Context, NotCollected, Recipe
from ...db_fields import interned, texts
from ...fields import fill, rest_as_null
from ...repeats import with_repeats
from ...times import Early, drop_before_start
from .host import MARK_ID

# `globalTaskId` stands for a task key, so the replays of a graph's task share it.
TASK = in_db(
    "TASK",
    ints="startNs endNs deviceId globalTaskId taskType streamId taskId",
    optional="contextId connectionId modelId",
)
_OUR_NAMES = {
    "startNs": "start_ns",
    "endNs": "end_ns",
    "deviceId": "device_id",
    "streamId": "stream_id",
    "taskId": "task_id",
    "contextId": "context_id",
    "connectionId": "connection_id",
    "modelId": "model_id",
}


def in_our_names(stored: pa.RecordBatch) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(stored.columns, [_OUR_NAMES.get(n, n) for n in stored.schema.names])


def tasks_with_ids(context: Context, global_ids: arrays.Ints) -> pa.RecordBatch:
    """All executions of the tasks that another table refers to."""
    wanted = Index([global_ids])
    return arrays.concat(
        arrays.filter(in_our_names(stored), wanted.has([arrays.ints(stored["globalTaskId"])]))
        for stored in context.chunks(TASK)
    )


def _is_mark(context: Context, stored: pa.RecordBatch) -> arrays.Mask:
    return arrays.is_any(texts(context, stored["taskType"]), "MsTx")


def _task_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for stored in context.scan(TASK):
        batch = drop_before_start(
            context, in_our_names(arrays.filter(stored, ~_is_mark(context, stored))), Early.KEEP
        )
        batch = fill(context, batch, task_type=interned("taskType"))
        context.flag(arrays.is_any(batch["task_type"], "Other"), reasons.UNKNOWN_SQE_CODE)
        yield rest_as_null(context, batch)


def _marker_rows(context: Context) -> Iterator[pa.RecordBatch]:
    mark_types: set[int] = set()
    for stored in context.scan(TASK.only("taskType")):
        mark_types.update(np.unique(arrays.ints(stored["taskType"])[_is_mark(context, stored)]).tolist())
    if not mark_types:
        raise NotCollected
    for stored in context.scan(TASK.where("taskType", *mark_types)):
        yield drop_before_start(context, in_our_names(fill(context, stored, mark_id=MARK_ID)), Early.KEEP)


RECIPES = [Recipe(TASKS, [TASK], with_repeats(_task_rows)), Recipe(DEVICE_MARKERS, [TASK], _marker_rows)]

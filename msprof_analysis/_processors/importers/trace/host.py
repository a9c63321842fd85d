"""Host calls, markers, and the framework's operators and steps."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._sources.trace import CALLS, COLLECTIONS, MARKS, OPERATORS, STEP_OPERATORS
from ...._tables.framework import FRAMEWORK_OPS, GARBAGE_COLLECTIONS, STEPS
from ...._tables.markers import MARKERS
from ...._tables.workload import API_CALLS
from ...context import Context
from ...fields import fill, reworded
from ...host_steps import steps_among
from ...times import Early, drop_before_start
from .rows import recipe

_KINDS = {"cpu_op": "op", "python_function": "trace", "enqueue": "queue", "dequeue": "queue"}
_LEVELS = {"AscendCL": "acl", "Runtime": "runtime", "Model": "model", "Node": "node", "GE": "model"}


def _call_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in context.scan(CALLS):
        batch = fill(context, batch, level=reworded("level", {"hccl": "communication"}))
        by_prefix = arrays.map_text(batch["name"], lambda name: _LEVELS.get(name.partition("@")[0]))
        level, item = arrays.coalesce(batch["level"], by_prefix), batch["item"]
        name = arrays.map_text(batch["name"], lambda name: name.partition("@")[2] or name)
        calls = arrays.with_columns(
            batch,
            name=arrays.null_where(name, arrays.is_any(name, "0")),
            level=level,
            item=arrays.null_where(item, arrays.is_any(item, "0") & ~arrays.is_any(level, "model")),
        )
        yield drop_before_start(context, calls, Early.KEEP)


def _in_one_line(text: pa.Array) -> pa.Array:
    return arrays.map_text(text, lambda word: re.sub(";\r?\n", ";", word) or None)


def _operator_rows(context: Context) -> Iterator[pa.RecordBatch]:
    count = 0
    for batch in context.scan(OPERATORS):
        kinds = arrays.map_text(batch["cat"], _KINDS.get)
        is_marker = arrays.is_any(kinds, "op") & arrays.matches(batch["name"], "^mstx_")
        forward = batch["forward_thread_id"]
        operators = arrays.with_columns(
            batch,
            op_id=np.arange(count, count + len(batch)),
            kind=arrays.where_text(is_marker, arrays.repeated("mstx", len(batch)), kinds),
            forward_thread_id=arrays.null_where(forward, arrays.ints(forward) == 0),
            **{
                name: _in_one_line(batch[name]) for name in ("input_shapes", "input_data_types", "call_stack")
            },
        )
        count += len(batch)
        yield drop_before_start(context, operators, Early.KEEP)


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    yield steps_among(context, context.load(STEP_OPERATORS), STEP_OPERATORS)


def _marker_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in context.scan(MARKS):
        yield drop_before_start(context, arrays.with_columns(batch, message=batch["name"]), Early.KEEP)


def _collection_rows(context: Context) -> Iterator[pa.RecordBatch]:
    yield drop_before_start(context, context.load(COLLECTIONS), Early.KEEP)


RECIPES = [
    recipe(API_CALLS, CALLS, _call_rows),
    recipe(FRAMEWORK_OPS, OPERATORS, _operator_rows),
    recipe(STEPS, STEP_OPERATORS, _step_rows),
    recipe(MARKERS, MARKS, _marker_rows),
    recipe(GARBAGE_COLLECTIONS, COLLECTIONS, _collection_rows),
]

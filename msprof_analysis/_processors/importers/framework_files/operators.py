"""Operators, steps and garbage collections, and the links from operators to launches."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.problems import ProblemKind
from ...._sources.framework import COLLECTIONS, OPERATORS, PASSAGES, PYTHON_CALLS
from ...._tables import reasons
from ...._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS, GARBAGE_COLLECTIONS, STEPS
from ...context import Context, NotCollected, Recipe
from ...host_steps import steps_among
from ...task_queue import holders, in_order, where_asked
from ...times import Early, drop_before_start
from .spans import check_clock, launch_calls, operators, queue


def _spans(context: Context) -> Iterator[pa.RecordBatch]:
    """In the order of their ids. Python calls that cannot be read are a failure, but cost no operator."""
    yield context.labels(PYTHON_CALLS)
    yield from context.scan(PASSAGES)
    yield from context.scan(OPERATORS)


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    check_clock(context)
    count = 0
    for batch in _spans(context):
        numbered = arrays.with_columns(batch, op_id=np.arange(count, count + len(batch)))
        count += len(batch)
        yield drop_before_start(context, numbered, Early.KEEP)


def _launch_rows(context: Context) -> Iterator[pa.RecordBatch]:
    check_clock(context)
    if not len(calls := context.once(launch_calls)):
        raise NotCollected
    spans, passages = context.once(operators), context.once(queue)
    first_id = len(passages) + len(context.labels(PYTHON_CALLS.only("thread_id")))
    op = holders(spans, np.ones(len(spans), np.bool_), where_asked(passages, calls)[0])
    context.count_dropped(op == NO_ROW, reasons.OUTSIDE_OPERATOR)
    if len(spans) and (op == NO_ROW).all():
        message = (
            f"no operator holds any of the {len(calls):,} launches: of another run, or without torch.op_mark"
        )
        context.warn(ProblemKind.UNMATCHED_RECORDS, OPERATORS, message, len(calls))
    yield in_order(calls, np.where(op == NO_ROW, NO_ROW, op + first_id))


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    check_clock(context)
    yield steps_among(context, context.once(operators), OPERATORS)


def _collection_rows(context: Context) -> Iterator[pa.RecordBatch]:
    check_clock(context)
    yield drop_before_start(context, context.load(COLLECTIONS), Early.KEEP)


RECIPES = [
    Recipe(STEPS, [OPERATORS], _step_rows),
    Recipe(FRAMEWORK_OPS, [OPERATORS, PASSAGES, PYTHON_CALLS], _op_rows),
    Recipe(FRAMEWORK_LAUNCHES, [OPERATORS], _launch_rows, is_aligned=True),
    Recipe(GARBAGE_COLLECTIONS, [COLLECTIONS], _collection_rows),
]

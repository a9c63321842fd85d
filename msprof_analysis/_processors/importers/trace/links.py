"""From an operator to its launches, along the flows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.arrays import MISSING, Ints, int_columns, ints, take_ints
from ...._base.index import NO_ROW, Index
from ...._sources.trace import CALLS, COLLECTIVES, FLOWS, OPERATORS, TASK_SPANS
from ...._tables import reasons
from ...._tables.framework import FRAMEWORK_LAUNCHES
from ...context import Context
from ...task_queue import in_order
from .device import connected, is_kernel
from .rows import recipe

_PLACE = ("lane", "start_ns")


def _flows(context: Context, category: str) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The starts and the ends, row by row. Ids repeat, so an end belongs to the last start before it."""
    events = context.load(FLOWS.only(*_PLACE, "thread_id", "flow_id", "ph").where("cat", category))
    is_start, ids = arrays.is_any(events["ph"], "s"), ints(events["flow_id"])
    starts, ends = np.flatnonzero(is_start), np.flatnonzero(~is_start)
    index = Index([ids[starts]])
    before = index.last_up_to([ids[ends]], starts, ends)
    start = take_ints(starts, np.where(before == NO_ROW, index.first([ids[ends]]), before))
    events = events.select([*_PLACE, "thread_id"])
    return arrays.take(events, start[start != NO_ROW]), arrays.take(events, ends[start != NO_ROW])


def _connections(context: Context, ends: pa.RecordBatch) -> Ints:
    """Those of the kernels and collectives at which flows end."""
    columns = [*_PLACE, "connection_id"]
    tasks = context.chunks(TASK_SPANS.only(*columns, "name", "task_type"))
    kernels = (arrays.filter(batch, is_kernel(context, batch)).select(columns) for batch in tasks)
    work = connected(
        context, arrays.concat([*kernels, context.load(COLLECTIVES.only(*columns)).select(columns)])
    )
    index = Index(int_columns(work, _PLACE))
    # Sub-tasks can start at once, and then each has a flow.
    return take_ints(ints(work["connection_id"]), index.first(int_columns(ends, _PLACE)))


def _operators_at(context: Context, starts: pa.RecordBatch) -> Ints:
    """Of operators that begin together, the innermost."""
    spans = context.load(OPERATORS.only(*_PLACE, "end_ns", "cat"))
    rows = np.flatnonzero(arrays.is_any(spans["cat"], "cpu_op") & ~arrays.is_null(spans["end_ns"]))
    rows = rows[np.argsort(ints(spans["end_ns"])[rows], kind="stable")]
    index = Index([column[rows] for column in int_columns(spans, _PLACE)])
    return take_ints(rows, index.first(int_columns(starts, _PLACE)))


def _launch_rows(context: Context) -> Iterator[pa.RecordBatch]:
    operators, work = _flows(context, "async_npu")
    connections, op_ids = _connections(context, work), _operators_at(context, operators)
    context.count_dropped(connections == MISSING, reasons.NOT_A_LAUNCH)
    context.count_dropped((connections != MISSING) & (op_ids == NO_ROW), reasons.OUTSIDE_OPERATOR)
    # A launch can have many tasks.
    is_first = Index([connections, op_ids]).first([connections, op_ids]) == np.arange(len(op_ids))
    rows = np.flatnonzero(is_first & (connections != MISSING))
    operators, work = (arrays.take(own, rows) for own in (operators, work))

    departures, arrivals = _flows(context, "HostToDevice")
    flow = Index(int_columns(arrivals, _PLACE)).first(int_columns(work, _PLACE))
    threads = arrays.take_column(departures["thread_id"], flow)
    starts = np.where(
        flow == NO_ROW, ints(operators["start_ns"]), take_ints(ints(departures["start_ns"]), flow)
    )
    # For finding the call in another source. Level 0 has the flows without the calls.
    calls = context.load(CALLS.only("connection_id", "end_ns"))
    ends = take_ints(ints(calls["end_ns"]), Index([ints(calls["connection_id"])]).first([connections[rows]]))
    launches = arrays.batch_of(
        connection_id=connections[rows], thread_id=threads, start_ns=starts, end_ns=arrays.nullable(ends)
    )
    yield in_order(launches, op_ids[rows])


RECIPES = [recipe(FRAMEWORK_LAUNCHES, FLOWS, _launch_rows)]

"""From an event on the host to the operator that asked for it, through PyTorch's task queue."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost_by

SPAN = ("thread_id", "start_ns", "end_ns")


def holders(spans: pa.RecordBatch, eligible: arrays.Mask, inner: pa.RecordBatch) -> arrays.Ints:
    """For each of `inner`, the row of the innermost eligible span of its thread that holds it."""
    rows = np.flatnonzero(eligible & ~np.logical_or.reduce([arrays.is_null(spans[name]) for name in SPAN]))
    threads, starts, ends = (column[rows] for column in arrays.int_columns(spans, SPAN))
    own_threads, own_starts, own_ends = arrays.int_columns(inner, SPAN)
    found = innermost_by(threads, starts, ends, own_threads, own_starts)
    found[own_ends > np.append(ends, 0)[found]] = NO_ROW
    return arrays.take_ints(rows, found)


def where_asked(queue: pa.RecordBatch, events: pa.RecordBatch) -> tuple[pa.RecordBatch, arrays.Mask]:
    """Returns for each event the span in which it was asked for, and whether it lies in a dequeue.

    That is its own span, or else the enqueue with the dequeue's `queue_id`; null if that is lost.
    """
    is_dequeue, ids = arrays.bools(queue["is_dequeue"]), arrays.ints(queue["queue_id"])
    dequeue = holders(queue, is_dequeue, events)
    enqueues = np.flatnonzero(~is_dequeue & (ids != arrays.MISSING))
    enqueue = arrays.take_ints(enqueues, Index([ids[enqueues]]).first([arrays.take_ints(ids, dequeue)]))
    is_queued = dequeue != NO_ROW
    asked = {
        name: np.where(
            is_queued, arrays.take_ints(arrays.ints(queue[name]), enqueue), arrays.ints(events[name])
        )
        for name in SPAN
    }
    return arrays.batch_of(**{name: arrays.nullable(own) for name, own in asked.items()}), is_queued


def in_order(launches: pa.RecordBatch, op_ids: arrays.Ints) -> pa.RecordBatch:
    """Returns those that have an operator, by operator and time."""
    order = np.lexsort((arrays.ints(launches["start_ns"]), op_ids))
    return arrays.take(arrays.with_columns(launches, op_id=op_ids), order[op_ids[order] != NO_ROW])

"""Which operator caused which work on a device, as torch_npu links them."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, ints, span, take_ints
from ..._base.index import NO_ROW, Index
from ..._base.intervals import innermost_by
from ..._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from ..._tables.workload import TASKS
from ..._view import Profile

COPY = "MEMCPY|DMA_SQE"
"""Matches the type of a copy task."""


def operator_links(profile: Profile) -> pa.RecordBatch:
    """Pairs of `op_id` and `connection_id`: those of the launches, and those of the copies."""
    reader = profile.reader
    links = reader.read(FRAMEWORK_LAUNCHES, "op_id connection_id")
    links = arrays.filter(links, ~arrays.is_null(links["connection_id"]))
    if not len(links):
        return links
    tasks = reader.read(TASKS, "task_type connection_id")
    copies = np.setdiff1d(
        ints(tasks["connection_id"])[arrays.matches(tasks["task_type"], COPY)], ints(links["connection_id"])
    )
    calls = reader.call_rows(copies)
    if not len(copies := copies[calls != NO_ROW]):
        return links
    op_ids = _operators_of(profile, arrays.take(reader.calls, calls[calls != NO_ROW]))
    known = op_ids != NO_ROW
    return arrays.concat([links, arrays.batch_of(op_id=op_ids[known], connection_id=copies[known])])


def _operators_of(profile: Profile, calls: pa.RecordBatch) -> Ints:
    """The operator around each call; within a `Dequeue`, the one around its `Enqueue`."""
    rows = profile.reader.read(FRAMEWORK_OPS, "op_id name kind thread_id start_ns end_ns queue_id")
    ops = arrays.filter(rows, arrays.is_any(rows["kind"], "op"))
    takes, puts = (arrays.filter(rows, arrays.matches(rows["name"], own)) for own in ("^Dequeue", "^Enqueue"))
    place = arrays.int_columns(calls, ["thread_id", "start_ns"])
    take = innermost_by(ints(takes["thread_id"]), *span(takes), *place)
    put = Index([ints(puts["queue_id"])]).first([take_ints(ints(takes["queue_id"]), take)])
    queued = (take_ints(ints(puts[name]), put) for name in ("thread_id", "start_ns"))
    place = [np.where(take == NO_ROW, own, other) for own, other in zip(place, queued, strict=True)]
    return take_ints(ints(ops["op_id"]), innermost_by(ints(ops["thread_id"]), *span(ops), *place))

"""Each run of an AI CPU kernel that drives a collective: the table KfcOP."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index, occurrence
from ...._base.intervals import parents
from ..calls import calls
from ..collective_columns import decimal, numbered_names, op_columns
from ..columns import Array, Columns, first_row_of, last_row_of, take
from ..descriptions import kernel_texts, kernels
from ..launches import is_type, key_of, launch_parts, launches
from ..matching import matched, monotonic_ns
from ..nesting import Nesting
from ..strings import unhashed
from ..vocabulary import NODE
from ..workspace import Workspace
from .groups import groups
from .joins import holders
from .queued import queued
from .reported import reported

_EXPANDED, _FUSED = 0, 65535


class Ops(NamedTuple):
    spans: Columns
    """Each op's `start` and `end`, its `group` if it `has_group`, and whether it `is_expanded` HCCL."""
    table: pa.RecordBatch


def _kernel_runs(raw: Workspace) -> Columns:
    """Sorted by stream and start, each with its row of TaskInfo as `info`."""
    described, info, tasks = raw.host.once(kernels), raw.host.once(kernel_texts), raw.host.once(launches)
    # In a graph these kernels run on the graph's stream, and only their names tell.
    drives = np.isin(tasks.stream[described.launch], raw.host.once(groups).stream)
    drives |= arrays.matches(info["op_name"], "AicpuKernel$")
    drives &= ~is_type(raw, tasks, "NOTIFY_WAIT|MEMCPY_ASYNC")[described.launch]
    drives &= ~arrays.is_any(info["op_name"], "hcomAicpuInit")
    runs = raw.once(matched)
    row = take(last_row_of(described.part, len(raw.host.once(launch_parts))), runs.part)
    runs = runs.only("stream start end part launch").plus(info=row)[runs.kept & take(drives, row, False)]
    # Such a kernel is itself a step of a collective that the host planned.
    is_step = arrays.is_any(info["task_type"], "COMMUNICATION", "HCCL_AI_CPU")[runs.info]
    return runs.plus(is_step=is_step).sorted_by(runs.stream, runs.start)


def _holding_kernels(runs: Columns, streams: Array, times: Array) -> Array:
    rows = np.flatnonzero(~runs.is_step)
    return take(rows, holders(runs[rows], runs.stream[rows], streams, times))


def _spans(raw: Workspace, runs: Columns) -> Columns:
    """From the first step to the last, if the AI CPU names them. So an op can outlast its kernel."""
    steps, _, bounds, _ = raw.once(queued)
    op = _holding_kernels(runs, bounds.kernel_stream, bounds.time)
    first = take(bounds.run, last_row_of(np.where(bounds.is_first, op, NO_ROW), len(runs)))
    last = take(bounds.run, last_row_of(op, len(runs)))
    return Columns(
        start=np.where(first == NO_ROW, runs.start, take(steps.start, first)),
        end=np.where(last == NO_ROW, runs.end, take(steps.end, last)),
    )


def _enclosing_collectives(raw: Workspace, nodes: Array) -> Array:
    """The call of the collective in which each call is the last operator."""
    spans, tasks = raw.host.once(calls), raw.host.once(launches)
    rows = np.flatnonzero((spans.level == NODE) & (spans.time < spans.end))
    rows = rows[np.argsort(spans.thread[rows], kind="stable")]
    outer = np.full(len(spans), NO_ROW)
    outer[rows] = take(rows, parents(raw.host.once(Nesting).place(spans.thread[rows], spans.end[rows])))
    found = take(outer, nodes)
    is_collective = np.isin(found, tasks.node[tasks.communication != NO_ROW])
    return np.where(is_collective & (take(last_row_of(outer, len(spans)), found) == nodes), found, NO_ROW)


def ops(raw: Workspace) -> Ops:
    runs, tasks, listed = _kernel_runs(raw), raw.host.once(launches), raw.host.once(groups)
    details = reported(raw, "op")
    details = details.sorted_by(details.time)
    detail = first_row_of(_holding_kernels(runs, details.stream, details.time), len(runs))
    listing = Index(key_of(listed, "stream")).last(key_of(runs, "stream"))
    spans = _spans(raw, runs).plus(
        group=np.where(detail == NO_ROW, take(listed.group, listing), take(details.group, detail)),
        has_group=(detail != NO_ROW) | (listing != NO_ROW),
        is_expanded=np.isin(runs.stream, details.stream) & ~runs.is_step,
    )
    info = raw.host.once(kernel_texts).select(["op_name", "op_type"])
    info = arrays.take(info, np.where(runs.is_step, NO_ROW, runs.info))
    # An expanded collective has one name for the steps that the host queued and for these.
    collective = _enclosing_collectives(raw, np.where(spans.is_expanded, tasks.node[runs.launch], NO_ROW))
    of_host = unhashed(raw, take(raw.host.once(calls).item, collective), collective == NO_ROW)
    numbered = Columns(
        start=monotonic_ns(raw, spans.start),
        call=np.where(runs.is_step, NO_ROW, np.searchsorted(tasks.time, tasks.time[runs.launch])),
        counter=runs.stream.astype(np.int64),
        repeat=np.where(runs.is_step, 1, occurrence(runs.part) + 1),
    )
    group_names = decimal(spans.group, ~spans.has_group)
    table = arrays.batch_of(
        op_name=numbered_names(raw, numbered, arrays.coalesce(of_host, info["op_name"]), group_names),
        op_type=info["op_type"],
        group_name=group_names,
        model_id=tasks.model_id[runs.launch],
        index_id=tasks.request[runs.launch],
        connection_id=tasks.connection[runs.launch],
        source=np.where(spans.is_expanded, _EXPANDED, _FUSED),
        rank_size=take(details.rank_size, detail),
        **op_columns(raw, details, detail),
    )
    return Ops(spans, table)


def kfc_ops(raw: Workspace) -> pa.RecordBatch | None:
    # Only the 910B marks the main stream of a fused op. On other chips it has steps, but no row in
    # `comm_ops`.
    return table if len(raw.host.once(groups)) and len(table := raw.once(ops).table) else None

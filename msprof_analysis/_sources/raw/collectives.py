"""Collectives and their steps: the tables HCCLOpSingleDevice and HCCLTaskSingleDevice."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index, occurrence
from ..._tables.conform import UNSET_U32
from . import layouts
from .calls import calls
from .collective_columns import bandwidths, decimal, numbered_names, op_columns, step_columns
from .columns import Columns, concat, last_row_of, spread, take
from .descriptions import operators
from .details import Details, context_ranges
from .launches import key_of, launches
from .matching import matched, monotonic_ns
from .slices import read
from .strings import type_codes, unhashed
from .vocabulary import COMMUNICATION, NODE
from .workspace import Workspace


def _step_records(raw: Workspace) -> Details:
    return Details(raw, COMMUNICATION, read(raw, layouts.HCCL_INFO))


def _op_records(raw: Workspace) -> Details:
    return Details(raw, NODE, read(raw, layouts.HCCL_OP_INFO))


def _planned_steps(raw: Workspace) -> Columns:
    """Each step that the host submitted to this device: its `launch`, `context` and `record`."""
    tasks, records = raw.host.once(launches), raw.host.once(_step_records).records
    own = np.flatnonzero((tasks.communication != NO_ROW) & (tasks.device == raw.folder.device_id))
    call = tasks.communication[own].astype(np.int64)
    low, count = context_ranges(raw.host, call)
    by_context = Index(key_of(records, "call context"))

    row, number = spread(count)
    context = low[row] + number
    sub_tasks = Columns(launch=own[row], context=context, record=by_context.last([call[row], context]))

    latest = np.flatnonzero(by_context.last(key_of(records, "call context")) == np.arange(len(records)))
    own, call = own[count == 0], call[count == 0]
    row, record = Index(key_of(records[latest], "call")).all([call])
    launch = np.append(own[row], np.delete(own, row))
    record = np.append(latest[record], np.full(len(launch) - len(row), NO_ROW))
    return concat([sub_tasks, Columns(launch=launch, context=np.full(len(launch), UNSET_U32), record=record)])


def _executed_steps(raw: Workspace) -> Columns:
    """In order of launch, with the `node` of the collective and the times on the device."""
    planned, runs = _planned_steps(raw), raw.once(matched)
    tasks = raw.host.once(launches)
    runs = runs[runs.kept & (take(tasks.communication, runs.launch) != NO_ROW)]
    step, run = Index(key_of(runs, "launch context")).all(key_of(planned, "launch context"))
    steps, start = planned[step], monotonic_ns(raw, runs.start[run])
    own = tasks.only("stream task batch time node communication model_id request")[steps.launch]
    steps = steps.plus(**vars(own), start=start, duration=monotonic_ns(raw, runs.end[run]) - start)
    steps = steps.plus(repeat=occurrence(step) + 1)
    return steps.sorted_by(steps.time, steps.start)


def hccl_ops(raw: Workspace) -> pa.RecordBatch | None:
    planned, tasks = _planned_steps(raw), raw.host.once(launches)
    if not len(planned):
        return None
    planned = planned.sorted_by(planned.launch)
    nodes, of_step = np.unique(tasks.node[planned.launch], return_inverse=True)
    last_step = planned[last_row_of(of_step, len(nodes))]
    described, details = raw.host.once(operators), raw.host.once(_op_records)
    operator, row, info = described.earliest(nodes), details.earliest(nodes), details.records
    return arrays.batch_of(
        connection_id=nodes + 1,
        model_id=tasks.model_id[last_step.launch],
        op_name=unhashed(raw, raw.host.once(calls).item[nodes]),
        op_type=unhashed(raw, take(described.records.op_type, operator), operator == NO_ROW),
        group_name=decimal(take(info.group, row), row == NO_ROW),
        rank_size=take(raw.host.once(_step_records).records.rank_size, last_step.record, 0),
        **op_columns(raw, info, row),
    )


def hccl_steps(raw: Workspace) -> pa.RecordBatch | None:
    if not (raw.host.once(launches).communication != NO_ROW).any():
        return None
    steps, spans = _executed_steps(raw), raw.host.once(calls)
    info, of_ops = raw.host.once(_step_records).records, raw.host.once(_op_records)
    row, op_row = steps.record, of_ops.earliest(steps.node)
    group = np.where(row == NO_ROW, take(of_ops.records.group, op_row), take(info.group, row))
    groups = decimal(group, (row == NO_ROW) & (op_row == NO_ROW))
    # Calls are sorted by their start, so a later collective has a higher row.
    numbered = steps.plus(call=steps.node, counter=np.zeros(len(steps), np.int64))
    names = numbered_names(raw, numbered, unhashed(raw, spans.item[steps.node]), groups)
    steps = steps.plus(plane=take(info.plane, row), size=take(info.size, row), rdma=take(info.rdma, row))
    return arrays.batch_of(
        **{f"{name}_id": getattr(steps, name) for name in ("stream", "task", "context", "batch", "plane")},
        model_id=steps.model_id,
        index_id=steps.request,
        connection_id=steps.node + 1,
        timestamp=steps.start,
        duration=steps.duration,
        op_name=names,
        group_name=groups,
        is_master=np.isin(spans.type[steps.communication], type_codes(raw, COMMUNICATION, "master")),
        bandwidth=bandwidths(steps, names),
        **step_columns(raw, info, row),
    )

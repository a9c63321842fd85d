"""Collectives and their steps: the tables HCCLOpSingleDevice and HCCLTaskSingleDevice."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.index import NO_ROW, Index, occurrence
from ..._tables.conform import UNSET_U32
from . import layouts
from .calls import calls
from .columns import Array, Columns, concat, last_row_of, named, run_starts, spread, take
from .descriptions import operators
from .details import Details, context_ranges
from .launches import launches, wide
from .matching import matched, monotonic_ns
from .slices import read
from .strings import type_codes, unhashed
from .vocabulary import COMMUNICATION, NODE
from .workspace import Workspace

_RDMA_PAYLOAD = 1
_INVALID_TYPE = "INVALID_TYPE"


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
    by_context = Index(wide(records, "call context"))

    row, number = spread(count)
    context = low[row] + number
    sub_tasks = Columns(launch=own[row], context=context, record=by_context.last([call[row], context]))

    latest = np.flatnonzero(by_context.last(wide(records, "call context")) == np.arange(len(records)))
    own, call = own[count == 0], call[count == 0]
    row, record = Index(wide(records[latest], "call")).all([call])
    launch = np.append(own[row], np.delete(own, row))
    record = np.append(latest[record], np.full(len(launch) - len(row), NO_ROW))
    return concat([sub_tasks, Columns(launch=launch, context=np.full(len(launch), UNSET_U32), record=record)])


def _executed_steps(raw: Workspace) -> Columns:
    """In order of launch, with the `node` of the collective and the times on the device."""
    planned, runs = _planned_steps(raw), raw.once(matched)
    tasks = raw.host.once(launches)
    runs = runs[runs.kept & (take(tasks.communication, runs.launch) != NO_ROW)]
    step, run = Index(wide(runs, "launch context")).all(wide(planned, "launch context"))
    steps, start = planned[step], monotonic_ns(raw, runs.start[run])
    own = tasks.only("stream task batch time node communication model_id request")[steps.launch]
    steps = steps.plus(**vars(own), start=start, duration=monotonic_ns(raw, runs.end[run]) - start)
    steps = steps.plus(repeat=occurrence(step) + 1)
    return steps.sorted_by(steps.time, steps.start)


def _enum(codes: Array, rows: Array) -> pa.Array:
    """As its number, which the processors name."""
    return named(
        take(codes, rows), lambda code: _INVALID_TYPE if code == UNSET_U32 else str(code), rows == NO_ROW
    )


def _decimal(numbers: Array, missing: Array) -> pa.Array:
    return named(numbers.view("u8"), str, missing)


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
        group_name=_decimal(take(info.group, row), row == NO_ROW),
        relay=take(info.flags & 1, row),
        retry=take(info.flags >> 1 & 1, row),
        count=take(info.count, row),
        data_type=_enum(info.data_type, row),
        alg_type=unhashed(raw, take(info.algorithm, row), row == NO_ROW),
        rank_size=take(raw.host.once(_step_records).records.rank_size, last_step.record, 0),
    )


def hccl_steps(raw: Workspace) -> pa.RecordBatch | None:
    if not (raw.host.once(launches).communication != NO_ROW).any():
        return None
    steps, spans = _executed_steps(raw), raw.host.once(calls)
    info, of_ops = raw.host.once(_step_records).records, raw.host.once(_op_records)
    row, op_row = steps.record, of_ops.earliest(steps.node)
    group = np.where(row == NO_ROW, take(of_ops.records.group, op_row), take(info.group, row))
    groups = _decimal(group, (row == NO_ROW) & (op_row == NO_ROW))
    names = _numbered_names(raw, steps, unhashed(raw, spans.item[steps.node]), groups)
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
        hccl_name=unhashed(raw, take(info.name, row), row == NO_ROW),
        is_master=np.isin(spans.type[steps.communication], type_codes(raw, COMMUNICATION, "master")),
        local_rank=take(info.local_rank, row),
        remote_rank=take(info.remote_rank, row),
        size=steps.size,
        duration_estimated=take(info.estimate, row),
        bandwidth=_bandwidths(steps, names),
        notify_id=_decimal(take(info.notify, row), row == NO_ROW),
        data_type=_enum(info.data_type, row),
        link_type=_enum(info.link, row),
        transport_type=_enum(info.transport, row),
        rdma_type=_enum(info.rdma, row),
    )


def _numbered_names(raw: Workspace, steps: Columns, names: pa.Array, groups: pa.Array) -> pa.Array:
    """`<name>_<end of the group's name>_<number in the group>_<replay>`."""
    series = 2 * arrays.ints(groups.indices) + arrays.matches(names, "AicpuKernel")
    order = np.argsort(series, kind="stable")
    series = np.cumsum(run_starts(series[order]))
    # Calls are sorted by their start, so a later collective has a higher row.
    counts = steps.start[order] > raw.folder.wall_clock.monotonic_start_ns
    latest = np.maximum.accumulate(series << 32 | np.where(counts, steps.node[order] + 1, 0))
    begun = np.cumsum(run_starts(latest) & (latest & 0xFFFF_FFFF != 0))
    before = np.append(0, begun)[np.searchsorted(series, series)]
    numbers = np.empty(len(steps), np.int64)
    numbers[order] = begun - before - 1
    endings = arrays.map_text(groups, lambda group: group[-3:])
    parts = [names, endings, arrays.from_numpy(numbers), arrays.from_numpy(steps.repeat)]
    texts = [part.cast(pa.string()) for part in parts]
    joined_names = pc.binary_join_element_wise(
        *texts, arrays.strings(["_"])[0], null_handling="replace", null_replacement="N/A"
    )
    return joined_names.dictionary_encode()


def _bandwidths(steps: Columns, names: pa.Array) -> Array:
    """Bytes per ns. A run of RDMA payloads is over only when the steps that confirm it are."""
    bandwidths = np.divide(steps.size, steps.duration, out=np.zeros(len(steps)), where=steps.duration > 0)
    lanes = steps.only("plane start duration size rdma").plus(
        op=arrays.ints(names.indices),
        row=np.arange(len(steps)),
        closing=np.where(arrays.matches(names, "(?i)send|receive"), 2, 4),
    )
    lanes = lanes.sorted_by(lanes.op, lanes.plane, lanes.start)
    lane, is_payload = np.cumsum(run_starts(lanes.op, lanes.plane)), lanes.rdma == _RDMA_PAYLOAD
    opens = run_starts(lane, is_payload)
    run, firsts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    last = np.append(firsts[1:], len(lanes))[run] - 1 + lanes.closing
    shared = np.flatnonzero(is_payload & (np.append(lane, np.zeros(4, int))[last] == lane))
    elapsed = (lanes.start[last[shared]] - lanes.start[firsts[run[shared]]]) + lanes.duration[last[shared]]
    sizes = np.bincount(run, lanes.size)[run[shared]]
    bandwidths[lanes.row[shared]] = np.divide(sizes, elapsed, out=np.zeros(len(shared)), where=elapsed > 0)
    return bandwidths

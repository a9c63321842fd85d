"""The steps that the AI CPU queued, each in its op: the table KfcTask."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index, occurrence
from ...._tables import reasons
from ...store import Loss
from ..ai_cpu_reports import reports
from ..collective_columns import bandwidths, step_columns
from ..columns import Array, Columns, take
from ..entry_types import device_types
from ..launches import key_of
from ..matching import monotonic_ns
from ..workspace import Workspace
from .groups import groups, members
from .joins import holders
from .losses import after_last_report, ends_whole, report_left_out
from .ops import ops
from .queued import queued

_FROM_OP = ["op_name", "group_name", "model_id", "index_id", "connection_id", "source"]


def _ops_of(raw: Workspace, runs: Columns) -> Columns:
    """Each `run` with the `op` that it ends in, for each of its groups. A `lane` stands for a group."""
    spans, listed = raw.once(ops).spans, raw.once(members)
    lanes = Index([listed.group])
    spans = spans.plus(lane=lanes.first([spans.group]), op=np.arange(len(spans)))
    spans = spans[spans.has_group & (spans.lane != NO_ROW)]
    spans = spans.sorted_by(spans.lane, spans.start)
    run, member = Index([listed.stream]).all(key_of(runs, "stream"))
    lane = lanes.first([listed.group])[member]
    found = Columns(run=run, lane=lane, op=take(spans.op, holders(spans, spans.lane, lane, runs.end[run])))
    return found[found.op != NO_ROW]


def _in_ops(raw: Workspace) -> Columns:
    """Sorted by `lane` and end."""
    runs = raw.once(queued).runs
    found = _ops_of(raw, runs)
    if not ends_whole(raw):  # The op in which the reports break off would end early.
        found = found[~np.isin(found.op, _ops_of(raw, after_last_report(raw)).op)]
    raw.lose(Loss("comm_steps", reasons.NO_MATCHING_OP, len(runs) - len(np.unique(found.run))))
    steps = runs[found.run].plus(op=found.op, lane=found.lane)
    return steps.sorted_by(steps.lane, steps.end)


def _planes(steps: Columns, is_lead: Array) -> Array:
    """0 on the stream of the group's latest lead. Its other streams count from 1, as they first appear."""
    lead = np.maximum.accumulate(np.where(is_lead, np.arange(len(steps)), NO_ROW))
    on_main = (take(steps.lane, lead) == steps.lane) & (take(steps.stream, lead) == steps.stream)
    key = key_of(steps[~on_main], "lane stream")
    firsts, own = np.unique(Index(key).first(key), return_inverse=True)
    planes = np.zeros(len(steps), np.int64)
    planes[~on_main] = occurrence(key[0][firsts])[own] + 1
    return planes


def kfc_steps(raw: Workspace) -> pa.RecordBatch | None:
    if not len(raw.host.once(groups)) and not len(raw.once(reports)["step"]):
        return None
    report_left_out(raw)
    steps, info, (spans, table) = _in_ops(raw), raw.once(queued).descriptions, raw.once(ops)
    of_op, is_expanded = arrays.take(table.select(_FROM_OP), steps.op), spans.is_expanded[steps.op]
    is_lead = steps.opens_op | arrays.is_any(device_types(raw, steps.type), "C_CORE_SQE")
    planes, start, described = _planes(steps, is_lead), monotonic_ns(raw, steps.start), steps.record != NO_ROW
    transfers = Columns(
        # Plane 0 of an expanded collective is that of the host's steps.
        plane=np.where(described, planes + is_expanded, -1),
        start=start,
        duration=monotonic_ns(raw, steps.end) - start,
        size=take(info.size, steps.record, 0),
        rdma=take(info.rdma, steps.record),
    )
    batch = arrays.with_columns(
        of_op,
        **{f"{name}_id": getattr(steps, name) for name in ("stream", "task", "context", "batch")},
        plane_id=transfers.plane,
        timestamp=start,
        duration=transfers.duration,
        # The first step of an expanded collective can wait long before the work begins.
        is_master=(planes == 0) & ~(is_lead & is_expanded),
        bandwidth=bandwidths(transfers, of_op["op_name"]),
        **step_columns(raw, info, steps.record),
    )
    # The parser stores no empty table, but one that lost all its rows has to say so.
    return batch if len(batch) or any(loss.table == "comm_steps" for loss in raw.findings.losses) else None

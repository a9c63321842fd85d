"""`operator_details.csv`: each operator's time on the host, and that of what it launched."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, ints, span
from ..._base.groups import rows_by
from ..._base.index import NO_ROW, Index
from ..._base.intervals import parents
from ..._base.progress import Warn
from ..._tables.framework import FRAMEWORK_OPS
from ..._tables.totals import OPERATOR_TIMES
from ..._tables.workload import OPS
from ..._view import Profile
from ..csv_files import cells
from ..csv_files.sheet import NO_SHEET, Field, Sheet, chunks
from ..release import early_core_types, is_early
from ..trace.links import operator_links
from ..trace.streams import launched_tasks

_duration = cells.or_empty(cells.SHORTEST.of_ns)
_FIELDS = (
    Field("Name", "name", cells.text),
    Field("Input Shapes", "input_shapes", cells.or_empty(cells.list_in_lines)),
    Field("Call Stack", "call_stack", cells.or_empty(cells.list_in_lines)),
    Field("Host Self Duration(us)", "host_self_ns", _duration),
    Field("Host Total Duration(us)", "host_total_ns", _duration),
    Field("Device Self Duration(us)", "device_self_ns", _duration),
    Field("Device Total Duration(us)", "device_total_ns", _duration),
    Field("Device Self Duration With AICore(us)", "core_self_ns", _duration),
    Field("Device Total Duration With AICore(us)", "core_total_ns", _duration),
)


def operator_details(profile: Profile, warn: Warn) -> Sheet:
    if profile.has(OPERATOR_TIMES) and not profile.period:  # These rows have no times to select by.
        return Sheet(_FIELDS, profile.scan(OPERATOR_TIMES))
    ops = profile.timed(FRAMEWORK_OPS, "op_id name kind thread_id input_shapes call_stack")
    if not len(ops := arrays.filter(ops, arrays.is_any(ops["kind"], "op", "mstx"))):
        return NO_SHEET
    ops = arrays.take(ops, np.lexsort((-ints(ops["end_ns"]), ints(ops["start_ns"]))))
    callers, (starts, ends) = _callers(ops), span(ops)
    times = {
        "host_total_ns": arrays.from_numpy(ends - starts),
        "host_self_ns": arrays.from_numpy(
            (ends - starts - _sums(callers, ends - starts, len(ops))).clip(min=0)
        ),
    }
    links = operator_links(profile)
    is_unknown = profile.reader.row_count(OPS) > 0 and not len(links)
    if is_unknown:
        warn("operator_details: the device's durations are empty, since no kernel is linked to an operator")
    for name, own in zip(("device", "core"), _launched_ns(profile, ops, links), strict=True):
        for part, ns in (("self", own), ("total", _with_callees(own, callers))):
            times[f"{name}_{part}_ns"] = arrays.from_numpy(ns, np.full(len(ops), is_unknown))
    ops, shown = arrays.with_columns(ops, **times), ~arrays.matches(ops["name"], "ProfilerStep#")
    return Sheet(_FIELDS, (arrays.take(ops, rows) for rows in chunks(np.flatnonzero(shown))))


def _callers(ops: pa.RecordBatch) -> Ints:
    """The operator around each on its thread; else one on any thread, as around a backward pass."""
    # torch_npu takes any that overlaps it for the caller, so that own times can go below 0.
    ends = ints(ops["end_ns"])
    callers = parents(ends)
    for _, rows in rows_by(ints(ops["thread_id"])):
        own = arrays.take_ints(rows, parents(ends[rows]))
        callers[rows] = np.where(own == NO_ROW, callers[rows], own)
    return callers


def _sums(rows: Ints, values: Ints, count: int) -> Ints:
    totals = np.zeros(count + 1, np.int64)  # The last takes `NO_ROW`.
    np.add.at(totals, rows, values)
    return totals[:-1]


def _with_callees(own: Ints, callers: Ints) -> Ints:
    totals, rows = own.copy(), np.flatnonzero(own)
    values = own[rows]
    while (is_called := callers[rows] != NO_ROW).any():  # Once for each level of nesting.
        rows, values = callers[rows[is_called]], values[is_called]
        np.add.at(totals, rows, values)
    return totals


def _launched_ns(profile: Profile, ops: pa.RecordBatch, links: pa.RecordBatch) -> tuple[Ints, Ints]:
    """For each operator, the time of the tasks and collectives that it launched itself; and on AI Cores."""
    launchers = Index([ints(ops["op_id"])]).first([ints(links["op_id"])])
    by_connection = Index([ints(links["connection_id"])])

    def sums(work: pa.RecordBatch) -> Ints:
        owners = arrays.take_ints(launchers, by_connection.first([ints(work["connection_id"])]))
        return _sums(owners, ints(work["end_ns"]) - ints(work["start_ns"]), len(ops))

    on_device, on_ai_core = np.zeros((2, len(ops)), np.int64)
    for device in profile.devices():
        tasks = launched_tasks(device.whole)
        on_device += sums(tasks) + sums(device.whole.collectives)
        types = early_core_types(tasks["task_type"]) if is_early(profile.entry) else tasks["task_type"]
        on_ai_core += sums(arrays.filter(tasks, arrays.is_any(types, "AI_CORE")))
    return on_device, on_ai_core

"""`op_statistic`, `communication_statistic` and `api_statistic`: durations, summed up by kind."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._analysis.stats import share_of
from ..._base import arrays
from ..._base.index import Index
from ..._tables.communication import COMM_OPS
from ..._tables.workload import API_CALLS, AUXILIARY_OPS, OPS
from ..._view.profile import ProfileRows
from . import cells
from .dialect import dialect_of
from .rows import is_described, load, stacked
from .sheet import DEVICE, NO_SHEET, Field, Sheet, Warn, in_order

_LEVELS_BY_NUMBER = ("runtime", "communication", "node", "model", "acl")


def op_statistic(profile: ProfileRows, warn: Warn) -> Sheet:
    keys = ["device_id", "op_type", "task_type"]
    columns = [*keys, "duration_ns", "block_num"]
    ops = stacked(load(profile, OPS, columns), load(profile, AUXILIARY_OPS, columns))
    counts = is_described(ops) & ~arrays.is_any(ops["task_type"], "COMMUNICATION", "HCCL_AI_CPU")
    totals = _with_ratios(_totals(arrays.filter(ops, counts), keys))
    # Officially these count towards the whole, but have no row.
    hidden = arrays.is_null(totals["op_type"]) | arrays.is_any(totals["task_type"], "WRITE_BACK", "INVALID")
    return _by_type(profile, arrays.filter(totals, ~hidden), Field("Core Type", "task_type", cells.text))


def communication_statistic(profile: ProfileRows, warn: Warn) -> Sheet:
    keys = ["device_id", "op_type"]
    collectives = load(profile, COMM_OPS, [*keys, "origin", "duration_ns"])
    collectives = arrays.filter(collectives, ~arrays.is_any(collectives["origin"], "mc2"))
    if arrays.is_null(collectives["op_type"]).all():  # Level 0, which an imported CSV does not state.
        return NO_SHEET
    return _by_type(profile, _with_ratios(_totals(collectives, keys)))


def _by_type(profile: ProfileRows, totals: pa.RecordBatch, *more_keys: Field) -> Sheet:
    if profile.entry.level == "level0":
        return NO_SHEET
    number = dialect_of(profile).statistic
    fields = [
        DEVICE,
        Field("OP Type", "op_type", cells.text),
        *more_keys,
        Field("Count", "count", cells.integer),
        Field("Total Time(us)", "total_ns", number.of_ns),
        Field("Min Time(us)", "min_ns", number.of_ns),
        Field("Avg Time(us)", "mean_ns", number.of_ns),
        Field("Max Time(us)", "max_ns", number.of_ns),
        Field("Ratio(%)", "percent", number.rounded),
    ]
    return Sheet(fields, in_order(totals, -arrays.ints(totals["total_ns"])))


def api_statistic(profile: ProfileRows, warn: Warn) -> Sheet:
    dialect, devices = dialect_of(profile), profile.entry.devices
    number = dialect.statistic
    fields = [
        Field("Device_id", "place", cells.text),
        Field("Level", "level", cells.text),
        Field("API Name", "name", cells.text),
        Field("Time(us)", "total_ns", number.of_ns),
        Field("Count", "count", cells.integer),
        Field("Avg(us)", "mean_ns", number.of_ns),
        Field("Min(us)", "min_ns", number.of_ns),
        Field("Max(us)", "max_ns", number.of_ns),
        Field("Variance", "variance_ns2", partial(number.rounded, unit=1000**2)),
    ]
    totals = _totals(load(profile, API_CALLS, ["level", "name", "duration_ns"]), ["level", "name"])
    place = str(devices[0]) if not dialect.is_native and len(devices) == 1 else "host"
    totals = arrays.with_columns(totals, place=arrays.repeated(place, len(totals)))
    names = pc.rank(totals["name"].cast(pa.string()), tiebreaker="dense").cast(pa.int64())
    levels = pc.index_in(totals["level"].cast(pa.string()), arrays.strings(_LEVELS_BY_NUMBER))
    return Sheet(fields, in_order(totals, arrays.ints(names), arrays.ints(levels)))


def _totals(rows: pa.RecordBatch, keys: Sequence[str]) -> pa.RecordBatch:
    """A row for each key, in the order of their first appearance."""
    key = [arrays.ints(rows[name].indices if rows[name].type == arrays.TEXT else rows[name]) for name in keys]
    first_of_row = Index(key).first(key)
    is_first = first_of_row == np.arange(len(rows))
    groups = (np.cumsum(is_first) - 1)[first_of_row]
    durations, counts = arrays.ints(rows["duration_ns"]), np.bincount(groups)
    totals, least, most = np.zeros_like(counts), durations[is_first], durations[is_first]
    for operation, result in ((np.add, totals), (np.minimum, least), (np.maximum, most)):
        operation.at(result, groups, durations)
    means = (2 * totals + counts) // (2 * counts)
    # Officially the variance is taken around the rounded mean.
    squares = np.bincount(groups, np.square(durations - means[groups], dtype=np.float64))
    return arrays.with_columns(
        arrays.take(rows.select(keys), np.flatnonzero(is_first)),
        count=counts,
        total_ns=totals,
        min_ns=least,
        mean_ns=means,
        max_ns=most,
        variance_ns2=squares / counts,
    )


def _with_ratios(totals: pa.RecordBatch) -> pa.RecordBatch:
    """Each row's share of its device's time."""
    _, devices = np.unique(arrays.ints(totals["device_id"]), return_inverse=True)
    times = arrays.ints(totals["total_ns"])
    wholes = np.zeros(len(totals), np.int64)
    np.add.at(wholes, devices, times)
    return arrays.with_columns(totals, percent=100 * share_of(times, wholes[devices]))

"""`op_statistic`, `communication_statistic` and `api_statistic`: durations, summed up by kind."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.groups import Groups
from ..._base.progress import Warn
from ..._tables.communication import COMM_OPS
from ..._tables.workload import API_CALLS, AUXILIARY_OPS, OPS
from ..._view import Profile
from . import cells
from .dialect import dialect_of
from .op_summary import is_described
from .sheet import DEVICE, NO_SHEET, Field, Sheet, in_order

_LEVELS_BY_NUMBER = ("runtime", "communication", "node", "model", "acl")


def op_statistic(profile: Profile, warn: Warn) -> Sheet:
    keys = ["device_id", "op_type", "task_type"]
    columns = [*keys, "duration_ns", "block_num"]
    ops = arrays.concat(profile.read(table, columns) for table in (OPS, AUXILIARY_OPS))
    counts = is_described(ops) & ~arrays.is_any(ops["task_type"], "COMMUNICATION", "HCCL_AI_CPU")
    totals = _with_ratios(_totals(arrays.filter(ops, counts), keys))
    # Officially these count towards the whole, but have no row.
    hidden = arrays.is_null(totals["op_type"]) | arrays.is_any(totals["task_type"], "WRITE_BACK", "INVALID")
    return _by_type(profile, arrays.filter(totals, ~hidden), Field("Core Type", "task_type", cells.text))


def communication_statistic(profile: Profile, warn: Warn) -> Sheet:
    keys = ["device_id", "op_type"]
    collectives = profile.read(COMM_OPS, [*keys, "origin", "duration_ns"])
    collectives = arrays.filter(collectives, ~arrays.is_any(collectives["origin"], "mc2"))
    if arrays.is_null(collectives["op_type"]).all():  # Level 0, which an imported CSV does not state.
        return NO_SHEET
    return _by_type(profile, _with_ratios(_totals(collectives, keys)))


def _by_type(profile: Profile, totals: pa.RecordBatch, *more_keys: Field) -> Sheet:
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


def api_statistic(profile: Profile, warn: Warn) -> Sheet:
    # The Python writer puts a device in `Device_id`. With several devices, none would be right.
    dialect, devices = dialect_of(profile), profile.reader.entry.devices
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
    totals = _totals(profile.read(API_CALLS, ["level", "name", "duration_ns"]), ["level", "name"])
    place = str(devices[0]) if not dialect.is_native and len(devices) == 1 else "host"
    totals = arrays.with_columns(totals, place=arrays.repeated(place, len(totals)))
    names = pc.rank(totals["name"].cast(pa.string()), tiebreaker="dense").cast(pa.int64())
    levels = pc.index_in(totals["level"].cast(pa.string()), arrays.strings(_LEVELS_BY_NUMBER))
    return Sheet(fields, in_order(totals, arrays.ints(names), arrays.ints(levels)))


def _totals(rows: pa.RecordBatch, keys: Sequence[str]) -> pa.RecordBatch:
    """A row for each key, in the order of their first appearance."""
    numbered = pa.Table.from_batches([arrays.with_columns(rows, row=np.arange(len(rows)))])
    wanted = [("row", "min"), *(("duration_ns", function) for function in ("sum", "min", "max", "list"))]
    # One thread keeps the order within a list, on which the last digit of a variance depends.
    grouped = numbered.group_by(keys, use_threads=False).aggregate(wanted)
    found = {name: grouped[name].combine_chunks() for name in grouped.column_names}
    durations = found["duration_ns_list"]
    totals, counts = arrays.ints(found["duration_ns_sum"]), arrays.ints(durations.value_lengths())
    means = (2 * totals + counts) // (2 * counts)
    # Officially the variance is taken around the rounded mean.
    groups = arrays.ints(durations.value_parent_indices())
    squares = np.square(arrays.ints(durations.flatten()) - means[groups], dtype=np.float64)
    summed = arrays.batch_of(
        **{name: found[name] for name in (*keys, "row_min")},
        count=counts,
        total_ns=totals,
        min_ns=found["duration_ns_min"],
        mean_ns=means,
        max_ns=found["duration_ns_max"],
        variance_ns2=np.bincount(groups, squares) / counts,
    )
    return arrays.sort_by(summed, "row_min")


def _with_ratios(totals: pa.RecordBatch) -> pa.RecordBatch:
    """The totals, each with its share of its device's time."""
    devices, times = Groups(totals, ["device_id"]), arrays.ints(totals["total_ns"])
    return arrays.with_columns(
        totals, percent=100 * arrays.share_of(times, devices.sums(times)[devices.of_row])
    )

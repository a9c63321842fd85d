"""Task-based hardware counters, matched with the kernel executions that they belong to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import arrays
from .._base.index import NO_ROW, Index, occurrence
from .._base.lookup import concat_columns
from .._sources.folder import Folder
from .._sources.parser_table import Origin, ParserTable, Read, reading
from .._tables import reasons
from .._tables.model import Column, Kind
from .._tables.workload import PMU
from .context import Context, Recipe
from .fields import Field, copied, fill, rest_as_null, scaled
from .kernels import Kernels, Role, has_role
from .metrics import Metric, metric, without_unknown_times
from .tasks import ASCEND_TASK, LAUNCH_KEY, TASK_KEY, key_of, never_reported, with_times
from .times import monotonic

_METRIC_SUMMARY = ParserTable(
    Origin.DEVICE,
    "metric_summary.db",
    "MetricSummary",
    reading(ints="stream_id task_id"),
    optional=reading(ints="subtask_id batch_id", reals="end_time"),
    unless_there_is="V6BlockPmu",
)
_NO_METRICS = {*_METRIC_SUMMARY.wanted, "task_type", "start_time", "ffts_type", "core_type"}
_NO_METRICS |= {"job_id", "host_id", "device_id", "index_id", "model_id", "overflow", "overflowed_cycles"}
_TASKS = ASCEND_TASK.only(*TASK_KEY, "start_time", "duration", "host_task_type", "device_task_type")
_TYPES_WITHOUT_COUNTERS = "AI_?CPU|^DSA|^DVPP"
_ROUNDING_NS = 256


def named_metrics(stored_names: Iterable[str]) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    taken = {column.name for column in PMU.columns}
    for stored in stored_names:
        if stored not in _NO_METRICS:
            column, factor = metric(stored)
            while column.name in taken:  # Such as mac_ratio beside mac_ratio_extra.
                column = column._replace(name=f"extra_{column.name}")
            taken.add(column.name)
            metrics[stored] = Metric(column, factor)
    return metrics


def _metric_columns(context: Context) -> list[Column]:
    return [found.column for found in named_metrics(context.column_names(_METRIC_SUMMARY) or ()).values()]


def _candidates(context: Context) -> Iterator[list[NDArray[Any]]]:
    """Of the executions that leave counters: the key, the start, the duration, and whether it is an op."""
    yield [*(np.empty(0, np.int64) for _ in range(len(TASK_KEY) + 2)), np.empty(0, np.bool_)]
    kernels = Kernels(context)
    for batch in kernels.scan(_TASKS):
        without = never_reported(batch) | has_role(batch, Role.SAME_KERNEL)
        described = kernels.descriptions.values(arrays.ints(batch["description"]))
        for types in (described["task_type"], batch["resolved_task_type"]):
            without |= arrays.matches(types, _TYPES_WITHOUT_COUNTERS)
        batch = with_times(context, arrays.filter(batch, ~without))
        start, end = batch["start_ns"], batch["end_ns"]
        is_op = has_role(batch, Role.OP) & ~arrays.is_null(start) & ~arrays.is_null(end)
        yield [*key_of(batch), arrays.ints(start), arrays.ints(end) - arrays.ints(start), is_op]


def _by_time(
    runs: list[arrays.Ints], spans: Sequence[arrays.Ints], keys: list[arrays.Ints], times: arrays.Ints
) -> arrays.Ints:
    """The execution with its key during which each record was taken."""
    starts, durations = spans
    order = np.argsort(starts, kind="stable")
    latest = Index([part[order] for part in runs]).last_up_to(keys, starts[order], times)
    holds = (latest != NO_ROW) & (times <= (starts + durations)[order[latest]] + _ROUNDING_NS)
    return np.where(holds, order[latest], NO_ROW)


def _in_turn(runs: list[arrays.Ints], keys: list[arrays.Ints]) -> arrays.Ints:
    """The k-th execution of its key for the k-th record, unless their numbers differ: any could be lost."""
    index, claimed = Index(runs), np.zeros(len(runs[0]), np.int64)
    rows, last = index.claim(keys, claimed), index.last(keys)
    is_even = np.zeros(len(claimed) + 1, np.bool_)  # By a key's last execution, with one more for NO_ROW.
    is_even[rows] = True
    is_even[last[rows == NO_ROW]] = False
    return np.where(is_even[last], rows, NO_ROW)


def _executions(context: Context, key: Sequence[str]) -> pa.RecordBatch:
    """For each stored row, its execution (nulls if that is no op), and whether it `is_ambiguous`.

    Executions that are no row of `ops` take part too: otherwise all later ones would be shifted.
    """
    *ids, starts, durations, is_op = concat_columns(_candidates(context))
    runs = dict(zip(TASK_KEY, ids, strict=True))
    stored = context.load(_METRIC_SUMMARY)
    stored = arrays.with_columns(stored, context_id=stored["subtask_id"])
    rows, is_ambiguous = np.full(len(stored), NO_ROW), np.zeros(len(stored), np.bool_)
    # Some chips record no batch, and are matched without.
    has_batch = key_of(stored, ["batch_id"])[0] != -1
    for chosen, names in ((has_batch, key), (~has_batch, [name for name in key if name != "batch_id"])):
        if chosen.any() and len(is_op):
            records, own = arrays.filter(stored, chosen), [runs[name] for name in names]
            keys, found = key_of(records, names), None
            if records["end_time"].null_count < len(records):
                times = arrays.ints(monotonic("end_time").compute(context, records))
                found = _by_time(own, (starts, durations), keys, times)
            # Times that meet no execution at all are on another clock.
            rows[chosen] = _in_turn(own, keys) if found is None or (found == NO_ROW).all() else found
            if (left := rows[chosen] == NO_ROW).any():
                is_ambiguous[chosen] = left & Index(own).has(keys)
    rows[(occurrence(rows) > 0) | ~np.append(is_op, False)[rows]] = NO_ROW
    executions = arrays.take(arrays.batch_of(**runs, start_ns=starts, duration_ns=durations), rows)
    return arrays.with_columns(executions, is_ambiguous=is_ambiguous)


def cube_utilization(device: Folder, batch: pa.RecordBatch, own: set[str]) -> pa.Array:
    prefix = next((p for p in ("aic_", "") if {f"{p}mac_ratio", f"{p}total_cycles"} <= own), None)
    if prefix is None:
        return pa.nulls(len(batch))
    duration_us = arrays.ints(batch["duration_ns"]) / 1000
    available = device.core_mhz * device.core_count * duration_us
    cycles = batch[f"{prefix}total_cycles"]
    share = np.divide(arrays.floats(cycles), available, out=np.zeros(len(batch)), where=available > 0)
    return arrays.from_numpy(share * 100, missing=arrays.is_null(cycles))


def metric_field(stored: str, found: Metric) -> Field:
    if found.factor != 1:
        return scaled(stored, found.factor)
    return copied(stored, Read.INT if found.column.kind is Kind.INT else Read.REAL)


def _pmu_rows(context: Context) -> Iterator[pa.RecordBatch]:
    stored_names = context.column_names(_METRIC_SUMMARY) or []
    own = {
        found.column.name: metric_field(name, found) for name, found in named_metrics(stored_names).items()
    }
    reads = {name: read for field in own.values() for name, read in field.reads.items()}
    executions, done = _executions(context, TASK_KEY if "subtask_id" in stored_names else LAUNCH_KEY), 0
    for stored in context.scan(
        replace(_METRIC_SUMMARY, columns=reads or _METRIC_SUMMARY.columns, optional={})
    ):
        batch = arrays.with_columns(stored, **arrays.columns_of(executions.slice(done, len(stored))))
        done += len(stored)
        batch = context.drop(batch, arrays.bools(batch["is_ambiguous"]), reasons.AMBIGUOUS_COUNTERS)
        batch = context.drop(batch, arrays.is_null(batch["start_ns"]), reasons.NO_MATCHING_OP)
        end_ns = arrays.ints(batch["start_ns"]) + arrays.ints(batch["duration_ns"])
        early = end_ns < context.folder.wall_clock.start_ns
        batch = fill(context, context.drop(batch, early, reasons.BEFORE_START), **own)
        batch = arrays.with_columns(
            batch, cube_utilization_percent=cube_utilization(context.folder, batch, set(own))
        )
        yield rest_as_null(context, without_unknown_times(batch))


RECIPES = [Recipe(PMU, [_METRIC_SUMMARY], _pmu_rows, more_columns=_metric_columns)]

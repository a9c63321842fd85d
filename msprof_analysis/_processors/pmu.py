"""Task-based hardware counters, matched with the kernel executions that they belong to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.lookup import concat_columns
from .._sources.folder import Folder
from .._sources.parser_table import Origin, ParserTable, Read, reading
from .._tables import reasons
from .._tables.model import Column, Kind
from .._tables.workload import PMU
from .context import Context, Recipe
from .fields import Field, copied, fill, rest_as_null, scaled
from .kernels import Kernels, Role, has_role
from .metrics import Metric, metric
from .tasks import ASCEND_TASK, LAUNCH_KEY, TASK_KEY, key_of, never_reported, with_times

_METRIC_SUMMARY = ParserTable(
    Origin.DEVICE,
    "metric_summary.db",
    "MetricSummary",
    reading(ints="stream_id task_id"),
    optional=reading(ints="subtask_id batch_id"),
    unless_there_is="V6BlockPmu",
)
_NO_METRICS = {*_METRIC_SUMMARY.wanted, "task_type", "start_time", "end_time", "ffts_type", "core_type"}
_NO_METRICS |= {"job_id", "host_id", "device_id", "index_id", "model_id", "overflow", "overflowed_cycles"}
_TASKS = ASCEND_TASK.only(*TASK_KEY, "start_time", "duration", "host_task_type", "device_task_type")
_TYPES_WITHOUT_COUNTERS = "AI_?CPU|^DSA|^DVPP"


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


class _Executions:
    """Hands out the executions of each key in order, so that replays of a graph get their own counters.

    Executions that are no row of `ops` take part too: otherwise all later ones would be shifted.
    """

    def __init__(self, context: Context, key: Sequence[str]) -> None:
        *values, self._is_op = concat_columns(_candidates(context))
        self._columns = dict(zip((*TASK_KEY, "start_ns", "duration_ns"), values, strict=True))
        self._key = tuple(key)
        self._taken = np.zeros(len(self._is_op), np.bool_)
        self._indexes: dict[tuple[str, ...], tuple[Index, arrays.Ints]] = {}

    def next_for(self, keys: pa.RecordBatch) -> pa.RecordBatch:
        """Nulls where it is no op, or none is left. Some chips record no batch, and are matched without."""
        has_batch = key_of(keys, ["batch_id"])[0] != -1
        without_batch = tuple(name for name in self._key if name != "batch_id")
        rows = np.full(len(keys), NO_ROW)
        for chosen, key in ((has_batch, self._key), (~has_batch, without_batch)):
            if chosen.any():
                rows[chosen] = self._claim(arrays.filter(keys, chosen), key)
        matched = np.flatnonzero(rows != NO_ROW)
        rows[matched[~self._is_op[rows[matched]]]] = NO_ROW
        return arrays.take(arrays.batch_of(**self._columns), rows)

    def _claim(self, keys: pa.RecordBatch, key: tuple[str, ...]) -> arrays.Ints:
        if key not in self._indexes:
            self._indexes[key] = (
                Index([self._columns[name] for name in key]),
                np.zeros_like(self._taken, np.int64),
            )
        index, claimed = self._indexes[key]
        rows = index.claim(key_of(keys, key), claimed)
        matched = np.flatnonzero(rows != NO_ROW)
        rows[matched[self._taken[rows[matched]]]] = NO_ROW  # Taken under the other form of the key.
        self._taken[rows[rows != NO_ROW]] = True
        return rows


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
    executions = _Executions(context, TASK_KEY if "subtask_id" in stored_names else LAUNCH_KEY)
    for stored in context.scan(replace(_METRIC_SUMMARY, columns={**_METRIC_SUMMARY.columns, **reads})):
        keys = arrays.with_columns(stored.select(LAUNCH_KEY), context_id=stored["subtask_id"])
        batch = arrays.with_columns(stored, **arrays.columns_of(executions.next_for(keys)))
        batch = context.drop(batch, arrays.is_null(batch["start_ns"]), reasons.NO_MATCHING_OP)
        end_ns = arrays.ints(batch["start_ns"]) + arrays.ints(batch["duration_ns"])
        early = end_ns < context.folder.wall_clock.start_ns
        batch = fill(context, context.drop(batch, early, reasons.BEFORE_START), **own)
        batch = arrays.with_columns(
            batch, cube_utilization_percent=cube_utilization(context.folder, batch, set(own))
        )
        yield rest_as_null(context, batch)


RECIPES = [Recipe(PMU, [_METRIC_SUMMARY], _pmu_rows, more_columns=_metric_columns)]

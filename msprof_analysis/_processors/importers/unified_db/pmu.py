"""Hardware counters. The db has a row for each value, and `pmu` one for each execution."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._base import arrays
from ...._base.index import NO_ROW, Index, occurrence
from ...._base.lookup import concat_columns
from ...._base.problems import ProblemKind
from ...._sources.unified_db import in_db
from ...._tables import reasons
from ...._tables.model import Column, Kind
from ...._tables.workload import PMU
from ....errors import InputError
from ...context import BATCH_ROWS, Context, Recipe
from ...db_fields import texts
from ...fields import rest_as_null
from ...kernels import Role, has_role
from ...metrics import Metric, without_unknown_times
from ...pmu import cube_utilization, named_metrics
from .kernels import Kernels

_VALUES = in_db("TASK_PMU_INFO", ints="globalTaskId name", reals="value")
_EXECUTION = ("device_id", "stream_id", "task_id", "context_id", "start_ns", "end_ns")
# Metrics with these endings are in our units already; the others are as the parser stored them.
_SCALED = ("_time", "(GB/s)")


def _metrics(context: Context, name_ids: list[int]) -> dict[int, Metric]:
    names = texts(context, arrays.from_numpy(np.array(name_ids, np.int64))).to_pylist()
    # The counters of a name that STRING_IDS lacks are kept, under its id.
    names = [name or f"metric_{number}" for name, number in zip(names, name_ids, strict=True)]
    metrics = named_metrics(dict.fromkeys(names))
    return {
        number: metrics[name]._replace(factor=1) if name.endswith(_SCALED) else metrics[name]
        for number, name in zip(name_ids, names, strict=True)
        if name in metrics
    }


def _distinct(name_ids: pa.Array) -> list[int]:
    """In the order of their first appearance."""
    found: list[int] = pc.unique(name_ids).drop_null().to_pylist()
    return found


def _metric_columns(context: Context) -> list[Column]:
    name_ids = [number for batch in context.scan(_VALUES.only("name")) for number in _distinct(batch["name"])]
    return [metric.column for metric in _metrics(context, list(dict.fromkeys(name_ids))).values()]


class _Executions:
    """The kernel executions in order of time, grouped by `globalTaskId`, which replays share."""

    def __init__(self, context: Context) -> None:
        def facts(batch: pa.RecordBatch) -> list[arrays.Ints | arrays.Mask]:
            timed = ~arrays.is_null(batch["start_ns"]) & ~arrays.is_null(batch["end_ns"])
            ids = [arrays.ints(batch[name]) for name in ("globalTaskId", *_EXECUTION)]
            return [has_role(batch, Role.OP) & timed, *ids]

        nothing = [np.empty(0, np.bool_), *(np.empty(0, np.int64) for _ in range(len(_EXECUTION) + 1))]
        self.is_op, ids, *columns = concat_columns([nothing, *map(facts, Kernels(context).scan())])
        self.columns = dict(zip(_EXECUTION, columns, strict=True))
        self.grouped = np.lexsort((self.columns["start_ns"], ids))
        """The rows, so ordered that each task's executions are a run. A slot is a position in it."""
        distinct, self.first_slots, self.counts = np.unique(
            ids[self.grouped], return_index=True, return_counts=True
        )
        self.tasks = Index([distinct])


class _Series:
    """One metric of all executions. The k-th value of a task belongs to its k-th execution.

    If a task has more values than executions, the last ones count: msprof leaves out the executions
    from before the collection, but not their counters. So a task's slots are filled as a ring.
    If it has fewer, any could be the lost ones, so none counts.
    """

    def __init__(self, executions: _Executions) -> None:
        self._executions = executions
        self._seen = np.zeros(len(executions.counts), np.int32)
        self._by_slot = np.full(len(executions.grouped), np.nan)

    def add(self, tasks: arrays.Ints, values: arrays.Floats) -> None:
        turn = self._seen[tasks].astype(np.int64)
        if (np.diff(np.sort(tasks)) == 0).any():
            turn += occurrence(tasks)
            np.add.at(self._seen, tasks, 1)
        else:
            self._seen[tasks] += 1
        self._by_slot[self._executions.first_slots[tasks] + turn % self._executions.counts[tasks]] = values

    def drop_short(self) -> int:
        """Forgets the values of the tasks that have too few, and returns their number."""
        short = np.repeat(self._seen < self._executions.counts, self._executions.counts)
        count = int((~np.isnan(self._by_slot[short])).sum())
        self._by_slot[short] = np.nan
        return count

    def by_row(self) -> arrays.Floats:
        """NaN where there is none."""
        first_slots, counts = self._executions.first_slots, self._executions.counts
        first = np.repeat(first_slots, counts)
        turn = np.arange(len(first)) - first + np.repeat((self._seen - counts).clip(min=0), counts)
        values = np.empty(len(first))
        values[self._executions.grouped] = self._by_slot[first + turn % np.repeat(counts, counts)]
        return values


def _wide(context: Context, executions: _Executions) -> dict[Column, arrays.Floats]:
    # The db stores the values metric by metric, so all are held, at 12 bytes each.
    series: dict[int, _Series] = {}
    stored_values = 0
    for batch in context.scan(_VALUES):
        stored_values += len(batch) - batch["value"].null_count
        context.count_dropped(arrays.is_null(batch["value"]), reasons.NO_VALUE)
        names, values = arrays.ints(batch["name"]), arrays.floats(batch["value"])
        tasks = executions.tasks.first([arrays.ints(batch["globalTaskId"])])
        for name in _distinct(batch["name"]):
            if name not in series:
                series[name] = _Series(executions)
            chosen = (names == name) & (tasks != NO_ROW)
            series[name].add(tasks[chosen], values[chosen])
    ambiguous = sum(values.drop_short() for values in series.values())
    context.count_dropped(np.broadcast_to(True, ambiguous), reasons.AMBIGUOUS_COUNTERS)
    stored_values -= ambiguous
    wide = {
        metric.column: np.where(executions.is_op, series.pop(name).by_row() * metric.factor, np.nan)
        for name, metric in _metrics(context, list(series)).items()
    }
    kept = sum(int((~np.isnan(values)).sum()) for values in wide.values())
    context.count_dropped(np.broadcast_to(True, stored_values - kept), reasons.NO_MATCHING_OP)
    if stored_values and not kept:
        context.warn(
            ProblemKind.UNMATCHED_RECORDS,
            _VALUES,
            "no counter links to a kernel, as on the 310B; sqlite/ and raw files link them",
        )
    return wide


def _cube_utilization(context: Context, batch: pa.RecordBatch) -> pa.Array:
    """The db does not say how many cores there are, so this takes the metadata of a capture around it."""
    percent = np.full(len(batch), np.nan)
    for device in context.profile.capture.devices:
        with suppress(InputError):
            own = arrays.floats(cube_utilization(device, batch, set(batch.schema.names)))
            percent = np.where(arrays.ints(batch["device_id"]) == device.device_id, own, percent)
    return arrays.from_numpy(percent, np.isnan(percent))


def _as_column(column: Column, values: arrays.Floats) -> pa.Array:
    if column.kind is not Kind.INT:
        return arrays.from_numpy(values, np.isnan(values))
    fits = np.abs(values) < 2**63
    return arrays.from_numpy(np.where(fits, values, 0).astype(np.int64), ~fits)


def _pmu_rows(context: Context) -> Iterator[pa.RecordBatch]:
    executions = _Executions(context)
    wide = _wide(context, executions)
    has_values = np.zeros(len(executions.is_op), np.bool_)
    for values in wide.values():
        has_values |= ~np.isnan(values)
    counted = np.flatnonzero(has_values)
    for first in range(0, len(counted), BATCH_ROWS):
        rows = counted[first : first + BATCH_ROWS]
        ids = {name: column[rows].astype(np.int64) for name, column in executions.columns.items()}
        batch = arrays.batch_of(
            **ids,
            duration_ns=ids["end_ns"] - ids["start_ns"],
            **{column.name: _as_column(column, values[rows]) for column, values in wide.items()},
        )
        batch = arrays.with_columns(batch, cube_utilization_percent=_cube_utilization(context, batch))
        yield rest_as_null(context, without_unknown_times(batch))


RECIPES = [Recipe(PMU, [_VALUES], _pmu_rows, more_columns=_metric_columns)]

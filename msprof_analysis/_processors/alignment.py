"""Fitting a table from a lesser store to the main one. Their connection ids differ, and their times may."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.lookup import concat_columns
from .._base.problems import FileError
from .._sources.parser_table import Origin
from .._sources.profile import Profile
from .._sources.store import Store
from .._tables import reasons
from .._tables.communication import COMM_OPS, COMM_STEPS
from .._tables.framework import FRAMEWORK_LAUNCHES, STEPS
from .._tables.workload import API_CALLS, AUXILIARY_OPS, HOST_TASKS, OPS, PMU, TASKS
from .context import Context, Recipe
from .registry import recipe_for
from .same_spans import TOLERANCE_NS, Spans
from .stores import rows_of
from .tasks import key_of
from .union import completed

_KERNEL_TABLES = {OPS.name, AUXILIARY_OPS.name, PMU.name}
MAIN_STORE_ONLY = _KERNEL_TABLES | {table.name for table in (TASKS, API_CALLS, COMM_OPS, COMM_STEPS)}
"""The tables that join each other on connection ids and times."""

# How far a task can seem to start before its launch. Its ids take far longer to wrap around.
_CLOCK_SLACK_NS = 1_000_000
_SPAN = ("start_ns", "end_ns")
_LAUNCH = ("device_id", "stream_id", "task_id")


def aligned_recipe(profile: Profile, store: Store, table: str) -> Recipe | None:
    """Returns how one of the profile's stores gives a table whose joins are right; None if it cannot."""
    if not (recipe := recipe_for(store, table)):
        return None
    if store.key == profile.main_store.key:
        return completed(profile, store, recipe)
    if store.format.completes(profile.main_store.format):
        return None if table in _KERNEL_TABLES else completed(profile, store, recipe)
    # A trace takes long to read, and has nothing of the device that the capture lacks.
    is_of_framework = store.format.of_framework and recipe.origin is Origin.FRAMEWORK
    if table in MAIN_STORE_ONLY or (store.source == "trace" and not is_of_framework):
        return None
    # The framework's own steps are spans on the host, which need not meet any kernel.
    if (
        table not in _ALIGN
        or recipe.is_aligned
        or (table == STEPS.name and recipe.origin is Origin.FRAMEWORK)
    ):
        return recipe
    produce = recipe.produce

    def aligned(context: Context) -> Iterator[pa.RecordBatch]:
        if batches := list(filter(len, produce(context))):
            yield _ALIGN[table](context, arrays.concat(batches.pop(0) for _ in range(len(batches))))

    return replace(recipe, produce=aligned)


def _launches(context: Context, launches: pa.RecordBatch) -> pa.RecordBatch:
    """Returns them with the id of the main store's call that has the same thread and span."""
    columns = ["connection_id", "thread_id", *_SPAN]
    try:
        calls = [
            arrays.filter(batch.select(columns), arrays.is_any(batch["level"], "node"))
            for batch in rows_of(context, context.profile.main_store, API_CALLS)
        ]
    except FileError as error:
        context.ledger.problems.append(error.as_failure())
        calls = []
    ids = pa.nulls(len(launches), pa.int64())
    if sum(map(len, calls)):
        main, wanted = arrays.concat(calls), np.stack(key_of(launches, columns[1:]))
        spans = Spans(*key_of(main, columns[1:]))
        ids = arrays.take(main, spans.find(wanted, spans.shift_of(wanted)))["connection_id"]
    context.flag(arrays.is_null(ids), reasons.NO_MATCHING_CALL)
    return arrays.with_columns(launches, connection_id=ids)


def _host_tasks(context: Context, launches: pa.RecordBatch) -> pa.RecordBatch:
    """Returns them with the id of the main store's task that each caused; null where that is in doubt."""
    order = np.argsort(arrays.ints(launches["launch_ns"]), kind="stable")
    key, times = key_of(launches, _LAUNCH), arrays.ints(launches["launch_ns"])
    index, sorted_times = Index([part[order] for part in key]), times[order]
    # By launch, with an entry more for NO_ROW.
    lowest, highest = np.full(len(order) + 1, 2**63 - 1), np.full(len(order) + 1, -1)
    is_doubtful = np.zeros(len(order) + 1, np.bool_)
    for tasks in rows_of(context, context.profile.main_store, TASKS):
        tasks = arrays.filter(tasks, key_of(tasks, ["connection_id"])[0] != -1)
        *launch, starts, ids = key_of(tasks, (*_LAUNCH, "start_ns", "connection_id"))
        rows = index.last_up_to(launch, sorted_times, starts + _CLOCK_SLACK_NS)
        np.minimum.at(lowest, rows, ids)
        np.maximum.at(highest, rows, ids)
        # A task that precedes all launches with its ids shows that time cannot tell them apart.
        is_doubtful[index.first(launch)[rows == NO_ROW]] = True
    own = index.last_up_to(key, sorted_times, times)
    unknown = (lowest[own] != highest[own]) | is_doubtful[index.first(key)]
    return arrays.with_columns(launches, connection_id=arrays.from_numpy(highest[own], unknown))


def _steps(context: Context, steps: pa.RecordBatch) -> pa.RecordBatch:
    """Returns the spans of kernels in the main store's times, so that each holds its first and last."""

    def spans_in(store: Store) -> arrays.Ints:
        table = TASKS if recipe_for(store, TASKS.name) else OPS
        parts = [key_of(batch, _SPAN) for batch in rows_of(context, store, table)]
        starts, ends = concat_columns([[np.empty(0, np.int64)] * 2, *parts])
        return np.stack([np.zeros_like(starts), starts, ends], dtype=np.int64)

    own, main = spans_in(context.store), spans_in(context.profile.main_store)
    spans = Spans(*main)
    if (
        not own.size
        or not main.size
        or (spans.find(own, shift := spans.shift_of(own)) == NO_ROW).mean() > 0.5
    ):
        raise FileError(context.store.location, "its kernels are not those of the profile's main source")
    starts, ends = (
        _nearest(np.sort(instants), arrays.ints(steps[name]) + shift)
        for name, instants in zip(_SPAN, main[1:], strict=True)
    )
    return arrays.with_columns(steps, start_ns=starts, end_ns=ends, duration_ns=ends - starts)


def _nearest(instants: arrays.Ints, wanted: arrays.Ints) -> arrays.Ints:
    """Returns for each the nearest of the sorted `instants`, or itself if none is within rounding."""
    after = np.searchsorted(instants, wanted).clip(max=len(instants) - 1)
    earlier, later = instants[(after - 1).clip(min=0)], instants[after]
    nearest = np.where(wanted - earlier < later - wanted, earlier, later)
    return np.where(np.abs(nearest - wanted) <= TOLERANCE_NS, nearest, wanted)


_ALIGN: dict[str, Callable[[Context, pa.RecordBatch], pa.RecordBatch]] = {
    FRAMEWORK_LAUNCHES.name: _launches,
    HOST_TASKS.name: _host_tasks,
    STEPS.name: _steps,
}

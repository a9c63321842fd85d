"""The rows of a text file, placed on their device and on the epoch's clock."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import Index
from ...._sources.parser_table import ParserTable
from ...._tables.model import Table
from ...context import Context, NotCollected, Recipe
from ...fields import constant, fill, rest_as_null
from ...times import Early, drop_before_start

_INSTANTS = {"start_ns", "end_ns", "timestamp_ns", "forward_start_ns", "backward_end_ns"}
# As uptime this would be 31 years.
_SURELY_EPOCH_NS = 10**18


def placed(context: Context, source: ParserTable) -> Iterator[pa.RecordBatch]:
    """Yields the stored rows. Those that name no device are of the profile's, if it has only one."""
    devices = list(context.profile.device_ranks)
    is_named = "device_id" in (context.column_names(source) or [])
    for batch in context.scan(source):
        if not is_named:
            only = devices[0] if len(devices) == 1 else None
            batch = arrays.with_columns(batch, device_id=arrays.repeated(only, len(batch)))
        instants = _INSTANTS.intersection(batch.schema.names)
        yield arrays.with_columns(batch, **{name: on_epoch(context, batch[name]) for name in instants})


def on_epoch(context: Context, instants: pa.Array) -> pa.Array:
    """The files of 2023 have the host's monotonic time, which only the capture around them can convert."""
    ns, capture = arrays.ints(instants), context.profile.capture
    is_uptime = (ns > 0) & (ns < _SURELY_EPOCH_NS)
    if not is_uptime.any() or not capture.folders or context.profile.start_ns is None:
        return instants
    offset = capture.host_side.wall_clock.offset_ns
    return arrays.from_numpy(np.where(is_uptime, ns + offset, ns), arrays.is_null(instants))


def completed(context: Context, batch: pa.RecordBatch) -> pa.RecordBatch:
    return rest_as_null(context, drop_before_start(context, batch, Early.KEEP))


def unless_empty(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """For a table that is not collected unless the file has such rows."""
    chosen = filter(len, batches)
    if (first := next(chosen, None)) is None:
        raise NotCollected
    return itertools.chain([first], chosen)


def steps_around(context: Context, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """Returns for each device and step the span of its rows."""
    rows = arrays.concat(batch.select(["device_id", "step_id", "start_ns", "end_ns"]) for batch in batches)
    # A row without times is counted in its own table.
    rows = arrays.filter(rows, ~arrays.is_null(rows["step_id"]) & ~arrays.is_null(rows["end_ns"]))
    key = [arrays.ints(rows["device_id"]), arrays.ints(rows["step_id"])]
    first_rows, step_of_row = np.unique(Index(key).first(key), return_inverse=True)
    steps = arrays.take(rows, first_rows)
    starts, ends = arrays.ints(steps["start_ns"]).copy(), arrays.ints(steps["end_ns"]).copy()
    np.minimum.at(starts, step_of_row, arrays.ints(rows["start_ns"]))
    np.maximum.at(ends, step_of_row, arrays.ints(rows["end_ns"]))
    steps = drop_before_start(context, arrays.with_columns(steps, start_ns=starts, end_ns=ends), Early.KEEP)
    return fill(context, steps, origin=constant("kernels"))


def row_by_row(
    table: Table, source: ParserTable, change: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda rows: rows
) -> Recipe:
    def produce(context: Context) -> Iterator[pa.RecordBatch]:
        return (completed(context, change(batch)) for batch in placed(context, source))

    return Recipe(table, [source], produce)

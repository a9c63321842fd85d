"""Work on many records a part at a time, so that its intermediate arrays stay small."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from .columns import Array, Columns, filled
from .workspace import Workspace

WINDOW_ROWS = 2**18

Batches = list[pa.RecordBatch]
"""A table, in at least one batch. They may differ in the widths of numbers, and lack a column of nulls."""


def windows(raw: Workspace, count: int) -> Iterator[slice]:
    """There is always one."""
    for start in range(0, max(count, 1), WINDOW_ROWS):
        yield slice(start, min(start + WINDOW_ROWS, count))
        raw.evict()


def by_window(raw: Workspace, records: Columns, compute: Callable[[Columns], Columns]) -> Columns:
    """For a `compute` that gives a row for each record, whatever the other records are."""
    return filled((compute(records[rows]) for rows in windows(raw, len(records))), len(records))


def in_batches(raw: Workspace, count: int, batch: Callable[[slice], pa.RecordBatch]) -> Batches:
    return [raw.keep(batch(rows)) for rows in windows(raw, count)]


def picked(raw: Workspace, records: Columns, rows: Array) -> Columns:
    """`records[rows]` for a result that is kept. Of a large profile, one column at a time is in memory."""
    if len(rows) == len(records) and (rows[:-1] < rows[1:]).all():
        return raw.keep(records)
    return Columns(**{name: raw.keep(column[rows]) for name, column in vars(records).items()})


def in_order(rows: Array, *keys: Array) -> Array:
    """Rising rows, sorted by their keys. Stable, and the first key counts most."""
    own = [key if len(key) == len(rows) else key[rows] for key in keys]
    rises = np.less_equal if len(own) == 1 else np.less
    return rows if rises(own[0][:-1], own[0][1:]).all() else rows[np.lexsort(own[::-1])]

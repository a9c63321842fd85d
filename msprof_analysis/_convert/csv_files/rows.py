"""The rows of a profile as Arrow batches, and the joins between them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.index import Index
from ..._tables.model import Kind, Table
from ..._view.profile import NONE, ProfileRows

LAUNCH_KEY = ("device_id", "stream_id", "task_id", "batch_id")
TASK_KEY = (*LAUNCH_KEY, "context_id")
EXECUTION_KEY = (*TASK_KEY, "start_ns")
DESCRIPTION_MARKS = ("block_num", "op_type", "task_type")

_TYPES = {Kind.TEXT: arrays.TEXT, Kind.BOOL: pa.bool_(), Kind.FLOAT: pa.float64()}


def row_count(profile: ProfileRows, table: Table) -> int:
    return sum(file.rows for file in profile.inventory._files(table.name, profile.entry.profile_id))


def devices_in(profile: ProfileRows, *tables: Table) -> list[int]:
    """Those that have rows; `NONE` for rows without a device."""
    return sorted(
        {
            NONE if device_id is None else device_id
            for table in tables
            for batch in profile.inventory._batches(table.name, ["device_id"], profile.entry.profile_id)
            for device_id in pc.unique(batch["device_id"]).to_pylist()
        }
    )


def load(
    profile: ProfileRows, table: Table, columns: Sequence[str], device_id: int | None = None
) -> pa.RecordBatch:
    """A table that was not collected has no rows."""
    types = {column.name: _TYPES.get(column.kind, pa.int64()) for column in table.columns}
    stored = profile.inventory._columns(table.name, columns, profile.entry.profile_id, device_id)
    return arrays.batch_of(
        **{name: values.cast(types.get(name, values.type)) for name, values in stored.items()}
    )


def stacked(first: pa.RecordBatch, *others: pa.RecordBatch) -> pa.RecordBatch:
    """All rows with the columns of `first`, which are null where another batch lacks them."""

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        nulls = {field.name: pa.nulls(len(batch), field.type) for field in first.schema}
        return arrays.batch_of(**nulls | arrays.columns_of(batch)).select(first.schema.names)

    more = [widened(batch) for batch in others if len(batch)]
    return arrays.concat([first, *more]) if more else first


def key_of(batch: pa.RecordBatch, columns: Sequence[str]) -> list[arrays.Ints]:
    return [arrays.ints(batch[name]) for name in columns]


def same_executions(wanted: pa.RecordBatch, among: pa.RecordBatch) -> arrays.Ints:
    """For each wanted row, the row of `among` with its ids and its start."""
    if all(wanted[name].equals(among[name]) for name in EXECUTION_KEY):  # As `ops` and `pmu` often are.
        return np.arange(len(wanted))
    # Starts are replaced by small numbers, so that a whole key fits into one integer.
    starts = Index(key_of(among, ["start_ns"]))

    def key(batch: pa.RecordBatch) -> list[arrays.Ints]:
        return [starts.first(key_of(batch, ["start_ns"])), *key_of(batch, TASK_KEY)]

    # Claimed in turn: in an imported CSV without ids, kernels can share a key.
    return Index(key(among)).claim(key(wanted), np.zeros(len(among), np.int64))


def is_described(ops: pa.RecordBatch) -> arrays.Mask:
    """It needs the columns of `DESCRIPTION_MARKS`. Even level 0 describes a kernel with a block count."""
    described: arrays.Mask = ~np.logical_and.reduce([arrays.is_null(ops[name]) for name in DESCRIPTION_MARKS])
    return described


def filled(text: pa.Array, otherwise: pa.Array) -> pa.Array:
    return arrays.where_text(arrays.is_any(text, None, ""), otherwise, text)

"""The one place where rows are made to fit their table: columns, types, and sentinels as nulls."""

import pyarrow as pa

from .._base import arrays
from .model import Column, Kind, Table

UNSET_U32 = 0xFFFF_FFFF
NO_TEXT = "N/A"


def storage_type(column: Column) -> pa.DataType:
    """The type of a column on its way to a file, in which text is still dictionary-encoded."""
    return arrays.TEXT if column.kind is Kind.TEXT else column.kind.arrow_type


def conform(batch: pa.RecordBatch, table: Table) -> pa.RecordBatch:
    """Pick the table's columns from `batch`, which may have more."""
    columns = [_conformed(batch[column.name], column) for column in table.columns]
    return pa.RecordBatch.from_arrays(columns, [column.name for column in table.columns])


def _conformed(values: pa.Array, column: Column) -> pa.Array:
    if column.kind is Kind.ALWAYS_INT and values.null_count:
        raise ValueError(f"column {column.name} must not have nulls")
    if values.null_count == len(values):
        return pa.nulls(len(values), storage_type(column))
    if values.type != storage_type(column):
        values = values.cast(storage_type(column))
    if column.kind is Kind.ID:
        numbers = arrays.ints(values)
        return arrays.from_numpy(numbers, missing=(numbers == -1) | (numbers == UNSET_U32))
    if column.kind is Kind.TEXT:
        values = arrays.compacted(values)  # Parquet stores every word, used or not.
        return arrays.null_where(values, arrays.is_any(values, NO_TEXT))
    return values

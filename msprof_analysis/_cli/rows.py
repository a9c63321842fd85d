"""The result of a query as text."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from .._base.csv_cells import lines, text_cells
from .._base.records import finite
from .._base.wording import aligned, printable

_BATCH_ROWS = 65_536


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _as_strings(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, structs and the like.
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def as_table(table: pa.Table) -> Iterator[str]:
    columns = [
        [name, *_as_strings(column).fill_null("NULL").to_pylist()]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    numbers = [position for position, kind in enumerate(table.schema.types) if _is_number(kind)]
    rows = [list(map(printable, row)) for row in zip(*columns, strict=True)]
    return (f"{line}\n" for line in aligned(rows, right=numbers))


def as_csv(table: pa.Table) -> Iterator[str]:
    yield ",".join(text_cells(pa.array(table.column_names)).to_pylist()) + "\n"
    for batch in table.to_batches(_BATCH_ROWS):
        yield lines(
            [_as_strings(c) if _is_number(c.type) else text_cells(_as_strings(c)) for c in batch.columns]
        ).decode()


def _json_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, dict):
        return {key: _json_value(part) for key, part in value.items()}
    return list(map(_json_value, value)) if isinstance(value, list) else finite(value)


def as_json(table: pa.Table) -> Iterator[str]:
    separator = "\n"
    yield "["
    for batch in table.to_batches(_BATCH_ROWS):
        for row in batch.to_pylist():
            yield separator + json.dumps(_json_value(row), default=str)
            separator = ",\n"
    yield "\n]\n"

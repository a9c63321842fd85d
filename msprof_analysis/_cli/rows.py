"""The result of a query as text."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import map_text
from .._base.csv_cells import lines, text_cells
from .._base.records import finite
from .._base.wording import aligned, printable, shortened

_BATCH_ROWS = 65_536
_ALL_SHOWN, _SHOWN = 80, 40  # The list of a table's columns is not cut.
_WIDEST_COLUMN, _LONGEST_CELL = 100, 1000
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _as_strings(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, structs and the like.
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def as_table(table: pa.Table) -> Iterator[str]:
    shown = table if len(table) <= _ALL_SHOWN else table.slice(0, _SHOWN)
    columns = [
        [name, *("NULL" if cell is None else cell for cell in _as_strings(column).to_pylist())]
        for name, column in zip(shown.column_names, shown.columns, strict=True)
    ]
    numbers = [position for position, kind in enumerate(shown.schema.types) if _is_number(kind)]
    rows = [[printable(shortened(cell, _LONGEST_CELL)) for cell in row] for row in zip(*columns, strict=True)]
    yield from (f"{line}\n" for line in aligned(rows, right=numbers, widest=_WIDEST_COLUMN))
    if rest := len(table) - len(shown):
        yield f"{rest:,} more rows, of {len(table):,}; --format csv or json gives all\n"


def as_csv(table: pa.Table) -> Iterator[str]:
    yield ",".join(_text_cells(pa.array(table.column_names)).to_pylist()) + "\n"
    for batch in table.to_batches(_BATCH_ROWS):
        yield lines(
            [_as_strings(c) if _is_number(c.type) else _text_cells(c) for c in batch.columns]
        ).decode()


def _text_cells(column: pa.Array) -> pa.Array:
    """Also through a pipe this often ends on a terminal, so control characters are spelt out."""
    text = _as_strings(column)
    if pc.any(pc.match_substring_regex(text, _CONTROL)).as_py():
        words = text.dictionary_encode()
        text = map_text(
            words, lambda own: re.sub(_CONTROL, lambda c: printable(c[0]), own)
        ).dictionary_decode()
    return text_cells(text)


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

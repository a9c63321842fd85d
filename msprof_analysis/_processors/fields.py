"""How an output column is computed from the stored columns of its row."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow as pa

from .._base import arrays
from .._sources.parser_table import Read
from .._tables import reasons
from .context import Context

KB = 2**10
MB = 2**20


class Field(NamedTuple):
    reads: Mapping[str, Read]
    compute: Callable[[Context, pa.RecordBatch], pa.Array]


def fill(context: Context, batch: pa.RecordBatch, **fields: Field) -> pa.RecordBatch:
    return arrays.with_columns(
        batch, **{name: field.compute(context, batch) for name, field in fields.items()}
    )


def rest_as_null(context: Context, batch: pa.RecordBatch) -> pa.RecordBatch:
    """For rows that have only some of their table's columns. The runner still supplies the device."""
    rest = {column.name for column in context.table.own_columns} - {"device_id", *batch.schema.names}
    return arrays.with_columns(batch, **dict.fromkeys(rest, pa.nulls(len(batch))))


def of_column(column: str, read: Read, convert: Callable[[pa.Array], pa.Array]) -> Field:
    return Field({column: read}, lambda _, batch: convert(batch[column]))


def copied(column: str, read: Read) -> Field:
    return Field({column: read}, lambda _, batch: batch[column])


def constant(value: str | int | None) -> Field:
    return Field({}, lambda _, batch: arrays.repeated(value, len(batch)))


def scaled(column: str, factor: float) -> Field:
    def scale(values: pa.Array) -> pa.Array:
        return arrays.from_numpy(arrays.floats(values) * factor, missing=arrays.is_null(values))

    return of_column(column, Read.REAL, scale)


def non_negative(column: str) -> Field:
    """A size or count in which -1 means none. Unlike in an id, 4294967295 is a value."""
    return of_column(column, Read.INT, lambda values: arrays.null_where(values, arrays.ints(values) < 0))


def yes_or_no(column: str) -> Field:
    """Zero or not; a negative value means unknown."""
    return of_column(column, Read.INT, lambda v: arrays.from_numpy(arrays.ints(v) > 0, arrays.ints(v) < 0))


def reworded(column: str, words: Mapping[str, str | None]) -> Field:
    return of_column(
        column, Read.TEXT, lambda text: arrays.map_text(text, lambda word: words.get(word, word))
    )


def named(column: str, names: Mapping[int, str]) -> Field:
    """A code as text. One without a name stays as its number, and is counted."""

    def name(context: Context, batch: pa.RecordBatch) -> pa.Array:
        text = arrays.number_names(batch[column], lambda code: names.get(code, str(code)))
        context.flag(~arrays.is_any(text, None, *names.values()), reasons.UNKNOWN_CODE)
        return text

    return Field({column: Read.INT}, name)


def number_in(column: str, pattern: str) -> Field:
    """The number that stands for `#` in `pattern`; null in a text that does not begin like that."""
    expression = re.compile(pattern.replace("#", r"([0-9]{1,18})\b"))

    def parse(word: str) -> int | None:
        return int(match[1]) if (match := expression.match(word)) else None

    return of_column(column, Read.TEXT, lambda text: arrays.text_numbers(text, parse))

"""How the unified db stores values: interned texts, enums, packed threads, and times since the epoch."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._sources.parser_table import ParserTable, Read
from .._sources.unified_db import in_db
from .._tables import reasons
from .._tables.model import Table
from .context import Context, Recipe
from .fields import Field, constant, named, of_column
from .plain import plain, rows
from .times import Early

SAMPLE = {"device_id": "deviceId", "timestamp_ns": "timestampNs"}
SPAN = {"start_ns": "startNs", "end_ns": "endNs"}

_STRING_IDS = in_db("STRING_IDS", ints="id", texts="value")
_TIMES = ("timestamp_ns", "start_ns", "end_ns")


def imported(table: Table, source: ParserTable, /, **fields: str | Field) -> Recipe:
    """Like `plain`, for rows that msprof has already filtered by time.

    Only the times and the columns of `source` must be stored. Whatever else the db lacks is null.
    """
    needed = {*source.columns, *(fields.get(name) for name in _TIMES if isinstance(fields.get(name), str))}
    stored = {name for f in fields.values() for name in ([f] if isinstance(f, str) else f.reads)}
    absent = {column.name: constant(None) for column in table.own_columns if column.name != "duration_ns"}
    part = rows(source, **absent | fields).lacking(" ".join(sorted(stored - needed)))
    return plain(table, part, early=Early.KEEP)


class _Strings:
    def __init__(self, context: Context) -> None:
        ids, words = [], []
        for batch in context.chunks(_STRING_IDS):
            ids.append(arrays.ints(batch["id"]).copy())
            words.append(batch["value"].cast(pa.string()))
        self.index = Index([np.concatenate(ids)])
        self.words = pa.concat_arrays(words)


def texts(context: Context, ids: pa.Array) -> pa.Array:
    """The texts behind ids of STRING_IDS; null for an unknown one."""
    if ids.null_count == len(ids):
        return pa.nulls(len(ids), arrays.TEXT)
    strings, distinct = context.once(_Strings), ids.dictionary_encode()
    found = strings.index.first([arrays.ints(distinct.dictionary)])
    return arrays.text(strings.words.take(arrays.from_numpy(found, found == NO_ROW)), distinct.indices)


def interned(column: str) -> Field:
    """A text by its id. An empty one is null; so is an unknown one, which is counted."""

    def resolve(context: Context, batch: pa.RecordBatch) -> pa.Array:
        text = texts(context, batch[column])
        context.flag(arrays.is_null(text) & ~arrays.is_null(batch[column]), reasons.UNKNOWN_STRING)
        return arrays.null_where(text, arrays.is_any(text, ""))

    return Field({column: Read.INT}, resolve)


def enum(column: str, table: str, respelled: Mapping[str, str] | None = None) -> Field:
    """A code by its name in one of the db's own ENUM tables."""

    def load(context: Context) -> Field:
        stored = context.load(in_db(table, ints="id", texts="name")).to_pydict()
        names = [(respelled or {}).get(name, name) for name in stored["name"]]
        return named(column, dict(zip(stored["id"], names, strict=True)))

    return Field({column: Read.INT}, lambda context, batch: context.once(load).compute(context, batch))


def _half(column: str, shift: int) -> Field:
    def unpack(packed: pa.Array) -> pa.Array:
        return arrays.from_numpy((arrays.ints(packed) >> shift) & 0xFFFF_FFFF, arrays.is_null(packed))

    return of_column(column, Read.INT, unpack)


PID = _half("globalTid", 32)
THREAD = _half("globalTid", 0)


def unsigned(column: str, *none: int) -> Field:
    """An unsigned 64-bit number as text. SQLite holds the large ones as negative."""

    def spell(numbers: pa.Array) -> pa.Array:
        distinct = arrays.null_where(numbers, np.isin(arrays.ints(numbers), none)).dictionary_encode()
        return arrays.text(distinct.dictionary.view(pa.uint64()).cast(pa.string()), distinct.indices)

    return of_column(column, Read.INT, spell)


def int_unless(column: str, none: int) -> Field:
    return of_column(column, Read.INT, lambda values: arrays.null_where(values, arrays.ints(values) == none))

"""Tables in which each stored row gives one row, as declarations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from .._sources.parser_table import ParserTable, Read
from .._tables.model import Kind, Table
from .context import Context, Recipe
from .fields import Field, copied, fill, rest_as_null
from .times import Early, drop_before_start

_READ_BY_KIND = {Kind.TEXT: Read.TEXT, Kind.FLOAT: Read.REAL}
_SUPPLIED = {"device_id", "duration_ns"}


@dataclass(frozen=True)
class Rows:
    source: ParserTable
    fields: Mapping[str, str | Field]
    optional: tuple[str, ...] = ()

    def lacking(self, stored: str) -> "Rows":
        """Allow for parser versions that do not write these stored columns."""
        return replace(self, optional=tuple(stored.split()))


def rows(source: ParserTable, same: str = "", /, **fields: str | Field) -> Rows:
    """Output columns from one stored table.

    Those in `same`, separated by spaces, are copied under their own name. Each of the others is a
    field, or the name of the stored column to copy.
    """
    return Rows(source, {name: name for name in same.split()} | fields)


def plain(table: Table, *parts: Rows, early: Early = Early.DROP) -> Recipe:
    """The rows of all `parts`. A column that a part does not give is null in its rows."""
    names = {column.name for column in table.own_columns} - _SUPPLIED
    given = {name for part in parts for name in part.fields} - _SUPPLIED
    assert names == given, f"{table.name}: columns and fields differ in {names ^ given}"
    readings = [_resolved(part, table) for part in parts]

    def produce(context: Context) -> Iterator[pa.RecordBatch]:
        for source, fields in readings:
            for stored in context.scan(source):
                batch = fill(context, stored, **fields).select(list(fields))
                yield rest_as_null(context, drop_before_start(context, batch, early))

    return Recipe(table, [source for source, _ in readings], produce)


def _resolved(part: Rows, table: Table) -> tuple[ParserTable, dict[str, Field]]:
    reads = {column.name: _READ_BY_KIND.get(column.kind, Read.INT) for column in table.own_columns}
    fields = {
        name: copied(field, reads[name]) if isinstance(field, str) else field
        for name, field in part.fields.items()
    }
    stored = {column: read for field in fields.values() for column, read in field.reads.items()}
    optional = {column: stored.pop(column) for column in part.optional}
    return replace(part.source, columns=stored, optional=optional), fields

"""Reading a parser table from SQLite as Arrow batches of fixed types."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from .. import _arrays as arrays
from .._wording import listed
from ..errors import InputError
from .adbc import Error as DriverError
from .adbc import fetch_arrow, read_only_engine
from .folder import Folder
from .parser_table import ParserTable, Read
from .sqlite_file import settled

_ROWID = sa.literal_column("_rowid_", sa.Integer)
_LOSSLESS = {Read.INT: [pa.int64()], Read.REAL: [pa.int64(), pa.float64()], Read.TEXT: [pa.string()]}


def database_path(folder: Folder, source: ParserTable) -> Path:
    return folder.path / "sqlite" / source.database


class Chunk(NamedTuple):
    batch: pa.RecordBatch
    unreadable: Mapping[str, int]
    """By column, the cells that are null because they held no number, or no number within range."""


class SqliteTable:
    """One table, read in ranges of row ids. `read` may be called from several threads."""

    def __init__(self, engine: sa.Engine, path: Path, name: str) -> None:
        self._engine = engine
        self._table = sa.table(name)
        self.path = path
        self.name = name
        with _database_errors(self.path), engine.connect() as connection:
            self.column_names = [
                column["name"].lower() for column in sa.inspect(connection).get_columns(name)
            ]
            self.rows: int = connection.execute(self._select(sa.func.count())).scalar_one()

    def require(self, source: ParserTable) -> None:
        if missing := [name for name in source.columns if name.lower() not in self.column_names]:
            raise InputError(f"{self.path}: table {self.name} has no column {listed(missing)}")

    def ranges(self, most_rows: int) -> list[range]:
        """Row ids that cover the table in order, with at most `most_rows` rows in each range."""
        if not self.rows:
            return []
        with _database_errors(self.path), self._engine.connect() as connection:
            first = connection.scalar(self._select(sa.func.min(_ROWID)))
            last = connection.scalar(self._select(sa.func.max(_ROWID)))
            if first is None or last is None:
                raise InputError(f"{self.path}: corrupt database (table {self.name} has no row ids)")
            if last - first < 2 * self.rows:
                starts = list(range(first, last + 1, most_rows))
            else:  # Ids with wide gaps: stepping through them could take for ever.
                starts = [first]
                for _ in range((self.rows - 1) // most_rows):
                    query = self._select(_ROWID).where(starts[-1] <= _ROWID).order_by(_ROWID)
                    starts.append(connection.scalar(query.limit(1).offset(most_rows)) or last)
        return [range(start, stop) for start, stop in zip(starts, [*starts[1:], last + 1], strict=True)]

    def read(self, rowids: range, source: ParserTable) -> Chunk:
        wanted = {**source.columns, **source.optional}
        present = {name: read for name, read in wanted.items() if name.lower() in self.column_names}
        unreadable: dict[str, int] = {}
        with _database_errors(self.path):
            table = self._read_clean(rowids, present)
            if table is None:
                table, unreadable = self._read_dirty(rowids, present)
        columns = [
            _typed(table[name], read) if name in present else pa.nulls(len(table), read.value)
            for name, read in wanted.items()
        ]
        return Chunk(pa.RecordBatch.from_arrays(columns, list(wanted)), unreadable)

    def check_complete(self, rows_read: int) -> None:
        """A damaged b-tree can hide rows from a search by row id without raising an error."""
        if rows_read != self.rows:
            raise InputError(f"{self.path}: corrupt database (read {rows_read:,} of {self.rows:,} rows)")

    def _read_clean(self, rowids: range, columns: Mapping[str, Read]) -> pa.Table | None:
        """Read the cells as stored, in half the time that checking each takes. None if any is odd."""
        try:
            table = self._fetch(rowids, {name: sa.column(name) for name in columns})
        except DBAPIError:
            return None
        clean = all(
            table[name].type in _LOSSLESS[read] or table[name].null_count == len(table)
            for name, read in columns.items()
        )
        return table if clean else None

    def _read_dirty(self, rowids: range, columns: Mapping[str, Read]) -> tuple[pa.Table, dict[str, int]]:
        table = self._fetch(rowids, {name: _checked(name, read) for name, read in columns.items()})
        counts = self._fetch(rowids, {name: sa.func.count(sa.column(name)) for name in columns})
        lost = {name: counts[name][0].as_py() - (len(table) - table[name].null_count) for name in columns}
        return table, {name: count for name, count in lost.items() if count}

    def _fetch(self, rowids: range, columns: Mapping[str, sa.ColumnElement[Any]]) -> pa.Table:
        query = self._select(*(column.label(name) for name, column in columns.items()))
        query = query.where(_ROWID.between(rowids.start, rowids.stop - 1))
        return fetch_arrow(self._engine, query, most_rows=self._most_rows(rowids))

    def _most_rows(self, rowids: range) -> int:
        return max(1, min(rowids.stop - rowids.start, self.rows))

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._table)


def _checked(name: str, read: Read) -> sa.ColumnElement[Any]:
    """The column as `read`; NULL where a bare CAST would make up a number, such as 0 for 'abc'."""
    column = sa.column(name, sa.types.NullType())
    if read is Read.TEXT:
        return sa.cast(column, sa.Text)
    # The CAST makes SQLite compare numeric text as a number. Other text sorts above every number.
    limit = "9223372036854775807" if read is Read.INT else "9e999"
    low, high = (sa.cast(sa.literal_column(sign + limit), sa.NUMERIC) for sign in "-+")
    return sa.case((column.between(low, high), sa.cast(column, sa.Integer if read is Read.INT else sa.REAL)))


def _typed(column: pa.ChunkedArray, read: Read) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), read.value)
    values = column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
    if read is not Read.TEXT:
        return values.cast(read.value, safe=False)
    encoded = values.dictionary_encode()
    try:
        encoded.dictionary.validate(full=True)
    except pa.ArrowInvalid:
        words = encoded.dictionary.view(pa.binary()).to_pylist()
        return arrays.text(
            arrays.strings([w.decode(errors="backslashreplace") for w in words]), encoded.indices
        )
    return encoded


@contextmanager
def _database_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, DriverError, UnicodeDecodeError) as error:
        reason = str(getattr(error, "orig", error)).splitlines()[0].rpartition("[SQLite] ")[2]
        raise InputError(f"{path}: corrupt or unreadable database ({reason})") from error


class Database:
    def __init__(self, engine: sa.Engine, path: Path) -> None:
        self._engine = engine
        self._path = path
        with _database_errors(path):
            self._tables = {name.lower(): name for name in sa.inspect(engine).get_table_names()}

    def table(self, source: ParserTable) -> SqliteTable:
        if source.name.lower() not in self._tables:
            raise InputError(f"{self._path}: no table {source.name}")
        table = SqliteTable(self._engine, self._path, self._tables[source.name.lower()])
        table.require(source)
        return table


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    with settled(path) as readable:
        yield Database(read_only_engine(readable), path)

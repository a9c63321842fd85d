"""Reading a parser table from SQLite as Arrow batches of fixed types."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from .._base import arrays
from .._base.problems import FileError, without_folders
from .._base.wording import listed
from .adbc import Error as DriverError
from .adbc import fetch_arrow, read_only_engine
from .parser_table import ParserTable, Read, Where
from .sqlite_file import with_journal_applied
from .store import Chunk, Findings

_ROWID = sa.literal_column("_rowid_", sa.Integer)
_LOSSLESS = {Read.INT: [pa.int64()], Read.REAL: [pa.int64(), pa.float64()], Read.TEXT: [pa.string()]}


class SqliteScan:
    """One reading of a table, in ranges of row ids. `read` may be called from several threads."""

    def __init__(self, engine: sa.Engine, path: Path, source: ParserTable, stored: Collection[str]) -> None:
        self._engine = engine
        self._path = path
        self._source = source
        self._present = {name: read for name, read in source.wanted.items() if name.lower() in stored}
        self._conditions = [_condition(where) for where in source.conditions]
        self._checked = False
        self.findings = Findings()
        with _database_errors(path):
            self._stored_rows, self.rows = self._count()

    def _count(self) -> tuple[int, int]:
        """The rows of the table, and those that meet the conditions."""
        counts: list[sa.ColumnElement[int]] = [sa.func.count()]
        if self._conditions:
            counts += [sa.func.count(sa.column(where.column)) for where in self._source.conditions]
            counts.append(sa.func.count().filter(*self._conditions))
        with self._engine.connect() as connection:
            found: list[int] = list(connection.execute(self._select(*counts)).one())
        if any(not_null < found[0] for not_null in found[1:-1]):
            self._check_structure()
        return found[0], found[-1]

    def ranges(self, most_rows: int) -> list[range]:
        """Row ids that cover the table in order, with at most `most_rows` rows in each range."""
        if not self.rows:
            return []
        with _database_errors(self._path), self._engine.connect() as connection:
            first = connection.scalar(self._select(sa.func.min(_ROWID)))
            last = connection.scalar(self._select(sa.func.max(_ROWID)))
            if first is None or last is None or last - first + 1 < self._stored_rows:
                raise FileError(
                    self._path, f"corrupt database (table {self._source.name} has impossible row ids)"
                )
            if last - first < 2 * self._stored_rows:
                starts = list(range(first, last + 1, most_rows))
            else:  # Ids with wide gaps: stepping through them could take for ever.
                starts = [first]
                for _ in range((self._stored_rows - 1) // most_rows):
                    query = self._select(_ROWID).where(starts[-1] <= _ROWID).order_by(_ROWID)
                    starts.append(connection.scalar(query.limit(1).offset(most_rows)) or last)
        return [range(start, stop) for start, stop in zip(starts, [*starts[1:], last + 1], strict=True)]

    def read(self, rowids: range) -> Chunk:
        wanted, present = self._source.wanted, self._present
        unreadable: dict[str, int] = {}
        with _database_errors(self._path):
            table = self._read_clean(rowids, present)
            if table is None:
                table, unreadable = self._read_dirty(rowids, present)
            if any(table[name].null_count for name in self._source.columns):
                self._check_structure()
        columns = [
            _typed(table[name], read) if name in present else pa.nulls(len(table), read.value)
            for name, read in wanted.items()
        ]
        return Chunk(pa.RecordBatch.from_arrays(columns, list(wanted)), unreadable)

    def check_complete(self, rows_read: int) -> None:
        """A damaged b-tree can hide rows from a search by row id without raising an error."""
        if rows_read != self.rows:
            raise FileError(self._path, f"corrupt database (read {rows_read:,} of {self.rows:,} rows)")

    def _check_structure(self) -> None:
        """Overwritten cells read as NULL. Real ones rarely are, so SQLite's slow check waits for one."""
        if not self._checked:
            self._checked = True
            with self._engine.connect() as connection:
                verdict = connection.exec_driver_sql(f"PRAGMA quick_check('{self._source.name}')").scalar()
            if verdict != "ok":
                raise FileError(self._path, f"corrupt database ({str(verdict).splitlines()[-1]})")

    def _read_clean(self, rowids: range, columns: Mapping[str, Read]) -> pa.Table | None:
        """Read the cells as stored, in half the time that checking each takes. None if any is odd."""
        try:
            table = self._fetch(rowids, {name: sa.column(name) for name in columns})
        except DBAPIError:
            return None
        for position, (name, read) in enumerate(columns.items()):
            if read is Read.INT and table[name].type == pa.string():
                table = table.set_column(position, name, _digits_as_ints(table[name]))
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
        query = query.where(_ROWID.between(rowids.start, rowids.stop - 1), *self._conditions)
        return fetch_arrow(self._engine, query, most_rows=self._most_rows(rowids))

    def _most_rows(self, rowids: range) -> int:
        return max(1, min(rowids.stop - rowids.start, self.rows))

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).select_from(sa.table(self._source.name))


def _condition(where: Where) -> sa.ColumnElement[bool]:
    column = sa.column(where.column, sa.types.NullType())
    return column.not_in(where.values) | column.is_(None) if where.negated else column.in_(where.values)


def _checked(name: str, read: Read) -> sa.ColumnElement[Any]:
    """The column as `read`; NULL where a bare CAST would make up a number, such as 0 for 'abc'."""
    column = sa.column(name, sa.types.NullType())
    if read is Read.TEXT:
        return sa.cast(column, sa.Text)
    # The CAST makes SQLite compare numeric text as a number. Other text sorts above every number.
    limit = "9223372036854775807" if read is Read.INT else "9e999"
    low, high = (sa.cast(sa.literal_column(sign + limit), sa.NUMERIC) for sign in "-+")
    return sa.case((column.between(low, high), sa.cast(column, sa.Integer if read is Read.INT else sa.REAL)))


def _digits_as_ints(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """PyTorch stores its times as text. A column with anything but digits is returned as it is."""
    try:
        return text.cast(pa.int64()) if pc.all(pc.ascii_is_decimal(text)).as_py() else text
    except pa.ArrowInvalid:
        return text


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
        raise FileError(path, f"corrupt or unreadable database ({without_folders(reason)})") from error


class Database:
    def __init__(self, engine: sa.Engine, path: Path) -> None:
        self._engine = engine
        self._path = path
        self._column_names: dict[str, list[str]] = {}
        with _database_errors(path):
            self.tables = {name.lower() for name in sa.inspect(engine).get_table_names()}

    def column_names(self, source: ParserTable) -> list[str] | None:
        """In lower case, which SQLite ignores. None if the table is absent and may be."""
        if source.name.lower() not in self.tables:
            if source.may_be_absent or source.unless_there_is.lower() in self.tables:
                return None
            raise FileError(self._path, f"no table {source.name}")
        if source.name not in self._column_names:
            query = sa.select(sa.func.pragma_table_xinfo(source.name).table_valued("name"))
            with _database_errors(self._path), self._engine.connect() as connection:
                self._column_names[source.name] = [name.lower() for name in connection.scalars(query).all()]
        return self._column_names[source.name]

    def scan(self, source: ParserTable) -> SqliteScan | None:
        if (stored := self.column_names(source)) is None:
            return None
        needed = [*source.columns, *(condition.column for condition in source.conditions)]
        if missing := [name for name in needed if name.lower() not in stored]:
            raise FileError(self._path, f"table {source.name} has no column {listed(missing)}")
        return SqliteScan(self._engine, self._path, source, stored)

    def head(self, source: ParserTable, most_rows: int) -> list[tuple[Any, ...]]:
        """The first rows, without the cost of counting all. An absent column gives None."""
        if (stored := self.column_names(source)) is None:
            return []
        columns = [
            _checked(name, read) if name.lower() in stored else sa.null().label(name)
            for name, read in source.wanted.items()
        ]
        query = sa.select(*columns).select_from(sa.table(source.name)).limit(most_rows)
        with _database_errors(self._path), self._engine.connect() as connection:
            return [tuple(row) for row in connection.execute(query).all()]


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    with with_journal_applied(path) as readable, read_only_engine(readable) as engine:
        yield Database(engine, path)

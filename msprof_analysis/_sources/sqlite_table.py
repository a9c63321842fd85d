"""Reading ranges of one SQLite table as Arrow batches of fixed types."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from .._base import arrays
from .._base.problems import FileError, without_folders
from . import sqlite_constants as constants
from .adbc import Error as DriverError
from .adbc import Reader
from .parser_table import ParserTable, Read, Where
from .store import Chunk

_ROWID = sa.literal_column("_rowid_", sa.Integer)
_LOSSLESS = {
    Read.INT: [pa.int64()],
    Read.REAL: [pa.int64(), pa.float64()],
    Read.TEXT: [pa.string(), arrays.TEXT],
}


class Extent(NamedTuple):
    rows: int
    first_rowid: int | None
    last_rowid: int | None


@dataclass
class TableFacts:
    """What is known of a table. It stays true from one opening of the database to the next."""

    column_names: list[str]
    """In lower case, which SQLite ignores."""
    extent: Extent | None = None
    verdict: str | None = None
    """Of SQLite's own check."""
    varying: set[str] = field(default_factory=set)
    """Columns that a sample once passed off as constant."""


class SqliteTable:
    """`read` may be called from several threads."""

    def __init__(self, reader: Reader, path: Path, name: str, facts: TableFacts) -> None:
        self._reader, self._path, self._name, self._facts = reader, path, name, facts
        if not facts.extent:
            with database_errors(path):
                facts.extent = Extent(*reader.rows(_extent_query(name))[0])
        self._extent, self.rows = facts.extent, facts.extent.rows

    def count(self, conditions: tuple[Where, ...]) -> int:
        """The rows that meet the conditions."""
        if not conditions or not self.rows:
            return self.rows
        with database_errors(self._path):
            [(*not_null, count)] = self._reader.rows(_count_query(self._name, conditions))
            if min(not_null) < self.rows:
                self._check_structure()
        return int(count)

    def ranges(self, most_rows: int) -> list[range]:
        """Row ids that cover the table in order, with at most `most_rows` rows in each range."""
        rows, first, last = self._extent
        if not rows:
            return []
        if first is None or last is None or last - first + 1 < rows:
            raise FileError(self._path, f"corrupt database (table {self._name} has impossible row ids)")
        if last - first < 2 * rows:
            starts = list(range(first, last + 1, most_rows))
        else:  # Ids with wide gaps: stepping through them could take for ever.
            starts = [first]
            for _ in range((rows - 1) // most_rows):
                query = _select(self._name, _ROWID).where(starts[-1] <= _ROWID).order_by(_ROWID)
                with database_errors(self._path):
                    found = self._reader.rows(query.limit(1).offset(most_rows))
                starts.append(found[0][0] if found else last)
        return [range(start, stop) for start, stop in zip(starts, [*starts[1:], last + 1], strict=True)]

    def has_columns(self, names: Collection[str]) -> bool:
        return all(name.lower() in self._facts.column_names for name in names)

    def read(self, source: ParserTable, rowids: range) -> Chunk:
        wanted = source.wanted
        present = {name: read for name, read in wanted.items() if name.lower() in self._facts.column_names}
        unreadable: dict[str, int] = {}
        with database_errors(self._path):
            table = self._read_clean(rowids, present, source.conditions)
            if table is None:
                table, unreadable = self._read_dirty(rowids, present, source.conditions)
            stored = dict(zip(present, table.columns, strict=True))
            if any(stored[name].null_count for name in source.columns):
                self._check_structure()
        columns = [
            _typed(stored[name], read) if name in present else pa.nulls(len(table), read.value)
            for name, read in wanted.items()
        ]
        return Chunk(pa.RecordBatch.from_arrays(columns, list(wanted)), unreadable)

    def check_complete(self, rows_read: int, rows: int) -> None:
        """A damaged b-tree can hide rows from a search by row id without raising an error."""
        if rows_read != rows:
            raise FileError(self._path, f"corrupt database (read {rows_read:,} of {rows:,} rows)")

    def _check_structure(self) -> None:
        """Overwritten cells read as NULL. Real ones rarely are, so SQLite's slow check waits for one."""
        if self._facts.verdict is None:
            self._facts.verdict = str(self._reader.rows(sa.text(f"PRAGMA quick_check('{self._name}')"))[0][0])
        if self._facts.verdict != "ok":
            raise FileError(self._path, f"corrupt database ({self._facts.verdict.splitlines()[-1]})")

    def _read_clean(
        self, rowids: range, columns: Mapping[str, Read], conditions: tuple[Where, ...]
    ) -> pa.Table | None:
        """Read the cells as stored, in half the time that checking each takes. None if any is odd."""
        try:
            table = self._as_stored(rowids, tuple(columns), conditions)
        except DBAPIError:
            return None
        for position, ((name, read), cells) in enumerate(zip(columns.items(), table.columns, strict=True)):
            if read is Read.INT and cells.type in _LOSSLESS[Read.TEXT]:
                table = table.set_column(position, name, cells := _digits_as_ints(cells.cast(pa.string())))
            if cells.type not in _LOSSLESS[read] and cells.null_count < len(cells):
                return None
        return table

    def _as_stored(self, rowids: range, names: tuple[str, ...], conditions: tuple[Where, ...]) -> pa.Table:
        guesses = self._likely_constants(rowids, names, conditions)
        varying = tuple(name for name in names if name not in guesses)
        query = _as_stored_query(self._name, varying, conditions, tuple(guesses))
        table = self._fetch(query, rowids, **constants.parameters(guesses))
        if not guesses:
            return table
        if constants.hold(table):
            rest = {name: constants.as_column(value, len(table)) for name, value in guesses.items()}
        else:
            read = self._fetch(_as_stored_query(self._name, tuple(guesses), conditions), rowids)
            self._facts.varying |= guesses.keys() - constants.constants_in(read).keys()
            rest = dict(zip(guesses, read.columns, strict=True))
        return pa.Table.from_arrays(
            [rest[name] if name in rest else table[name] for name in names], list(names)
        )

    def _likely_constants(
        self, rowids: range, names: tuple[str, ...], conditions: tuple[Where, ...]
    ) -> dict[str, constants.Constant]:
        candidates = tuple(name for name in names if name not in self._facts.varying)
        if (
            len(candidates) < constants.LEAST_COLUMNS
            or min(rowids.stop - rowids.start, self.rows) < constants.LEAST_ROWS
        ):
            return {}
        query = _sample_query(self._name, candidates, conditions)
        found = constants.constants_in(self._fetch(query, rowids, step=constants.step_of_sample(rowids)))
        return found if len(found) >= constants.LEAST_COLUMNS else {}

    def _read_dirty(
        self, rowids: range, columns: Mapping[str, Read], conditions: tuple[Where, ...]
    ) -> tuple[pa.Table, dict[str, int]]:
        values = [checked(name, read).label(name) for name, read in columns.items()]
        not_null = [sa.func.count(sa.column(name)).label(name) for name in columns]
        table, counts = (
            self._fetch(_range_query(self._name, own, conditions), rowids) for own in (values, not_null)
        )
        lost = {name: counts[name][0].as_py() - (len(table) - table[name].null_count) for name in columns}
        return table, {name: count for name, count in lost.items() if count}

    def _fetch(self, query: sa.Select[Any], rowids: range, **more: constants.Constant) -> pa.Table:
        most_rows = max(1, min(rowids.stop - rowids.start, self.rows))
        return self._reader.table(query, {"first": rowids.start, "last": rowids.stop - 1, **more}, most_rows)


def _select(table: str, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return sa.select(*columns).select_from(sa.table(table))


def _range_query(
    table: str, columns: Sequence[sa.ColumnElement[Any]], conditions: tuple[Where, ...]
) -> sa.Select[Any]:
    within = _ROWID.between(sa.bindparam("first"), sa.bindparam("last"))
    return _select(table, *columns).where(within, *map(_condition, conditions))


# Building a query takes longer than running it on a small table, and every rank needs the same ones.
@lru_cache(1000)
def _as_stored_query(
    table: str, columns: tuple[str, ...], conditions: tuple[Where, ...], compared: tuple[str, ...] = ()
) -> sa.Select[Any]:
    flags = [constants.flag(compared)] if compared else []
    return _range_query(table, [*(sa.column(name).label(name) for name in columns), *flags], conditions)


@lru_cache(1000)
def _sample_query(table: str, columns: tuple[str, ...], conditions: tuple[Where, ...]) -> sa.Select[Any]:
    query = _select(table, *(sa.column(name).label(name) for name in columns))
    return query.where(_ROWID.in_(constants.sampled_rowids()), *map(_condition, conditions))


@lru_cache(1000)
def _extent_query(table: str) -> sa.Select[Any]:
    # Only alone is each of these answered without visiting the rows.
    parts = (sa.func.count(), sa.func.min(_ROWID), sa.func.max(_ROWID))
    return sa.select(*(_select(table, part).scalar_subquery() for part in parts))


@lru_cache(1000)
def _count_query(table: str, conditions: tuple[Where, ...]) -> sa.Select[Any]:
    not_null = (sa.func.count(sa.column(where.column)) for where in conditions)
    return _select(table, *not_null, sa.func.count().filter(*map(_condition, conditions)))


def _condition(where: Where) -> sa.ColumnElement[bool]:
    column = sa.column(where.column, sa.types.NullType())
    return column.not_in(where.values) | column.is_(None) if where.negated else column.in_(where.values)


def checked(name: str, read: Read) -> sa.ColumnElement[Any]:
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
        return values if values.type == read.value else values.cast(read.value, safe=False)
    if values.type == arrays.TEXT:
        return values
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
def database_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, DriverError, UnicodeDecodeError) as error:
        reason = str(getattr(error, "orig", error)).splitlines()[0].rpartition("[SQLite] ")[2]
        raise FileError(path, f"corrupt or unreadable database ({without_folders(reason)})") from error

"""A SQLite database as the tables that processors scan."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.util import LRUCache

from .._base.problems import FileError
from .._base.wording import listed
from .adbc import Reader, read_only
from .parser_table import ParserTable, Read
from .sqlite_file import with_journal_applied
from .sqlite_shared import SharedColumns, SharedScan
from .sqlite_table import SqliteTable, TableFacts, checked, database_errors
from .store import Chunk, Findings, Scan

_SCHEMA = sa.table("sqlite_master", sa.column("name"), sa.column("type"), sa.column("sql"))
# In hex, since a statement need not be UTF-8.
_STATEMENTS = sa.select(_SCHEMA.c.name, sa.func.hex(_SCHEMA.c.sql)).where(
    _SCHEMA.c.type == sa.literal_column("'table'")
)
_COLUMN_NAMES = sa.select(sa.func.pragma_table_xinfo(sa.bindparam("table")).table_valued("name"))
_NAMES_BY_STATEMENT = LRUCache[str, list[str]](1000)  # All ranks have the same tables.


@dataclass
class DatabaseFacts:
    """What is known of a database. Whoever opens it often keeps this, and so spares the queries."""

    statements: dict[str, str] | None = None
    """By table, the one that creates it."""
    tables: dict[str, TableFacts] = field(default_factory=dict)


class SqliteScan:
    """One reading of a table, in ranges of row ids."""

    def __init__(self, table: SqliteTable, source: ParserTable) -> None:
        self._table, self._source = table, source
        self.rows, self.findings = table.count(source.conditions), Findings()

    def ranges(self, most_rows: int) -> list[range]:
        return self._table.ranges(most_rows) if self.rows else []

    def read(self, rowids: range) -> Chunk:
        return self._table.read(self._source, rowids)

    def check_complete(self, rows_read: int) -> None:
        self._table.check_complete(rows_read, self.rows)


class Database:
    def __init__(
        self, reader: Reader, path: Path, facts: DatabaseFacts, shared: SharedColumns | None
    ) -> None:
        self._reader, self._path, self._facts, self._shared = reader, path, facts, shared
        if facts.statements is None:
            with database_errors(path):
                facts.statements = {name.lower(): text for name, text in reader.rows(_STATEMENTS)}
        self._statements, self.tables = facts.statements, set(facts.statements)

    def column_names(self, source: ParserTable) -> list[str] | None:
        """In lower case, which SQLite ignores. None if the table is absent and may be."""
        if source.name.lower() not in self.tables:
            if source.may_be_absent or source.unless_there_is.lower() in self.tables:
                return None
            raise FileError(self._path, f"no table {source.name}")
        if source.name not in self._facts.tables:
            self._facts.tables[source.name] = TableFacts(self._stored_names(source.name))
        return self._facts.tables[source.name].column_names

    def _stored_names(self, table: str) -> list[str]:
        if not (names := _NAMES_BY_STATEMENT.get(statement := self._statements[table.lower()])):
            with database_errors(self._path):
                names = [name.lower() for (name,) in self._reader.rows(_COLUMN_NAMES, {"table": table})]
            _NAMES_BY_STATEMENT[statement] = names
        return list(names)

    def scan(self, source: ParserTable) -> Scan | None:
        if (stored := self.column_names(source)) is None:
            return None
        needed = [*source.columns, *(condition.column for condition in source.conditions)]
        if missing := [name for name in needed if name.lower() not in stored]:
            raise FileError(self._path, f"table {source.name} has no column {listed(missing)}")
        table = SqliteTable(self._reader, self._path, source.name, self._facts.tables[source.name])
        if self._shared and (held := self._shared.holding(self._path, table, source)):
            return SharedScan(table, source, held)
        return SqliteScan(table, source)

    def head(self, source: ParserTable, most_rows: int, distinct: bool = False) -> list[tuple[Any, ...]]:
        """The first rows, without the cost of counting all. An absent column gives None."""
        if (stored := self.column_names(source)) is None:
            return []
        columns = tuple(
            (name, read if name.lower() in stored else None) for name, read in source.wanted.items()
        )
        with database_errors(self._path):
            return self._reader.rows(_head_query(source.name, columns, most_rows, distinct))


@lru_cache(100)
def _head_query(
    table: str, columns: tuple[tuple[str, Read | None], ...], most_rows: int, distinct: bool
) -> sa.Select[Any]:
    values = [(checked(name, read) if read else sa.null()).label(name) for name, read in columns]
    query = sa.select(*values).select_from(sa.table(table)).limit(most_rows)
    return sa.select(query.subquery()).distinct() if distinct else query


@contextmanager
def open_database(
    path: Path, facts: DatabaseFacts | None = None, shared: SharedColumns | None = None
) -> Iterator[Database]:
    with with_journal_applied(path) as readable, read_only(readable) as reader:
        yield Database(reader, path, facts or DatabaseFacts(), shared)

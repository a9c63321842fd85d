"""Columns that several of a profile's tables are made from, read once and held."""

import threading
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from .._base import arrays
from .parser_table import ParserTable
from .sqlite_table import SqliteTable
from .store import Chunk, Findings

MOST_HELD_CELLS = 48_000_000
"""Of one profile: about 330 MB, or two million tasks. A table that does not fit is read again by each."""


class HeldTable:
    def __init__(self, source: ParserTable) -> None:
        self.source = source
        self._chunks: dict[range, Chunk] = {}
        self._locks: dict[range, threading.Lock] = {}

    def chunk(self, table: SqliteTable, rowids: range) -> Chunk:
        with self._locks.setdefault(rowids, threading.Lock()):
            if rowids not in self._chunks:
                batch, unreadable = table.read(self.source, rowids)
                # Copies, since a view would keep the driver's whole batch alive, with all its text.
                columns = [pa.concat_arrays([column]) for column in batch.columns]
                self._chunks[rowids] = Chunk(
                    pa.RecordBatch.from_arrays(columns, schema=batch.schema), unreadable
                )
            return self._chunks[rowids]


class SharedColumns:
    def __init__(self) -> None:
        self._tables: dict[tuple[Path, str], HeldTable] = {}
        self._free_cells = MOST_HELD_CELLS
        self._lock = threading.Lock()

    def holding(self, path: Path, table: SqliteTable, source: ParserTable) -> HeldTable | None:
        """Returns None if the source has to be read on its own."""
        shared, key = source.shared, (path, source.name)
        if not shared or not table.has_columns(shared.columns):
            return None
        if not all(where.column in shared.columns for where in source.conditions):
            return None
        with self._lock:
            if key not in self._tables and (cells := table.rows * len(shared.wanted)) <= self._free_cells:
                self._free_cells -= cells
                self._tables[key] = HeldTable(shared)
            return self._tables.get(key)


class SharedScan:
    """A reading that takes what it can from the held columns, and only the others from the database."""

    def __init__(self, table: SqliteTable, source: ParserTable, held: HeldTable) -> None:
        self._table, self._source, self._held = table, source, held
        self._rest = source.only(*(name for name, _ in source.wanted.items() - held.source.wanted.items()))
        self._stored_rows: dict[range, int] = {}
        self.rows, self.findings = table.rows, Findings()

    def ranges(self, most_rows: int) -> list[range]:
        return self._table.ranges(most_rows)

    def read(self, rowids: range) -> Chunk:
        source, (held, unreadable) = self._source, self._held.chunk(self._table, rowids)
        self._stored_rows[rowids] = len(held)
        if unreadable:  # Only the database can tell in which rows they are.
            return self._table.read(source, rowids)
        wanted = source.selects(held)
        if not wanted.any():
            return Chunk(source.no_rows(), {})
        columns = arrays.columns_of(arrays.filter(held, wanted))
        if self._rest.wanted:
            rest, unreadable = self._table.read(
                replace(self._rest, conditions=()) if wanted.all() else self._rest, rowids
            )
            if len(rest) != wanted.sum():  # SQLite compares an odd cell otherwise than its converted value.
                return self._table.read(source, rowids)
            columns |= arrays.columns_of(rest)
        return Chunk(arrays.batch_of(**{name: columns[name] for name in source.wanted}), unreadable)

    def check_complete(self, rows_read: int) -> None:
        self._table.check_complete(sum(self._stored_rows.values()), self._table.rows)

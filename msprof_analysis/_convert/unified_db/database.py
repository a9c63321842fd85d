"""A new SQLite file that takes rows as Arrow."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import adbc_driver_manager as manager
import adbc_driver_sqlite as driver
import numpy as np
import pyarrow as pa

from ..._base import arrays

Row = Sequence[Any]

_TYPES = {"": "INTEGER", "key": "INTEGER PRIMARY KEY", "N": "NUMERIC", "R": "REAL", "T": "TEXT"}
# The file is a draft, which is thrown away if anything fails. So it needs no journal.
_PRAGMAS = ("journal_mode = OFF", "synchronous = OFF", "temp_store = MEMORY", "cache_size = -32768")
_INDEXES = {
    "TASK": "TaskIndex ON TASK (startNs,globalTaskId)",
    "COMMUNICATION_TASK_INFO": "CommunicationTaskIndex ON COMMUNICATION_TASK_INFO (globalTaskId)",
}


class Database:
    """A column is declared as its name if it is an INTEGER, else with a code of `_TYPES`: `value:N`."""

    def __init__(self, connection: manager.AdbcConnection) -> None:
        self._connection = connection
        self.tables: set[str] = set()

    def execute(self, sql: str, parameters: pa.RecordBatch | None = None) -> None:
        """With parameters, the statement runs once for each of their rows."""
        with manager.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            if parameters is not None:
                schema, values = parameters.__arrow_c_array__()
                statement.bind(values, schema)
            statement.execute_update()

    def ensure_table(self, table: str, columns: Iterable[str]) -> None:
        if table not in self.tables:
            declared = (f"{name} {_TYPES[code]}" for name, _, code in (c.partition(":") for c in columns))
            self.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
            self.tables.add(table)

    def insert(self, table: str, rows: pa.RecordBatch) -> None:
        """The names of the columns are their declarations. The table comes to be with its first row."""
        if len(rows):
            self.ensure_table(table, rows.schema.names)
            self.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * rows.num_columns)})", rows)

    def insert_rows(self, table: str, declarations: str, rows: Iterable[Row]) -> None:
        """For columns of text and of real numbers. The table comes to be even without rows."""
        self.ensure_table(table, names := declarations.split())
        columns = {
            name: arrays.strings(values) if name.endswith(":T") else np.array(values, np.float64)
            for name, values in zip(names, zip(*rows, strict=True), strict=False)
        }
        self.insert(table, arrays.batch_of(**columns))


@contextmanager
def database_at(path: Path) -> Iterator[Database]:
    try:
        with driver.connect(path.absolute().as_uri()) as file, manager.AdbcConnection(file) as connection:
            database = Database(connection)
            for pragma in _PRAGMAS:
                database.execute(f"PRAGMA {pragma}")
            database.execute("BEGIN")
            yield database
            for table, index in _INDEXES.items():
                if table in database.tables:
                    database.execute(f"CREATE INDEX {index}")
            database.execute("COMMIT")
    except manager.Error as error:
        code = errno.ENOSPC if "disk is full" in str(error) else errno.EIO
        raise OSError(code, f"SQLite: {str(error).splitlines()[0]}", str(path)) from error

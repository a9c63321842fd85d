"""A SQLAlchemy dialect on the ADBC SQLite driver, so that a `select()` can be fetched as Arrow.

The driver's own `dbapi` module imports pandas, so the little of PEP 249 that SQLAlchemy needs for
reading is implemented here on its low-level API.
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import adbc_driver_manager as manager
import adbc_driver_sqlite as driver
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteDialect
from sqlalchemy.util import LRUCache

from .._base import arrays

# The module-level names of a DBAPI, and the one that SQLAlchemy's SQLite dialect adds.
Error = manager.Error
paramstyle = "qmark"
sqlite_version_info = (3, 40, 0)  # The oldest supported driver bundles a later one.

Parameters = Mapping[str, str | int | None] | None
_FEW_ROWS = 1024


@lru_cache(1000)
def _as_batch(*parameters: str | int | None) -> pa.RecordBatch:
    columns = [arrays.strings([p]) if isinstance(p, str) else arrays.repeated(p, 1) for p in parameters]
    return pa.RecordBatch.from_arrays(columns, [str(index) for index in range(len(columns))])


class _Cursor:
    rowcount = -1

    def __init__(self, connection: manager.AdbcConnection) -> None:
        self._connection = connection
        self.arraysize = _FEW_ROWS
        self.table = pa.Table.from_arrays([], [])

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        with manager.AdbcStatement(self._connection) as statement:
            statement.set_options(**{driver.StatementOptions.BATCH_ROWS.value: str(self.arraysize)})
            statement.set_sql_query(sql)
            if parameters:
                schema, values = _as_batch(*parameters).__arrow_c_array__()
                statement.bind(values, schema)
            stream, _ = statement.execute_query()
            try:
                self.table = pa.RecordBatchReader._import_from_c(stream.address).read_all()
            except (OSError, pa.ArrowInvalid) as error:
                raise Error(str(error), status_code=manager.AdbcStatusCode.IO) from error

    @property
    def description(self) -> list[tuple[Any, ...]]:
        return [(name, *[None] * 6) for name in self.table.column_names]

    def close(self) -> None:
        """The statement is closed as soon as it has run."""


class _Connection:
    def __init__(self, uri: str) -> None:
        self._database = driver.connect(uri)
        self._connection = manager.AdbcConnection(self._database)

    def cursor(self) -> _Cursor:
        return _Cursor(self._connection)

    def rollback(self) -> None:
        """Nothing is ever written."""

    def close(self) -> None:
        self._connection.close()
        self._database.close()


class _Dialect(SQLiteDialect):
    driver = "adbc"
    supports_statement_cache = True

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if context is not None:
            cursor.arraysize = context.execution_options.get("batch_rows", cursor.arraysize)
        cursor.execute(statement, parameters)


# All databases share these, so that a query is compiled once. Over many small captures that adds up.
_DIALECT, _URL = _Dialect(dbapi=sys.modules[__name__]), sa.make_url("sqlite://")
_COMPILED = LRUCache[Any, Any](1000)


class Reader:
    """Queries on one database, from any number of threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sa.Connection] = []

    def table(self, query: sa.Executable, parameters: Parameters, most_rows: int) -> pa.Table:
        """Fetch the result as one batch, because the driver infers its types from the first batch."""
        connection = self._connection()
        try:
            result = connection.execute(query, parameters, execution_options={"batch_rows": most_rows})
            cursor: Any = result.cursor
            return cursor.table
        finally:
            self._idle.append(connection)

    def rows(self, query: sa.Executable, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        """For results of a few rows."""
        columns = self.table(query, parameters, _FEW_ROWS).columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connection(self) -> sa.Connection:
        with suppress(IndexError):
            return self._idle.pop()
        # `immutable` takes no lock and creates no -shm or -wal file; it also ignores an existing -wal.
        uri = f"{self._path.absolute().as_uri()}?mode=ro&immutable=1"
        pool = sa.NullPool(cast(Any, lambda: _Connection(uri)), dialect=_DIALECT)
        return sa.Engine(pool, _DIALECT, _URL, execution_options={"compiled_cache": _COMPILED}).connect()


def read_only(path: Path) -> AbstractContextManager[Reader]:
    """It connects when it is first asked."""
    return closing(Reader(path))

"""SQL over Parquet files, on DuckDB, which gets no access to anything else."""

import itertools
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import UsageError

Tables = Mapping[str, tuple[pa.Schema, list[Path]]]
"""By name, the columns and the files. A column that a file lacks is null there."""

_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "enable_external_access": "false",
    "lock_configuration": "true",
}
# DuckDB may write any file that it may read, so only statements that stay in memory are run.
_IN_MEMORY = {"SELECT", "CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "ALTER", "SET", "PRAGMA", "MULTI"}
_EXPLAIN = re.compile(r"(?is)(?:\s|--[^\n]*\n)*explain\s+(?:analy[sz]e\s|\([^()]*\)(?=\s*\w))?(.*)")
_ONLY_TABLES = "A query reads the inventory's tables, and no other file or address"
_WIDE_INTEGER = re.compile(r"\bU?HUGEINT\b")


def mentioned(sql: str, table: str) -> bool:
    """Whether the query may read the table. Two of DuckDB's functions can put a name together."""
    return bool(re.search(rf"\b({re.escape(table)}\b|query(_table)?\s*\()", sql, re.IGNORECASE))


def run_sql(sql: str, tables: Tables, scratch: Path) -> pa.Table:
    """The result of a query. `scratch` is a folder for links, and for sorts that do not fit in memory."""
    with closing(duckdb.connect(config={"temp_directory": str(scratch / "spill")})) as connection:
        files = {name: _linked(scratch / str(number), *tables[name]) for number, name in enumerate(tables)}
        connection.execute(f"SET allowed_paths = {_list([path for own in files.values() for path in own])}")
        # In Jupyter without ipywidgets it is off already, and setting it is an error.
        if connection.execute("SELECT current_setting('enable_progress_bar')").fetchone() == (True,):
            connection.execute("SET enable_progress_bar = false")
        for setting, value in _SETTINGS.items():
            connection.execute(f"SET {setting} = {value}")
        try:
            for name, paths in files.items():
                rows = f"read_parquet({_list(paths)}, union_by_name = true, hive_partitioning = false)"
                connection.sql(f"FROM {rows}").create_view(name)
            return _interruptible(connection, sql)
        except (duckdb.Error, UnicodeError, OSError, pa.ArrowException) as error:
            raise _explained(error, sql, tables) from error


def _linked(folder: Path, schema: pa.Schema, files: list[Path]) -> list[Path]:
    """A file without rows, and links to the files. DuckDB takes paths as patterns, and only in UTF-8."""
    folder.mkdir()
    paths = [folder / f"{number}.parquet" for number in range(len(files) + 1)]
    pq.ParquetWriter(paths[0], schema).close()
    for link, file in zip(paths[1:], files, strict=True):
        link.symlink_to(file)
    return paths


def _list(paths: list[Path]) -> str:
    texts = (str(path).replace("'", "''") for path in paths)
    return "[" + ", ".join(f"'{text}'" for text in texts) + "]"


def _interruptible(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.Table:
    """Python sees Ctrl-C only on a thread that is not inside DuckDB."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_result, connection, sql)
        try:
            while wait([future], timeout=0.2).not_done:
                pass
        finally:
            while wait([future], timeout=0.02).not_done:
                connection.interrupt()
    return future.result()


def _check_statements(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    for statement in connection.extract_statements(sql):
        if statement.type.name == "EXPLAIN" and (explained := _EXPLAIN.fullmatch(statement.query)):
            _check_statements(connection, explained[1])
        elif statement.type.name not in _IN_MEMORY:
            raise UsageError(f"{statement.type.name} is not allowed. {_ONLY_TABLES}")


def _result(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.Table:
    _check_statements(connection, sql)
    relation = connection.sql(sql)
    if relation is None:
        raise UsageError("the SQL gives no rows; it must end with a query")
    # The sum of integers is a HUGEINT, which would arrive as a float, also within a list.
    names, types = relation.columns, list(map(str, relation.types))
    if any(map(_WIDE_INTEGER.search, types)):
        casts = (f"::{_WIDE_INTEGER.sub('DECIMAL(38, 0)', own)}" if "HUGEINT" in own else "" for own in types)
        relation = relation.project(", ".join(f"#{number}{cast}" for number, cast in enumerate(casts, 1)))
    columns = zip(relation.to_arrow_table().columns, types, strict=True)
    exact = [_as_int64(column) if _WIDE_INTEGER.fullmatch(own) else column for column, own in columns]
    return pa.Table.from_arrays(exact, _distinct(names))


def _distinct(names: list[str]) -> list[str]:
    """In JSON, a second column of one name would replace the first."""
    taken: list[str] = []
    for name in names:
        others = (f"{name}_{number}" for number in itertools.count(1))
        taken.append(
            next(other for other in others if other not in (*taken, *names)) if name in taken else name
        )
    return taken


def _as_int64(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column


def _explained(error: Exception, sql: str, tables: Tables) -> UsageError:
    """DuckDB's reason, with the names that there are."""
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
    if isinstance(error, duckdb.CatalogException):
        reason += f" The tables are: {', '.join(tables)}"
    elif isinstance(error, duckdb.BinderException):
        used = (name for name in tables if mentioned(sql, name))
        reason += " " + ". ".join(f"{name} has: {', '.join(tables[name][0].names)}" for name in used)
    elif isinstance(error, duckdb.PermissionException):
        reason += f". {_ONLY_TABLES}"
    return UsageError(reason.strip())

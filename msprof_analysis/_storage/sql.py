"""SQL over the tables of an inventory, on DuckDB."""

import itertools
import re
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

from ..errors import InputError, UsageError

# DuckDB gets the tables from Arrow, so it needs no file, no extension and no network.
_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "enable_external_access": "false",
    "lock_configuration": "true",
}


def mentioned(sql: str, table: str) -> bool:
    """Whether the query may read the table. Two of DuckDB's functions can put a name together."""
    return bool(re.search(rf"\b({re.escape(table)}\b|query(_table)?\s*\()", sql, re.IGNORECASE))


def run_sql(sql: str, files: Mapping[str, tuple[pa.Schema, list[Path]]]) -> pa.Table:
    """The result of a query. A column that one of a table's files lacks is null there."""
    try:
        tables = {
            name: ds.dataset(list(map(str, paths)), schema, "parquet")
            for name, (schema, paths) in files.items()
        }
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"a file of the inventory is missing or damaged ({error})") from error
    # Large sorts would otherwise spill into the current directory, which may be the input.
    with (
        tempfile.TemporaryDirectory(prefix="msprof-analysis-") as scratch,
        closing(duckdb.connect(config={"temp_directory": scratch})) as connection,
    ):
        for name, table in tables.items():
            connection.register(name, table)
        for setting, value in _SETTINGS.items():
            connection.execute(f"SET {setting} = {value}")
        try:
            return _result(connection, sql)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except (duckdb.Error, UnicodeError) as error:
            raise _explained(error, sql, tables) from error
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"a file of the inventory is missing or damaged ({error})") from error


def _result(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.Table:
    relation = connection.sql(sql)
    if relation is None:
        raise UsageError("the SQL gives no rows; it must end with a query")
    # The sum of integers is a HUGEINT, which would arrive as a float.
    is_wide = [str(kind) == "HUGEINT" for kind in relation.types]
    names = relation.columns
    if any(is_wide):
        selected = (
            f"#{number}::DECIMAL(38, 0)" if wide else f"#{number}" for number, wide in enumerate(is_wide, 1)
        )
        relation = relation.project(", ".join(selected))
    table = relation.to_arrow_table()
    columns = [
        _as_int64(column) if wide else column for column, wide in zip(table.columns, is_wide, strict=True)
    ]
    return pa.Table.from_arrays(columns, _distinct(names))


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


def _explained(error: Exception, sql: str, tables: Mapping[str, ds.Dataset]) -> Exception:
    reason = str(error).strip().splitlines()[0]
    if isinstance(error, duckdb.CatalogException) and "Table with name" in reason:
        return UsageError(f"{reason} The tables are: {', '.join(tables) or 'none'}")
    if isinstance(error, duckdb.BinderException) and re.search(
        "(?i)column.*(not found|not exist|named)", reason
    ):
        used = [
            f"{name} has: {', '.join(table.schema.names)}"
            for name, table in tables.items()
            if mentioned(sql, name)
        ]
        return UsageError(" ".join([reason, ". ".join(used)]))
    if isinstance(error, duckdb.PermissionException):
        return UsageError(f"{reason}. A query reads the inventory's tables, and no other file or address")
    is_damage = (
        isinstance(error, duckdb.InvalidInputException | duckdb.IOException) and "arrow_scan" in reason
    )
    return InputError(f"a file of the inventory is damaged ({reason})") if is_damage else UsageError(reason)

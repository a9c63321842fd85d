"""SQL over a view."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from .._base.output import writing
from .._storage import write_table_file
from .._storage.sql import mentioned, run_sql
from .._tables import Table
from .._view import VIEWS, View, described, profiles_for, rows_of, table_names


def query(view: View, sql: str) -> pa.Table:
    """The rows of a query. Only the tables that it names are selected from or computed."""
    with tempfile.TemporaryDirectory(prefix="msprof-analysis-") as scratch:
        tables = [described(view, name) for name in table_names(view)]
        return run_sql(
            sql,
            {
                table.name: (
                    table.schema,
                    [*_files(view, table, Path(scratch))] if mentioned(sql, table.name) else [],
                )
                for table in tables
            },
        )


def _files(view: View, table: Table, scratch: Path) -> Iterator[Path]:
    """Rows that no stored file holds alone go to one in `scratch`, so that they need not fit in memory."""
    for number, profile in enumerate(profiles_for(view, table)):
        if table.name not in VIEWS and profile.is_whole(table):
            yield from (file.path for file in profile.files_of(table))
        else:
            path = scratch / f"{table.name}.{number}.parquet"
            with writing(scratch):
                write_table_file(path, table, rows_of(profile, table, table.schema.names))
            yield path

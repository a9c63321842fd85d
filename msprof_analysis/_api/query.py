"""SQL over a view."""

import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from .._base.output import writing
from .._storage import TableFile, write_table_file
from .._storage.sql import mentioned, run_sql
from .._tables import Table
from .._view import VIEWS, View, described, profiles_for, rows_of, table_names
from ..errors import UsageError


def query(view: View, sql: str) -> pa.Table:
    """The rows of a query. Only the tables that it names are verified, selected from or computed."""
    stored: list[TableFile] = []
    with tempfile.TemporaryDirectory(prefix="msprof-analysis-") as folder, writing(scratch := Path(folder)):
        tables = {}
        for table in (described(view, name) for name in table_names(view)):
            files = _files(view, table, scratch, stored) if mentioned(sql, table.name) else ()
            tables[table.name] = table.schema, list(files)
        try:
            return run_sql(sql, tables, scratch)
        except UsageError:
            for file in stored:  # The fault may be theirs, and not the query's.
                file.verify(by_reading=True)
            raise


def _files(view: View, table: Table, scratch: Path, stored: list[TableFile]) -> Iterator[Path]:
    """Rows that no stored file holds alone go to one in `scratch`, so that they need not fit in memory."""
    for profile in profiles_for(view, table):
        if table.name not in VIEWS and profile.is_whole(table):
            for file in profile.files_of(table):
                file.verify()
                stored.append(file)
                yield file.path
        else:
            path = scratch / f"{secrets.token_hex(8)}.parquet"
            write_table_file(path, table, rows_of(profile, table, table.schema.names))
            yield path

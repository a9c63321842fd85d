"""`msprof-analyze query`."""

from enum import Enum
from typing import Annotated

import typer

from .opening import PathArgument, exit_if_partial, open_path
from .streams import emit


class Format(str, Enum):
    table = "table"
    csv = "csv"
    json = "json"


def query(
    path: PathArgument,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A query in DuckDB's dialect.")],
    format: Annotated[Format, typer.Option(help="How to print the rows.")] = Format.table,
) -> None:
    """Run SQL over the tables of an inventory.

    \b
    Examples:
      msprof-analyze query run.inventory "SHOW TABLES"
      msprof-analyze query run.inventory "SELECT op_name, sum(duration_ns) FROM ops GROUP BY ALL"
    """
    from . import rows

    inventory = open_path(path)
    show = {Format.table: rows.as_table, Format.csv: rows.as_csv, Format.json: rows.as_json}[format]
    emit(show(inventory._sql(sql)))
    exit_if_partial(inventory)

"""`msprof-analyze query`."""

import sys
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from .opening import PathArgument, exit_if_partial, open_path
from .selection import with_selection
from .streams import emit, report

if TYPE_CHECKING:
    from .._view import Selection


class Format(str, Enum):
    table = "table"
    csv = "csv"
    json = "json"


@with_selection
def query(
    selection: "Selection",
    path: PathArgument,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A query in DuckDB's dialect.")],
    format: Annotated[Format, typer.Option(help="How to print the rows.")] = Format.table,
) -> None:
    """Run SQL over the tables of an inventory, and the views kernels and profiles.

    \b
    Examples:
      msprof-analyze query run.inventory "SHOW TABLES"
      msprof-analyze query run.inventory "SELECT op_type, sum(duration_ns) FROM kernels GROUP BY ALL"
    """
    from .._api.display import problem_lines
    from .._api.query import query as rows_of_query
    from . import rows

    view = open_path(path, selection)
    if view.is_whole:
        report(problem_lines(view.contents.duplicate_notes), sys.stderr)
    show = {Format.table: rows.as_table, Format.csv: rows.as_csv, Format.json: rows.as_json}[format]
    emit(show(rows_of_query(view, sql)))
    exit_if_partial(view)

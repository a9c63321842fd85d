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
    """Run SQL over the tables of an inventory.

    A query also sees the views kernels and profiles, but no other file, no extension and no network, and it
    cannot write a file. SHOW TABLES and DESCRIBE work. A wrong name exits 2 and lists the right ones.

    \b
    Formats:
      table  Of more than 80 rows, the first 40. Control characters are spelt out, and
             a cell ends at 1,000 characters
      csv    All rows. Control characters but tabs and line feeds are spelt out, and what
             a spreadsheet would run as a formula gets a leading apostrophe
      json   All rows, with their text unchanged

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

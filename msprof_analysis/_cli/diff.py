"""`msprof-analyze diff`."""

import json
import sys
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.wording import printable
from ..errors import UsageError
from .boundary import ExitCode
from .progress import progress_bar
from .selection import with_selection
from .streams import emit, report
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


class Format(str, Enum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


@with_selection
def diff(
    selection: "Selection",
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Inventories, or anything that export takes; or a folder of runs."
        ),
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="NAME", help="What to call a run. Give one for each, in their order."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Leave out kernels with such a name, such as a benchmark's cache flush. Can be repeated.",
        ),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="How to print the result.", show_default="table"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    output: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="FILE.html", help="Also draw a waterfall, or the runs side by side."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace that file, whatever it holds.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Explain why one run is faster, or rank many.

    For two runs, splits the change in a typical step into parts that add up. For more, prints a row for each.
    One PATH is enough if it holds several runs. Exits 4 if a part of an input could not be read.
    """
    from .. import _diff

    if as_json and format not in (None, Format.json):
        raise UsageError("give either --json or --format")
    with workers_for(jobs, scheduler, with_bar=False), progress_bar("Reading") as progress:
        result = _diff.diff_selected(paths, selection, labels or None, ignore or (), output, force, progress)
    data = result.to_dict()
    if as_json or format is Format.json:
        emit([json.dumps(data, indent=2) + "\n"])
    elif format is Format.csv:
        import pyarrow as pa

        from .rows import as_csv

        messages = (f"{kind}: {own}" for kind in ("warning", "note") for own in data[f"{kind}s"])
        report(map(printable, messages), sys.stderr)
        emit(as_csv(pa.Table.from_pandas(result.runs)))
    else:
        emit([result.to_markdown() if format is Format.markdown else f"{result!r}\n"])
    if not data["complete"]:
        sys.exit(ExitCode.PARTIAL)

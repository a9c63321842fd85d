"""`msprof-analyze convert`."""

import signal
import sys
from typing import Annotated

import typer

from .._base.paths import user_path
from .._base.wording import printable
from .numbers import numbers, numbers_option
from .opening import PathArgument, exit_if_partial, open_path
from .progress import progress_bar
from .streams import report


def convert(
    path: PathArgument,
    to: Annotated[str, typer.Option(metavar="csv|trace|db", help="The format.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="The file or folder to write.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace what is there.")] = False,
    step: Annotated[list[str] | None, numbers_option("Trace only these steps.")] = None,
    rank: Annotated[list[str] | None, numbers_option("Trace only these ranks.")] = None,
    device: Annotated[list[str] | None, numbers_option("Trace only these devices.")] = None,
    start_ms: Annotated[float | None, typer.Option(metavar="MS", help="Trace from this time on.")] = None,
    end_ms: Annotated[float | None, typer.Option(metavar="MS", help="Trace up to this time.")] = None,
    align_clocks: Annotated[
        bool, typer.Option("--align-clocks", help="Shift each host by its estimated clock offset.")
    ] = False,
) -> None:
    """Write msprof's CSV files, a trace for Perfetto, or the unified db.

    \b
    Examples:
      msprof-analyze convert run.inventory --to csv -o csv_folder
      msprof-analyze convert run.inventory --to trace -o run.json.gz --rank 0 --step 12
      msprof-analyze convert run.inventory --to db -o run.db
    """
    from .._convert.api import Conversion

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that the draft is removed.
    chosen = {"steps": numbers(step), "ranks": numbers(rank), "devices": numbers(device)}
    job = Conversion(
        to, user_path(output), force, chosen | {"start_ms": start_ms, "end_ms": end_ms}, align_clocks
    )
    job.check()
    inventory = open_path(path)
    with progress_bar("Converting") as progress:
        warnings = job.run(inventory, progress)
    report([printable(f"warning: {warning}") for warning in warnings], sys.stderr)
    report([printable(f"Wrote {output}")], sys.stdout)
    exit_if_partial(inventory)

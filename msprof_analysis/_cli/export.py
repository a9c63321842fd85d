"""`msprof-analyze export`."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from ..errors import CaptureWarning
from .boundary import ExitCode, silence_logs
from .numbers import numbers, numbers_option
from .progress import progress_bar
from .streams import emit, report
from .workers import JobsOption, SchedulerOption


def export(
    input: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A PROF_* directory under any name, a framework's folder around one, a folder of many, "
            "an exported .db, .csv or trace, a result of msprof op, or a .zip or .tar.gz of any of these.",
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Where to write. An inventory of the same capture there is updated, and any other needs "
            "--force.  [default: <input name>.inventory in the "
            "current directory, or beside the input if that directory is inside it]",
        ),
    ] = None,
    tables: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Export only these tables, separated by commas.  [default: all]"),
    ] = None,
    source: Annotated[
        str,
        typer.Option(
            metavar="auto|sqlite|db|raw|csv|trace",
            help="What to read the rows from; auto takes, for each profile, the first usable one.",
        ),
    ] = "auto",
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    rank: Annotated[
        list[str] | None, numbers_option("Export only these ranks. An existing inventory keeps the others.")
    ] = None,
    device: Annotated[
        list[str] | None, numbers_option("Export only these devices and their hosts, likewise.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 4 on any warning too.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the inventory even if it loses profiles, tables or rows.")
    ] = False,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print the inventory's path, its tables' rows and its manifest as JSON."),
    ] = False,
) -> None:
    """Export a capture to a Parquet inventory.

    The inventory is a folder with manifest.json and a subfolder for each table, which pandas, DuckDB
    and Polars read directly. The input is never changed. Exporting again does only what has changed,
    so an export that was killed resumes.

    \b
    Examples:
      msprof-analyze export PROF_000001_20260101000000123_ABCDEFGHIJKLMNOP
      msprof-analyze export all_ranks/ -o run.inventory --tables tasks

    \b
    Exit codes:
      0  done, perhaps with warnings about the capture
      2  wrong usage
      3  nothing could be done: unusable input or unwritable output
      4  partial: the manifest names what failed, and the rest is written
    """
    if scheduler is not None:
        silence_logs()
    with progress_bar("Exporting") as progress, warnings.catch_warnings():
        from .. import _api
        from .._api import display

        warnings.simplefilter("ignore", CaptureWarning)  # They are printed below.
        names = None if tables is None else tables.replace(",", " ").split()
        inventory = _api.export(
            input,
            output,
            tables=names,
            source=source,
            jobs=jobs,
            progress=progress,
            scheduler=scheduler,
            ranks=numbers(rank),
            devices=numbers(device),
            force=force,
        )

    view = _api.opened(inventory)
    manifest, shown = view.inventories[0].manifest, Path(output or os.path.relpath(inventory.path))
    report(display.problem_lines(view.stored_problems), sys.stderr)
    if as_json:
        stored = {key: own for key, own in inventory.manifest.items() if key not in ("checkpoint", "tables")}
        emit([json.dumps({"inventory": str(shown), "tables": inventory.tables, **stored}, indent=2) + "\n"])
    else:
        written = f"Wrote {display.headline(shown, manifest)}"
        report([written, *display.change_lines(manifest), *display.table_lines(manifest)], sys.stdout)
    if not inventory.complete or (strict and inventory.warnings):
        sys.exit(ExitCode.PARTIAL)

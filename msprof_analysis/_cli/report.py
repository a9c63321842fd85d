"""`msprof-analyze report`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.wording import printable, size
from . import streams
from .opening import ChipOption, PathArgument, exit_if_partial, open_path
from .selection import with_selection
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


@with_selection
def report(
    selection: "Selection",
    path: PathArgument,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE.html", help="An earlier report there is replaced."),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace the file, whatever it holds.")] = False,
    chip: ChipOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write one HTML page that works offline.

    Its findings, advice and tables link to a timeline of the device and the host. It also has the time by
    step, layer and module, and plots of memory and bandwidth. Exits 4 if a part of the input could not be
    read.
    """
    from .. import _report
    from .._analysis import check_chip
    from .._api import Inventory

    check_chip(chip)
    _report.report_file(output, force).check()  # Reading a capture can take minutes.
    with workers_for(jobs, scheduler):
        view = open_path(path, selection)
        written = _report.report(Inventory(view), output, force=force, chip=chip)
    streams.report([printable(f"Wrote {written} ({size(written.stat().st_size)})")], sys.stdout)
    exit_if_partial(view)

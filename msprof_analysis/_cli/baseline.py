"""`msprof-analyze baseline`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.wording import counted, printable
from .selection import with_selection
from .streams import report
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


@with_selection
def baseline(
    selection: "Selection",
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Reruns of one workload: inventories, or anything that export takes."
        ),
    ],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE.json", help="An earlier baseline there is replaced."),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace the file, whatever it holds.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write a small file to commit, for compare.

    Each PATH is a run or a suite of runs. Several PATHs are reruns, from which it learns how much each kernel
    varies. It refuses a run that is empty or partial, copies, and reruns that fail against each other.
    """
    from .. import _regression

    with workers_for(jobs, scheduler):
        written, runs, notes = _regression.write_baseline(paths, output, force, selection)
    report([printable(f"warning: {note}") for note in notes], sys.stderr)
    each = f" of each of {runs:,} labels" if runs > 1 else ""
    report([printable(f"Wrote {written} from {counted(len(paths), 'run')}{each}")], sys.stdout)

"""`msprof-analyze baseline`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.wording import counted, printable
from .selection import with_selection
from .streams import report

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
) -> None:
    """Write a small file to commit, for compare.

    Each PATH is one run, or the selection leaves one. From several it learns how much each kernel varies.
    An empty or partial run is refused.
    """
    from .. import _regression

    written, notes = _regression.write_baseline(paths, output, force, selection)
    report([printable(f"warning: {note}") for note in notes], sys.stderr)
    report([printable(f"Wrote {written} from {counted(len(paths), 'run')}")], sys.stdout)

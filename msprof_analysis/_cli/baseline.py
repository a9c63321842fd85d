"""`msprof-analyze baseline`."""

import sys
from typing import Annotated

import typer

from .._base.wording import counted, printable
from .streams import report


def baseline(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Runs of one workload: inventories, or anything that export takes."
        ),
    ],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE.json", help="An earlier baseline there is replaced."),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace the file, whatever it holds.")] = False,
) -> None:
    """Write a small file to commit, for compare.

    From several runs it learns how much each kernel varies. An empty or partial run is refused.
    """
    from .. import _regression

    written = _regression.baseline(paths, output, force=force)
    report([printable(f"Wrote {written} from {counted(len(paths), 'run')}")], sys.stdout)

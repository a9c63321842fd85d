"""What the commands that read a PATH share."""

import sys
import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import CaptureWarning
from .boundary import ExitCode
from .progress import progress_bar
from .streams import report

if TYPE_CHECKING:
    from .._view import Selection, View

PathArgument = Annotated[
    str, typer.Argument(metavar="PATH", help="An inventory, or anything that export takes.")
]
ChipOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The variant, such as 910B4. It gives the memory's bandwidth, and what the capture lacks.",
    ),
]


def open_path(path: str, selection: "Selection", show_problems: bool = True) -> "View":
    """The selected part of an inventory. A capture is exported to a temporary folder first."""
    from .._api import opened
    from .._api.display import problem_lines

    warnings.simplefilter("ignore", CaptureWarning)  # The command prints them itself.
    with progress_bar("Reading") as progress:
        view = opened(path, progress).select(selection)
    if show_problems:
        report(problem_lines([*view.stored_problems, *view.selection_problems]), sys.stderr)
    return view


def exit_if_partial(view: "View") -> None:
    if not view.is_complete:
        sys.exit(ExitCode.PARTIAL)

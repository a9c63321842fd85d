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
    from .._api import Inventory

PathArgument = Annotated[
    str, typer.Argument(metavar="PATH", help="An inventory, or anything that export takes.")
]


def open_path(path: str, show_messages: bool = True) -> "Inventory":
    """A capture is exported to a temporary folder first."""
    from .. import _api
    from .._storage import display

    warnings.simplefilter("ignore", CaptureWarning)  # The command prints them itself.
    with progress_bar("Reading") as progress:
        inventory = _api.opened(path, progress)
    if show_messages:
        report(display.message_lines(inventory._manifest), sys.stderr)
    return inventory


def exit_if_partial(inventory: "Inventory") -> None:
    if not inventory.complete:
        sys.exit(ExitCode.PARTIAL)

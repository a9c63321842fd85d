"""`msprof-analyze summary`."""

import json
from typing import Annotated

import typer

from .opening import PathArgument, exit_if_partial, open_path
from .streams import emit


def summary(
    path: PathArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print the data as JSON.")] = False,
) -> None:
    """Say where the time goes, and why.

    Prints one screen: the main finding, the time of each device, the largest kernels, and what the capture
    lacks. Exits 4 if a part of the input could not be read.
    """
    from .. import _summary

    inventory = open_path(path, show_messages=False)
    result = _summary.summary(inventory)
    emit([(json.dumps(result.to_dict(), indent=2) if as_json else repr(result)) + "\n"])
    exit_if_partial(inventory)

"""`msprof-analyze summary`."""

import json
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from .opening import PathArgument, exit_if_partial, open_path
from .selection import with_selection
from .streams import emit
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


class Grouping(str, Enum):
    KERNEL = "kernel"
    NAME = "name"
    TYPE = "type"
    SHAPE = "shape"
    OPERATOR = "operator"
    MODULE = "module"
    LAYER = "layer"


@with_selection
def summary(
    selection: "Selection",
    path: PathArgument,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Rows in the table of kernel time.", show_default="5"),
    ] = None,
    by: Annotated[
        Grouping,
        typer.Option(
            case_sensitive=False,
            help="How that table is grouped; kernel is by name, with a graph's nodes by type.",
        ),
    ] = Grouping.KERNEL,
    as_json: Annotated[bool, typer.Option("--json", help="Print the data as JSON.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Say where the time goes, and why.

    Prints one screen: the main finding, the time of each device, the largest kernels, and what the capture
    lacks. Of several runs, each gets a row. Exits 4 if a part of the input could not be read.
    """
    from .. import _summary

    with workers_for(jobs, scheduler):
        view = open_path(path, selection, show_problems=False)
        result = _summary.Summary(view, top, by.value)
    emit([(json.dumps(result.to_dict(), indent=2) if as_json else repr(result)) + "\n"])
    exit_if_partial(view)

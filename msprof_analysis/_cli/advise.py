"""`msprof-analyze advise`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from .opening import ChipOption, PathArgument, exit_if_partial, open_path
from .selection import with_selection
from .streams import emit
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


@with_selection
def advise(
    selection: "Selection",
    path: PathArgument,
    chip: ChipOption = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Pieces of advice in full.", show_default="one screen"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the data as JSON.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Say what to change, and how much of the step it would save.

    Prints one screen, the largest gain first. Gains are estimates, from replaying the step with each fix
    made. Of several runs, each gets a row. Exits 4 if a part of the input could not be read.
    """
    from .. import _advice
    from .._analysis import check_chip

    check_chip(chip)  # Reading a capture can take minutes.
    with workers_for(jobs, scheduler):
        view = open_path(path, selection, show_problems=False)
        result = _advice.Advice(view, chip, top)
    emit([(json.dumps(result.to_dict(), indent=2) if as_json else repr(result)) + "\n"])
    exit_if_partial(view)

"""The options that say where a command does its work."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Annotated

import typer

from .boundary import silence_logs
from .progress import progress_bar

JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", help="Use at most N cores.  [default: all]")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, which shares the file system."),
]


def workers_for(
    jobs: int | None, scheduler: str | None, with_bar: bool = True
) -> AbstractContextManager[object]:
    """Without `with_bar`, the command shows its progress itself."""
    from .._workers import working

    if scheduler is not None:
        silence_logs()
    return working(jobs, scheduler, partial(progress_bar, "Analysing") if with_bar else None)

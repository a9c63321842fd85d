"""A progress bar on a terminal, and none in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from .._base.progress import Progress

_SECONDS_TO_JUDGE = 0.5


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (label, progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[left]}")
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task, estimate = bar.add_task(label, total=1, left=""), TimeLeft()
        yield lambda share: bar.update(task, completed=share, left=estimate.at(time.monotonic(), share))


class TimeLeft:
    """By the mean speed since the first report. Rich looks at the last 30 s, in which no rank may end."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def at(self, now: float, share: float) -> str:
        began, first_share = self._first = self._first or (now, share)
        if now - began < _SECONDS_TO_JUDGE or share <= first_share:
            return ""
        return f"{timedelta(seconds=round((1 - share) * (now - began) / (share - first_share)))} left"

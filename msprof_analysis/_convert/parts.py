"""The profiles or ranks of a conversion, written side by side."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from .._base.progress import Progress, Warn
from .._view import Profile
from .._workers import Task, working

Write = Callable[[Profile, Warn, Progress], int]
"""It returns the number of rows or events."""


class Written(NamedTuple):
    rows: int
    warnings: list[str]


def part(profile: Profile, write: Write, prefix: str = "") -> Task[Written]:
    """`prefix` goes before its warnings."""
    return profile.task(partial(_write, write, prefix))


def write_all(parts: Sequence[Task[Written]], warn: Warn, progress: Progress) -> int:
    with working() as workers:
        results = workers.results(parts, progress)
    for message in (message for own in results for message in own.warnings):
        warn(message)
    return sum(own.rows for own in results)


def _write(write: Write, prefix: str, profile: Profile, progress: Progress) -> Written:
    warnings: list[str] = []
    rows = write(profile, warnings.append, progress)
    return Written(rows, [prefix + message for message in warnings])

"""Work on many runs. Either the runs go side by side, or the ranks of each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from .._workers import Task, working
from .run import Run

T = TypeVar("T")


def map_runs(analyse: Callable[[Run], T], runs: Sequence[Run]) -> list[T]:
    """The result for each run. From another process, it holds copies of what it refers to."""
    return side_by_side([(partial(analyse, run), [run]) for run in runs])


def side_by_side(calls: Sequence[tuple[Callable[[], T], Sequence[Run]]]) -> list[T]:
    """The result of each call, which is given with the runs that it reads."""
    if len(calls) < 2 or any(len(run.readers) > len(calls) for _, runs in calls for run in runs):
        return [call() for call, _ in calls]
    with working() as workers:
        return workers.results([_task(*own) for own in calls])


def _task(call: Callable[[], T], runs: Sequence[Run]) -> Task[T]:
    readers = [reader for run in runs for reader in run.readers]
    return Task(
        " and ".join(f"run {run.label}" for run in runs),
        lambda _: call(),
        sum(own.cost.seconds for own in readers),
        sum(max(own.cost.memory_bytes for own in run.readers) for run in runs),
    )

"""Deciding where tasks run, and how many at once."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .._base import machine
from .._base.progress import Meter, Progress
from .._base.threads import MOST_THREADS, check_jobs
from ..errors import ClusterError, UsageError
from .task import Lost, Task

if TYPE_CHECKING:
    from .cluster import Cluster
    from .processes import Processes

T = TypeVar("T")
Bar = Callable[[], AbstractContextManager[Progress | None]]
"""Shows the progress of work whose caller does not."""

START_SECONDS = 0.6
"""What a new process spends on its imports. It is started only for at least as much work."""
_HANDOVER_SECONDS, _SECONDS_FOR_A_BAR = 0.02, 1.0
_PROCESS_BYTES = 150 * 2**20
_SHARE_OF_MEMORY = 0.8
_JOBS_VARIABLE = "MSPROF_ANALYSIS_JOBS"

_current: ContextVar["Workers | None"] = ContextVar("workers", default=None)


class Workers:
    def __init__(
        self,
        jobs: int | None,
        cluster: "Cluster | None" = None,
        bar: Bar | None = None,
        is_alone: bool = False,
    ) -> None:
        self._given_jobs, self._cluster, self._bar, self._is_alone = jobs, cluster, bar, is_alone
        self._processes: Processes | None = None

    @cached_property
    def _jobs(self) -> int:
        return int(self._given_jobs or machine.usable_cores())

    @property
    def threads(self) -> int:
        """For work that stays in this process."""
        return min(self._jobs, MOST_THREADS)

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    def check(self, *readable: Path, writable: Path | None = None) -> None:
        """Raises `ClusterError` unless every worker sees these."""
        if self._cluster:
            self._cluster.check(readable, writable)

    def prepare(self, module: str, count: int, seconds: float) -> None:
        """Start the processes for so many tasks early, so that they import `module` meanwhile."""
        if (processes := self._process_count(count, seconds, 0)) > 1:
            self._pool().resize(max(processes, len(self._pool())), module)

    def would_spread(self, tasks: Sequence[Task[Any]]) -> bool:
        """Whether `run` would take them out of this process."""
        return self.is_cluster or self._processes_for(tasks) > 1

    def run(
        self,
        tasks: Sequence[Task[T]],
        finished: Callable[[int, T | Lost], None],
        progress: Progress | None = None,
    ) -> None:
        """Run them in other processes, and tell `finished` of each by its position. An error stops all."""
        listener = _Listener(Meter([task.seconds for task in tasks], progress), finished)
        if self._cluster:
            self._cluster.run(tasks, listener)
            return
        (pool := self._pool()).resize(count := max(self._processes_for(tasks), 1))
        for position in pool.run(tasks, min(self._jobs // count, self.threads), listener):
            listener.finished(position, tasks[position].call(partial(listener.advanced, position)))

    def results(self, tasks: Sequence[Task[T]], progress: Progress | None = None) -> list[T]:
        """Returns them in order, from wherever that is fastest."""
        is_long = len(tasks) > 1 and sum(task.seconds for task in tasks) > _SECONDS_FOR_A_BAR
        with self._bar() if self._bar and is_long and not progress else nullcontext(progress) as advance:
            return self._results(tasks, advance)

    def close(self) -> None:
        if self._processes:
            self._processes.resize(0)

    def _results(self, tasks: Sequence[Task[T]], progress: Progress | None) -> list[T]:
        if len(tasks) < 2 or not self.would_spread(tasks):
            meter = Meter([task.seconds for task in tasks], progress)
            return [_call_here(task, partial(meter.update, position)) for position, task in enumerate(tasks)]
        found: dict[int, T | Lost] = {}
        self.run(tasks, found.__setitem__, progress)
        return [self._recovered(task, found[position]) for position, task in enumerate(tasks)]

    def _recovered(self, task: Task[T], result: T | Lost) -> T:
        if isinstance(result, Lost) and self._cluster:  # Dask blames a worker's death on all that it held.
            again: dict[int, T | Lost] = {}
            self.run([task], again.__setitem__)
            result = again[0]
        if isinstance(result, Lost):
            raise ClusterError(f"{task.name}: {result.reason}")
        return result

    def _pool(self) -> "Processes":
        from .processes import Processes  # Most commands need none.

        if self._processes is None:
            self._processes = Processes()
        return self._processes

    def _processes_for(self, tasks: Sequence[Task[Any]]) -> int:
        largest = max((task.memory_bytes for task in tasks), default=0)
        return self._process_count(len(tasks), sum(task.seconds for task in tasks), largest)

    def _process_count(self, tasks: int, seconds: float, memory_bytes: int) -> int:
        if tasks < 2 or self._is_alone or self._cluster:
            return 0
        running = len(self._processes or ())
        paid_for = max(seconds / START_SECONDS, min(running, seconds / _HANDOVER_SECONDS))
        if (count := min(tasks, self._jobs, int(paid_for))) < 2:
            return 0
        room = machine.available_bytes() * _SHARE_OF_MEMORY + running * _PROCESS_BYTES
        return min(count, int(room / (_PROCESS_BYTES + memory_bytes)))


def _call_here(task: Task[T], progress: Progress) -> T:
    result = task.call(progress)
    progress(1.0)
    return result


class _Listener:
    def __init__(self, meter: Meter, finished: Callable[[int, Any], None]) -> None:
        self._meter, self._finished = meter, finished

    def advanced(self, position: int, share: float) -> None:
        self._meter.update(position, share)

    def finished(self, position: int, result: Any) -> None:
        self._finished(position, result)
        self._meter.update(position, 1.0)


@contextmanager
def working(
    jobs: int | None = None, scheduler: str | None = None, bar: Bar | None = None
) -> Iterator[Workers]:
    """Yields the workers for all that is done within. Without arguments, those of an enclosing block."""
    check_jobs(jobs)
    if jobs is None and scheduler is None and (outer := _current.get()):
        yield outer
        return
    jobs = jobs or _jobs_from_environment()
    with ExitStack() as resources:
        cluster = None
        if scheduler is not None:
            from .cluster import connected

            cluster = resources.enter_context(connected(scheduler, partial(working_alone, 1)))
        yield resources.enter_context(_as_current(Workers(jobs, cluster, bar)))


def _jobs_from_environment() -> int | None:
    if not (text := os.environ.get(_JOBS_VARIABLE, "").strip()):
        return None
    if not re.fullmatch("0*[1-9][0-9]{0,5}", text):
        raise UsageError(f"{_JOBS_VARIABLE} must be at least 1, and a whole number, not {text!r}")
    return int(text)


def current_threads() -> int:
    """How many the caller may use, here and now."""
    with working() as workers:
        return workers.threads


def working_alone(threads: int) -> AbstractContextManager[Workers]:
    """For a task: it starts no processes of its own."""
    return _as_current(Workers(threads, is_alone=True))


@contextmanager
def _as_current(workers: Workers) -> Iterator[Workers]:
    token = _current.set(workers)
    try:
        yield workers
    finally:
        _current.reset(token)
        workers.close()

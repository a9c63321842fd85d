"""Tasks on a Dask cluster, whose workers have this package and share the file system."""

import asyncio
import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from .._base.code_digest import code_version
from .._base.progress import Progress
from .._base.wording import listed
from ..errors import ClusterError, UsageError
from .task import Listener, Lost, Task

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS, FIRST_WORKER_SECONDS, NO_WORKER_SECONDS = 10, 60, 300
PAUSED_SECONDS = 60
_LEAST_IN_FLIGHT = 64
_AGAIN = "run the command again to resume"

Surroundings = Callable[[], AbstractContextManager[object]]


def _run_on_worker(
    call: Callable[[Progress], Any], surroundings: Surroundings, version: str, places: list[str]
) -> Any:
    # It may have joined after the check at the start.
    if code_version() != version:
        return Lost(f"a worker runs version {code_version()}, and this command {version}")
    if unseen := [place for place in places if not os.path.exists(place)]:
        return Lost(f"a worker cannot see {listed(unseen)}")
    with surroundings():
        return call(lambda _: None)


def _probe() -> Callable[[list[str], str | None], tuple[str, list[str]]]:
    # Nested, so that it is sent as code and runs where this package is absent or different.
    def probe(readable: list[str], token: str | None) -> tuple[str, list[str]]:
        import importlib
        import os

        try:
            version = importlib.import_module("msprof_analysis._base.code_digest").code_version()
        except Exception as error:
            version = f"not in working order ({error})"
        unseen = [f"cannot read {path}" for path in readable if not os.access(path, os.R_OK)]
        if token and not (os.path.exists(token) and os.access(os.path.dirname(token), os.W_OK)):
            unseen.append(f"cannot write to {os.path.dirname(token)}")
        return version, unseen

    return probe


class Cluster:
    def __init__(self, client: "Client", address: str, surroundings: Surroundings) -> None:
        self._client: Any = client
        self._address, self._surroundings = address, surroundings
        self._places: list[str] = []

    def check(self, readable: Sequence[Path], writable: Path | None) -> None:
        self._places = [os.path.abspath(path) for path in (*readable, *filter(None, [writable]))]
        # A folder of the same name on the worker's own disk would not have it.
        token = writable and writable.absolute() / f"{secrets.token_hex(8)}.token"
        with self._scheduler_errors(), _existing(token):
            try:
                self._client.wait_for_workers(1, FIRST_WORKER_SECONDS)
            except (TimeoutError, asyncio.TimeoutError) as error:
                raise ClusterError(f"{self._address}: no worker within {FIRST_WORKER_SECONDS} s") from error
            paths = self._places[: len(readable)]
            answers = self._client.run(_probe(), paths, token and str(token), on_error="ignore")
        problems = []
        for worker, (version, unseen) in sorted(answers.items()):
            if version != code_version():
                unseen.append(f"has msprof-analysis {version}, but this command has {code_version()}")
            problems += [f"worker {worker} {problem}" for problem in unseen]
        if problems:
            raise ClusterError(
                f"{listed(problems, 3)}; all workers need the same install and a shared file system, "
                "on which TMPDIR must lie too unless a capture is exported first"
            )

    def run(self, tasks: Sequence[Task[Any]], listener: Listener) -> None:
        waiting, most = deque(enumerate(tasks)), _LEAST_IN_FLIGHT
        running: dict[Any, int] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        with self._scheduler_errors():
            while waiting or running:
                # The scheduler gets no more than it can start soon, so its memory does not grow with the job.
                if waiting and len(running) <= most // 2:
                    most = max(_LEAST_IN_FLIGHT, 4 * sum(self._client.nthreads().values()))
                    while waiting and len(running) < most:
                        position, task = waiting.popleft()
                        running[future := self._submit(task)] = position
                        future.add_done_callback(finished.put)
                future = self._next(finished)
                listener.finished(running.pop(future), _result(future))

    def _submit(self, task: Task[Any]) -> Any:
        # As one callable, since Dask would search lists and tuples for tasks and rebuild them.
        call = partial(_run_on_worker, task.call, self._surroundings, code_version(), self._places)
        return self._client.submit(call, key=f"msprof-{secrets.token_hex(16)}")

    @contextmanager
    def _scheduler_errors(self) -> Iterator[None]:
        from distributed.comm.core import CommClosedError

        try:
            yield
        except (CancelledError, asyncio.CancelledError, CommClosedError, ConnectionError) as error:
            raise ClusterError(f"{self._address}: the scheduler was lost; {_AGAIN}") from error

    def _next(self, finished: SimpleQueue[Any]) -> Any:
        last_worker_seen = last_work_seen = time.monotonic()
        while True:
            with suppress(Empty):
                return finished.get(timeout=2)
            if self._client.nthreads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > NO_WORKER_SECONDS:
                raise ClusterError(f"{self._address}: no worker is left; {_AGAIN}")
            if not self._client.run_on_scheduler(_all_paused()):
                last_work_seen = time.monotonic()
            elif time.monotonic() - last_work_seen > PAUSED_SECONDS:
                raise ClusterError(
                    f"{self._address}: Dask has paused every worker for lack of memory; "
                    f"restart them with a higher --memory-limit; {_AGAIN}"
                )


def _all_paused() -> Callable[[Any], bool]:
    # Nested, since the scheduler needs no install of this package.
    def all_paused(dask_scheduler: Any) -> bool:
        workers = dask_scheduler.workers.values()
        # A paused worker still finishes the unit that it has begun.
        return bool(workers) and all(own.status.name == "paused" and not own.executing for own in workers)

    return all_paused


def _result(future: Any) -> Any:
    """After a lost worker, Dask has already tried again."""
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Lost("each worker that took it died")


@contextmanager
def _existing(file: Path | None) -> Iterator[None]:
    if file:
        file.touch()
    try:
        yield
    finally:
        if file:
            file.unlink(missing_ok=True)


@contextmanager
def connected(address: str, surroundings: Surroundings) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError('--scheduler needs Dask: pip install "msprof-analysis[cluster]"') from error
    if not address.strip():  # Dask would start a cluster of its own.
        raise UsageError("the scheduler's address is empty")
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ClusterError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client:
        yield Cluster(client, address, surroundings)

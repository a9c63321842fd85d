"""Work units on a Dask cluster. Workers write their own files, and send back only counts."""

import asyncio
import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.problems import failure
from .._base.progress import Progress
from .._base.threads import Threads
from .._base.wording import listed
from .._processors.alignment import aligned_recipe
from .._tables.model import Table
from ..errors import ClusterError, OutputError, UsageError
from .checkpoint import Checkpoint
from .execute import Outcome, Result, execute, outcome_of
from .fingerprints import code_version
from .plan import Unit
from .workers import file_sink

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS, FIRST_WORKER_SECONDS, NO_WORKER_SECONDS = 10, 60, 300
PAUSED_SECONDS = 60
_LEAST_IN_FLIGHT = 64


class _Parcel(NamedTuple):
    """A unit on its way. Its recipe holds closures, so the worker looks that up by the table."""

    unit: dict[str, Any]
    table: Table
    path: Path


def _run_on_worker(parcels: list[_Parcel], version: str, target: Path) -> list[Result]:
    if code_version() != version:  # It joined after the check at the start.
        raise ClusterError(f"a worker runs version {code_version()}, and this export {version}")
    units, paths = [], {}
    for parcel in parcels:
        recipe = aligned_recipe(parcel.unit["profile"], parcel.unit["store"], parcel.table.name)
        assert recipe
        units.append(unit := Unit(**parcel.unit, recipe=replace(recipe, table=parcel.table)))
        paths[unit.file_name] = parcel.path
    if not all(path.exists() for path in (units[0].store.location, parcels[0].path.parent)):
        raise ClusterError(f"a worker cannot see {units[0].store.location} or {target}")
    outcomes = execute(units, file_sink(lambda unit: paths[unit.file_name], target), Threads(1), None)
    return [result for _, result in outcomes]


def _probe() -> Callable[[str, str], tuple[str, list[str]]]:
    # Nested, so that it is sent as code and runs where this package is absent or different.
    def probe(root: str, token: str) -> tuple[str, list[str]]:
        import importlib
        import os

        try:
            version = importlib.import_module("msprof_analysis._export.fingerprints").code_version()
        except Exception as error:
            version = f"not in working order ({error})"
        unseen = [] if os.access(root, os.R_OK) else [f"cannot read {root}"]
        if not (os.path.exists(token) and os.access(os.path.dirname(token), os.W_OK)):
            unseen.append(f"cannot write to {os.path.dirname(token)}")
        return version, unseen

    return probe


class Cluster:
    def __init__(self, client: "Client", address: str) -> None:
        self._client: Any = client
        self._address = address

    def check(self, root: Path, folder: Path) -> None:
        try:
            self._client.wait_for_workers(1, FIRST_WORKER_SECONDS)
        except (TimeoutError, asyncio.TimeoutError) as error:
            raise ClusterError(f"{self._address}: no worker within {FIRST_WORKER_SECONDS} s") from error
        # A folder of the same name on the worker's own disk would not have it.
        (token := folder / f"{secrets.token_hex(8)}.token").touch()
        problems = []
        for worker, (version, unseen) in sorted(
            self._client.run(_probe(), str(root), str(token), on_error="ignore").items()
        ):
            if version != code_version():
                unseen.append(f"has msprof-analysis {version}, but this export has {code_version()}")
            problems += [f"worker {worker} {problem}" for problem in unseen]
        if problems:
            raise ClusterError(
                f"{listed(problems, 3)}; all workers need the same install and a shared file system"
            )

    def run(self, units: list[Unit], checkpoint: Checkpoint, progress: Progress | None) -> None:
        from distributed.comm.core import CommClosedError

        try:
            self._run(units, checkpoint, progress)
        except (CancelledError, asyncio.CancelledError, CommClosedError, ConnectionError) as error:
            raise ClusterError(f"{self._address}: the scheduler was lost; export again to resume") from error

    def _run(self, units: list[Unit], checkpoint: Checkpoint, progress: Progress | None) -> None:
        done = itertools.count(1)

        def finish(outcome: Outcome) -> None:
            checkpoint.finish(outcome)
            if progress:
                progress(next(done) / len(units))

        suspects: list[Unit] = []
        for group, future in self._completed(_groups(units), checkpoint):
            if isinstance(outcomes := _outcomes(future, group), str):
                suspects += group
            else:
                for outcome in outcomes:
                    finish(outcome)
        # Dask blames a worker's death on all that it held. Only alone does a unit show that it was the cause.
        for unit in suspects:
            [(group, future)] = self._completed([[unit]], checkpoint)
            if isinstance(outcomes := _outcomes(future, group), str):
                failed = failure(unit.place, f"failed on the cluster ({outcomes})")
                outcomes = [outcome_of(unit, Result(problems=[failed]))]
            finish(outcomes[0])

    def _completed(
        self, groups: Iterable[list[Unit]], checkpoint: Checkpoint
    ) -> Iterator[tuple[list[Unit], Any]]:
        waiting, most = deque(groups), _LEAST_IN_FLIGHT
        running: dict[Any, list[Unit]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        while waiting or running:
            # The scheduler gets no more than it can start soon, so its memory does not grow with the job.
            if waiting and len(running) <= most // 2:
                most = max(_LEAST_IN_FLIGHT, 4 * sum(self._client.nthreads().values()))
                while waiting and len(running) < most:
                    group = waiting.popleft()
                    running[future := self._submit(group, checkpoint)] = group
                    future.add_done_callback(finished.put)
            future = self._next(finished)
            yield running.pop(future), future

    def _submit(self, group: list[Unit], checkpoint: Checkpoint) -> Any:
        parcels = [
            _Parcel(
                {name: value for name, value in vars(unit).items() if name != "recipe"},
                unit.recipe.table,
                checkpoint.path(unit),
            )
            for unit in group
        ]
        # As one callable, since Dask would search lists and tuples for tasks and rebuild them.
        call = partial(_run_on_worker, parcels, code_version(), checkpoint.target.absolute())
        return self._client.submit(call, key=f"export-{secrets.token_hex(16)}")

    def _next(self, finished: SimpleQueue[Any]) -> Any:
        last_worker_seen = last_work_seen = time.monotonic()
        while True:
            with suppress(Empty):
                return finished.get(timeout=2)
            if self._client.nthreads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > NO_WORKER_SECONDS:
                raise ClusterError(f"{self._address}: no worker is left; export again to resume")
            if not self._client.run_on_scheduler(_all_paused()):
                last_work_seen = time.monotonic()
            elif time.monotonic() - last_work_seen > PAUSED_SECONDS:
                raise ClusterError(
                    f"{self._address}: Dask has paused every worker for lack of memory; "
                    "restart them with a higher --memory-limit, and export again to resume"
                )


def _all_paused() -> Callable[[Any], bool]:
    # Nested, since the scheduler needs no install of this package.
    def all_paused(dask_scheduler: Any) -> bool:
        workers = dask_scheduler.workers.values()
        # A paused worker still finishes the unit that it has begun.
        return bool(workers) and all(own.status.name == "paused" and not own.executing for own in workers)

    return all_paused


def _outcomes(future: Any, group: list[Unit]) -> list[Outcome] | str:
    """Returns them, or why there are none. After a lost worker, Dask has already tried again."""
    try:
        return [Outcome(unit, result) for unit, result in zip(group, future.result(), strict=True)]
    except (OutputError, CancelledError, OSError):
        raise
    except Exception as error:
        return "each worker that took it died" if type(error).__name__ == "KilledWorker" else str(error)


def _groups(units: list[Unit]) -> Iterator[list[Unit]]:
    """Yields the units that go to one worker together, since they share what a store decodes."""
    groups: dict[object, list[Unit]] = {}
    for unit in units:
        store = unit.profile.main_store if unit.profile.main_store.decodes_whole else unit.store
        groups.setdefault(store.key if store.decodes_whole else unit.file_name, []).append(unit)
    yield from groups.values()


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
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
        yield Cluster(client, address)

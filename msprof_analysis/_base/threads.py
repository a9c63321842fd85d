"""The threads of one export or conversion: some run work units, and as many work ahead for them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed, wait
from numbers import Integral
from typing import TypeVar

from ..errors import UsageError

A = TypeVar("A")
R = TypeVar("R")

# Each holds a few batches, and all share Python's lock, so hundreds would gain nothing.
MOST_THREADS = 8
# More readers than this outrun the one thread that converts and writes their batches.
_MOST_READ_AHEAD = 3


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and int(jobs) >= 1):
        raise UsageError(f"jobs must be at least 1, and a whole number, not {jobs!r}")


class Threads:
    """Good for one call of `run_all`. SQLite, Arrow and NumPy release the GIL."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._readers = ThreadPoolExecutor(2 * self._jobs, "read")  # Some wait for what another is reading.
        self._stopping = threading.Event()

    def run_all(self, run: Callable[[A], R], items: Iterable[A]) -> list[R]:
        """Results in order. After an error or Ctrl-C, the other items stop at their next batch."""
        if self._jobs == 1:
            return [*map(run, items)]
        workers = ThreadPoolExecutor(self._jobs, "unit")
        try:
            futures = [workers.submit(run, item) for item in items]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            self._stopping.set()
            workers.shutdown(cancel_futures=True)
            self._readers.shutdown(cancel_futures=True)

    def read_ahead(self, read: Callable[[A], R], items: Sequence[A] | Iterator[A]) -> Iterator[R]:
        """Like `map`, but the next few results are prepared while the caller uses one."""
        is_alone = self._jobs == 1 or (isinstance(items, Sequence) and len(items) == 1)
        depth = min(self._jobs, _MOST_READ_AHEAD)
        pending: deque[Future[R]] = deque()
        try:
            for item in items:
                if self._stopping.is_set():
                    raise CancelledError
                if is_alone:
                    yield read(item)
                    continue
                pending.append(self._readers.submit(read, item))
                if len(pending) > depth:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])

"""Worker processes on this machine.

They are plain subprocesses. Those of `multiprocessing` cannot be started by a daemon, run a script without
a main guard again, and outlive a parent that is killed.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, cast

import cloudpickle

from .task import Listener, Lost, Task

# Ctrl-C reaches all processes of a terminal, but it is the parent that ends them.
_START = f"""
import sys
_, inbox, outbox, scratch, module, *sys.path[:] = sys.argv
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from multiprocessing.connection import Connection
from {__package__}.child import serve
serve(Connection(int(inbox)), Connection(int(outbox)), scratch, module)
"""
# Otherwise each process starts threads for every core.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
START_LIMIT_SECONDS = 120


class Message(Enum):
    READY = auto()
    PROGRESS = auto()
    RESULT = auto()
    ERROR = auto()
    DIED = auto()


class _Child:
    def __init__(self, module: str) -> None:
        self.is_ready = False
        self.position: int | None = None
        """Of the task that it is running."""
        (inbox, self._tasks), (self.messages, outbox) = Pipe(duplex=False), Pipe(duplex=False)
        self._scratch = tempfile.mkdtemp(prefix="msprof-analysis-")
        ends = inbox.fileno(), outbox.fileno()
        arguments = [*map(str, ends), self._scratch, module, *map(str, sys.path)]
        try:
            with inbox, outbox:
                self._process = subprocess.Popen(
                    [sys.executable or "", "-c", _START, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=None if os.environ.get("MSPROF_ANALYSIS_DEBUG") else subprocess.DEVNULL,
                    pass_fds=ends,
                    env=os.environ | _ENVIRONMENT | {"TMPDIR": self._scratch},
                )
        except BaseException:
            os.rmdir(self._scratch)
            raise

    def begin(self, position: int, task: Task[Any], threads: int) -> None:
        self.position, data = position, cloudpickle.dumps((task.call, threads))
        with suppress(BrokenPipeError):  # Its death shows when it is next listened to.
            self._tasks.send_bytes(data)

    def receive(self) -> tuple[Message, Any]:
        try:
            data = self.messages.recv_bytes()
        except (EOFError, OSError):
            return Message.DIED, None
        return cast(tuple[Message, Any], pickle.loads(data))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> int:
        """Returns its exit code."""
        self.kill()
        code = self._process.wait()
        self._tasks.close()
        self.messages.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        return code


class Processes:
    """They are kept from one `run` to the next, until `resize` ends them."""

    def __init__(self) -> None:
        self._children: list[_Child] = []

    def __len__(self) -> int:
        return len(self._children)

    def resize(self, count: int, module: str = __name__) -> None:
        """New ones import `module` first. If the system refuses some, there are fewer."""
        self._close(self._children[count:])
        with suppress(OSError):
            while len(self._children) < count and not getattr(sys, "frozen", False):
                self._children.append(_Child(module))

    def run(self, tasks: Sequence[Task[Any]], threads: int, listener: Listener) -> list[int]:
        """Returns the positions of the tasks that were left because no process would start."""
        waiting = deque(range(len(tasks)))
        try:
            lost = self._run(tasks, waiting, threads, listener)
            if lost and not waiting:
                # Probably for lack of memory, so each gets the machine to itself.
                self.resize(0)
                self.resize(1)
                waiting.extend(lost)
                for position, code in self._run(tasks, waiting, threads, listener).items():
                    listener.finished(position, Lost(_cause_of_death(code)))
                lost = {}
        except BaseException:
            self.resize(0)  # They must have stopped writing before the caller cleans up.
            raise
        return [*waiting, *lost]

    def _run(
        self, tasks: Sequence[Task[Any]], waiting: deque[int], threads: int, listener: Listener
    ) -> dict[int, int]:
        """Returns the exit code for each task that took its process with it."""
        lost: dict[int, int] = {}

        def occupy() -> None:
            for child in self._children:
                if waiting and child.is_ready and child.position is None:
                    child.begin(position := waiting.popleft(), tasks[position], threads)

        occupy()
        while (waiting and self._children) or any(own.position is not None for own in self._children):
            speaking = cast(
                list[Connection], wait([own.messages for own in self._children], START_LIMIT_SECONDS)
            )
            if not speaking:  # An embedding program may have started itself, and not Python.
                self._close([own for own in self._children if not own.is_ready])
            for child in [own for own in self._children if own.messages in speaking]:
                (kind, value), position = child.receive(), child.position
                if kind is Message.READY:
                    child.is_ready = True
                elif kind is Message.DIED:
                    [code] = self._close([child])
                    if position is not None:
                        lost[position] = code
                        self.resize(len(self) + 1)
                elif kind is Message.ERROR:
                    raise value[0] from RuntimeError(f"in a worker process:\n{value[1]}")
                elif kind is Message.RESULT:
                    child.position = None
                occupy()  # First, so that it works while its result is dealt with.
                if position is not None and kind is Message.RESULT:
                    listener.finished(position, value)
                elif position is not None and kind is Message.PROGRESS:
                    listener.advanced(position, value)
        return lost

    def _close(self, children: list[_Child]) -> list[int]:
        for child in children:
            child.kill()
        codes = [child.close() for child in children]
        self._children = [own for own in self._children if own not in children]
        return codes


def _cause_of_death(code: int) -> str:
    how = "was killed, probably for lack of memory" if code == -signal.SIGKILL else f"ended with code {code}"
    return f"each worker process that took it {how}"

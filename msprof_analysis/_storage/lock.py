"""One writer for each target."""

import fcntl
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import OutputError

_BEAT_SECONDS, _STALE_SECONDS = 5, 120


@contextmanager
def locked(folder: Path, target: Path) -> Iterator[Path]:
    """Yields a file that exists for as long as this is the only writer."""
    path = folder / "lock"
    busy = OutputError(f"{target}: another export is writing it")
    with path.open("ab") as file, ExitStack() as held:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The kernel releases it if the process dies.
            # The last holder may have removed this file between our open and our lock.
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise busy
        except (BlockingIOError, FileNotFoundError):
            raise busy from None
        except OSError:  # The file system has no locks.
            proof = held.enter_context(_claimed(folder, busy))
        else:
            proof = path
        held.callback(path.unlink, missing_ok=True)
        yield proof


@contextmanager
def _claimed(folder: Path, busy: OutputError) -> Iterator[Path]:
    """Each writer puts down its claim before it looks for others, so two can never both go on."""
    own, done = folder / f"writer.{secrets.token_hex(4)}.{os.getpid()}.{_pid_scope()}", threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(OSError):
                os.utime(own)

    try:
        own.touch()
        now = own.stat().st_mtime  # By the file system's clock, since those of hosts differ.
        for other in set(folder.glob("writer.*")) - {own}:
            with suppress(FileNotFoundError):
                if now - other.stat().st_mtime < _STALE_SECONDS and not _has_died(other):
                    raise busy
                other.unlink()
        threading.Thread(target=beat, daemon=True).start()
        yield own
    finally:
        done.set()
        own.unlink(missing_ok=True)


def _pid_scope() -> str:
    """Containers on one host may share its name, and still number their processes apart."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}-{namespace.stat().st_ino if namespace.exists() else 0}"


def _has_died(claim: Path) -> bool:
    with suppress(ValueError, PermissionError):
        _, _, pid, scope = claim.name.split(".", 3)
        try:
            if scope == _pid_scope():
                os.kill(int(pid), 0)
        except ProcessLookupError:
            return True
    return False

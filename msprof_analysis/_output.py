"""Writing a result so that a kill leaves the old file or the new one, and a slip destroys nothing."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ._wording import cause
from .errors import OutputError

_HEAD_BYTES = 4096


@dataclass(frozen=True)
class OutputFile:
    """A file that may replace only an empty one or one of its own kind, unless it is forced."""

    path: Path
    kind: str
    """For messages, such as "a report"."""
    is_own_kind: Callable[[bytes], bool]
    """Judges an existing file by its first bytes."""
    force: bool = False

    def check(self) -> None:
        """`publishing` does this too. Call it before long work, to refuse early."""
        with writing(self.path):
            if not self.path.exists():
                return
            if not self.path.is_file():
                raise OutputError(f"{self.path}: exists and is not a regular file; choose another output")
            if not os.access(self.path, os.W_OK):  # A rename would not mind.
                raise OutputError(f"cannot write {self.path}: it is read-only")
            if self.force:
                return
            with self.path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        if head and not self.is_own_kind(head):
            raise OutputError(
                f"{self.path}: exists and is not {self.kind}; choose another output, "
                "or replace it with --force (force=True)"
            )

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty file to fill. It becomes `path` if the block ends without an error."""
        self.check()
        real = Path(os.path.realpath(self.path))
        draft = real.with_name(f".{real.name[:40]}.{secrets.token_hex(4)}.tmp")
        with writing(self.path):
            if not real.parent.exists():
                real.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(exist_ok=False)  # Not mkstemp, whose files only their owner can read.
            try:
                yield draft
                sync(draft)
                self.check()
                if real.exists():
                    shutil.copymode(real, draft)
                draft.replace(real)
                sync(real.parent)
            finally:
                with suppress(OSError):
                    draft.unlink()


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Sources raise `InputError`, so any `OSError` in here is the output's."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {target}: {cause(error)}") from error


def sync(path: Path) -> None:
    """Wait until a file, or the entries of a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""Writing a result so that a kill leaves the old file or the new one, and a slip destroys nothing."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import OutputError
from .folders import copy_permissions, exchange, remove_tree, shield
from .wording import cause

_LARGEST_OWN_BYTES = 128 * 2**20


@dataclass(frozen=True)
class OutputFile:
    """A file that may replace only an empty one or one of its own kind, unless it is forced."""

    path: Path
    kind: str
    """For messages, such as "a report"."""
    is_own_kind: Callable[[bytes], bool] | None
    """Judges an existing file by all of its content, since a user's file may quote one of ours."""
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
            size, is_own = self.path.stat().st_size, self.is_own_kind
            is_ours = is_own and 0 < size <= _LARGEST_OWN_BYTES and is_own(self.path.read_bytes())
        if size and not is_ours:
            raise OutputError(
                f"{self.path}: exists and is not {self.kind}; choose another output, "
                "or replace it with --force (force=True)"
            )

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty file to fill. It becomes `path` if the block ends without an error."""
        self.check()
        real = Path(os.path.realpath(self.path))
        draft = _draft_beside(real)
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


@dataclass(frozen=True)
class OutputFolder:
    """A folder that may replace only an empty one; or, if it is forced, one with files of its own kinds."""

    path: Path
    is_own_file: Callable[[Path], bool]
    force: bool = False

    def check(self) -> None:
        with writing(self.path):
            if not self.path.exists():
                return
            if not self.path.is_dir():
                raise OutputError(f"{self.path}: exists and is not a folder; choose another output")
            if os.path.ismount(self.path) or self.path.samefile("."):
                raise OutputError(
                    f"{self.path}: a mount point or the current directory; name a new folder inside it"
                )
            if not self.force and any(self.path.iterdir()):
                raise OutputError(
                    f"{self.path}: not empty; choose another output, or replace it with --force (force=True)"
                )
            files = (path for path in self.path.rglob("*") if not path.is_dir() or path.is_symlink())
            if foreign := next((path for path in files if not self.is_own_file(path)), None):
                raise OutputError(f"{self.path}: replacing it would delete {foreign}; choose another output")

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty folder to fill. It becomes `path` if the block ends without an error."""
        self.check()
        real = Path(os.path.realpath(self.path))
        staging = _draft_beside(real)
        with writing(self.path):
            try:
                staging.mkdir(parents=True)
                shield(staging, real)
                (new := staging / "new").mkdir()
                yield new
                for path in (*new.rglob("*"), new):
                    sync(path)
                self.check()
                swap(new, real, staging / "old")
            finally:
                remove_tree(staging)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.tmp")


def swap(new: Path, target: Path, old: Path) -> None:
    """Put a folder in place, with the permissions of the one there. That ends up at `new` or at `old`."""
    copy_permissions(target, new)
    if not exchange(new, target):
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
    sync(target.parent)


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

"""Making a database file safe to read as immutable, without touching its folder."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .._wording import cause
from ..errors import InputError

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100


def stored_bytes(path: Path) -> int | None:
    """None if the database was not collected: the parser leaves no file, or one of zero bytes."""
    try:
        return path.stat().st_size or None
    except FileNotFoundError:
        return 0 if os.path.islink(path) else None
    except OSError:
        return 0  # Something is there; opening it will say what is wrong.


@contextmanager
def settled(path: Path) -> Iterator[Path]:
    """Yield a file with all committed rows: `path`, or a temporary copy with its journal applied."""
    try:
        if not path.resolve(strict=True).is_file():
            raise InputError(f"{path}: not a regular file")
        journals = [Path(f"{path.resolve()}{suffix}") for suffix in ("-wal", "-journal")]
        journals = [journal for journal in journals if journal.is_file() and journal.stat().st_size]
        if not journals:
            _check_whole(path)
    except RuntimeError as error:
        raise InputError(f"{path}: a loop of symbolic links") from error
    except OSError as error:
        raise InputError(f"{path}: {cause(error)}") from error
    if journals:
        with tempfile.TemporaryDirectory(prefix="msprof-analysis-") as scratch:
            yield _recovered_copy(path, journals, Path(scratch))
    else:
        yield path


def _recovered_copy(path: Path, journals: list[Path], scratch: Path) -> Path:
    copy = scratch / path.resolve().name
    try:
        for file in (path.resolve(), *journals):
            shutil.copyfile(file, scratch / file.name)
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
    except OSError as error:
        raise InputError(
            f"{path}: cannot be copied to {scratch.parent} with its journal ({cause(error)})"
        ) from error
    except sqlite3.Error as error:
        raise InputError(f"{path}: corrupt database ({error})") from error
    return copy


def _check_whole(path: Path) -> None:
    """SQLite itself reads the missing part of a cut last page as zeros, without complaint."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not _MAGIC.startswith(header[: len(_MAGIC)]):
        raise InputError(f"{path}: not a SQLite database, or its header is corrupt")
    page_bytes = int.from_bytes(header[16:18], "big")
    pages = int.from_bytes(header[28:32], "big")
    expected = max(pages * (65536 if page_bytes == 1 else page_bytes), _HEADER_BYTES)
    if (size := path.stat().st_size) < expected:
        raise InputError(f"{path}: the database is cut short ({size:,} of {expected:,} bytes)")

"""Making a database file safe to read as immutable, without touching its folder."""

import math
import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .._base.problems import FileError
from .._base.wording import cause

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_WAL_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24


def stored_bytes(path: Path) -> int | None:
    """None if the database was not collected: the parser leaves no file, or one of zero bytes."""
    try:
        return path.stat().st_size or None
    except FileNotFoundError:
        return 0 if os.path.islink(path) else None
    except OSError:
        return 0  # Something is there; opening it will say what is wrong.


@contextmanager
def with_journal_applied(path: Path) -> Iterator[Path]:
    """Yield a file with all committed rows: `path`, or a temporary copy with its journal applied."""
    try:
        real = path.resolve(strict=True) if os.path.islink(path) else path
        if not stat.S_ISREG(real.stat().st_mode):
            raise FileError(path, "not a regular file")
        names = (f"{real}{suffix}" for suffix in ("-wal", "-journal"))
        journals = [Path(name) for name in names if os.path.isfile(name) and os.path.getsize(name)]
        _check_whole(path, has_journal=bool(journals))
    except RuntimeError as error:
        raise FileError(path, "a loop of symbolic links") from error
    except OSError as error:
        raise FileError(path, cause(error)) from error
    if journals:
        with tempfile.TemporaryDirectory(prefix="msprof-analysis-") as scratch:
            yield _recovered_copy(path, journals, Path(scratch))
    else:
        yield path


def is_sound(path: Path) -> bool:
    """Whether SQLite's own check, which reads the whole file, finds nothing. An empty file is sound."""
    try:
        if path.stat().st_size:
            with with_journal_applied(path) as readable:
                uri = f"{readable.absolute().as_uri()}?mode=ro&immutable=1"
                with closing(sqlite3.connect(uri, uri=True)) as connection:
                    return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except (FileError, sqlite3.Error):
        return False
    return True


def _recovered_copy(path: Path, journals: list[Path], scratch: Path) -> Path:
    copy = scratch / path.resolve().name
    try:
        for file in (path.resolve(), *journals):
            shutil.copyfile(file, scratch / file.name)
        _check_wal(copy, path)
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
            [verdict] = connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    except OSError as error:
        message = f"cannot be copied to the temporary folder with its journal ({cause(error)})"
        raise FileError(path, message) from error
    except sqlite3.Error as error:
        raise FileError(path, f"corrupt database ({error})") from error
    return copy


def _check_wal(copy: Path, original: Path) -> None:
    """SQLite takes a cut log for a crash, and silently gives up the commits in its lost part."""
    wal = Path(f"{copy}-wal")
    if wal.exists():
        with wal.open("rb") as file:
            page_bytes = int.from_bytes(file.read(12)[8:], "big")
        if (wal.stat().st_size - _WAL_HEADER_BYTES) % (_FRAME_HEADER_BYTES + page_bytes):
            raise FileError(f"{original}-wal", "cut short; delete it to export the rows from before it")


def _check_whole(path: Path, has_journal: bool) -> None:
    """SQLite itself reads the missing part of a cut last page as zeros, without complaint."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not _MAGIC.startswith(header[: len(_MAGIC)]):
        raise FileError(path, "not a SQLite database, or its header is corrupt")
    size = path.stat().st_size
    page_code = int.from_bytes(header[16:18], "big")
    page_bytes = 65536 if page_code == 1 else max(page_code, 512)
    # With a journal, the header may count pages that are not in the file yet.
    pages = max(math.ceil(size / page_bytes), 0 if has_journal else int.from_bytes(header[28:32], "big"))
    if size < pages * page_bytes:
        raise FileError(path, f"the database is cut short ({size:,} of {pages * page_bytes:,} bytes)")

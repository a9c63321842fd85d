"""Replacing an inventory so that a kill leaves the old one, the new one or none."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._output import swap, sync, writing
from .._wording import listed
from ..errors import InputError, OutputError
from .manifest import MANIFEST_NAME, manifest_json


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yield an empty folder to build in. It becomes `target` if the block ends without an error."""
    real = Path(os.path.realpath(target))
    workshop = real.parent / f".{real.name}.building"
    new, old = workshop / "new", workshop / "old"
    with writing(target):
        _check_replaceable(real, target)
    with writing(target), _locked(workshop, target):
        _clear(new, old)  # What a killed export left.
        try:
            new.mkdir()
            yield new
            for folder in (*filter(Path.is_dir, new.iterdir()), new):
                sync(folder)
            _check_replaceable(real, target)
            swap(new, real, old)
        finally:
            _clear(new, old)


def _check_replaceable(real: Path, shown: Path) -> None:
    if not os.path.lexists(real):
        return
    if not real.is_dir():
        raise OutputError(f"{shown}: exists and is not a folder; choose another output")
    if os.path.ismount(real) or real.samefile("."):
        raise OutputError(f"{shown}: a mount point or the current directory; name a new folder inside it")
    try:
        manifest = manifest_json(real)
    except InputError as error:
        raise OutputError(str(error)) from error
    if manifest is None:
        if _visible(real):
            raise OutputError(f"{shown}: not empty and not an inventory; choose another output")
    elif foreign := _foreign_files(real, manifest.get("tables")):
        raise OutputError(
            f"{shown}: replacing this inventory would delete {listed(foreign)}; move that first"
        )


def _visible(folder: Path) -> list[Path]:
    """All entries but the litter of macOS."""
    return sorted(p for p in folder.iterdir() if p.name != ".DS_Store" and not p.name.startswith("._"))


def _foreign_files(inventory: Path, tables: object) -> list[str]:
    foreign = []
    for entry in _visible(inventory):
        if isinstance(tables, dict) and entry.name in tables and entry.is_dir():
            foreign += [path for path in _visible(entry) if path.suffix != ".parquet" or path.is_dir()]
        elif entry.name != MANIFEST_NAME:
            foreign.append(entry)
    return [str(path.relative_to(inventory)) for path in foreign]


@contextmanager
def _locked(workshop: Path, target: Path) -> Iterator[None]:
    """Hold the single writer's lock, which the kernel releases if the process dies."""
    path = workshop / "lock"
    busy = OutputError(f"{target}: another export is writing it")
    workshop.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed this file between our open and our lock.
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise busy
        except (BlockingIOError, FileNotFoundError):
            raise busy from None
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
                workshop.rmdir()


def _clear(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)

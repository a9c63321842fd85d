"""Replacing an inventory so that a kill leaves the old one, the new one or none."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from .._base.output import swap, sync, writing
from .._base.wording import listed
from ..errors import ClusterError, InputError, OutputError
from .manifest import MANIFEST_NAME, manifest_json


class StagingDirectory(NamedTuple):
    new: Path
    """Empty. It becomes the target."""
    units: Path
    """For finished work. It outlives an export that is killed or interrupted."""


@contextmanager
def publishing(target: Path) -> Iterator[StagingDirectory]:
    """Yield folders to build in, and publish if the block ends without an error."""
    real = Path(os.path.realpath(target))
    staging = real.parent / f".{real.name}.building"
    new, old, units = staging / "new", staging / "old", staging / "units"
    with writing(target), _locked(staging, target):
        if old.exists() and not os.path.lexists(real) and (new / MANIFEST_NAME).exists():
            old.rename(real)  # The last export was killed between its two renames.
        _clear(new, old)
        resumable = False
        try:
            new.mkdir()
            units.mkdir(exist_ok=True)
            yield StagingDirectory(new, units)
            for folder in (*filter(Path.is_dir, new.iterdir()), new):
                sync(folder)
            _check_replaceable(real, target)
            swap(new, real, old)
        except (KeyboardInterrupt, ClusterError):
            resumable = any(units.glob("*.parquet"))
            raise
        finally:
            _clear(new, old, *([] if resumable else [units]))


def check_replaceable(target: Path) -> None:
    with writing(target):
        _check_replaceable(Path(os.path.realpath(target)), target)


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


def _listed_files(inventory: Path, table: Any) -> set[Path]:
    try:
        return {inventory / file["path"] for file in table["files"]}
    except (KeyError, TypeError):
        return set()


def _foreign_files(inventory: Path, tables: object) -> list[str]:
    foreign = []
    for entry in _visible(inventory):
        if isinstance(tables, dict) and entry.name in tables and entry.is_dir():
            own = _listed_files(inventory, tables[entry.name])
            foreign += [path for path in _visible(entry) if path not in own or path.is_dir()]
        elif entry.name != MANIFEST_NAME:
            foreign.append(entry)
    return [str(path.relative_to(inventory)) for path in foreign]


@contextmanager
def _locked(staging: Path, target: Path) -> Iterator[None]:
    """Hold the single writer's lock, which the kernel releases if the process dies."""
    path = staging / "lock"
    busy = OutputError(f"{target}: another export is writing it")
    staging.mkdir(parents=True, exist_ok=True)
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
                staging.rmdir()


def _clear(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)

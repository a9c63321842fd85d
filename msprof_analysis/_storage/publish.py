"""Replacing an inventory so that a kill leaves the old one or the new one."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .._base.folders import remove_tree, shield
from .._base.output import swap, sync, writing
from .._base.wording import listed
from .._tables import TABLES
from ..errors import InputError, OutputError, UsageError
from .lock import locked
from .manifest import MANIFEST_NAME, read_manifest

_TABLE_FILE = re.compile(r".+-[0-9a-f]{12}\.(host|all|device_\d+)\.parquet")


class LossError(OutputError):
    """An export would take something out of its target."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what}. Nothing was changed; choose another output, or replace it with --force (force=True)"
        )


class StagingDirectory(NamedTuple):
    new: Path
    """Empty. It becomes the target."""
    units: Path
    """For finished work. It outlives an export that is killed, is interrupted or cannot write."""

    @property
    def shared(self) -> Path:
        """For temporary files that the workers of a cluster must see."""
        return self.new.with_name("shared")


@contextmanager
def publishing(target: Path) -> Iterator[StagingDirectory]:
    """Yield folders to build in, and publish if the block ends without an error."""
    real = Path(os.path.realpath(target))
    staging = real.parent / f".{real.name}.building"
    new, units = folders = StagingDirectory(staging / "new", staging / "units")
    with writing(target), _temporary(staging), locked(staging, target) as lock:
        is_resumed, keep_units = units.exists(), True
        try:
            _tidy(staging, real, keep_units)
            shield(staging, real)
            new.mkdir()
            units.mkdir(exist_ok=True)
            folders.shared.mkdir()
            yield folders
            for folder in (*filter(Path.is_dir, new.iterdir()), new):
                sync(folder)
            check_replaceable(target)
            if lock.exists():
                swap(new, real, staging / "old")
                keep_units = False
        except (LossError, InputError, UsageError):
            keep_units = is_resumed
            raise
        finally:
            if lock.exists():  # Otherwise the folder is another export's now.
                try:
                    _tidy(staging, real, keep_units)
                except KeyboardInterrupt:
                    _tidy(staging, real, keep_units)
                    raise
        if keep_units:
            raise OutputError(f"{target}: another export took it over while this one stood still")


@contextmanager
def _temporary(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. Those that end up empty are removed."""
    made = [folder, *(parent for parent in folder.parents if not parent.exists())]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _tidy(staging: Path, real: Path, keep_units: bool) -> None:
    """Leave nothing but finished work."""
    new, old, units = staging / "new", staging / "old", staging / "units"
    if old.exists() and new.exists():  # An export stopped between two renames, so this is the only copy.
        if real.exists() and any(real.iterdir()):
            raise OutputError(f"{old}: holds the inventory that was at {real}; move one of the two away")
        old.rename(real)
    keep_units = keep_units and any(units.glob("*.parquet"))
    for path in (*units.glob("*.tmp"), *units.glob("*.token")):
        path.unlink(missing_ok=True)
    for folder in (*staging.glob("left-*"), staging / "shared", old, new, *([] if keep_units else [units])):
        remove_tree(folder)
        if folder.exists():  # It holds another user's files, and must not block the next export.
            with suppress(OSError):
                folder.rename(staging / f"left-{secrets.token_hex(4)}")


def check_replaceable(target: Path) -> None:
    """Raises unless all that is there is this tool's."""
    with writing(target):
        real = Path(os.path.realpath(target))
        if not os.path.lexists(real):
            return
        if not real.is_dir():
            raise OutputError(f"{target}: exists and is not a folder; choose another output")
        if os.path.ismount(real) or real.samefile("."):
            raise OutputError(
                f"{target}: a mount point or the current directory; name a new folder inside it"
            )
        if not os.access(real, os.W_OK):
            raise OutputError(f"cannot write {target}: it is read-only")
        if (own := _own_paths(real)) is None:
            if _visible(real):
                raise OutputError(f"{target}: not empty and not an inventory; choose another output")
        elif foreign := [str(path.relative_to(real)) for path in _foreign(real, own)]:
            raise OutputError(
                f"{target}: replacing this inventory would delete {listed(foreign)}; move that first"
            )


def _visible(folder: Path) -> list[Path]:
    """All entries but the litter of macOS."""
    return sorted(p for p in folder.iterdir() if p.name != ".DS_Store" and not p.name.startswith("._"))


def _own_paths(inventory: Path) -> dict[Path, set[Path]] | None:
    """Returns the files of each table's folder; None if it is no inventory."""
    try:
        manifest = read_manifest(inventory)
    except InputError:  # Only their names can tell.
        folders = filter(Path.is_dir, (inventory / name for name in TABLES))
        return {own: {path for path in own.iterdir() if _TABLE_FILE.fullmatch(path.name)} for own in folders}
    if manifest is None:
        return None
    return {
        inventory / name: {inventory / file.path for file in table.files}
        for name, table in manifest.tables.items()
    }


def _foreign(inventory: Path, own: dict[Path, set[Path]]) -> Iterator[Path]:
    for entry in _visible(inventory):
        if entry in own and entry.is_dir():
            yield from (path for path in _visible(entry) if path not in own[entry] or path.is_dir())
        elif entry.name != MANIFEST_NAME:
            yield entry

"""Putting a folder in the place of another: in one step, and open to nobody new."""

import ctypes
import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_AT_FDCWD, _EXCHANGE = -100, 2
_ACL = "system.posix_acl_access"


def exchange(one: Path, other: Path) -> bool:
    """Swap two names in one step. Returns False where the system cannot, as on NFS."""
    library, first, second = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    if hasattr(library, "renameat2"):
        return not library.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE)
    return hasattr(library, "renamex_np") and not library.renamex_np(first, second, _EXCHANGE)


def remove_tree(folder: Path) -> None:
    """Remove what can be removed, also from read-only folders."""
    for path in (folder, *(Path(above, name) for above, names, _ in os.walk(folder) for name in names)):
        with suppress(OSError):
            if not path.is_symlink():
                path.chmod(path.stat().st_mode | stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def shield(staging: Path, target: Path) -> None:
    """Close `staging` to all who cannot read everything in `target`."""
    if not target.is_dir():
        return
    mode, readers = target.stat().st_mode, _common_mode([target, *target.rglob("*")])
    for read, everything in ((stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO)):
        if not readers & read:
            mode &= ~everything
    with suppress(PermissionError):  # It is another user's, whose export has closed it.
        _set_access(staging, target, mode | stat.S_IRWXU)


def copy_permissions(old: Path, new: Path) -> None:
    """Give each path those of its namesake; or, if it has none, what all of its kind have in common."""
    if not old.is_dir():
        return
    paths = list(old.rglob("*"))
    files, folders = (_common_mode(filter(is_kind, paths)) for is_kind in (Path.is_file, Path.is_dir))
    for path in (*new.rglob("*"), new):
        with suppress(PermissionError):  # Some file systems have none, and a kept file may be another user's.
            if (namesake := old / path.relative_to(new)).exists():
                _set_access(path, namesake, namesake.stat().st_mode)
            else:
                _set_access(path, old, path.stat().st_mode & (folders if path.is_dir() else files))


def _common_mode(paths: Iterable[Path]) -> int:
    mode = 0o7777
    for path in filter(Path.exists, paths):
        mode &= path.stat().st_mode
    return mode


def _set_access(path: Path, model: Path, mode: int) -> None:
    """A mode means the same only with the same group and access list."""
    if path.stat().st_gid != (group := model.stat().st_gid):
        try:
            os.chown(path, -1, group)
        except OSError:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ACL, os.getxattr(model, _ACL))
    path.chmod(stat.S_IMODE(mode))

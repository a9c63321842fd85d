"""Writing an archive's members into a folder. Only files and folders are made, so nothing leads out of it."""

import errno
import lzma
import os
import re
import shutil
import struct
import tarfile
import zipfile
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..._base.problems import FileError, Problem, ProblemKind, failure, warning
from ..._base.wording import cause, shortened
from .members import CUT, Kind, Member, members
from .names import without_archive_suffix

MAX_MEMBERS = 100_000
MAX_BYTES = 64 * 2**30
MAX_DEPTH = 64
MAX_RATIO, ANY_RATIO_BYTES = 200, 2**30
"""Captures shrink to a tenth or so. Beyond the second figure, one that has shrunk far more is no capture."""

_MANY_MEMBERS = 5_000
_BY_HAND = "unpack it yourself, and give the folder"
_LITTER = re.compile(r"__MACOSX|\._.*|\.DS_Store", re.DOTALL)
_PART_OF_CAPTURE = re.compile(r"host|device_?[0-9]+")
_CAPTURE_NAME = re.compile(r"PROF_|_ascend_(pt|ms)")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, ValueError, OverflowError, IndexError, RecursionError),
)


def unpack(archive: Path, folder: Path) -> tuple[Path, list[Problem]]:
    """Returns the folder or file that was packed, and a problem for each link or device in it."""
    try:
        folder.mkdir(parents=True)
        with archive.open("rb") as file:
            made: dict[PurePosixPath, Member] = {}
            for count, member in enumerate(members(archive, file, _Limits(archive, folder).admit)):
                if count == _MANY_MEMBERS:
                    _check_limits(archive, folder)
                if not any(map(_LITTER.fullmatch, (name := _checked(archive, member.name)).parts)):
                    made[name] = _write(member, folder, folder / name)
    except NotImplementedError as error:
        raise FileError(archive, f"packed in a way that cannot be read ({error}); {_BY_HAND}") from error
    except _DAMAGE as error:
        raise FileError(archive, f"{CUT} ({str(error) or 'it ends within a member'})") from error
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise _no_room(archive) from error
        what = "cannot be unpacked" if error.errno not in (None, errno.EINVAL) else CUT
        raise FileError(archive, f"{what} ({cause(error)})") from error
    top = _top(made, without_archive_suffix(archive.name))
    others = {name: member for name, member in made.items() if member.kind is Kind.OTHER}
    return folder / top, [_left_out(name.relative_to(top), own, folder / top) for name, own in others.items()]


def _check_limits(archive: Path, folder: Path) -> None:
    """A tar has no list of its members. Going through them is far quicker than writing them."""
    with archive.open("rb") as file:
        deque(members(archive, file, _Limits(archive, folder).admit), maxlen=0)


class _Limits:
    def __init__(self, archive: Path, folder: Path) -> None:
        self._archive, self._members, self._bytes = archive, 0, 0
        self._packed, self._free = archive.stat().st_size, shutil.disk_usage(folder).free

    def admit(self, size: int) -> None:
        self._members += 1
        self._bytes += size
        if self._members > MAX_MEMBERS:
            excess = f"more than the limit of {MAX_MEMBERS:,} members"
        elif self._bytes > MAX_BYTES:
            excess = f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB"
        elif self._bytes > max(ANY_RATIO_BYTES, MAX_RATIO * self._packed):
            excess = f"unpacks to more than the limit of {MAX_RATIO} times its size"
        elif self._bytes > self._free:
            raise _no_room(self._archive)
        else:
            return
        raise FileError(self._archive, f"{excess}; {_BY_HAND}")


def _no_room(archive: Path) -> FileError:
    return FileError(archive, f"the temporary folder has no room for it; set TMPDIR, or {_BY_HAND}")


def _checked(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        message = f"its member {shortened(name, 80)!r} would lie outside the folder that it is unpacked to"
        raise FileError(archive, f"{message}; pack it again with relative paths")
    if len(path.parts) > MAX_DEPTH:
        raise FileError(archive, f"a member lies deeper than the limit of {MAX_DEPTH} folders")
    return path


def _write(member: Member, folder: Path, path: Path) -> Member:
    """Returns the member as what it has become. Of two with one name the later counts, as with tar."""
    (path if member.kind is Kind.FOLDER else path.parent).mkdir(parents=True, exist_ok=True)
    if member.kind is Kind.HARD_LINK:
        target = PurePosixPath(member.target)
        if target.is_absolute() or ".." in target.parts or not (folder / target).is_file():
            return member._replace(kind=Kind.OTHER)
        if folder / target != path:
            path.unlink(missing_ok=True)
            os.link(folder / target, path)
    elif member.kind is Kind.FILE:
        path.unlink(missing_ok=True)
        with member.open() as source, path.open("xb") as copy:
            shutil.copyfileobj(source, copy, 2**20)
        with suppress(OverflowError, ValueError):  # It tells which of two exports is the newer.
            os.utime(path, (member.modified, member.modified))
    return member


def _top(made: dict[PurePosixPath, Member], name: str) -> PurePosixPath:
    """Returns what was given to the packer, so that runs have the labels that they have in that folder."""
    files = [own for own, member in made.items() if member.kind is not Kind.FOLDER]
    is_alone = len(files) == 1 and made[files[0]].kind is Kind.FILE
    if is_alone and without_archive_suffix(files[0].name) != files[0].name:
        return files[0]
    top = PurePosixPath(os.path.commonpath(list(made)) if made else "")
    if len(top.parts) > 1 and not (top in made and made[top].kind is Kind.FOLDER):
        top = _likely_top(top.parent if top in made else top, name)
    while _PART_OF_CAPTURE.fullmatch(top.name) or (top.name and top in made and made[top].kind is Kind.OTHER):
        top = top.parent
    return top


def _likely_top(common: PurePosixPath, name: str) -> PurePosixPath:
    """Without entries for folders, it is unknown how many of them were a mere path."""
    for folder in (*reversed(common.parents), common):
        if folder.name == name or _CAPTURE_NAME.search(folder.name):
            return folder
    return next((own for own in common.parents if _PART_OF_CAPTURE.fullmatch(own.name)), common)


def _left_out(name: PurePosixPath, member: Member, root: Path) -> Problem:
    message = "a link or special file in the archive, which is not unpacked"
    target = Path(os.path.normpath(root / name.parent / member.target))
    is_inside = bool(member.target) and target.is_relative_to(root) and os.path.exists(target)
    is_capture = _CAPTURE_NAME.search(f"{name.name} {target.name}") and not is_inside
    if is_capture or _PART_OF_CAPTURE.fullmatch(name.name):
        return failure(str(name), f"{message}; pack it with tar --dereference, or zip without --symlinks")
    return warning(ProblemKind.NOT_READ, str(name), message)

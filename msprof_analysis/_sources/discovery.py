"""Finding the captures below a path, by what the folders hold and not by their names."""

import os
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .._wording import cause
from ..errors import InputError
from .folder import Folder

MAX_SEARCH_DEPTH = 16
MAX_SEARCHED_FOLDERS = 200_000

WRAPPER_INFO = re.compile(r"profiler_info(?:_([0-9]{1,9}))?\.json")
_CAPTURE_FOLDER = re.compile(r"host|device_([0-9]{1,9})")
_METADATA = ("info.json", "start_info", "sample.json", "host_start.log", "dev_start.log")
_ZIP_SHADOW = "__MACOSX"  # Mirrors the folders of an archive, without their files.


@dataclass(frozen=True)
class Capture:
    """A `PROF_*` directory under any name."""

    path: Path
    host: Folder | None
    devices: tuple[Folder, ...]

    @property
    def folders(self) -> tuple[Folder, ...]:
        return (self.host, *self.devices) if self.host else self.devices

    @property
    def host_side(self) -> Folder:
        """Captures of 2023 have no `host/`, and keep its data with their first device."""
        return self.folders[0]


@dataclass
class Found:
    captures: list[Capture] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Messages about places that hold, or may hold, a capture that cannot be exported."""


def discover(root: Path) -> Found:
    """Search breadth first, following links, and visiting each real folder once."""
    _check_root(root)
    found = Found()
    expected: dict[Path, str] = {}
    # A link back up must not pull in the neighbours of the input.
    seen = {_identity(parent) for parent in root.resolve().parents}
    queue = deque([(root, 0)])
    while queue:
        path, depth = queue.popleft()
        try:
            if (identity := _identity(path)) in seen:
                continue
            seen.add(identity)
            names = sorted(os.listdir(path))
            if capture := _as_capture(path, names):
                found.captures.append(capture)
                lost = [folder.path for folder in capture.folders if not os.path.exists(folder.path)]
                found.unreadable += [f"{link}: a link to nothing" for link in lost]
            else:
                if reason := _why_a_capture_is_expected(path, names):
                    expected[path] = reason
                queue.extend((child, depth + 1) for child in _subfolders(path, names, depth, found))
        except OSError as error:
            found.unreadable.append(f"{error.filename or path}: cannot be searched ({cause(error)})")
        if len(seen) + len(queue) > MAX_SEARCHED_FOLDERS:
            raise InputError(f"{root}: more than the limit of {MAX_SEARCHED_FOLDERS:,} folders to search")
    filled = {
        parent.resolve()
        for capture in found.captures
        for parent in (*capture.path.parents, *capture.path.resolve().parents)
    }
    found.unreadable += [f"{path}: {why}" for path, why in expected.items() if path.resolve() not in filled]
    found.captures.sort(key=lambda capture: capture.path)
    return found


def _check_root(root: Path) -> None:
    try:
        os.listdir(root)
    except NotADirectoryError as error:
        raise InputError(f"{root}: a file; give a PROF_* directory or a folder that holds some") from error
    except OSError as error:
        raise InputError(f"{root}: {cause(error)}") from error


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _subfolders(path: Path, names: Iterable[str], depth: int, found: Found) -> list[Path]:
    children = [path / name for name in names if name != _ZIP_SHADOW]
    found.unreadable += [f"{child}: a link to nothing" for child in children if _is_lost_capture_link(child)]
    folders = [child for child in children if os.path.isdir(child)]
    if folders and depth == MAX_SEARCH_DEPTH:
        found.unreadable.append(f"{path}: not searched past the depth limit of {MAX_SEARCH_DEPTH} folders")
        return []
    return folders


def _is_lost_capture_link(path: Path) -> bool:
    """With nothing to look into, names are the only hint that a rank is missing."""
    if not os.path.islink(path) or os.path.exists(path):
        return False
    return bool(re.search(r"PROF_|_ascend_(pt|ms)", f"{path.name} {path.readlink().name}"))


def _as_capture(path: Path, names: Iterable[str]) -> Capture | None:
    folders = [
        Folder(path / name, int(match[1]) if match[1] else None)
        for name in names
        if (match := _CAPTURE_FOLDER.fullmatch(name)) and not os.path.isfile(path / name)
    ]
    if not any(_has_profiler_files(folder.path) for folder in folders):
        return None
    devices = sorted((f for f in folders if f.device_id is not None), key=lambda f: f.device_id or 0)
    return Capture(path, next((f for f in folders if f.device_id is None), None), tuple(devices))


def _has_profiler_files(path: Path) -> bool:
    if not os.path.isdir(path):
        return False
    try:
        names = os.listdir(path)
    except PermissionError:
        return True  # Its tables will fail and say why.
    return any(name.startswith(_METADATA) for name in names) or any(path.glob("sqlite/[!.]*.db"))


def _why_a_capture_is_expected(path: Path, names: list[str]) -> str | None:
    """What to say if no capture is found below this folder."""
    if any(name == "ASCEND_PROFILER_OUTPUT" or WRAPPER_INFO.fullmatch(name) for name in names):
        return "a framework profile without its PROF_* directory; its own exports cannot be read"
    signs = {prefix for name in names for prefix in _METADATA if name.startswith(prefix)}
    if len(signs) > 1 and _CAPTURE_FOLDER.fullmatch(path.resolve().name):
        return "only a part of a capture; give the directory above it"
    if len(signs) > 1 or (path.name.startswith("JOB") and (signs or "data" in names)):
        return "a flat capture without host/ or device_N/; the JOB* layout of 2021 is not supported"
    # An inventory is named after its capture.
    if path.name.startswith("PROF_") and "manifest.json" not in names:
        return "named like a capture, but has no host/ or device_N/ with profiler files"
    return None

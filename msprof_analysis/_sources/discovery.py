"""Finding the captures below a path, by what the folders hold and not by their names."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from .._base.problems import FileError, Problem, ProblemKind, failure, warning
from .._base.wording import cause
from .._tables.conform import UNSET_U32
from .archives import is_archive, without_archive_suffix
from .exports import OUTPUT_FOLDERS, Export, Exports, exports_in, exports_of_file
from .folder import Folder
from .formats import FORMATS, FRAMEWORK_FILES, FRAMEWORK_OUTPUT, OP_RESULT
from .op_files import KINDS, RESULT_PREFIX, has_counters, in_order_of_launch, result_folder

MAX_SEARCH_DEPTH = 16
MAX_SEARCHED_FOLDERS = 200_000

WRAPPER_INFO = re.compile(r"profiler_info(?:_([0-9]{1,9}))?\.json")
_CAPTURE_FOLDER = re.compile(r"host|device_([0-9]{1,9})")
_METADATA = ("info.json", "start_info", "sample.json", "host_start.log", "dev_start.log")
_ZIP_SHADOW = "__MACOSX"  # Mirrors the folders of an archive, without their files.


@dataclass(frozen=True)
class Capture:
    """A `PROF_*` directory under any name, or the exports that are left of one."""

    path: Path
    host: Folder | None = None
    devices: tuple[Folder, ...] = ()
    exports: Exports = ()
    beside: tuple["Capture", ...] = ()
    """For loose exports, the captures in their folder, of which they may be copies."""
    framework: Path | None = None
    """The `FRAMEWORK/` of the same run."""

    @property
    def folders(self) -> tuple[Folder, ...]:
        return (self.host, *self.devices) if self.host else self.devices

    @property
    def host_side(self) -> Folder:
        """Captures of 2023 have no `host/`, and keep its data with their first device."""
        return self.folders[0]

    def missing_devices(self, launched_on: Iterable[int]) -> list[Problem]:
        """Returns a problem for each of these devices that has no folder, unless none has one."""
        present = {folder.device_id for folder in self.devices}
        gone = sorted(own for own in set(launched_on) - present if present and 0 <= own < UNSET_U32)
        message = "missing, although the host launched tasks on this device"
        return [
            structs.replace(
                warning(ProblemKind.MISSING_DEVICE, self.path / f"device_{own}", message, 1), device_id=own
            )
            for own in gone
        ]


@dataclass
class Found:
    captures: list[Capture] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """A place that holds, or may hold, a capture that cannot be exported is a failure."""


def discover(root: Path) -> Found:
    """Search breadth first, following links, and visiting each real folder once."""
    if os.path.isfile(root):
        return Found([_as_single_export(root)])
    _check_root(root)
    found = Found()
    with_exports: dict[Path, Exports] = {}
    frameworks: list[Path] = []
    archives: list[Path] = []
    launches: list[Path] = []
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
                found.problems += [failure(link, "a link to nothing") for link in lost]
            elif _is_framework(path):
                frameworks.append(path)
            else:
                if reason := _why_a_capture_is_expected(path, names):
                    expected[path] = reason
                launches += (path / name for name in names if OP_RESULT.match(name))
                if exports := _exports_in(path):
                    with_exports[path] = exports
                    taken = {own.relative_to(path).parts[0] for export in exports for own in export.files}
                    names = [name for name in names if name not in {*OUTPUT_FOLDERS, *taken}]
                archives += _not_unpacked(path, names)
                queue.extend((child, depth + 1) for child in _subfolders(path, names, depth, found))
        except OSError as error:
            found.problems.append(failure(error.filename or path, f"cannot be searched ({cause(error)})"))
        if len(seen) + len(queue) > MAX_SEARCHED_FOLDERS:
            raise FileError(root, f"more than the limit of {MAX_SEARCHED_FOLDERS:,} folders to search")
    _add_exports(found, with_exports)
    _add_frameworks(found, frameworks)
    found.captures += _as_op_results(launches, root)
    occupied = {
        parent.resolve()
        for path in (*(capture.path for capture in found.captures), *launches)
        for parent in (path, *path.parents, *path.resolve().parents)
    }
    found.problems += [failure(path, why) for path, why in expected.items() if path.resolve() not in occupied]
    found.problems += (_not_read(archive, is_all=not found.captures) for archive in archives)
    found.captures.sort(key=lambda capture: capture.path)
    return found


def rests_on_neighbours(root: Path) -> bool:
    """Whether a folder lies in a framework's, whose other files are then read with it."""
    parents = {Path(os.path.abspath(root)).parent, root.resolve().parent}
    names = (name for parent in parents for name in os.listdir(parent))
    return any(name in (FRAMEWORK_OUTPUT, FRAMEWORK_FILES) or WRAPPER_INFO.fullmatch(name) for name in names)


def has_name_of_export(file: Path) -> bool:
    return any(format.match(file.name) for format in FORMATS)


def _exports_in(folder: Path) -> Exports:
    """Without the launches of `msprof op`, which are never of the run of the files beside them."""
    return tuple(export for export in exports_in(folder) if export.format != OP_RESULT)


def _as_op_results(launches: list[Path], root: Path) -> list[Capture]:
    results = defaultdict(list)
    for launch in launches:
        results[result_folder(launch, root)].append(launch)
    return [
        Capture(path, exports=(Export(OP_RESULT, in_order_of_launch(own)),)) for path, own in results.items()
    ]


def _as_single_export(file: Path) -> Capture:
    if has_counters(file.name) and any(map(OP_RESULT.match, os.listdir(file.parent))):
        raise FileError(file, "only the counters of a result of msprof op; give its folder")
    if exports := exports_of_file(file):
        return Capture(file, exports=exports)
    kinds = " or ".join(dict.fromkeys(format.suffixes[0] for format in FORMATS if format.suffixes))
    others = "a PROF_* directory, a folder that holds some, or a .zip or .tar.gz of these"
    raise FileError(file, f"a file, but no {kinds} export; give one, {others}")


def _not_unpacked(folder: Path, names: list[str]) -> list[Path]:
    """Returns the archives in a folder, but for those beside a folder of their name."""
    archives = (folder / name for name in names if not name.startswith(".") and is_archive(folder / name))
    return [path for path in archives if not os.path.isdir(folder / without_archive_suffix(path.name))]


def _not_read(archive: Path, is_all: bool) -> Problem:
    message = "an archive within the input is not read; give it as the input, or unpack it"
    return failure(archive, message) if is_all else warning(ProblemKind.NOT_READ, archive, message)


def _add_exports(found: Found, with_exports: dict[Path, Exports]) -> None:
    """A framework's exports belong to the capture beside them. Other exports are profiles of their own."""
    for path in [path for path in with_exports if path.name.startswith("PROF_")]:
        found.captures.append(Capture(path, exports=with_exports.pop(path)))
    captures = _with_framework_exports(found.captures)
    taken = {export.path.resolve() for capture in captures for export in capture.exports}
    found.captures = list(captures)
    by_parent = defaultdict(list)
    for capture in captures:
        by_parent[capture.path.parent].append(capture)
    for path, exports in with_exports.items():
        beside = tuple(by_parent[path])
        if loose := tuple(export for export in exports if not beside or export.path.resolve() not in taken):
            found.captures.append(Capture(path, exports=loose, beside=beside))


def _is_framework(path: Path) -> bool:
    """Other folders have this name, and other files have such names."""
    if os.path.basename(os.path.abspath(path)) != FRAMEWORK_FILES or not os.path.isdir(path):
        return False
    return not os.access(path, os.R_OK) or any(path.glob("torch.*"))


def _add_frameworks(found: Found, frameworks: list[Path]) -> None:
    """Without a capture, such a folder goes with the exports beside it, or is a profile of its own."""
    taken = {capture.framework.resolve() for capture in found.captures if capture.framework}
    positions = {own.path: position for position, own in enumerate(found.captures) if not own.folders}
    for path in (path for path in frameworks if path.resolve() not in taken):
        if (position := positions.get(path.parent)) is None:
            found.captures.append(Capture(path, framework=path))
        else:
            found.captures[position] = replace(found.captures[position], framework=path)


def _with_framework_exports(captures: list[Capture]) -> list[Capture]:
    """The framework exports its newest capture, in the rare folder that has several."""

    def wrapper(capture: Capture) -> Path:
        return Path(os.path.abspath(capture.path)).parent

    def with_exports(capture: Capture) -> Capture:
        beside = [e for e in exports_in(wrapper(capture) / FRAMEWORK_OUTPUT) if e.format.of_framework]
        files = wrapper(capture) / FRAMEWORK_FILES
        return replace(
            capture, exports=(*capture.exports, *beside), framework=files if _is_framework(files) else None
        )

    by_age = sorted(captures, key=lambda capture: (re.findall("[0-9]{17}", capture.path.name), capture.path))
    newest = {wrapper(capture): capture for capture in by_age}
    return [with_exports(capture) if newest[wrapper(capture)] is capture else capture for capture in captures]


def _check_root(root: Path) -> None:
    try:
        os.listdir(root)
    except OSError as error:
        raise FileError(root, cause(error)) from error


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _subfolders(path: Path, names: Iterable[str], depth: int, found: Found) -> list[Path]:
    children = [path / name for name in names if name != _ZIP_SHADOW]
    found.problems += [failure(link, "a link to nothing") for link in filter(_is_lost_capture_link, children)]
    folders = [child for child in children if os.path.isdir(child)]
    if folders and depth == MAX_SEARCH_DEPTH:
        found.problems.append(
            failure(path, f"not searched past the depth limit of {MAX_SEARCH_DEPTH} folders")
        )
        return []
    return folders


def _is_lost_capture_link(path: Path) -> bool:
    """With nothing to look into, names are the only hint that a rank is missing."""
    if not os.path.islink(path) or os.path.exists(path):
        return False
    return bool(re.search(r"PROF_|_ascend_(pt|ms)|^FRAMEWORK ", f"{path.name} {path.readlink().name}"))


def _as_capture(path: Path, names: Iterable[str]) -> Capture | None:
    folders = [
        Folder(path / name, int(match[1]) if match[1] else None)
        for name in names
        if (match := _CAPTURE_FOLDER.fullmatch(name)) and not os.path.isfile(path / name)
    ]
    if not any(_has_profiler_files(folder.path) for folder in folders):
        return None
    devices = sorted((f for f in folders if f.device_id is not None), key=lambda f: f.device_id or 0)
    return Capture(
        path, next((f for f in folders if f.device_id is None), None), tuple(devices), _exports_in(path)
    )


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
    if any(name == FRAMEWORK_OUTPUT or WRAPPER_INFO.fullmatch(name) for name in names):
        return "a framework profile without its PROF_* directory, any export or FRAMEWORK/"
    signs = {prefix for name in names for prefix in _METADATA if name.startswith(prefix)}
    if len(signs) > 1 and _CAPTURE_FOLDER.fullmatch(path.resolve().name):
        return "only a part of a capture; give the directory above it"
    if len(signs) > 1 or (path.name.startswith("JOB") and (signs or "data" in names)):
        return "a flat capture without host/ or device_N/; the JOB* layout of 2021 is not supported"
    if any(name.startswith(KINDS[0]) and has_counters(name) for name in names):
        return "counters of msprof op without the OpBasicInfo.csv that names their launch"
    if path.name.startswith(RESULT_PREFIX) and "manifest.json" not in names:
        return "named like a result of msprof op, but has no OpBasicInfo.csv; simulations are not read"
    # An inventory is named after its capture.
    if path.name.startswith("PROF_") and "manifest.json" not in names:
        return "named like a capture, but has no host/ or device_N/ with profiler files"
    return None

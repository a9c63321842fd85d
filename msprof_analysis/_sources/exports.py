"""Finding the files that Huawei's tools export, by their names."""

import os
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from .formats import FORMATS, FRAMEWORK_OUTPUT, MSPROF_OUTPUT, Format

OUTPUT_FOLDERS = (FRAMEWORK_OUTPUT, MSPROF_OUTPUT)

_FURTHER_FOLDERS = {format.folder for format in FORMATS}
_OLD_FOLDERS = {format.iterations_in for format in FORMATS if format.iterations_in}
_STATISTICS = re.compile(r"(op|api|communication|hccl|acl|runtime_api)_statistic", re.IGNORECASE)
_SLICE = re.compile(r"_slice_([0-9]{1,9})(?=[_.])", re.IGNORECASE)
_TIME = re.compile(r"(?<![0-9])[0-9]{14}(?![0-9])")
_LONGEST_FOR_A_SLICE = timedelta(hours=2)
_DEVICE_FOLDER = re.compile(r"device_([0-9]{1,9})")
_ITERATION = re.compile(
    r"[a-z_]+?_([0-9]{1,4})((?:_[0-9]{1,10}){2,3})(_slice_[0-9]+)?\.[a-z.]+", re.IGNORECASE
)


class Export(NamedTuple):
    format: Format
    files: tuple[Path, ...]
    """One file, or the slices or iterations of one table."""

    @property
    def path(self) -> Path:
        return self.files[0]


class Iteration(NamedTuple):
    model: int
    number: int


Exports = tuple[Export, ...]
"""Of each format, the newest first."""


def exports_in(folder: Path) -> Exports:
    """Returns those in the folder itself, and in the subfolders to which the tools write."""
    children = _listed(folder)
    files = [*children, *(path for name in OUTPUT_FOLDERS for path in _listed(folder / name))]
    devices = [path for path in children if _DEVICE_FOLDER.fullmatch(path.name)]
    analyses = {path.name: _listed(path) for path in children if path.name in _FURTHER_FOLDERS}
    found: list[Export] = []
    for format in FORMATS:
        own = [path for path in (*files, *analyses.get(format.folder, ())) if format.match(path.name)]
        found += sorted(
            _as_exports(format, own), key=lambda export: max(map(_age, export.files)), reverse=True
        )
        old = (
            path
            for device in devices
            if format.iterations_in
            for path in _listed(device / format.iterations_in)
        )
        if iterations := [path for path in old if format.match(path.name)]:
            found.append(Export(format, tuple(sorted(iterations, key=_in_order_of_numbers))))
    return tuple(found)


def exports_of_file(path: Path) -> Exports:
    """Returns the export that the user means by a file. A slice stands for its whole table."""
    by_suffix = [format for format in FORMATS if path.suffix.lower() in format.suffixes]
    stores = {format.store for format in by_suffix}
    by_name = [format for format in FORMATS if format.match(path.name) and format.store not in stores]
    for format in (*by_name, *by_suffix):
        neighbours = _listed(path.parent) if format.sliced and slice_number(path) is not None else []
        alike = _as_exports(format, (p for p in {path, *neighbours} if stem_of(p) == stem_of(path)))
        return tuple(export for export in alike if path in export.files)
    return ()


def unread_beside(exports: Exports) -> list[Path]:
    """Returns the other tables in the profiler's folders, but for the statistics, which repeat the rest."""
    folders = dict.fromkeys(path.parent for export in exports for path in export.files)
    return [
        path
        for folder in folders
        if folder.name in (*OUTPUT_FOLDERS, *_OLD_FOLDERS)
        for path in _listed(folder)
        if path.suffix.lower() == ".csv"
        and not _STATISTICS.match(path.name)
        and not any(format.match(path.name) for format in FORMATS)
    ]


def device_in_name(path: Path) -> int | None:
    """The device of a file of 2023, which has no column for it."""
    folder = _DEVICE_FOLDER.fullmatch(Path(os.path.abspath(path)).parent.parent.name)
    match = (folder if path.parent.name in _OLD_FOLDERS else None) or _ITERATION.fullmatch(path.name)
    return int(match[1]) if match else None


def iteration_in_name(path: Path) -> Iteration | None:
    if match := _ITERATION.fullmatch(path.name):
        model, number = match[2].split("_")[1:3]
        return Iteration(int(model), int(number))
    return None


def stem_of(path: Path) -> str:
    """Returns the name without its time and its slice: what the exports of one rank or device share."""
    return _TIME.sub("", _SLICE.sub("", path.name)).lower()


def rank_in_name(path: Path) -> int | None:
    ranks = (match.groupdict().get("rank") for format in FORMATS if (match := format.match(path.name)))
    return next((int(rank) for rank in ranks if rank), None)


def slice_number(path: Path) -> int | None:
    return int(match[1]) if (match := _SLICE.search(path.name)) else None


def _listed(folder: Path) -> list[Path]:
    """Without the packed copy of a file, and without an unfinished trace beside the finished one."""
    try:
        names = set(os.listdir(folder))
    except OSError:
        return []  # Discovery reports a folder that it cannot list.
    twins = {name: name.removesuffix(".gz").replace("trace_view_temp.", "trace_view.") for name in names}
    return [folder / name for name in sorted(names) if twins[name] == name or twins[name] not in names]


def _age(path: Path) -> tuple[str, float]:
    """Returns first the time in the name, which survives copying."""
    return _stamp(path), os.path.getmtime(path) if os.path.exists(path) else 0


def _stamp(path: Path) -> str:
    return max(_TIME.findall(path.name), default="")


def _in_order_of_numbers(path: Path) -> tuple[Path, list[int], str]:
    return path.parent, [int(number) for number in re.findall("[0-9]{1,18}", path.name)], path.name


def _as_exports(format: Format, files: Iterable[Path]) -> Exports:
    tables: list[list[Path]] = []
    latest: dict[tuple[Path, str], list[Path]] = {}
    iterations: dict[tuple[Path, int], list[Path]] = {}
    for path in sorted(files, key=lambda path: (_stamp(path), slice_number(path) or 0, path)):
        if format.iterations_in and (device := device_in_name(path)) is not None:
            iterations.setdefault((path.parent, device), []).append(path)
        elif not format.sliced or slice_number(path) is None:
            tables.append([path])
        elif (table := latest.get(key := (path.parent, stem_of(path)))) and _continues(table[-1], path):
            table.append(path)
        else:
            tables.append(table := [path])
            latest[key] = table
    tables += (sorted(own, key=_in_order_of_numbers) for own in iterations.values())
    return tuple(Export(format, tuple(table)) for table in tables)


def _continues(earlier: Path, later: Path) -> bool:
    """One writer stamps each slice as it writes it. An export ends where the numbers begin again."""
    if (slice_number(later) or 0) <= (slice_number(earlier) or 0):
        return False
    try:
        first, second = (datetime.strptime(_stamp(path), "%Y%m%d%H%M%S") for path in (earlier, later))
    except ValueError:
        return _stamp(earlier) == _stamp(later)
    return second - first <= _LONGEST_FOR_A_SLICE

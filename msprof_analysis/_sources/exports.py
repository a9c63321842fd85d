"""Finding the files that Huawei's tools export, by their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .formats import FORMATS, FRAMEWORK_OUTPUT, MSPROF_OUTPUT, Format

OUTPUT_FOLDERS = (FRAMEWORK_OUTPUT, MSPROF_OUTPUT)

_SLICE = re.compile(r"_slice_([0-9]{1,9})(?=[_.])", re.IGNORECASE)
_TIME = re.compile(r"(?<![0-9])[0-9]{14}(?![0-9])")


class Export(NamedTuple):
    format: Format
    files: tuple[Path, ...]
    """One file, or the slices of one table."""

    @property
    def path(self) -> Path:
        return self.files[0]


Exports = tuple[Export, ...]
"""Of each format, the newest first."""


def exports_in(folder: Path) -> Exports:
    """Returns those in the folder itself, and in the subfolders to which the tools write."""
    files = [
        path for place in (folder, *(folder / name for name in OUTPUT_FOLDERS)) for path in _listed(place)
    ]
    found: list[Export] = []
    for format in FORMATS:
        own = [path for path in files if format.match(path.name)]
        found += _as_exports(format, sorted(own, key=_age, reverse=True))
    return tuple(found)


def exports_of_file(path: Path) -> Exports:
    """Returns the export that the user means by a file. A slice stands for its whole table."""
    for format in FORMATS:
        if path.suffix.lower() in format.suffixes:
            neighbours = _listed(path.parent) if format.sliced and slice_number(path) is not None else []
            return _as_exports(format, [p for p in {path, *neighbours} if _table_of(p) == _table_of(path)])
    return ()


def by_run(exports: Exports) -> list[Exports]:
    """Returns the exports of each rank or device: those whose names differ only in their time.

    If one format has several such groups, the files of the others cannot be assigned, and are left out.
    """
    for format in FORMATS:
        runs: defaultdict[str, Exports] = defaultdict(tuple)
        for export in exports:
            if export.format == format:
                runs[_TIME.sub("", _SLICE.sub("", export.path.name)).lower()] += (export,)
        if len(runs) > 1:
            return list(runs.values())
    return [exports]


def rank_in_name(path: Path) -> int | None:
    ranks = (match.groupdict().get("rank") for format in FORMATS if (match := format.match(path.name)))
    return next((int(rank) for rank in ranks if rank), None)


def slice_number(path: Path) -> int | None:
    return int(match[1]) if (match := _SLICE.search(path.name)) else None


def _listed(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []  # Discovery reports a folder that it cannot list.


def _age(path: Path) -> tuple[str, float]:
    """Returns first the time in the name, which survives copying."""
    return max(_TIME.findall(path.name), default=""), os.path.getmtime(path) if os.path.exists(path) else 0


def _table_of(path: Path) -> Path:
    return path.with_name(_SLICE.sub("_slice", path.name))


def _as_exports(format: Format, files: Iterable[Path]) -> Exports:
    tables = defaultdict(list)
    for path in files:
        tables[_table_of(path) if format.sliced else path].append(path)
    return tuple(
        Export(format, tuple(sorted(slices, key=lambda path: slice_number(path) or 0)))
        for slices in tables.values()
    )

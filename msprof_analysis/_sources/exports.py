"""Finding the files that Huawei's tools export, by their names."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

FRAMEWORK_OUTPUT = "ASCEND_PROFILER_OUTPUT"
MSPROF_OUTPUT = "mindstudio_profiler_output"
OUTPUT_FOLDERS = (FRAMEWORK_OUTPUT, MSPROF_OUTPUT)
DB_SUFFIXES = (".db", ".sqlite", ".sqlite3")
CSV_SUFFIXES = (".csv", ".tsv", ".txt")

_MSPROF_DB = re.compile(r"msprof(_[0-9].*)?\.db", re.IGNORECASE)
_FRAMEWORK_DB = re.compile(
    r"ascend_(?:pytorch|mindspore)_profiler(?:_(?:rank)?([0-9]{1,9})(?![0-9]))?.*\.db", re.IGNORECASE
)
_OP_SUMMARY = re.compile(r"op_summary.*\.csv", re.IGNORECASE)
_KERNEL_DETAILS = re.compile(r"kernel_details.*\.csv", re.IGNORECASE)
_SLICE = re.compile(r"_slice_([0-9]{1,9})(?=[_.])", re.IGNORECASE)
_TIME = re.compile(r"(?<![0-9])[0-9]{14}(?![0-9])")


@dataclass(frozen=True)
class Exports:
    """In the order of preference: of each kind, the newest first."""

    databases: tuple[Path, ...] = ()
    csvs: tuple[tuple[Path, ...], ...] = ()
    """Each is one table, which may be cut into slices."""

    def __bool__(self) -> bool:
        return bool(self.databases or self.csvs)

    def __add__(self, other: "Exports") -> "Exports":
        return Exports(self.databases + other.databases, self.csvs + other.csvs)

    @property
    def files(self) -> list[Path]:
        return [*self.databases, *(slices[0] for slices in self.csvs)]

    @property
    def framework_databases(self) -> tuple[Path, ...]:
        return tuple(path for path in self.databases if _FRAMEWORK_DB.fullmatch(path.name))

    def by_run(self) -> list["Exports"]:
        """Files whose names differ in more than their time are of different ranks or devices.

        Files of the other kinds cannot then be assigned to one of them, and are left out.
        """
        for pattern in (_MSPROF_DB, _FRAMEWORK_DB, _OP_SUMMARY, _KERNEL_DETAILS):
            runs: defaultdict[str, Exports] = defaultdict(Exports)
            for export in (
                *(Exports((path,)) for path in self.databases),
                *(Exports((), (c,)) for c in self.csvs),
            ):
                if pattern.fullmatch(name := export.files[0].name):
                    runs[_TIME.sub("", _SLICE.sub("", name)).lower()] += export
            if len(runs) > 1:
                return list(runs.values())
        return [self]

    @property
    def of_framework(self) -> "Exports":
        details = tuple(slices for slices in self.csvs if _KERNEL_DETAILS.fullmatch(slices[0].name))
        return Exports(self.framework_databases, details)


def rank_in_name(path: Path) -> int | None:
    return int(match[1]) if (match := _FRAMEWORK_DB.fullmatch(path.name)) and match[1] else None


def slice_number(path: Path) -> int | None:
    return int(match[1]) if (match := _SLICE.search(path.name)) else None


def exports_in(folder: Path) -> Exports:
    """Those in the folder itself, and in the subfolders to which the tools write."""
    files = [
        path for place in (folder, *(folder / name for name in OUTPUT_FOLDERS)) for path in _listed(place)
    ]

    def newest_first(pattern: re.Pattern[str]) -> list[Path]:
        return sorted((path for path in files if pattern.fullmatch(path.name)), key=_age, reverse=True)

    return Exports(
        (*newest_first(_MSPROF_DB), *newest_first(_FRAMEWORK_DB)),
        _joined_slices([*newest_first(_OP_SUMMARY), *newest_first(_KERNEL_DETAILS)]),
    )


def exports_of_file(path: Path) -> Exports:
    """A file that the user names may be called anything. A slice stands for its whole table."""
    if path.suffix.lower() in DB_SUFFIXES:
        return Exports(databases=(path,))
    if path.suffix.lower() not in CSV_SUFFIXES:
        return Exports()
    neighbours = _listed(path.parent) if slice_number(path) is not None else []
    return Exports(csvs=_joined_slices([p for p in {path, *neighbours} if _table_of(p) == _table_of(path)]))


def _listed(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []  # Discovery reports a folder that it cannot list.


def _age(path: Path) -> tuple[str, float]:
    """By the time in the name, which survives copying."""
    return max(_TIME.findall(path.name), default=""), os.path.getmtime(path) if os.path.exists(path) else 0


def _table_of(path: Path) -> Path:
    return path.with_name(_SLICE.sub("_slice", path.name))


def _joined_slices(files: list[Path]) -> tuple[tuple[Path, ...], ...]:
    tables = defaultdict(list)
    for path in files:
        tables[_table_of(path)].append(path)
    return tuple(
        tuple(sorted(slices, key=lambda path: slice_number(path) or 0)) for slices in tables.values()
    )

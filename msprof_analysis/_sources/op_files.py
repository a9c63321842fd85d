"""Which files are one result of `msprof op`, by their names. See docs/inputs.md.

A single launch has its files in the result's folder. Several have theirs in `<kernel>/<number>/`, with a time
in their names, and on several devices in `device<N>/<kernel>/<number>/`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._base.problems import Problem, ProblemKind, warning
from .formats import OP_RESULT

RESULT_PREFIX = "OPPROF_"
KINDS = (
    *("PipeUtilization", "ArithmeticUtilization", "L2Cache", "Memory"),
    *("MemoryL0", "MemoryUB", "ResourceConflictRatio"),
)
"""Of the files with counters. Where two have one column, the first counts."""

_COUNTERS = re.compile(rf"({'|'.join(KINDS)})((?:[-_ ()0-9]|copy)*)\.csv", re.IGNORECASE)
_DEVICE = re.compile(r"device([0-9]{1,9})")
_STAMP = re.compile(r"[0-9]{17}")


def has_counters(name: str) -> bool:
    return bool(_COUNTERS.fullmatch(name))


def result_folder(launch: Path, root: Path) -> Path:
    """Returns the folder with all launches of the run that wrote this `OpBasicInfo*.csv`, within `root`."""
    folders = [own for own in launch.parents[:4] if own.is_relative_to(root)]
    if named := next((own for own in folders if own.name.startswith(RESULT_PREFIX)), None):
        return named
    # Users number their own folders too, but then the files in them have no time in their names.
    above = 2 if launch.parent.name.isdigit() and _STAMP.search(launch.name) else 0
    above += any(_DEVICE.fullmatch(own.name) for own in folders[above : above + 1])
    return folders[min(above, len(folders) - 1)]


def in_order_of_launch(launches: Iterable[Path]) -> tuple[Path, ...]:
    def key(path: Path) -> tuple[list[str], list[str]]:
        padded = [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
        return _STAMP.findall(path.name), padded

    return tuple(sorted(launches, key=key))


def device_in_path(launch: Path) -> int | None:
    matches = (_DEVICE.fullmatch(own.name) for own in launch.parents[:3])
    return next((int(match[1]) for match in matches if match), None)


def counter_files(launches: Iterable[Path], problems: list[Problem]) -> Iterator[tuple[Path, Path]]:
    """Yields each with its launch's `OpBasicInfo*.csv`, in the order of `KINDS`."""
    of_kinds: dict[str, list[tuple[Path, Path]]] = {kind.lower(): [] for kind in KINDS}
    wanted = set(launches)
    for folder in dict.fromkeys(path.parent for path in sorted(wanted)):
        names = sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else []
        owners, by_kind = list(filter(OP_RESULT.match, names)), defaultdict(list)
        for match in filter(None, map(_COUNTERS.fullmatch, names)):
            by_kind[match[1].lower()].append(match)
        for kind, matches in by_kind.items():
            for match, owner in zip(matches, _owners(matches, owners), strict=True):
                if owner is None:
                    message = "not read, since nothing tells of which launch it is"
                    problems.append(warning(ProblemKind.NOT_READ, folder / match[0], message))
                elif folder / owner in wanted:
                    of_kinds[kind].append((folder / match[0], folder / owner))
    return (pair for pairs in of_kinds.values() for pair in pairs)


def _owners(files: list[re.Match[str]], launches: list[str]) -> list[str | None]:
    """Each file has its own time of writing, so in a folder of several launches they go by their order."""
    if len(files) == len(launches):
        return [*launches]
    endings = {name[len("OpBasicInfo") : -len(".csv")]: name for name in launches}
    return [endings.get(match[2]) for match in files]

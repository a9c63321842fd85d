"""What a unit's result depends on, as a digest. Files count by their size and times, not by their content."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from .._base.code_digest import code_version
from .._base.problems import Problem, ProblemKind, warning
from .._storage import Manifest
from .._tables.model import Column, Kind
from .plan import ColumnMemory, Unit

_LAYERS = ("_base", "_tables", "_sources", "_storage", "_processors", "_export")


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def place_digest(capture: Path) -> str:
    """Tells whether a capture has moved, without telling where it was."""
    return _digest(os.path.realpath(capture))


def _state(place: Path) -> str:
    """Returns a digest of a file, or of a folder's files. Unlike `mtime`, `ctime` cannot be set back."""
    try:
        paths = [os.path.join(place, name) for name in sorted(os.listdir(place))]
    except OSError:
        paths = [str(place)]
    states: list[object] = []
    for path in paths:
        try:
            status = os.stat(path)
        except OSError as error:
            states.append((path, error.errno))
        else:
            if not stat.S_ISDIR(status.st_mode):
                states.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _digest(*states)


class Fingerprints:
    """Each place is looked at once, before it is first read."""

    def __init__(self) -> None:
        self._states: dict[Path, str] = {}
        self._captures: dict[Path, Path] = {}
        self._columns: dict[str, list[Column]] = {}
        self._inputs: dict[tuple[object, ...], str] = {}
        self._units: dict[Unit, str] = {}

    def _of_input(self, unit: Unit) -> str:
        key = unit.store.key, unit.folder.path, *(store.key for store in unit.profile.stores)
        if key not in self._inputs:
            self._inputs[key] = _digest(code_version(*_LAYERS), unit.store.source, *self._states_of(unit))
        return _digest(self._inputs[key], unit.file_name)

    def _states_of(self, unit: Unit) -> list[str]:
        places = unit.store.inputs(unit.folder)
        main, folders = unit.profile.main_store, (None, *unit.profile.capture.devices)
        # Its rows may be aligned with these, or completed from them.
        for other in unit.profile.stores:
            if other.key != unit.store.key and (other is main or other.format.completes(main.format)):
                places = [*places, *(place for folder in folders for place in other.inputs(folder))]
        # An importer may take a clock rate from the capture around its export.
        places = [*places, *(folder.path for folder in unit.profile.capture.folders)]
        for place in places:
            if place not in self._states:
                self._states[place], self._captures[place] = _state(place), unit.profile.capture.path
        return [self._states[place] for place in places]

    def of(self, unit: Unit) -> str:
        if unit not in self._units:
            profile, names = (
                unit.profile,
                [f"{own.name} {own.kind.label}" for own in unit.recipe.table.columns],
            )
            labels = profile.rank, dict(profile.device_ranks), profile.level, profile.main_store.source
            self._units[unit] = _digest(self._of_input(unit), ",".join(names), labels, unit.only_devices)
        return self._units[unit]

    def changed_meanwhile(self, root: Path) -> Iterator[Problem]:
        changed = (self._captures[place] for place, state in self._states.items() if _state(place) != state)
        for capture in dict.fromkeys(changed):
            message = "changed during the export, so it is still being written; export it again"
            yield warning(ProblemKind.INPUT_CHANGED, capture.relative_to(root), message)

    def column_memory(self, earlier: Manifest | None) -> ColumnMemory:
        """Finding a unit's counters can take a pass over a whole db, so they are kept like its rows."""
        stored = earlier.checkpoint.get("columns", []) if earlier else []

        def remembered(unit: Unit, find: Callable[[], list[Column]]) -> list[Column]:
            key = self._of_input(unit)
            if key not in self._columns:
                self._columns[key] = _stored_columns(stored, key) or find()
            return self._columns[key]

        return remembered

    def columns_to_keep(self) -> list[dict[str, Any]]:
        inputs: dict[tuple[Column, ...], list[str]] = {}
        for key, columns in self._columns.items():
            inputs.setdefault(tuple(columns), []).append(key)
        return [
            {"inputs": keys, "columns": [[name, kind.name, meaning] for name, kind, meaning in columns]}
            for columns, keys in inputs.items()
        ]


def _stored_columns(stored: Iterable[dict[str, Any]], key: str) -> list[Column]:
    try:
        columns: Any = next((group["columns"] for group in stored if key in group["inputs"]), [])
        return [Column(name, Kind[kind], meaning) for name, kind, meaning in columns]
    except (KeyError, TypeError, ValueError):
        return []

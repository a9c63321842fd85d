"""From an input path to work units."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from .._inventory.manifest import MANIFEST_NAME, manifest_json
from .._sources.discovery import discover
from .._sources.folder import Folder
from .._sources.parser_table import ParserTable, Side
from .._sources.profile import Profile, identify
from .._sources.sqlite import database_path
from .._sources.sqlite_file import stored_bytes
from .._tables.model import Table
from .._wording import listed
from ..errors import InputError
from .context import Context


@dataclass(frozen=True)
class Recipe:
    """How one table is made. It runs once for each folder in which `source` was collected."""

    table: Table
    source: ParserTable
    produce: Callable[[Context], Iterable[pa.RecordBatch]]
    """Yields the table's own columns; the runner adds the profile, the rank and the folder's device."""
    expected: bool = False
    """Whether every whole capture has the source, so that its absence deserves a warning."""


@dataclass(frozen=True)
class Unit:
    """One table of one folder of one profile: what succeeds or fails as a whole."""

    profile: Profile
    folder: Folder
    recipe: Recipe
    input_bytes: int


@dataclass(frozen=True)
class Plan:
    profiles: list[Profile]
    units: list[Unit]
    unreadable: list[str]
    warnings: list[str]


def make_plan(root: Path, recipes: Sequence[Recipe]) -> Plan:
    found = discover(root)
    if not found.captures:
        raise InputError(_why_nothing(root, found.unreadable))
    profiles = identify(found.captures, root)
    units: list[Unit] = []
    warnings: list[str] = []
    for profile in profiles:
        warnings += profile.warnings
        for recipe in recipes:
            for folder in _folders(profile, recipe.source.side):
                path = database_path(folder, recipe.source)
                if (size := stored_bytes(path)) is not None:
                    units.append(Unit(profile, folder, recipe, size))
                elif recipe.expected:
                    warnings.append(f"{path}: missing or empty, so {recipe.table.name} were not collected")
    return Plan(profiles, units, found.unreadable, warnings)


def _folders(profile: Profile, side: Side) -> tuple[Folder, ...]:
    capture = profile.capture
    return capture.devices if side is Side.DEVICE else capture.folders[:1]


def _why_nothing(root: Path, unreadable: list[str]) -> str:
    if manifest_json(root):
        return f"{root}: an inventory (see its {MANIFEST_NAME}), not a capture"
    return listed(unreadable) or f"{root}: no profile found (no folder with host/ or device_N/ of a capture)"

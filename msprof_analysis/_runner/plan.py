"""From an input path to work units."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from .._inventory.manifest import MANIFEST_NAME, manifest_json
from .._sources.discovery import discover
from .._sources.folder import Folder
from .._sources.parser_table import ParserTable, Side
from .._sources.profile import Profile, identify
from .._sources.sqlite import database_path
from .._sources.sqlite_file import stored_bytes
from .._tables.model import Column, Table
from .._wording import listed
from ..errors import InputError
from .context import Context


@dataclass(frozen=True)
class Recipe:
    """How one table is made. It runs once for each folder in which one of `sources` was collected."""

    table: Table
    sources: Sequence[ParserTable]
    produce: Callable[[Context], Iterable[pa.RecordBatch]]
    """Yields the table's own columns; the runner adds the profile, the rank and the folder's device."""
    expected: bool = False
    """Whether every whole capture has the source, so that its absence deserves a warning."""
    from_metadata: bool = False
    """Whether it also runs, on metadata alone, in a parsed folder that has none of the sources."""
    more_columns: Callable[[Folder], Iterable[Column]] | None = None
    """Columns that depend on the capture. The table gets their union over all folders."""

    @property
    def side(self) -> Side:
        return self.sources[0].side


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
    recipes: list[Recipe]
    units: list[Unit]
    unreadable: list[str]
    warnings: list[str]


def make_plan(root: Path, recipes: Sequence[Recipe]) -> Plan:
    found = discover(root)
    if not found.captures:
        raise InputError(_why_nothing(root, found.unreadable))
    profiles = identify(found.captures, root)
    recipes = [_widened(recipe, profiles) for recipe in recipes]
    units: list[Unit] = []
    warnings: list[str] = []
    for profile in profiles:
        warnings += profile.warnings
        for recipe in recipes:
            for folder in _folders(profile, recipe.side):
                paths = list(dict.fromkeys(database_path(folder, source) for source in recipe.sources))
                sizes = [size for size in map(stored_bytes, paths) if size is not None]
                if sizes or (recipe.from_metadata and os.path.isdir(paths[0].parent)):
                    units.append(Unit(profile, folder, recipe, sum(sizes)))
                elif recipe.expected:
                    warnings.append(
                        f"{paths[0]}: missing or empty, so {recipe.table.name} were not collected"
                    )
    return Plan(profiles, recipes, units, found.unreadable, warnings)


def _folders(profile: Profile, side: Side) -> tuple[Folder, ...]:
    return profile.capture.devices if side is Side.DEVICE else (profile.capture.host_side,)


def _widened(recipe: Recipe, profiles: list[Profile]) -> Recipe:
    if not recipe.more_columns:
        return recipe
    folders = [folder for profile in profiles for folder in _folders(profile, recipe.side)]
    union = {column.name: column for folder in folders for column in recipe.more_columns(folder)}
    return replace(
        recipe, table=replace(recipe.table, own_columns=(*recipe.table.own_columns, *union.values()))
    )


def _why_nothing(root: Path, unreadable: list[str]) -> str:
    if manifest_json(root):
        return f"{root}: an inventory (see its {MANIFEST_NAME}), not a capture"
    return listed(unreadable) or f"{root}: no profile found (no folder with host/ or device_N/ of a capture)"

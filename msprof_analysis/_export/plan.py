"""From an input path to work units."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from .._base.wording import listed
from .._processors.context import Context
from .._processors.threads import Threads
from .._sources.choice import StoreKey, choose, key_of
from .._sources.discovery import discover
from .._sources.folder import Folder
from .._sources.parser_table import ParserTable, Side
from .._sources.profile import Profile, identify, rank_by_name
from .._sources.store import ExportStore, Store
from .._storage.manifest import MANIFEST_NAME, manifest_json
from .._tables.model import Column, Table
from ..errors import InputError
from .selection import Selection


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
    more_columns: Callable[[Context], Iterable[Column]] | None = None
    """Columns that depend on the capture. The table gets their union over all folders."""

    @property
    def side(self) -> Side:
        return self.sources[0].side


Importers = Callable[[str], Mapping[str, Recipe]]
"""For the sources that are official exports: the recipes that replace the processors' own, by table."""
ColumnMemory = Callable[["Unit", Callable[[], list[Column]]], list[Column]]
"""Gives a unit's further columns, and calls the function only if it does not know them."""


@dataclass(frozen=True)
class Request:
    root: Path
    recipes: Sequence[Recipe]
    importers: Importers
    source: str = "auto"
    selection: Selection = field(default_factory=Selection)
    known_columns: ColumnMemory = lambda _, find: find()


def recipe_for(store: Store, wanted: Recipe, importers: Importers) -> Recipe | None:
    if isinstance(store, ExportStore):
        return importers(store.source).get(wanted.table.name)
    return None if wanted.side is Side.FRAMEWORK else wanted


def store_and_recipe(profile: Profile, wanted: Recipe, importers: Importers) -> tuple[Store, Recipe | None]:
    if wanted.side is Side.FRAMEWORK and profile.framework:
        return profile.framework, wanted
    return profile.store, recipe_for(profile.store, wanted, importers)


@dataclass(frozen=True)
class Unit:
    """One table of one folder of one profile: what succeeds or fails as a whole."""

    profile: Profile
    store: Store
    folder: Folder
    recipe: Recipe
    input_bytes: int
    only_devices: tuple[int | None, ...] | None = None
    """Set if some of the profile's devices are not selected."""

    @property
    def identity(self) -> Hashable:
        """With the profile's own store, since the framework's launches are linked to the calls in it."""
        return self.file_name, key_of(self.store), key_of(self.profile.store), self.recipe.table

    @property
    def file_name(self) -> str:
        return (
            f"{self.recipe.table.name}/{self.profile.profile_id}.{self.store.part_name(self.folder)}.parquet"
        )


@dataclass(frozen=True)
class Plan:
    profiles: list[Profile]
    tables: dict[str, Table]
    units: list[Unit]
    unreadable: list[str]
    warnings: list[str]


def make_plan(request: Request, damaged: Mapping[StoreKey, str] | None = None) -> Plan:
    found = discover(request.root)
    choices, unreadable = [], list(found.unreadable)
    for capture in found.captures:
        try:
            choices.append(choose(capture, request.source, damaged or {}))
        except InputError as error:
            if not request.selection.ranks or rank_by_name(capture) in (None, *request.selection.ranks):
                unreadable.append(str(error))
    if not choices:
        raise InputError(_why_nothing(request.root, unreadable))
    units: list[Unit] = []
    warnings = list(found.warnings)
    profiles = request.selection.among(identify(choices, request.root), unreadable, warnings)
    for profile in profiles:
        warnings += profile.warnings
        for recipe in request.recipes:
            units += _units(request, profile, recipe, warnings)
    tables = _widened(request, units)
    units = [
        replace(unit, recipe=replace(unit.recipe, table=tables[unit.recipe.table.name])) for unit in units
    ]
    return Plan(profiles, tables, units, unreadable, warnings)


def _units(request: Request, profile: Profile, wanted: Recipe, warnings: list[str]) -> Iterator[Unit]:
    store, recipe = store_and_recipe(profile, wanted, request.importers)
    if not recipe:
        return
    devices = request.selection.devices_of(profile)
    only_devices = tuple(devices) if len(devices) < len(profile.device_ranks) else None
    for folder in store.folders(recipe.side):
        if only_devices and recipe.side is Side.DEVICE and folder.device_id not in (None, *only_devices):
            continue
        files = {store.path(folder, source): source for source in recipe.sources}
        sizes = [size for s in files.values() if (size := store.stored_bytes(folder, s)) is not None]
        if sizes or (recipe.from_metadata and store.has_rows_of(folder)):
            yield Unit(profile, store, folder, recipe, sum(sizes), only_devices)
        elif recipe.expected:
            warnings.append(
                f"{next(iter(files))}: missing or empty, so {recipe.table.name} were not collected"
            )


def _widened(request: Request, units: list[Unit]) -> dict[str, Table]:
    tables = {recipe.table.name: recipe.table for recipe in request.recipes}
    more: dict[str, dict[str, Column]] = {name: {} for name in tables}
    for unit in units:
        if unit.recipe.more_columns:
            columns = request.known_columns(unit, partial(_more_columns, unit))
            more[unit.recipe.table.name] |= {column.name: column for column in columns}
    return {
        name: replace(table, own_columns=(*table.own_columns, *more[name].values()))
        for name, table in tables.items()
    }


def _more_columns(unit: Unit) -> list[Column]:
    assert unit.recipe.more_columns
    with ExitStack() as resources:
        resources.callback(unit.store.release)
        context = Context(
            unit.profile, unit.folder, unit.recipe.table, unit.store, Threads(1), resources, lambda *_: None
        )
        try:
            return list(unit.recipe.more_columns(context))
        except InputError:
            return []  # The unit will fail, and say why.


def _why_nothing(root: Path, unreadable: list[str]) -> str:
    if manifest_json(root):
        return f"{root}: an inventory (see its {MANIFEST_NAME}), not a capture"
    return (
        listed(unreadable)
        or f"{root}: no profile found (no capture with host/ or device_N/, and no exported db or CSV)"
    )

"""From an input path to work units."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from .._base.problems import FileError, Problem, ProblemKind, Severity, raise_failures, warning
from .._base.threads import Threads
from .._processors.alignment import MAIN_STORE_ONLY, aligned_recipe
from .._processors.context import Context, Recipe
from .._sources.choice import Choice, choose
from .._sources.discovery import discover
from .._sources.folder import Folder
from .._sources.parser_table import Origin
from .._sources.profile import Profile, identify, rank_by_name
from .._sources.separation import separated
from .._sources.store import Store, StoreKey
from .._storage import MANIFEST_NAME, manifest_json
from .._tables import TABLES
from .._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from .._tables.model import Column, Table
from ..errors import InputError
from .device_filter import DeviceFilter

# Launches name their operators by position.
_SAME_STORE_AS = {FRAMEWORK_LAUNCHES.name: FRAMEWORK_OPS.name}
_CHECKED = ("tasks", "ops", "comm_ops")

ColumnMemory = Callable[["Unit", Callable[[], list[Column]]], list[Column]]
"""Gives a unit's further columns, and calls the function only if it does not know them."""


@dataclass(frozen=True)
class Request:
    root: Path
    tables: Sequence[str]
    source: str = "auto"
    devices: DeviceFilter = field(default_factory=DeviceFilter)
    known_columns: ColumnMemory = lambda _, find: find()
    checks_all: bool = True
    """Whether to look for the losses of the other tables too."""


@dataclass(frozen=True, eq=False)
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
        """What its rows depend on. That includes the main store, with which they may be aligned."""
        return self.file_name, self.store.key, self.profile.main_store.key, self.recipe.table

    @property
    def is_extra(self) -> bool:
        """Whether it only adds to a profile that is whole without it."""
        main = self.profile.main_store
        is_main = self.store.key == main.key or self.store.format.completes(main.format)
        return not is_main and self.recipe.origin is not Origin.FRAMEWORK

    @property
    def place(self) -> Path:
        """The file that its rows come from, or the folder of several."""
        paths = {self.store.path(self.folder, source) for source in self.recipe.sources}
        return paths.pop() if len(paths) == 1 else self.folder.path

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
    problems: list[Problem]
    checks: list[Unit]
    """Those that are not among `units`, but may show a loss."""
    found: list[Profile]
    """All profiles of the input, selected or not."""


def make_plan(
    request: Request,
    damaged: Mapping[StoreKey, Problem] | None = None,
    on_found: Callable[[int], None] | None = None,
) -> Plan:
    """`on_found` is told the number of captures before they are looked into."""
    found = discover(request.root)
    if on_found and request.devices.takes_all:
        on_found(len(found.captures))
    choices, problems, ranks = [], found.problems, request.devices.ranks
    mixed = request.source == "auto" and not MAIN_STORE_ONLY.issuperset(request.tables)
    for capture in (part for whole in found.captures for part in separated(whole, request.source, problems)):
        if isinstance(choice := choose(capture, request.source, damaged or {}, mixed), Choice):
            choices.append(choice)
        elif not ranks or rank_by_name(capture) in (None, *ranks):
            problems += choice
    if not choices:
        if manifest_json(request.root):
            raise FileError(request.root, f"an inventory (see its {MANIFEST_NAME}), not a capture")
        raise_failures(problems)
        raise FileError(
            request.root, "no profile found (no capture with host/ or device_N/, and no exported db or CSV)"
        )
    units: list[Unit] = []
    checks: list[Unit] = []
    profiles = request.devices.among(everyone := identify(choices, request.root), problems)
    for profile in profiles:
        own = [problem for problem in profile.problems if request.devices.may_want(problem.device_id)]
        units += (planned := list(_of_profile(request, profile, own)))
        checks += _checks(request, profile, planned, own) if request.checks_all else ()
        problems += (structs.replace(problem, profile_id=profile.profile_id) for problem in own)
    tables = _widened(request, units)
    units = [
        replace(unit, recipe=replace(unit.recipe, table=tables[unit.recipe.table.name])) for unit in units
    ]
    return Plan(profiles, tables, units, problems, checks, everyone)


def _of_profile(request: Request, profile: Profile, problems: list[Problem]) -> Iterator[Unit]:
    """Yields the units of each table, from the first store that has it."""
    stores = list(profile.stores)
    for table in request.tables:
        for store in list(stores):
            try:
                units = list(_units(request, profile, store, table, problems))
                leader = _SAME_STORE_AS.get(table)
                if any(_units(request, profile, store, leader, []) if leader else units):
                    yield from (unit for unit in units if request.source == "auto" or not unit.is_extra)
                    break
            except FileError as error:  # The main store has been opened before, so this is a lesser one.
                problems.append(left_out(error.as_failure(), store))
                stores.remove(store)


def _checks(
    request: Request, profile: Profile, planned: list[Unit], problems: list[Problem]
) -> Iterator[Unit]:
    store = profile.main_store
    made = {(unit.recipe.table.name, unit.folder) for unit in planned if unit.store is store}
    # What a decoder finds comes with any table that is built on its rows.
    decoded = {unit.recipe.sources[0].name for unit in planned if unit.store is store and store.decodes_whole}
    for table in _CHECKED:
        recipe = aligned_recipe(profile, store, table)
        if recipe and recipe.check and recipe.sources[0].name not in decoded:
            if table not in request.tables and recipe.expected:
                list(_units(request, profile, store, table, problems))  # For what is not collected.
            folders = _folders(request, profile, store, recipe)
            yield from (Unit(profile, store, own, recipe, 0) for own in folders if (table, own) not in made)


def _folders(request: Request, profile: Profile, store: Store, recipe: Recipe) -> list[Folder]:
    wanted = (None, *request.devices.devices_of(profile))
    return [
        f for f in store.folders(recipe.origin) if recipe.origin is not Origin.DEVICE or f.device_id in wanted
    ]


def _units(
    request: Request, profile: Profile, store: Store, table: str, problems: list[Problem]
) -> Iterator[Unit]:
    if not (recipe := aligned_recipe(profile, store, table)):
        return
    devices = request.devices.devices_of(profile)
    only_devices = tuple(devices) if len(devices) < len(profile.device_ranks) else None
    for folder in _folders(request, profile, store, recipe):
        sizes = {
            store.path(folder, s): size
            for s in recipe.sources
            if (size := store.stored_bytes(folder, s)) is not None
        }
        if sizes or (recipe.from_metadata and store.has_rows_of(folder)):
            yield Unit(profile, store, folder, recipe, sum(sizes.values()), only_devices)
        elif recipe.expected:
            path, message = (
                store.path(folder, recipe.sources[0]),
                f"missing or empty, so {table} were not collected",
            )
            missing = warning(ProblemKind.NOT_COLLECTED, path, message)
            problems.append(structs.replace(missing, device_id=folder.device_id, tables=(table,)))


def left_out(flaw: Problem, store: Store) -> Problem:
    """Returns the note that a lesser store gives no extra table, because of a flaw in it."""
    message = f"{flaw.message}; so an extra table from the {store.source} source is left out"
    return Problem(Severity.NOTE, ProblemKind.EXTRA_TABLE_LEFT_OUT, message, file=flaw.file)


def _widened(request: Request, units: list[Unit]) -> dict[str, Table]:
    tables = {name: TABLES[name] for name in request.tables}
    more: dict[str, dict[str, Column]] = {name: {} for name in tables}
    for unit in units:
        if unit.recipe.more_columns:
            columns = request.known_columns(unit, partial(_more_columns, unit))
            more[unit.recipe.table.name] |= {column.name: column for column in columns}
    return {
        name: replace(table, own_columns=(*table.own_columns, *more[name].values())) if more[name] else table
        for name, table in tables.items()
    }


def _more_columns(unit: Unit) -> list[Column]:
    assert unit.recipe.more_columns
    with ExitStack() as resources:
        resources.callback(unit.store.release)
        context = Context(unit.profile, unit.folder, unit.recipe.table, unit.store, Threads(1), resources)
        try:
            return list(unit.recipe.more_columns(context))
        except InputError:
            return []  # The unit will fail, and say why.

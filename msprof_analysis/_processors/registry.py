"""The recipe of each table, for each kind of store."""

import importlib
from collections.abc import Iterable

from .._base.wording import listed
from .._sources.store import Store
from .._tables import TABLES
from ..errors import UsageError
from .context import Recipe

# Each has a list `RECIPES`.
_MODULES = (
    "ascend950 bandwidth ccu communication core_samples framework graphs host_calls host_system links markers"
    " mc2 memory network ops pmu power tasks"
)
RECIPES: dict[str, Recipe] = {
    recipe.table.name: recipe
    for module in _MODULES.split()
    for recipe in importlib.import_module(f".{module}", __package__).RECIPES
}
"""Those that read the parser's tables or the framework's, by table. Other tables have only importers."""


def recipe_for(store: Store, table: str) -> Recipe | None:
    """Returns None if a store of this kind never has the table."""
    if table in RECIPES and RECIPES[table].origin in store.origins:
        return RECIPES[table]
    # Imported on first use, since most exports need none.
    own = (
        importlib.import_module(f".importers.{store.importer}", __package__).RECIPES if store.importer else {}
    )
    return own.get(table)


def select_tables(tables: Iterable[str] | None) -> list[str]:
    """Returns the names in the order of an export; all of them for None."""
    names = list(TABLES if tables is None else tables)
    unknown = [repr(name) for name in names if not isinstance(name, str) or name not in TABLES]
    if unknown or not names:
        problem = f"unknown table {listed(unknown)}" if unknown else "no table is named"
        raise UsageError(f"{problem}; the tables are: {', '.join(TABLES)}")
    return [name for name in TABLES if name in names]

"""Which recipes an export runs."""

from collections.abc import Iterable

from .. import processors
from .._base.wording import listed
from .._export.plan import Recipe
from ..errors import UsageError
from .base import Processor

PROCESSORS: list[type[Processor]] = [getattr(processors, name) for name in processors.__all__]
RECIPES = {processor._recipe.table.name: processor._recipe for processor in PROCESSORS}


def select_recipes(tables: Iterable[str] | None) -> list[Recipe]:
    if tables is None:
        return list(RECIPES.values())
    names = list(tables)
    unknown = [repr(name) for name in names if name not in RECIPES]
    if unknown or not names:
        problem = f"unknown table {listed(unknown)}" if unknown else "no table is named"
        raise UsageError(f"{problem}; the tables are: {', '.join(RECIPES)}")
    return [recipe for name, recipe in RECIPES.items() if name in names]

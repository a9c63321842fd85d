"""The inventory's tables from the unified db. docs/unified-db.md says what it has and lacks."""

from collections.abc import Mapping

from ...._runner.plan import Recipe
from . import _communication, _host, _memory, _ops, _pmu, _system, _tasks

RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for domain in (_tasks, _ops, _pmu, _communication, _host, _memory, _system)
    for recipe in domain.RECIPES
}

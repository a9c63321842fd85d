"""The inventory's tables from the unified db. docs/unified-db.md says what it has and lacks."""

from collections.abc import Mapping

from ...context import Recipe
from . import communication as _communication
from . import host as _host
from . import memory as _memory
from . import ops as _ops
from . import pmu as _pmu
from . import system as _system
from . import tasks as _tasks

RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for domain in (_tasks, _ops, _pmu, _communication, _host, _memory, _system)
    for recipe in domain.RECIPES
}

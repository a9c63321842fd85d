"""The framework's tables from the files in `FRAMEWORK/`. See docs/inputs.md."""

from collections.abc import Mapping

from ...context import Recipe
from . import memory as _memory
from . import operators as _operators

RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe for domain in (_operators, _memory) for recipe in domain.RECIPES
}

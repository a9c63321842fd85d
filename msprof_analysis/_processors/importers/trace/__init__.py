"""The tables that a trace gives. See docs/inputs.md."""

from collections.abc import Mapping

from ...context import Recipe
from . import collectives as _collectives
from . import device as _device
from . import host as _host
from . import links as _links

RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for domain in (_device, _collectives, _host, _links)
    for recipe in domain.RECIPES
}

"""The tables of a text export beside its kernels and its trace. See docs/inputs.md."""

from . import communication, memory, workload

RECIPES = {recipe.table.name: recipe for own in (communication, memory, workload) for recipe in own.RECIPES}

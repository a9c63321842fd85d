"""The tables of a text export beside its kernels and its trace. docs/text-export.md has the rules."""

from . import communication, memory, workload

RECIPES = {recipe.table.name: recipe for own in (communication, memory, workload) for recipe in own.RECIPES}

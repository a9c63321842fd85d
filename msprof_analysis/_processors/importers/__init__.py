"""Recipes that fill the same tables from an official export, in place of the parser's tables."""

from collections.abc import Mapping

from ..._export.plan import Recipe


def importers(source: str) -> Mapping[str, Recipe]:
    """By the name of the table. Imported on first use, since most exports need none."""
    if source == "db":
        from .unified_db import RECIPES
    else:
        from .op_csv import RECIPES
    return RECIPES

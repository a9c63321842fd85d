"""The tables and views, from their declarations."""

from collections.abc import Iterable

from msprof_analysis import processors
from msprof_analysis._processors.registry import RECIPES
from msprof_analysis._tables.model import PROFILE_COLUMNS, Column
from msprof_analysis._view import VIEWS

from .markdown import page, table

PROCESSORS = [getattr(processors, name) for name in processors.__all__]


def render() -> str:
    tables = [processor._table for processor in PROCESSORS]
    overview = [(f"[`{own.name}`](#{own.name})", own.row, own.evidence.value) for own in tables]
    overview += [(f"[`{own.name}`](#{own.name}), a view", own.row, "") for own in VIEWS.values()]
    blocks = [
        table(["Table", "One row is", "Compared with the official tool on"], overview),
        "Every table begins with these columns:",
        _columns(PROFILE_COLUMNS),
    ]
    for processor, own in zip(PROCESSORS, tables, strict=True):
        stored = RECIPES[own.name].sources if own.name in RECIPES else []
        sources = dict.fromkeys(f"`{source.name}` in `{source.database}`" for source in stored)
        origin = f"`{processor.__name__}` makes it from {', '.join(sources) or 'a text export'}."
        blocks += [*_heading(own.name, own.row, own.note), origin, _columns(own.own_columns)]
    for view in VIEWS.values():
        origin = "A view: `query` and `inventory.table` compute it when they are asked for it."
        blocks += [*_heading(view.name, view.row, view.note), origin, _columns(view.own_columns)]
    return page("Tables", "msprof_analysis/_tables", blocks)


def _heading(name: str, row: str, note: str) -> list[str]:
    return [f"## {name}", f"One row is {row}. {note}".strip()]


def _columns(columns: Iterable[Column]) -> str:
    rows = [(f"`{own.name}`", own.kind.label, own.unit, own.meaning) for own in columns]
    return table(["Column", "Type", "Unit", "Meaning"], rows)

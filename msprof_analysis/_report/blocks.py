"""What a section is made of. Each kind of block has a function that draws it, in `DRAW` of page.js."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from .._base.records import records
from .._base.wording import printable, shortened

Block = dict[str, Any]

_LONGEST_TEXT = 400
_UNIT_BY_SUFFIX = {
    "_ns": "ns",
    "_bytes": "bytes",
    "_bytes_per_s": "rate",
    "_ratio": "share",
    "share": "share",
}


def text(value: object) -> str:
    """Text from a capture, of bounded length. It is escaped where it is drawn."""
    short = shortened(value, _LONGEST_TEXT) if isinstance(value, str) else "(unnamed)"
    return short if short.isprintable() else printable(short)


def note(sentences: str) -> Block:
    return {"kind": "note", "text": sentences}


def table(frame: pd.DataFrame, titles: Mapping[str, str], most_rows: int, first: str = "largest") -> Block:
    """The columns that have a title and any value. `first` says what the rows on top are, for a cut."""
    shown = frame.head(most_rows)[list(titles)].dropna(axis="columns", how="all")
    return {
        "kind": "table",
        "columns": [{"title": titles[name], "unit": _unit(name, shown)} for name in shown.columns],
        "rows": [list(map(_cell, row.values())) for row in records(shown)],
        "cut": f"Cut to the {len(shown):,} {first} of {len(frame):,} rows." * (len(shown) < len(frame)),
    }


def tabs(blocks: Mapping[str, Iterable[Block]]) -> Block:
    return {"kind": "tabs", "tabs": [{"title": title, "blocks": list(own)} for title, own in blocks.items()]}


def _unit(column: str, frame: pd.DataFrame) -> str:
    """A key of `FORMATS` in text.js."""
    if not pd.api.types.is_numeric_dtype(frame[column]):
        return "text"
    plain = "id" if column.endswith("_id") else "count"
    return next((unit for suffix, unit in _UNIT_BY_SUFFIX.items() if column.endswith(suffix)), plain)


def _cell(value: object) -> object:
    return text(value) if isinstance(value, str) else round(value, 6) if isinstance(value, float) else value

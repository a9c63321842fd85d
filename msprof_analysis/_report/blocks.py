"""What a section is made of. Each kind of block has a function that draws it, in `DRAW` of page.js."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from .._base import arrays
from .._base.records import Record, records
from .._base.wording import printable, shortened
from .._view import REPETITION, STEP
from .links import Link

Block = dict[str, Any]
Links = Mapping[str, Callable[[Record], Link | None]]
"""For some columns, where the cell of a row leads."""

TOTALS = {"count": "Count", "total_ns": "Total", "share": "Share"}
SPREAD = {"min_ns": "Min", "median_ns": "Median", "p95_ns": "p95", "max_ns": "Max"}

_LONGEST_TEXT = 400
_UNIT_BY_SUFFIX = {
    "_ns": "ns",
    "_bytes": "bytes",
    "_bytes_per_s": "rate",
    "flops_per_s": "flops",
    "_ratio": "share",
    "share": "share",
}


def text(value: object) -> str:
    """Text from a capture, of bounded length. It is escaped where it is drawn."""
    short = shortened(value, _LONGEST_TEXT) if isinstance(value, str) else "(unnamed)"
    return short if short.isprintable() else printable(short)


def note(sentences: str) -> Block:
    return {"kind": "note", "text": sentences}


def table(
    rows: pa.RecordBatch,
    titles: Mapping[str, str],
    most_rows: int,
    first: str = "largest",
    links: Links | None = None,
) -> Block:
    """The columns that have a title and any value. `first` says what the rows on top are, for a cut."""
    shown = records(rows[:most_rows])
    names = [name for name in titles if any(row[name] is not None for row in shown)]
    return {
        "kind": "table",
        "columns": [
            {"name": name, "title": titles[name], "unit": _unit(name, rows[name].type)} for name in names
        ],
        "links": {name: [*map(link, shown)] for name, link in (links or {}).items() if name in names},
        "rows": [[_cell(row[name]) for name in names] for row in shown],
        "cut": f"Cut to the {len(shown):,} {first} of {len(rows):,} rows." if len(shown) < len(rows) else "",
    }


def or_text(rows: pa.RecordBatch, column: str, otherwise: str) -> pa.RecordBatch:
    """The rows with a text in place of the column's nulls."""
    return arrays.with_columns(
        rows, **{column: arrays.coalesce(rows[column], arrays.repeated(otherwise, len(rows)))}
    )


def step_names(steps: pa.RecordBatch) -> pa.Array:
    """Such as "step 3". What is only known to repeat is not called a step."""
    noun = REPETITION if arrays.is_any(steps["kind"], REPETITION).any() else STEP
    return arrays.number_names(steps["step_id"], f"{noun} {{}}".format)


def tabs(blocks: Mapping[str, Iterable[Block]]) -> Block:
    return {"kind": "tabs", "tabs": [{"title": title, "blocks": list(own)} for title, own in blocks.items()]}


def _unit(column: str, kind: pa.DataType) -> str:
    """A key of `FORMATS` in text.js."""
    if kind in (arrays.TEXT, pa.string()):
        return "text"
    plain = "instant" if column == "at" else "id" if column.endswith("_id") else "count"
    return next((unit for suffix, unit in _UNIT_BY_SUFFIX.items() if column.endswith(suffix)), plain)


def _cell(value: object) -> object:
    return text(value) if isinstance(value, str) else round(value, 6) if isinstance(value, float) else value

"""The result as a page, which the report's scripts draw."""

from collections.abc import Iterator

import pyarrow as pa

from .._base.arrays import TEXT
from .._base.records import Record, from_records
from .._base.version import __version__
from .._base.wording import counted, listed
from .._report import blocks
from .._report.blocks import Block, text
from .._report.page import page
from .content import Content
from .explanation import Explanation
from .labels import sizes_of
from .tables import remarks, shown_changes

_MOST_ROWS = 2000
_NS, _FLOAT = pa.int64(), pa.float64()
_RUNS = {
    "label": ("run", TEXT),
    "step_ns": ("median", _NS),
    "spread_share": ("spread", _FLOAT),
    "ratio": ("ratio", _FLOAT),
    "count": ("measured", _NS),
    "unit": ("of", TEXT),
    "kernels": ("kernels", _FLOAT),
    "compute_ns": ("compute", _NS),
    "exposed_communication_ns": ("exposed comm", _NS),
    "free_ns": ("free", _NS),
    "limit": ("busiest pipe", TEXT),
    "limit_ratio": ("busy", _FLOAT),
}
_TIMES = {"before_ns": ("before", _NS), "after_ns": ("after", _NS), "delta_ns": ("change", _NS)}


def as_html(content: Content) -> bytes:
    sentences = [text(own) for own in content.findings]
    messages = [
        {"severity": severity, "text": text(message), "places": ""}
        for severity, own in (("warning", content.warnings), ("note", content.notes))
        for message in own[:_MOST_ROWS]
    ]
    explanation = content.explanation
    sections = {
        "Findings": [{"kind": "findings", "items": [{"text": own, "evidence": []} for own in sentences]}],
        "Changes": list(_changes(content, explanation)) if explanation else [],
        "Runs": list(_runs(content)),
        "Caveats": [{"kind": "problems", "items": messages}] if messages else [],
    }
    labels = [own["label"] for own in content.runs]
    return page(
        {
            "title": text(" → ".join(labels) if explanation else listed(labels, 3)),
            "facts": f"The difference between {counted(len(labels), 'run')}",
            "version": __version__,
            "sections": [{"title": title, "blocks": own} for title, own in sections.items() if own],
            "devices": [],
        }
    )


def _table(rows: list[Record], columns: dict[str, tuple[str, pa.DataType]], first: str = "largest") -> Block:
    batch = from_records(rows, **{name: kind for name, (_, kind) in columns.items()})
    return blocks.table(batch, {name: title for name, (title, _) in columns.items()}, _MOST_ROWS, first)


def _changes(content: Content, explanation: Explanation) -> Iterator[Block]:
    ends = [{"label": text(own["label"]), "ns": own["step_ns"]} for own in content.runs]
    changes = [
        {"label": text(label), "ns": own.delta_ns, "is_noise": own.is_noise}
        for label, own in shown_changes(explanation, content.noun, 44)
    ]
    yield {"kind": "waterfall", "first": ends[0], "changes": changes, "last": ends[1]}
    rows = [
        own.to_dict(content.noun)
        | {"noise": "within" if own.is_noise else "beyond", "remarks": remarks(own, 100) or None}
        for own in explanation.changes
    ]
    columns = {"text": ("what", TEXT), **_TIMES, "noise": ("noise", TEXT), "remarks": ("details", TEXT)}
    tabs = {"All": [_table(rows, columns)]} | {
        f"By {by}": [
            _table([row | {"name": row["name"] or "(none)"} for row in own], {"name": (by, TEXT), **_TIMES})
        ]
        for by, own in explanation.roll_ups.items()
        if own
    }
    if rows:
        yield blocks.tabs(tabs)


def _runs(content: Content) -> Iterator[Block]:
    measured = [own for own in content.runs if own["step_ns"] is not None][:_MOST_ROWS]
    if content.is_grid:
        figures = ("variant", "size", "step_ns", "low_ns", "high_ns")
        in_order = (own for size in sizes_of(measured) for own in measured if own["size"] == size)
        cells = [{name: own[name] for name in figures} for own in in_order]
        yield {"kind": "variants", "cells": [own | {n: text(own[n]) for n in figures[:2]} for own in cells]}
    elif measured:
        labels = [text(own["label"]) for own in measured]
        names = {"compute_ns": "compute", "exposed_communication_ns": "exposed comm", "free_ns": "free"}
        parts = [
            {"name": title, "values": [own[name] or 0 for own in measured]} for name, title in names.items()
        ]
        yield {"kind": "bars", "ticks": labels, "labels": labels, "parts": parts}
    rows = [own | {"spread_share": own["spread"]} for own in content.runs]
    yield _table(rows, _RUNS, "first")

"""Lines with another number of cells than the header, where only one reading is possible."""

import re

from .form import Holds
from .layout import EPOCH_TIME, Layout, cells_of

_PLAIN_TYPE = re.compile(r"\w+|N/A")
_ID = re.compile(r"[0-9]*|N/A")


def repaired(layout: Layout, line: str) -> str | None:
    cells = _without_padding(layout, line) or _with_whole_name(layout, line)
    return layout.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) if cells else None


def _without_padding(layout: Layout, line: str) -> list[str] | None:
    """Spaces before a quote, or empty cells at the end of either the line or the header."""
    cells = cells_of(line, layout.separator, padded=True)
    named = 1 + max(position for position, header in enumerate(layout.headers) if header.text)
    if len(cells) < layout.fewest_cells or any(cell.strip() for cell in cells[named:]):
        return None
    return (cells + [""] * len(layout.headers))[: len(layout.headers)]


def _with_whole_name(layout: Layout, line: str) -> list[str] | None:
    """The native writer leaves commas in names unquoted. The start time shows how far they shift the row."""
    if not {"op_name", "start_ns"} <= layout.columns.keys():
        return None
    cells = cells_of(line, layout.separator)
    surplus = len(cells) - len(layout.headers)
    name, start = layout.position("op_name"), layout.position("start_ns")
    times = [position for position, cell in enumerate(cells) if EPOCH_TIME.fullmatch(cell)]
    if layout.separator != "," or surplus < 1 or start < name or times != [start + surplus]:
        return None
    ids = [cells[at] for at, h in enumerate(layout.headers[:name]) if h.name and h.holds is Holds.INTEGER]
    if not all(map(_ID.fullmatch, ids)):  # The comma is in the model's name.
        return None
    has_type = layout.headers[name + 1].name == "op_type"
    end = name + surplus + 1 + has_type
    parts = cells[name:end]
    joined = _name_and_type(parts) if has_type else [",".join(parts)]
    return joined and [*cells[:name], *joined, *cells[end:]]


def _name_and_type(parts: list[str]) -> list[str] | None:
    half = len(parts) // 2
    if parts[:half] == parts[half:]:  # A kernel that is launched directly has its name as its type.
        return [",".join(parts[:half])] * 2
    return [",".join(parts[:-1]), parts[-1]] if _PLAIN_TYPE.fullmatch(parts[-1]) else None

"""Markdown, in which text from a capture stays text."""

import re
from collections.abc import Iterable, Sequence

from .wording import printable


def code(text: str) -> str:
    """Text from a capture, in which neither Markdown, HTML, links nor mentions take effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """All columns but the first are aligned to the right."""
    cells = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]

"""The result as text for a terminal, and as Markdown."""

import textwrap
from collections.abc import Iterable

from .._base.markdown import code, table_lines
from .._base.wording import aligned, printable, shortened
from .content import Content
from .tables import Table, change_table, grid_table, roll_up_lines, run_table

_WIDTH, _MOST_MESSAGES = 110, 8


def _wrapped(sentences: Iterable[str], indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, f"{indent}  ", break_on_hyphens=False)
    return [line for own in sentences for line in wrapper.wrap(printable(own))]


def _aligned(table: Table, width: int = 80) -> list[str]:
    rows = [[printable(shortened(cell, width)) for cell in row] for row in table]
    return aligned(rows, right=range(1, len(table[0])))


def _messages(content: Content) -> list[str]:
    found = []
    for kind, own in (("warning", content.warnings), ("note", content.notes)):
        found += [f"{kind}: {message}" for message in own[:_MOST_MESSAGES]]
        found += [f"{len(own) - _MOST_MESSAGES:,} more {kind}s are in --json"] * (len(own) > _MOST_MESSAGES)
    return found


def as_text(content: Content) -> str:
    sections = [_wrapped(content.findings)]
    sections += [_aligned(grid_table(content.runs))] if content.is_grid else []
    sections.append(_aligned(run_table(content.runs), 48))
    if (explanation := content.explanation) and explanation.changes:
        rows, remarks = zip(*change_table(explanation, content.noun, 44), strict=True)
        lines = zip(_aligned(list(rows), 90), remarks, strict=True)
        sections.append([line for row, remark in lines for line in (row, *_wrapped([remark], "    "))])
        sections.append(_wrapped(roll_up_lines(explanation)))
    sections.append(_wrapped(_messages(content)))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def as_markdown(content: Content) -> str:
    sections = [[f"- {code(own)}" for own in content.findings]]
    if content.is_grid:
        (first, *sizes), *rows = grid_table(content.runs)
        sections.append(_markdown([[first, *map(code, sizes)], *rows]))
    sections.append(_markdown(run_table(content.runs)))
    if (explanation := content.explanation) and explanation.changes:
        changes = change_table(explanation, content.noun, 100)
        sections.append(_markdown([[*row, remark and code(remark)] for row, remark in changes]))
        sections.append([f"- {code(own)}" for own in roll_up_lines(explanation)])
    sections.append([f"- {code(own)}" for own in _messages(content)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _markdown(table: Table) -> list[str]:
    return table_lines(table[0], ([code(first), *rest] for first, *rest in table[1:]))

"""The account of what is wrong with the lines and cells of one file."""

from collections import Counter

from ..._base.arrays import Ints
from ..._base.problems import ProblemKind, warning
from ..._base.wording import counted
from ..._tables.reasons import MALFORMED_LINE
from ..store import Findings, Loss
from .layout import Layout

_LOST = "dropped: cut off, or with more or fewer cells than the header"


class Damage:
    """Gives one problem for each kind of flaw, with its count and its first example."""

    def __init__(self, layout: Layout) -> None:
        self._path, self._table = layout.path, layout.form.table
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def note(self, flaw: str, lines: Ints, first_text: str) -> None:
        self._counts[flaw] += len(lines)
        self._examples.setdefault(flaw, f"line {lines[0]}: {first_text[:60]!r}")

    def lose(self, lines: Ints, first_text: str) -> None:
        self.note(_LOST, lines, first_text)

    def findings(self) -> Findings:
        found = Findings()
        for flaw, count in self._counts.items():
            message = (
                f"{counted(count, 'line')} {flaw} ({self._examples[flaw]}{', ...' if count > 1 else ''})"
            )
            if flaw is _LOST:  # What such a line held is unknown. Nearly all are rows of one table.
                found.losses.append(loss := Loss(self._table, MALFORMED_LINE, count))
                found.problems.append(loss.as_problem(self._path, message))
            else:
                found.problems.append(warning(ProblemKind.SUSPECT_VALUES, self._path, message, count))
        return found

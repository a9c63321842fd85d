"""The account of what is wrong with the lines and cells of one file."""

from collections import Counter
from pathlib import Path

from ..._base.arrays import Ints
from ..._base.wording import counted
from ..._tables.model import Reason
from ..._tables.workload import OPS
from ..store import Findings, Loss

MALFORMED_LINE = Reason("malformed_line")


class Damage:
    """Gives one warning for each kind of flaw, with its count and its first example."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._lost = 0

    def note(self, flaw: str, lines: Ints, first_text: str) -> None:
        self._counts[flaw] += len(lines)
        self._examples.setdefault(flaw, f"line {lines[0]}: {first_text[:60]!r}")

    def lose(self, lines: Ints, first_text: str) -> None:
        self._lost += len(lines)
        self.note("dropped: cut off, or with more or fewer cells than the header", lines, first_text)

    def findings(self) -> Findings:
        warnings = [
            f"{self._path}: {counted(count, 'line')} {flaw} ({self._examples[flaw]}{', ...' * (count > 1)})"
            for flaw, count in self._counts.items()
        ]
        # What such a line held is unknown. Nearly all lines are ops.
        return Findings(warnings, [Loss(OPS.name, MALFORMED_LINE, self._lost)] if self._lost else [])

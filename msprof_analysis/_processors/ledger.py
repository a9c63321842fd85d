"""The account of one work unit: every row that it dropped or doubts, by reason."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .._base.problems import Problem, ProblemKind, warning
from .._base.wording import counted
from .._tables.reasons import Reason


@dataclass
class Ledger:
    dropped: Counter[Reason] = field(default_factory=Counter)
    flagged: Counter[Reason] = field(default_factory=Counter)
    unreadable_cells: Counter[tuple[Path, str]] = field(default_factory=Counter)
    """By file and column."""
    problems: list[Problem] = field(default_factory=list)

    def all_problems(self, place: Path, table: str) -> Iterator[Problem]:
        """Yields `problems`, and those that the counts amount to."""
        yield from self.problems
        for reason, rows in sorted((self.dropped + self.flagged).items()):
            if reason.warning:
                message = f"{counted(rows, 'row')} of {table} {reason.warning}"
                yield warning(reason.kind, place, message, rows, reason.name)
        for (file, column), cells in sorted(self.unreadable_cells.items()):
            message = f"{column}: {counted(cells, 'value')} read as null (not a number, or beyond int64)"
            yield warning(ProblemKind.SUSPECT_VALUES, file, message, cells)

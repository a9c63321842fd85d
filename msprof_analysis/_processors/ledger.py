"""The account of one work unit: every row that it dropped or doubts, by reason."""

from collections import Counter
from dataclasses import dataclass, field

from .._base.wording import counted
from .._tables.model import Reason


@dataclass
class Ledger:
    dropped: Counter[Reason] = field(default_factory=Counter)
    flagged: Counter[Reason] = field(default_factory=Counter)
    unreadable_cells: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    failed_labels: list[str] = field(default_factory=list)

    def warnings(self, place: str, table: str) -> list[str]:
        rows = sorted((self.dropped + self.flagged).items())
        return [
            *self.notes,
            *(
                f"{place}: {counted(n, 'row')} of {table} {reason.warning}"
                for reason, n in rows
                if reason.warning
            ),
            *(
                f"{column}: {counted(n, 'value')} read as null (not a number, or beyond int64)"
                for column, n in sorted(self.unreadable_cells.items())
            ),
        ]

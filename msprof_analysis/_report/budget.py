"""How much a page may hold. docs/report.md lists these limits."""

from dataclasses import astuple, dataclass

MOST_DEVICES = 8
"""That get a timeline, tables and plots of their own."""
MOST_LINKED_DEVICES = 16
"""The same, if the findings and the advice lead to more."""


@dataclass(frozen=True)
class Budget:
    rows: int = 2_000
    """Of each table."""
    spans: int = 240_000
    """Of the timeline, over all lanes."""
    bins: int = 400_000
    """Of the timeline, over the lanes whose spans do not fit."""
    points: int = 16_000
    """Of each plot, over all its lines."""

    def divided(self, parts: int) -> "Budget":
        return Budget(*(max(amount // parts, 1) for amount in astuple(self)))

"""What to change, and what that would save. See docs/analysis.md#advice."""

from .estimates import gain_of
from .examples import Example
from .of_run import RunAdvice, advice_of
from .result import Advice, advise
from .rule import RULES
from .rules import TOPICS
from .screen import fact_lines, headline, note_lines, place_line
from .user_edits import what_if

__all__ = [
    "RULES",
    "TOPICS",
    "Advice",
    "Example",
    "RunAdvice",
    "advice_of",
    "advise",
    "fact_lines",
    "gain_of",
    "headline",
    "note_lines",
    "place_line",
    "what_if",
]

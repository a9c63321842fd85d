"""One screen about a run: the finding, and the evidence for it."""

from .cluster import DOING
from .findings import findings
from .gather import Evidence, gather
from .result import Summary, summary
from .screen import grouped_problems, run_facts

__all__ = [
    "DOING",
    "Evidence",
    "Summary",
    "findings",
    "gather",
    "grouped_problems",
    "run_facts",
    "summary",
]

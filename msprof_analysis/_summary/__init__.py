"""One screen about a run: the finding, and the evidence for it."""

from .cluster import DOING, extra_compute_line
from .details import details_of, extra_compute
from .findings import findings
from .gather import Evidence, gather, needs_all_ranks
from .launches import imbalance, sides_of
from .pipeline import stage_name
from .result import Summary, summary
from .screen import grouped_problems, problem_lines, run_facts, wrapped
from .sentences import WORTH_SAYING, Finding, capitalized

__all__ = [
    "DOING",
    "WORTH_SAYING",
    "Evidence",
    "Finding",
    "Summary",
    "capitalized",
    "details_of",
    "extra_compute",
    "extra_compute_line",
    "findings",
    "gather",
    "grouped_problems",
    "imbalance",
    "needs_all_ranks",
    "problem_lines",
    "run_facts",
    "sides_of",
    "stage_name",
    "summary",
    "wrapped",
]

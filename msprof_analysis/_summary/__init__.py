"""One screen about a run: the finding, and the evidence for it."""

from .cluster import DOING, extra_compute_line
from .details import extra_compute
from .findings import findings
from .gather import Evidence, gather, needs_all_ranks
from .pipeline import stage_name
from .result import Summary, summary
from .screen import grouped_problems, problem_lines, run_facts, wrapped
from .sentences import capitalized

__all__ = [
    "DOING",
    "Evidence",
    "Summary",
    "capitalized",
    "extra_compute",
    "extra_compute_line",
    "findings",
    "gather",
    "grouped_problems",
    "needs_all_ranks",
    "problem_lines",
    "run_facts",
    "stage_name",
    "summary",
    "wrapped",
]

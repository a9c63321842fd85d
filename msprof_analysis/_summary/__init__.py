"""One screen about a run: the finding, and the evidence for it."""

from .cluster import DOING
from .findings import findings
from .gather import Evidence, gather
from .result import Summary, summary
from .screen import device_label, grouped_problems, run_facts

__all__ = [
    "DOING",
    "Evidence",
    "Summary",
    "device_label",
    "findings",
    "gather",
    "grouped_problems",
    "run_facts",
    "summary",
]

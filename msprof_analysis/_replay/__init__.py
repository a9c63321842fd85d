"""A step rebuilt from its dependencies, so that it can be edited and played again.

docs/analysis.md#replay has its limits.
"""

from .graph import Kind
from .host_calls import ACLOP, ALLOCATIONS, calls_named, garbage_collections, stalls
from .job import MOST_ERROR, Replay
from .tasks import analysed_steps, analysed_time
from .timeline import Edit, Timeline, combined

__all__ = [
    "ACLOP",
    "ALLOCATIONS",
    "MOST_ERROR",
    "Edit",
    "Kind",
    "Replay",
    "Timeline",
    "analysed_steps",
    "analysed_time",
    "calls_named",
    "combined",
    "garbage_collections",
    "stalls",
]

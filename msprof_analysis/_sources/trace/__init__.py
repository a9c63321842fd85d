"""`trace_view.json`, `msprof_*.json` and the `timeline/` of 2023. See docs/inputs.md."""

from .store import TraceStore
from .tables import (
    CALLS,
    COLLECTIONS,
    COLLECTIVE_STEPS,
    COLLECTIVES,
    FLOWS,
    FREQUENCIES,
    ITERATIONS,
    MARKS,
    OPERATORS,
    STEP_OPERATORS,
    TASK_SPANS,
)

__all__ = [
    "CALLS",
    "COLLECTIONS",
    "COLLECTIVES",
    "COLLECTIVE_STEPS",
    "FLOWS",
    "FREQUENCIES",
    "ITERATIONS",
    "MARKS",
    "OPERATORS",
    "STEP_OPERATORS",
    "TASK_SPANS",
    "TraceStore",
]

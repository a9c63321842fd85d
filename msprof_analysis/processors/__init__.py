"""One processor for each table: `TaskProcessor("PROF_...").run()` returns it as a DataFrame."""

from ._tasks import TaskProcessor

__all__ = ["TaskProcessor"]

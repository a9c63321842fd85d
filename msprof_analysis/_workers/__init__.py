"""Where the work on ranks runs: in this process, in others on this machine, or on a Dask cluster."""

from .task import Lost, Task
from .workers import Workers, current_threads, working, working_alone

__all__ = ["Lost", "Task", "Workers", "current_threads", "working", "working_alone"]

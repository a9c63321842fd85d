"""One profile in the unified SQLite schema of msprof 26.1. See docs/convert.md."""

from collections.abc import Mapping
from pathlib import Path

from ..._base.progress import Progress, Warn
from ..._view import Profile
from .communication import write_collectives
from .counters import write_counters
from .database import database_at
from .draft import Draft
from .executions import Executions
from .framework import write_framework
from .host import write_host
from .overlap import write_overlap
from .session import write_session
from .system import write_system
from .tasks import write_tasks

__all__ = ["write_db"]


def write_db(
    profile: Profile, path: Path, warn: Warn, progress: Progress, meta_data: Mapping[str, str] | None = None
) -> int:
    """Fills the new or empty file `path`, and returns the number of events and samples that it took.

    After an `OSError`, the file is of no use.
    """
    with database_at(path) as database:
        draft = Draft(profile, database, warn, progress)
        _write_device_work(draft)
        write_overlap(draft)
        write_host(draft)
        write_framework(draft)
        write_system(draft)
        write_session(draft, meta_data or {})
    progress(1.0)
    return draft.timed_rows


def _write_device_work(draft: Draft) -> None:
    executions = Executions(draft)
    write_tasks(draft, executions)
    write_collectives(draft, executions)
    write_counters(draft, executions)

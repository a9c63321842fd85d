"""One profile in the unified SQLite schema of msprof 26.1. See docs/convert-db.md."""

from collections.abc import Callable
from pathlib import Path

from ...analysis._rows import ProfileRows
from ._communication import write_collectives
from ._counters import write_counters
from ._database import database_at
from ._draft import Draft
from ._executions import Executions
from ._framework import write_framework
from ._host import write_host
from ._overlap import write_overlap
from ._session import write_session
from ._system import write_system
from ._tasks import write_tasks

__all__ = ["write_db"]


def write_db(profile: ProfileRows, path: Path, progress: Callable[[float], None]) -> list[str]:
    """Fill the empty file `path`, and return warnings. After an `OSError`, the file is of no use."""
    with database_at(path) as database:
        draft = Draft(profile, database, progress)
        _write_device_work(draft)
        write_overlap(draft)
        write_host(draft)
        write_framework(draft)
        write_system(draft)
        write_session(draft)
    progress(1.0)
    return draft.warnings


def _write_device_work(draft: Draft) -> None:
    executions = Executions(draft)
    write_tasks(draft, executions)
    write_collectives(draft, executions)
    write_counters(draft, executions)

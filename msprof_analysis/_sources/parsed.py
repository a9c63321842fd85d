"""The `sqlite/` folders that Huawei's parser leaves in a capture."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path

from .._base.problems import Problem, ProblemKind, warning
from .discovery import Capture
from .folder import Folder
from .formats import Format
from .parser_table import Origin, ParserTable, reading
from .sqlite import DatabaseFacts, open_database
from .sqlite_file import stored_bytes
from .sqlite_shared import SharedColumns
from .store import CaptureStore, Tables

HOW_TO_PARSE = "in the capture's folder, run msprof --export=on --output=."
_LAUNCHES = ParserTable(Origin.HOST, "runtime.db", "HostTask", reading(ints="device_id"))
_SAMPLED_LAUNCHES = 4096
_TASKS = "ascend_task.db"
# Raw streams, and the databases of which the parser always fills one from them.
_PARSED_INTO = {
    "stars_soc.data": (_TASKS,),
    "hwts.data": (_TASKS,),
    "api_event.data": ("api_event.db",),
    "compact.task_track": ("runtime.db",),
    "compact.node_basic_info": ("ge_info.db",),
    "ffts_profile.data": ("metric_summary.db", "aicore.db", "ai_vector_core.db"),
}


def _has_raw(folder: Folder, kind: str) -> bool:
    return any(map(stored_bytes, folder.path.glob(f"data/*{kind}.*[0-9]")))


@lru_cache(4096)  # It is asked for hundreds of times a rank.
def _database_path(folder: Path, database: str) -> Path:
    return folder / "sqlite" / database


def _has_parsed(folder: Folder, database: str) -> bool:
    return stored_bytes(_database_path(folder.path, database)) is not None


class ParsedStore(CaptureStore):
    subfolder = "sqlite"
    has_whole_capture = True

    def __init__(self, format: Format, capture: Capture) -> None:
        super().__init__(format, capture)
        self._facts: dict[Path, DatabaseFacts] = {}
        self._shared: SharedColumns | None = None

    def share(self) -> None:
        self._shared = self._shared or SharedColumns()

    def release(self) -> None:
        self._facts, self._shared = {}, None

    def has_rows_of(self, folder: Folder) -> bool:
        return os.path.isdir(folder.path / "sqlite")

    def path(self, folder: Folder, source: ParserTable) -> Path:
        return _database_path(self._holder(folder, source).path, source.database)

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        return stored_bytes(self.path(folder, source))

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        path = self.path(folder, source)
        return open_database(path, self._facts.setdefault(path, DatabaseFacts()), self._shared)

    def gap(self) -> Problem | None:
        path = next(self._missing_databases(), None)
        return warning(ProblemKind.NOT_COLLECTED, path, "missing or empty") if path else None

    def _missing_databases(self) -> Iterator[Path]:
        capture = self._capture
        for folder in capture.folders:
            for kind, databases in _PARSED_INTO.items():
                if not any(_has_parsed(folder, name) for name in databases) and _has_raw(folder, kind):
                    yield folder.path / "sqlite" / databases[0]
        # Where the other devices' logs are there, one without any was idle.
        if not any(
            _has_raw(device, kind) for device in capture.devices for kind in ("stars_soc.data", "hwts.data")
        ):
            yield from (d.path / "sqlite" / _TASKS for d in capture.devices if not _has_parsed(d, _TASKS))
        collectives = "hccl_single_device.db"
        if not any(_has_parsed(d, collectives) for d in capture.devices) and _has_raw(
            capture.host_side, "hccl_op_info"
        ):
            yield from (device.path / "sqlite" / collectives for device in capture.devices)

    def devices_with_tasks(self) -> int:
        return sum(_has_parsed(device, _TASKS) for device in self._capture.devices)

    def _first_launched_on(self) -> set[int]:
        if not _has_parsed(host := self._capture.host_side, _LAUNCHES.database):
            return set()
        with open_database(self.path(host, _LAUNCHES)) as database:
            devices = database.head(_LAUNCHES, _SAMPLED_LAUNCHES, distinct=True)
        return {device for (device,) in devices if device is not None}

    def problems(self) -> list[Problem]:
        message = (
            f"sqlite/ is missing (never parsed, or deleted by the framework); to create it, {HOW_TO_PARSE}"
        )
        missing = warning(ProblemKind.NOT_COLLECTED, self.location, message)
        return super().problems() if self.is_present else [missing]

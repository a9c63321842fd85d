"""The `sqlite/` folders that Huawei's parser leaves in a capture."""

import os
import shlex
from contextlib import AbstractContextManager
from pathlib import Path

from .folder import Folder
from .parser_table import ParserTable
from .sqlite import open_database
from .sqlite_file import stored_bytes
from .store import CaptureStore, Tables

# Raw files from which the parser always fills a database.
_ALWAYS_PARSED = {
    "ascend_task.db": (),  # Every device has tasks, whether or not its logs were kept.
    "api_event.db": ("*aging.api_event.data.slice_*[0-9]",),
    "runtime.db": ("*aging.compact.task_track.slice_*[0-9]",),
    "ge_info.db": ("*aging.compact.node_basic_info.slice_*[0-9]",),
    "metric_summary.db": ("ffts_profile.data.*[0-9]",),
}


def parse_command(capture: Path) -> str:
    return f"msprof --export=on --output={shlex.quote(str(capture))}"


class ParsedStore(CaptureStore):
    source = "sqlite"

    @property
    def is_present(self) -> bool:
        return any(map(self.has_rows_of, self._capture.folders))

    def has_rows_of(self, folder: Folder) -> bool:
        return os.path.isdir(folder.path / "sqlite")

    def path(self, folder: Folder, source: ParserTable) -> Path:
        return self._holder(folder, source).path / "sqlite" / source.database

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        return stored_bytes(self.path(folder, source))

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return open_database(self.path(folder, source))

    def gap(self) -> str | None:
        for folder in self._capture.folders:
            for database, patterns in _ALWAYS_PARSED.items():
                path = folder.path / "sqlite" / database
                raw = [file for pattern in patterns for file in folder.path.glob(f"data/{pattern}")]
                has_tasks = database == "ascend_task.db" and folder.device_id is not None
                if stored_bytes(path) is None and (has_tasks or any(map(stored_bytes, raw))):
                    return f"{path}: missing or empty"
        return None

    def warnings(self) -> list[str]:
        if self.is_present:
            return []
        return [
            f"{self.location}: sqlite/ is missing (never parsed, or deleted by the framework); "
            f"create it with: {parse_command(self.location)}"
        ]

"""Which tables the raw files of a capture give."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ..._base import arrays
from ..._base.problems import Problem, ProblemKind, warning
from ..._base.wording import listed
from ...errors import InputError
from ..discovery import Capture
from ..folder import Folder
from ..formats import Format
from ..in_memory import BatchScan, Cache
from ..parsed import HOW_TO_PARSE
from ..parser_table import ParserTable, on_device, on_host
from ..store import CaptureStore, Chunk, Tables
from . import launches, layouts
from .catalog import collected, declared, decodable_kinds, files_of, undecoded_kinds
from .settings import NotSet
from .slices import Slice, missing_slices, record_blocks, slices_by_kind
from .spill import Spill
from .table import RawTable
from .windows import Batches
from .workspace import Workspace

_TASKS, _LAUNCHES = on_device("ascend_task.db", "AscendTask"), on_host("runtime.db", "HostTask")

MOST_BYTES_IN_MEMORY = 2**29
"""Of raw files. What is decoded from more goes to temporary files."""
# Of these only sums, or the distinct values, are held.
_SHRINKING_KINDS, _SHRINKS_BY = (layouts.COUNTERS.kind, layouts.TENSOR_INFO.kind), 10


class RawStore(CaptureStore):
    subfolder = "data"
    decodes_whole = True

    def __init__(self, format: Format, capture: Capture) -> None:
        super().__init__(format, capture)
        self._cache = Cache()

    def _workspace(self, folder: Folder) -> Workspace:
        return Workspace(self._capture, folder, self._cache, self._cache.get(Spill, self._spill))

    def _spill(self) -> Spill | None:
        size = 0
        for folder in self._capture.folders:
            with suppress(InputError):  # Its tables will fail, and say why.
                for kind, parts in Workspace(self._capture, folder, self._cache).once(slices_by_kind).items():
                    size += sum(part.size for part in parts) // (
                        _SHRINKS_BY if kind in _SHRINKING_KINDS else 1
                    )
        return Spill(self._capture.path) if size > MOST_BYTES_IN_MEMORY else None

    def has_rows_of(self, folder: Folder) -> bool:
        try:
            return bool(self._workspace(folder).once(slices_by_kind))
        except InputError:
            return True  # Its tables will fail, and say why.

    def _slices(self, folder: Folder, source: ParserTable) -> list[Slice] | None:
        """None if the folder cannot be listed."""
        try:
            raw = self._workspace(self._holder(folder, source))
            return files_of(raw, table) if (table := collected(raw, source)) else []
        except InputError:
            return None

    def path(self, folder: Folder, source: ParserTable) -> Path:
        if slices := self._slices(folder, source):
            return slices[0].path
        data = self._holder(folder, source).path / "data"
        return next((data / f"*{table.kinds[0]}*" for table in declared(source)), data)

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        slices = self._slices(folder, source)
        return 0 if slices is None else sum(part.size for part in slices) or None

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(_RawTables(lambda: self._workspace(self._holder(folder, source))))

    def gap(self) -> Problem | None:
        host = self._workspace(self._capture.host_side)
        silent = [own for own in self._capture.devices if not collected(self._workspace(own), _TASKS)]
        if not self.devices_with_tasks():
            return warning(ProblemKind.NOT_COLLECTED, self.location, "no task logs that can be decoded")
        if not collected(host, _LAUNCHES):
            return warning(ProblemKind.NOT_COLLECTED, host.folder.path / "data", "no records of launches")
        for device in silent:  # Unless it was idle.
            if (host.once(launches.launches).device == device.device_id).any():
                return warning(ProblemKind.NOT_COLLECTED, device.path / "data", "no task logs")
        return None

    def devices_with_tasks(self) -> int:
        return sum(bool(collected(self._workspace(device), _TASKS)) for device in self._capture.devices)

    def _first_launched_on(self) -> set[int]:
        host = self._workspace(self._capture.host_side)
        blocks = record_blocks(host, layouts.TASK_TRACK) if collected(host, _LAUNCHES) else ()
        return {own for records, _ in islice(blocks, 3) for own in np.unique(records["device"]).tolist()}

    def problems(self) -> list[Problem]:
        found = super().problems()
        unknown: set[str] = set()
        for raw in map(self._workspace, self._capture.folders):
            with suppress(InputError):
                unknown |= undecoded_kinds(raw)
                for kind in sorted(raw.once(decodable_kinds)):
                    found += (
                        replace(gap, device_id=raw.folder.device_id) for gap in missing_slices(raw, kind)
                    )
        message = (
            f"raw streams that are not decoded: {listed(sorted(unknown), most=40)}; "
            f"Huawei's parser reads them: {HOW_TO_PARSE}"
        )
        return found + [warning(ProblemKind.NOT_READ, self.location, message, len(unknown))] * bool(unknown)

    def release(self) -> None:
        self._cache.clear()


def _decoded(raw: Workspace, table: RawTable, source: ParserTable) -> Batches | None:
    try:
        decoded = raw.once(table.decode)
    except NotSet as error:
        message = f"{error.cause}, so the records that need it give no rows"
        raw.warn(ProblemKind.NOT_READ, Path(error.file), message)
        names = [*source.wanted, *(where.column for where in source.conditions)]
        return [arrays.batch_of(**dict.fromkeys(names, pa.nulls(0)))]
    return [decoded] if isinstance(decoded, pa.RecordBatch) else decoded


class _RawScan(BatchScan):
    def __init__(self, raw: Workspace, table: RawTable, batches: Batches, source: ParserTable) -> None:
        super().__init__(batches, raw.findings, source, table.derive and partial(table.derive, raw))
        self._raw = raw

    def read(self, rows: range) -> Chunk:
        self._raw.evict()
        return super().read(rows)


class _RawTables:
    def __init__(self, workspace: Callable[[], Workspace]) -> None:
        self._workspace = workspace

    def column_names(self, source: ParserTable) -> list[str] | None:
        if not (table := collected(raw := self._workspace(), source)):
            return None
        if table.columns:
            return table.columns(raw)
        batches = _decoded(raw, table, source)
        return None if batches is None else list(batches[0].schema.names)

    def scan(self, source: ParserTable) -> BatchScan | None:
        table = collected(raw := self._workspace(), source)
        if not table or (batches := _decoded(raw, table, source)) is None:
            return None
        return _RawScan(raw, table, batches, source)

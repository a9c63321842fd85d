"""Which tables the raw files of a capture give."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
from ..in_memory import Cache, Decoded, MemoryScan
from ..parsed import HOW_TO_PARSE
from ..parser_table import ParserTable
from ..store import CaptureStore, Tables
from . import calls, collectives, counters, descriptions, launches, layouts, matching, power, scheduler
from .layouts import Stream
from .slices import Slice, missing_slices, record_blocks, slices_by_kind, slices_of
from .strings import hashes
from .workspace import Workspace

_STARS_CHIPS, _HWTS_CHIPS = (5, 7), (1, 4)
_HOST_KINDS = {layouts.HASHES, layouts.TYPE_NAMES}
_HOST_KINDS |= {
    stream.kind for stream in vars(layouts).values() if isinstance(stream, Stream) and stream.on_host
}
_LOGS = (layouts.STARS_LOG.kind, layouts.HWTS_LOG.kind)
_POWER = (layouts.FREQUENCY.kind, layouts.POWER.kind)


class _Table(NamedTuple):
    kinds: tuple[str, ...]
    """It was collected if one of these streams was, and if `decode` then finds something."""
    decode: Callable[[Workspace], pa.RecordBatch | None]
    columns: Callable[[Workspace], list[str]] | None = None
    """Spares decoding where only the columns are asked for."""
    derive: Callable[[Workspace, pa.RecordBatch], pa.RecordBatch] | None = None
    """Completes the decoded rows as they are read."""


def _hash_table(raw: Workspace) -> pa.RecordBatch:
    entries = raw.once(hashes)
    texts = {"hash_key": list(map(str, entries)), "hash_value": list(entries.values())}
    return arrays.batch_of(
        **{name: arrays.strings(words).dictionary_encode() for name, words in texts.items()}
    )


_TABLES = {
    "AscendTask": _Table(_LOGS, matching.ascend_task),
    "ApiData": _Table((layouts.API.kind,), calls.api_data),
    "HostTask": _Table((layouts.TASK_TRACK.kind,), launches.host_task),
    "TaskInfo": _Table((layouts.TASK_TRACK.kind,), descriptions.task_info),
    "GeHashInfo": _Table((layouts.HASHES,), _hash_table),
    "MetricSummary": _Table(
        (layouts.COUNTERS.kind,), counters.tallied, counters.metric_summary_columns, counters.metric_summary
    ),
    "HCCLTaskSingleDevice": _Table(_LOGS, collectives.hccl_steps),
    "HCCLOpSingleDevice": _Table(_LOGS, collectives.hccl_ops),
    "StepTrace": _Table((layouts.TS_TRACK.kind,), scheduler.step_trace),
    "FreqParse": _Table(_POWER, power.frequencies),
    "AicVoltage": _Table((layouts.POWER.kind,), power.core_voltages),
    "BusVoltage": _Table((layouts.POWER.kind,), power.bus_voltages),
}


def _decodable_kinds(raw: Workspace) -> set[str]:
    """The streams of this folder whose layout is known for its chip."""
    try:
        chip = raw.folder.chip
    except InputError:
        return {*_HOST_KINDS, *_LOGS}  # The tables that need the chip will fail, and say why.
    kinds = (
        {layouts.API.kind, layouts.HASHES, layouts.TYPE_NAMES} if chip.is_950_generation else set(_HOST_KINDS)
    )
    if chip.code in _HWTS_CHIPS:
        kinds |= {layouts.HWTS_LOG.kind, layouts.TS_TRACK.kind}
    elif chip.code in _STARS_CHIPS:
        kinds |= {layouts.STARS_LOG.kind, layouts.TS_TRACK.kind, *_POWER, layouts.COUNTERS.kind}
        with suppress(InputError):
            kinds -= set() if counters.is_task_based(raw) else {layouts.COUNTERS.kind}
    return kinds


def _files(raw: Workspace, kinds: tuple[str, ...]) -> list[Slice]:
    return [part for kind in kinds if kind in raw.once(_decodable_kinds) for part in slices_of(raw, kind)]


class RawStore(CaptureStore):
    subfolder = "data"
    decodes_whole = True

    def __init__(self, format: Format, capture: Capture) -> None:
        super().__init__(format, capture)
        self._cache = Cache()

    def _workspace(self, folder: Folder) -> Workspace:
        return Workspace(self._capture, folder, self._cache)

    def has_rows_of(self, folder: Folder) -> bool:
        try:
            return bool(self._workspace(folder).once(slices_by_kind))
        except InputError:
            return True  # Its tables will fail, and say why.

    def _slices(self, folder: Folder, source: ParserTable) -> list[Slice] | None:
        """None if the folder cannot be listed."""
        try:
            kinds = _TABLES[source.name].kinds if source.name in _TABLES else ()
            return _files(self._workspace(self._holder(folder, source)), kinds)
        except InputError:
            return None

    def path(self, folder: Folder, source: ParserTable) -> Path:
        if slices := self._slices(folder, source):
            return slices[0].path
        data = self._holder(folder, source).path / "data"
        return data / f"*{_TABLES[source.name].kinds[0]}*" if source.name in _TABLES else data

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        slices = self._slices(folder, source)
        return 0 if slices is None else sum(part.size for part in slices) or None

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(_RawTables(lambda: self._workspace(self._holder(folder, source))))

    def gap(self) -> Problem | None:
        host = self._workspace(self._capture.host_side)
        silent = [device for device in self._capture.devices if not _files(self._workspace(device), _LOGS)]
        if not self.devices_with_tasks():
            return warning(ProblemKind.NOT_COLLECTED, self.location, "no task logs that can be decoded")
        if not _files(host, (layouts.TASK_TRACK.kind,)):
            return warning(ProblemKind.NOT_COLLECTED, host.folder.path / "data", "no records of launches")
        for device in silent:  # Unless it was idle.
            if (host.once(launches.launches).device == device.device_id).any():
                return warning(ProblemKind.NOT_COLLECTED, device.path / "data", "no task logs")
        return None

    def devices_with_tasks(self) -> int:
        return sum(bool(_files(self._workspace(device), _LOGS)) for device in self._capture.devices)

    def _first_launched_on(self) -> set[int]:
        host = self._workspace(self._capture.host_side)
        blocks = record_blocks(host, layouts.TASK_TRACK) if _files(host, (layouts.TASK_TRACK.kind,)) else ()
        return {own for records, _ in islice(blocks, 3) for own in np.unique(records["device"]).tolist()}

    def problems(self) -> list[Problem]:
        found = super().problems()
        unknown: set[str] = set()
        for raw in map(self._workspace, self._capture.folders):
            with suppress(InputError):
                unknown |= raw.once(slices_by_kind).keys() - raw.once(_decodable_kinds)
                for kind in sorted(raw.once(_decodable_kinds)):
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


class _RawTables:
    def __init__(self, workspace: Callable[[], Workspace]) -> None:
        self._workspace = workspace

    def column_names(self, source: ParserTable) -> list[str] | None:
        table, raw = _TABLES[source.name], self._workspace()
        if table.columns:
            return table.columns(raw)
        batch = raw.once(table.decode)
        return None if batch is None else list(batch.schema.names)

    def scan(self, source: ParserTable) -> MemoryScan | None:
        table, raw = _TABLES[source.name], self._workspace()
        if (batch := raw.once(table.decode)) is None:
            return None
        return MemoryScan(Decoded(batch, raw.findings), source, table.derive and partial(table.derive, raw))

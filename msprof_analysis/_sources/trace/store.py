"""The files of one trace as a store."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from ..._base import arrays
from ..._base.problems import FileError, Problem, ProblemKind, Severity, warning
from ..._base.wording import listed
from ..exports import slice_number, stem_of
from ..folder import Folder
from ..formats import Format
from ..in_memory import Cache, Decoded, MemoryScan
from ..parser_table import ParserTable
from ..store import ExportStore, Facts, Findings, Tables
from . import tables
from .processes import COMMUNICATION, HARDWARE, HOST_CALLS
from .reading import Reading
from .survey import SURELY_EPOCH_NS, Survey, is_in, surveyed

# What these show is read, or follows from what is.
_PROCESSES = {HARDWARE, HOST_CALLS, *COMMUNICATION, "Python", "Python GC", "Overlap Analysis", "AI Core Freq"}


def _whole_of(path: Path) -> tuple[Path, str]:
    return path.parent, stem_of(path)


class TraceStore(ExportStore):
    importer = "trace"
    states_collection = False
    decodes_whole = True

    def __init__(self, format: Format, files: Sequence[Path]) -> None:
        super().__init__(format, files)
        self._cache = Cache()

    @cached_property
    def _survey(self) -> Survey:
        return surveyed(self._files)

    def has(self, source: ParserTable) -> bool:
        return source.name not in self._survey.absent

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(self)

    def column_names(self, source: ParserTable) -> list[str] | None:
        return list(source.wanted) if self.has(source) else None

    def scan(self, source: ParserTable) -> MemoryScan:
        found, findings = self._cache.get("tables", self._decoded)
        name = tables.OPERATORS.name if source.name == tables.STEP_OPERATORS.name else source.name
        if name not in found:
            return MemoryScan(Decoded(arrays.batch_of(), findings), ParserTable(source.origin, "", name))
        return MemoryScan(Decoded(found[name], findings), source)

    def _decoded(self) -> tuple[dict[str, pa.RecordBatch], Findings]:
        reading = Reading(self._survey)
        return reading.tables_of(self._files), Findings(reading.problems + self._missing_slices())

    def release(self) -> None:
        self._cache.clear()

    def facts(self) -> Facts:
        known, starts = self._survey.processes, self._survey.first_starts
        has_tasks = self.has(tables.TASK_SPANS)
        devices = [known.device_of(process) for process in known.hardware] if has_tasks else []
        ranks = {label.partition("rank ")[2] for label in known.labels.values()} - {""}
        if len(ranks) > 1 or any(device is not None and n > 1 for device, n in Counter(devices).items()):
            raise FileError(self.location, "merged from several ranks; give the trace of each")
        rank = next((int(own) for own in ranks if own.isascii() and own.isdigit() and len(own) < 10), None)
        return Facts(
            device_ranks=dict.fromkeys(sorted(devices, key=lambda device: device or 0), rank),
            first_task_ns=min(starts, default=None),
            fingerprint=str((starts, [process.pid for process in known.names])),
        )

    def gap(self) -> Problem | None:
        cut = [warning(ProblemKind.LOST_RECORDS, path, "cut off") for path in self._survey.unclosed]
        return next(iter(cut + self._missing_slices()), None)

    def _missing_slices(self) -> list[Problem]:
        """In 2023 each iteration had its own."""
        found = []
        sliced = sorted((path for path in self._files if slice_number(path) is not None), key=_whole_of)
        for _, group in groupby(sliced, _whole_of):
            present = {slice_number(path): path for path in group}
            # A trace is only sliced if it needs two.
            if missing := [f"slice_{n}" for n in range(max(len(present), 2)) if n not in present]:
                message = f"the events of {listed(missing)} are missing"
                found.append(warning(ProblemKind.MISSING_SLICE, min(present.values()), message, len(missing)))
        return found

    def has_start(self, ns: int) -> bool:
        if self._survey.offsets_ns:
            return True
        # The last digit may be rounded in another way.
        return is_in(self._files, f"{ns // 1000}.{ns % 1000 // 10:02}".rstrip("0").rstrip("."))

    def problems(self) -> list[Problem]:
        def note(kind: ProblemKind, message: str) -> Problem:
            return replace(warning(kind, self.location, message), severity=Severity.NOTE)

        survey, found = self._survey, []
        if not self.has(tables.TASK_SPANS):
            why = "; the profiler's analyse() failed or is still running" if survey.unclosed else ""
            found.append(warning(ProblemKind.NO_DEVICE, self.location, f"no task of an Ascend device{why}"))
        if min(survey.first_starts, default=SURELY_EPOCH_NS) < SURELY_EPOCH_NS:
            message = "without the start_info of its device, its times count from the host's boot"
            found.append(note(ProblemKind.MISSING_LABELS, message))
        on_devices = (own for own in survey.processes.names if survey.processes.labels.get(own) != "CPU")
        if others := sorted({survey.processes.names[own] for own in on_devices} - _PROCESSES):
            found.append(note(ProblemKind.NOT_READ, f"these processes are not read: {listed(others)}"))
        return found

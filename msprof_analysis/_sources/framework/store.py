"""Which tables the files of `FRAMEWORK/` give."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import cause, listed
from ..discovery import Capture
from ..folder import Folder
from ..formats import FRAMEWORK_FILES, Format
from ..in_memory import Cache, Decoded, MemoryScan
from ..parser_table import Origin, ParserTable, reading
from ..store import Facts, Findings, Store, Tables
from . import layouts
from .clock import Clock
from .files import Files
from .layouts import RecordFile
from .memory import pool_events
from .operators import garbage_collections, operators, passages
from .python_calls import python_calls

_TIMES = "thread_id start_ns end_ns"


def _source(name: str, *, ints: str, texts: str = "") -> ParserTable:
    return ParserTable(Origin.FRAMEWORK, FRAMEWORK_FILES, name, optional=reading(ints=ints, texts=texts))


PYTHON_CALLS, PASSAGES, OPERATORS = [
    _source(
        name,
        ints=f"{_TIMES} sequence_number forward_thread_id queue_id",
        texts="name kind input_shapes input_data_types call_stack",
    )
    for name in ("python_calls", "passages", "operators")
]
COLLECTIONS = _source("garbage_collections", ints=_TIMES)
POOL_EVENTS = _source(
    "pool_events",
    ints="timestamp_ns device_id thread_id is_external address size_bytes allocated_bytes reserved_bytes"
    " active_bytes stream",
    texts="component event",
)


class _Decoder(NamedTuple):
    files: tuple[RecordFile, ...]
    """The table was collected if one of them is there."""
    decode: Callable[[Files], pa.RecordBatch]


_DECODERS = {
    PYTHON_CALLS.name: _Decoder((layouts.PYTHON_EVENTS, layouts.NAMED_PYTHON_EVENTS), python_calls),
    PASSAGES.name: _Decoder((layouts.QUEUE_MARKS,), passages),
    OPERATORS.name: _Decoder((layouts.OPERATORS,), operators),
    COLLECTIONS.name: _Decoder((layouts.GARBAGE_COLLECTIONS,), garbage_collections),
    POOL_EVENTS.name: _Decoder((layouts.MEMORY,), pool_events),
}


class FrameworkStore(Store):
    importer = "framework_files"
    states_collection = False
    decodes_whole = True

    def __init__(self, format: Format, capture: Capture, folder: Path) -> None:
        self.format, self._capture, self._folder = format, capture, folder
        self._clock = Clock(folder, capture.host_side if capture.folders else None)
        self._cache = Cache()

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        if capture.framework:
            yield cls(format, capture, capture.framework)

    @property
    def location(self) -> Path:
        return self._folder

    def folders(self, origin: Origin) -> tuple[Folder, ...]:
        return (Folder(self._folder, None),)

    def part_name(self, folder: Folder) -> str:
        return "all"

    def inputs(self, folder: Folder | None) -> list[Path]:
        return [self._folder, *filter(None, [self._clock.info_file])]

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """A file that cannot be read will fail its tables, and say why."""
        try:
            paths = [self._folder / name for name in sorted(os.listdir(self._folder)) if name[0] != "."]
        except OSError as error:
            raise FileError(self._folder, cause(error)) from error
        return {path.name: os.path.getsize(path) if os.path.isfile(path) else 1 for path in paths}

    def path(self, folder: Folder, source: ParserTable) -> Path:
        names = [file.name for file in _DECODERS[source.name].files]
        return self._folder / next((name for name in names if name in self._sizes), names[0])

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        return self._sizes.get(self.path(folder, source).name)

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(self)

    def column_names(self, source: ParserTable) -> list[str]:
        return list(source.wanted)

    def scan(self, source: ParserTable) -> MemoryScan:
        def decoded() -> Decoded:
            files = Files(self._folder, self._clock, Findings(list(self._flaws())))
            return Decoded(_DECODERS[source.name].decode(files), files.findings)

        return MemoryScan(self._cache.get(source.name, decoded), source)

    def _flaws(self) -> Iterator[Problem]:
        """They come with the tables, since beside PyTorch's db none of the folder may be needed."""
        known = [file.name for file in layouts.FILES]
        if names := sorted(self._sizes.keys() - known):
            message = f"files that are not decoded: {listed(names)}"
            yield warning(ProblemKind.NOT_READ, self._folder, message, len(names))
        # torch_npu creates a file with its first record.
        for name in (name for name in known if self._sizes.get(name) == 0):
            yield warning(ProblemKind.NOT_COLLECTED, self._folder / name, "empty, so its records are lost")
        if layouts.OPERATORS.name not in self._sizes and layouts.QUEUE_MARKS.name in self._sizes:
            message = "missing, so there are no operators or steps"
            yield warning(ProblemKind.NOT_COLLECTED, self._folder / layouts.OPERATORS.name, message)

    def facts(self) -> Facts:
        capture, _ = self._capture, self._sizes  # A folder that cannot be listed is of no use.
        if capture.folders or any(own.format.source == "db" for own in capture.exports):
            return Facts()
        if capture.exports:
            # Nothing in a CSV could show that the clock of profiler_info is off, as it often is.
            raise FileError(
                self._folder, "without the PROF_* beside it, its times cannot be aligned with kernels"
            )
        start_ns, end_ns = self._clock.collection()
        return Facts(start_ns=start_ns, end_ns=end_ns, fingerprint=str(end_ns))

    def problems(self) -> list[Problem]:
        message = "no PROF_* directory, db or kernel_details.csv beside it, so no device data"
        return [warning(ProblemKind.NO_DEVICE, self._folder, message)]

    def release(self) -> None:
        self._cache.clear()

"""What the runner needs of a place that holds a profile's rows, whatever their format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import pyarrow as pa

from .._base.chips import Chip
from .._base.problems import Problem, warning
from .._tables.reasons import Reason
from ..errors import InputError
from .discovery import Capture
from .folder import Folder
from .formats import Format
from .parser_table import Origin, ParserTable

StoreKey = tuple[str, Path]


class Chunk(NamedTuple):
    batch: pa.RecordBatch
    unreadable: Mapping[str, int]
    """By column, the cells that are null because they held no number, or no number within range."""


class Loss(NamedTuple):
    """Records that never became stored rows. They count as dropped from the inventory's `table`."""

    table: str
    reason: Reason
    rows: int

    def as_problem(self, file: Path, message: str) -> Problem:
        return warning(self.reason.kind, file, message, self.rows, self.reason.name)


@dataclass
class Findings:
    """What was wrong with the files from which a stored table was decoded."""

    problems: list[Problem] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(self.problems + other.problems, self.losses + other.losses)


class Scan(Protocol):
    """One reading of a table. `read` may be called from several threads."""

    rows: int
    findings: Findings

    def ranges(self, most_rows: int) -> Sequence[range]: ...
    def read(self, rows: range, /) -> Chunk: ...
    def check_complete(self, rows_read: int) -> None: ...


class Tables(Protocol):
    """Both give None for a table that was not collected."""

    def column_names(self, source: ParserTable) -> list[str] | None: ...
    def scan(self, source: ParserTable) -> Scan | None: ...


@dataclass(frozen=True)
class Facts:
    """What an official export says about its profile. A capture's own metadata takes precedence."""

    host_name: str | None = None
    pid: int | None = None
    device_ranks: Mapping[int | None, int | None] = field(default_factory=dict)
    """Every device, with its rank if that is known."""
    chip: Chip | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    level: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Its copy of `profiler_metadata.json`."""
    start_ns: int | None = None
    end_ns: int | None = None
    first_task_ns: int | None = None
    fingerprint: str = ""
    """Tells runs apart where the other facts cannot. From the values, so that it survives re-encoding."""


class Store(ABC):
    origins: ClassVar[tuple[Origin, ...]] = ()
    """It has the tables of these as the processors read them."""
    importer: ClassVar[str | None] = None
    """The module of `_processors.importers` with the recipes for its own tables."""
    has_whole_capture: ClassVar[bool] = False
    """Whether, unless it has a gap, only the framework's files can add a table."""
    states_collection: ClassVar[bool] = True
    """Whether it should tell the devices and the end of the collection."""
    decodes_whole: ClassVar[bool] = False
    """Whether its tables share work that is cached until `release`."""
    format: Format

    @classmethod
    @abstractmethod
    def find(cls, format: Format, capture: Capture) -> Iterator["Store"]:
        """Yields the capture's stores of this format, the newest first, without opening them."""

    @property
    def source(self) -> str:
        return self.format.source

    @property
    def key(self) -> StoreKey:
        return self.source, self.location

    @property
    @abstractmethod
    def location(self) -> Path:
        """The file or folder that stands for the whole store in messages."""

    @abstractmethod
    def folders(self, origin: Origin) -> tuple[Folder, ...]:
        """Returns those that get a work unit for each table."""

    @abstractmethod
    def part_name(self, folder: Folder) -> str:
        """Returns what tells the files of a table apart in the inventory."""

    @abstractmethod
    def path(self, folder: Folder, source: ParserTable) -> Path:
        """Returns the file that holds a table, or would."""

    @abstractmethod
    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        """Returns the size of that file; None if the table was not collected."""

    @abstractmethod
    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        """Returns all tables with the same `path`."""

    @abstractmethod
    def inputs(self, folder: Folder | None) -> list[Path]:
        """Returns the files, or folders of files, behind the tables of a folder. None is the host."""

    def has_rows_of(self, folder: Folder) -> bool:
        """Whether the store covers the folder at all."""
        return True

    def facts(self) -> Facts:
        """Raises `FileError` if the store cannot be used."""
        return Facts()

    def has_start(self, ns: int) -> bool:
        """Whether something in it may begin at that instant. If not, it is of another rank or run."""
        return True

    def gap(self) -> Problem | None:
        """Returns why another store, if there is one, would give more of the profile."""
        return None

    def devices_with_tasks(self) -> int:
        """Decides among stores that all have a gap."""
        return len(self.facts().device_ranks)

    def problems(self) -> list[Problem]:
        """Returns those that concern no single table."""
        return []

    def share(self) -> None:  # noqa: B027
        """Several tables are about to be made, so hold what they have in common until `release`."""

    def release(self) -> None:  # noqa: B027
        """Free what was decoded or held. It is read again if it is needed again."""


class CaptureStore(Store):
    """Rows that lie in the `host/` and `device_N/` folders of a capture."""

    subfolder: ClassVar[str]
    origins = (Origin.HOST, Origin.DEVICE)

    def __init__(self, format: Format, capture: Capture) -> None:
        self.format, self._capture = format, capture

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        if (store := cls(format, capture)).is_present:
            yield store

    @property
    def is_present(self) -> bool:
        return any(map(self.has_rows_of, self._capture.folders))

    @property
    def location(self) -> Path:
        return self._capture.path

    def folders(self, origin: Origin) -> tuple[Folder, ...]:
        return self._capture.devices if origin is Origin.DEVICE else (self._capture.host_side,)

    def part_name(self, folder: Folder) -> str:
        return folder.path.name

    def inputs(self, folder: Folder | None) -> list[Path]:
        host = self._capture.host_side
        return [own.path / self.subfolder for own in (host, folder or host)]

    def problems(self) -> list[Problem]:
        try:
            return self._capture.missing_devices(self._first_launched_on())
        except InputError:
            return []  # The table of launches will fail, and say why.

    @abstractmethod
    def _first_launched_on(self) -> set[int]:
        """Returns the devices of the host's first launches. To go through all would slow every export."""

    def _holder(self, folder: Folder, source: ParserTable) -> Folder:
        return self._capture.host_side if source.origin is Origin.HOST else folder


class ExportStore(Store):
    """One official export. It holds all devices, so its recipes give `device_id` themselves."""

    def __init__(self, format: Format, files: Sequence[Path]) -> None:
        self.format, self._files = format, files

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        return (cls(*export) for export in capture.exports if export.format == format)

    @property
    def location(self) -> Path:
        return self._files[0]

    def folders(self, origin: Origin) -> tuple[Folder, ...]:
        return (Folder(self.location.parent, None),)

    def part_name(self, folder: Folder) -> str:
        return "all"

    def inputs(self, folder: Folder | None) -> list[Path]:
        return [*self._files, Path(f"{self.location}-wal")]

    def path(self, folder: Folder, source: ParserTable) -> Path:
        return self.location

    def stored_bytes(self, folder: Folder, source: ParserTable) -> int | None:
        return (
            sum(file.stat().st_size for file in self._files if file.is_file()) if self.has(source) else None
        )

    @abstractmethod
    def has(self, source: ParserTable) -> bool:
        """Returns whether the table is there. Raises `FileError` if the export cannot be read."""

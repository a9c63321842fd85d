"""The unified db of msprof, or the framework's db that is made from it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from .._base.chips import CHIPS
from .._base.problems import FileError, Problem, ProblemKind, warning
from .._tables.conform import UNSET_U32
from .discovery import Capture
from .folder import Folder
from .formats import Format
from .parser_table import Origin, ParserTable, reading
from .setup import metadata_of_db
from .sqlite import Database, open_database
from .store import ExportStore, Facts, Store, Tables

_TYPICAL_TABLES = ("META_DATA", "ENUM_API_TYPE", "NPU_INFO", "TASK", "CANN_API", "PYTORCH_API")
_LINKED_TABLES = ("PYTORCH_API", "CONNECTION_IDS", "CANN_API")
_CHIPS_BY_NAME = {chip.name.replace(" ", ""): chip for chip in CHIPS.values()}
# What msprof takes for the length of a collection without an end record.
STAND_IN_NS = 30 * 60 * 10**9
_MOST_FACT_ROWS = 1024
WRITER_KEY = "WRITTEN_BY"
"""In META_DATA, it marks a db that `convert` wrote, which is free of msprof's defects."""
PART_KEY = "PART_OF_PROFILE"
"""It marks one that holds only some devices, steps or time, and so has calls without their tasks."""


def in_db(name: str, *, ints: str = "", reals: str = "", texts: str = "", optional: str = "") -> ParserTable:
    """A table of the db, which has only those with rows. `optional` names integers that may be lacking."""
    columns = reading(ints=ints, reals=reals, texts=texts)
    return ParserTable(Origin.HOST, "msprof_*.db", name, columns, reading(ints=optional), may_be_absent=True)


class _Summary(NamedTuple):
    facts: Facts
    tables: set[str]


class UnifiedDbStore(ExportStore):
    origins = (Origin.FRAMEWORK,)
    importer = "unified_db"

    _is_beside_files = False

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        for store in (cls(*export) for export in capture.exports if export.format == format):
            store._is_beside_files = bool(capture.framework and any(capture.framework.glob("*.op_range")))
            yield store

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return open_database(self.location)

    def facts(self) -> Facts:
        return self._summary.facts

    def has(self, source: ParserTable) -> bool:
        # An analysis that crashed may have left the framework's tables half written.
        if source.origin is Origin.FRAMEWORK and self._is_beside_files and not self._has_linked_operators:
            return False
        return source.name.lower() in self._summary.tables

    def gap(self) -> Problem | None:
        missing = warning(ProblemKind.NOT_COLLECTED, self.location, "no table TASK, so no device tasks")
        return None if self.has(in_db("TASK")) else missing

    def devices_with_tasks(self) -> int:
        return 0 if self.gap() else super().devices_with_tasks()

    def problems(self) -> list[Problem]:
        return [gap] if (gap := self.gap()) else []

    @cached_property
    def _has_linked_operators(self) -> bool:
        with open_database(self.location) as database:
            return all(database.head(in_db(name, optional="connectionId"), 1) for name in _LINKED_TABLES)

    @cached_property
    def _summary(self) -> _Summary:
        with open_database(self.location) as database:
            _check_kind(database, self.location)
            return _Summary(_facts(database), database.tables)


def _has(database: Database, name: str) -> bool:
    return database.column_names(in_db(name)) is not None


def _check_kind(database: Database, path: Path) -> None:
    if _has(database, "STRING_IDS"):
        return
    if any(_has(database, name) for name in _TYPICAL_TABLES):
        raise FileError(path, "unfinished: it lacks STRING_IDS, the table that msprof writes last")
    raise FileError(
        path,
        "not a unified db (msprof_*.db or ascend_pytorch_profiler*.db), since it has none of "
        "their tables; if it is part of a capture, export the capture's folder",
    )


def _first_row(database: Database, source: ParserTable) -> tuple[Any, ...]:
    return next(iter(database.head(source, 1)), (None,) * len(source.wanted))


def _facts(database: Database) -> Facts:
    [host_name] = _first_row(database, in_db("HOST_INFO", texts="hostName"))
    start_ns, end_ns = _first_row(database, in_db("SESSION_TIME_INFO", ints="startTimeNs endTimeNs"))
    has_end = start_ns and end_ns and start_ns <= end_ns != start_ns + STAND_IN_NS
    chips = dict(database.head(in_db("NPU_INFO", ints="id", texts="name"), _MOST_FACT_ROWS))
    metadata = dict(database.head(in_db("META_DATA", texts="name value"), _MOST_FACT_ROWS))
    schema = metadata.get("SCHEMA_VERSION")
    [first_task_ns] = _first_row(database, in_db("TASK", ints="startNs"))
    return Facts(
        host_name=host_name or None,
        pid=_pid(database),
        device_ranks=_device_ranks(database, list(chips)),
        chip=next((_CHIPS_BY_NAME[name] for name in chips.values() if name in _CHIPS_BY_NAME), None),
        versions={"db_schema": schema} if schema else {},
        metadata=metadata_of_db(metadata),
        start_ns=start_ns or None,
        end_ns=end_ns if has_end else None,
        first_task_ns=first_task_ns,
        fingerprint=str(first_task_ns),
    )


def _pid(database: Database) -> int | None:
    for table, column, shift in (
        ("TASK", "globalPid", 0),
        ("CANN_API", "globalTid", 32),
        ("PYTORCH_API", "globalTid", 32),
    ):
        if stored := _first_row(database, in_db(table, ints=column))[0]:
            return int(stored) >> shift
    return None


def _device_ranks(database: Database, devices: list[int | None]) -> dict[int | None, int | None]:
    """A rank without a device is that of all devices."""

    def known(number: int | None) -> int | None:
        return number if number is not None and 0 <= number < UNSET_U32 else None

    stored = database.head(in_db("RANK_DEVICE_MAP", ints="deviceId rankId"), _MOST_FACT_ROWS)
    ranks = {known(device): known(rank) for device, rank in stored}
    numbers = sorted(device for device in {*map(known, devices), *ranks} if device is not None)
    return {device: ranks.get(device, ranks.get(None)) for device in numbers} or ranks

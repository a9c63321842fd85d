"""The one reader of rows. It has all of a profile; `Profile` and `Device` narrow that to the selection."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, span
from .._base.index import NO_ROW, Index
from .._base.problems import Problem
from .._base.progress import Progress
from .._storage import ProfileEntry, RowCount, TableFile
from .._tables import TABLES, Table
from .._tables.communication import COMM_OPS
from .._tables.conform import storage_type
from .._tables.framework import FRAMEWORK_OPS
from .._tables.model import END_NS, PROFILE_COLUMNS, TIMESTAMP_NS, Column
from .._tables.workload import API_CALLS, OPS, TASK_KEY
from .._workers import Task, working
from .times import SECOND, is_possible, time_columns

Names = str | Iterable[str]
"""Of columns; in one text, separated by spaces."""
RowFilter = Callable[[Table, pa.RecordBatch], Mask]
"""It is given the times and the ids of the rows."""

_IDS = (*(column.name for column in TASK_KEY), "model_id", "connection_id", "step_id")
# Rough, from docs/performance.md.
_SECONDS_FOR_A_PROFILE, _SECONDS_PER_ROW, _BYTES_PER_ROW = 0.02, 0.6e-6, 250
_SECONDS_FOR_AN_EXTENT = 0.005


class Cost(NamedTuple):
    seconds: float
    memory_bytes: int


@dataclass(eq=False)
class Reader:
    """A table that was not collected has no rows, and a column that was not stored is null."""

    entry: ProfileEntry
    path: PurePath
    """Of the capture, relative to the input."""
    files: Mapping[str, list[TableFile]]
    dropped: list[RowCount]
    problems: list[Problem]
    requested_tables: list[str] | None
    scratch: object = None
    """Held so that the files of a temporary inventory last as long as their readers."""

    def files_of(self, table: Table, device_id: int | None = None) -> list[TableFile]:
        """Those that can hold rows of the device."""
        files = self.files.get(table.name, [])
        return [file for file in files if device_id is None or file.entry.device_id in (None, device_id)]

    def has(self, table: Table) -> bool:
        return table.name in self.files

    def row_count(self, table: Table) -> int:
        return sum(file.entry.rows for file in self.files_of(table))

    @property
    def cost(self) -> Cost:
        """What an analysis of it may take."""
        rows = sum(file.entry.rows for files in self.files.values() for file in files)
        return Cost(_SECONDS_FOR_A_PROFILE + rows * _SECONDS_PER_ROW, rows * _BYTES_PER_ROW)

    def as_stored(self, table: Table) -> Table:
        """The table with the columns that its files have, such as the metrics of `pmu`."""
        return stored_table(table, self.files_of(table)[:1])

    def scan(
        self,
        table: Table,
        columns: Names | None = None,
        device_id: int | None = None,
        keep: RowFilter | None = None,
        files: Sequence[TableFile] | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The rows in stored order, with dictionary-encoded text. Device `MISSING` has no number."""
        wanted = table.schema.names if columns is None else _names(columns)
        device_id = device_id if "device_id" in table.schema.names else None
        for file in self.files_of(table, device_id) if files is None else files:
            is_mixed = device_id is not None and file.entry.device_id is None
            needed = [*wanted, *(_filter_columns(table) if keep else ["device_id"] if is_mixed else [])]
            for stored in file.batches(needed):
                batch = _completed(stored, table, needed)
                if is_mixed:
                    batch = arrays.filter(batch, ints(batch["device_id"]) == device_id)
                if keep and len(batch):
                    batch = arrays.filter(batch.select(wanted), keep(table, batch))
                yield batch.select(wanted)

    def read(
        self, table: Table, columns: Names, device_id: int | None = None, keep: RowFilter | None = None
    ) -> pa.RecordBatch:
        """The same at once."""
        names = _names(columns)
        return gathered(self.scan(table, names, device_id, keep), table, names)

    def timed(
        self, table: Table, columns: Names, device_id: int | None = None, keep: RowFilter | None = None
    ) -> tuple[pa.RecordBatch, int]:
        """The rows with their times, and how many were left out because those are impossible."""
        times = time_columns(table)
        assert times
        wanted = _names([*times, *_names(columns)])
        rows = self.read(table, [*wanted, *(_filter_columns(table) if keep else ())], device_id)
        starts, ends = arrays.int_columns(rows, times)
        possible = is_possible(starts, ends, self.entry.start_ns, self.entry.end_ns)
        rows = arrays.filter(rows, possible)
        rows = arrays.filter(rows, keep(table, rows)) if keep and len(rows) else rows
        return rows.select(wanted), int((~possible).sum())

    @cached_property
    def calls(self) -> pa.RecordBatch:
        calls = self.read(API_CALLS, "name level thread_id start_ns end_ns connection_id")
        return arrays.filter(calls, np.less_equal(*span(calls)))

    @cached_property
    def operators(self) -> pa.RecordBatch:
        columns = "op_id name kind thread_id start_ns end_ns sequence_number forward_thread_id"
        return self.read(FRAMEWORK_OPS, columns)

    @cached_property
    def _calls_by_connection(self) -> Index:
        return Index([ints(self.calls["connection_id"])])

    def call_rows(self, connections: Ints) -> Ints:
        """For each connection id, its row in `calls`."""
        return np.where(connections == MISSING, NO_ROW, self._calls_by_connection.first([connections]))

    @cached_property
    def ranks(self) -> dict[int, int | None]:
        """Every device with its rank. A CSV may not say which device it is of, which is then `MISSING`."""
        entry = self.entry
        devices = list(entry.devices) or ([MISSING] if self.has(OPS) else [])
        if entry.devices and entry.source == "csv":
            batches = (batch for table in (OPS, COMM_OPS) for batch in self.scan(table, "device_id"))
            devices += [MISSING] if any(batch["device_id"].null_count for batch in batches) else []
        if entry.source == "db" and len(devices) > 1:
            devices = self._used(devices) or devices
        if entry.rank is not None or len(entry.devices) < 2:
            return dict.fromkeys(devices, entry.rank)
        # Its devices may be ranks of their own.
        return {device: self._rank_of(device) for device in devices}

    def _used(self, devices: list[int]) -> list[int]:
        """A db can list every device of its machine."""
        unused = set(devices)
        for table in (own for own in TABLES.values() if "device_id" in own.schema.names):
            for batch in self.scan(table, "device_id") if unused else ():
                unused -= set(pc.unique(batch["device_id"]).to_pylist())
        return [device for device in devices if device not in unused]

    def _rank_of(self, device_id: int) -> int | None:
        ranks = (pc.min(batch["rank"]).as_py() for batch in self.scan(OPS, "rank", device_id) if len(batch))
        return next(ranks, None)

    def bounds(self, table: Table) -> list[int]:
        """Instants among which are the table's first and last. They cost no more than the files' footers."""
        times = dict.fromkeys(time_columns(table) or ())
        return [bound for file in self.files_of(table) for name in times for bound in file.bounds(name)]

    @cached_property
    def extent(self) -> tuple[int, int] | None:
        """The first and the last instant of the events and samples whose times are possible."""
        instants: list[int] = []
        start, end = self.entry.start_ns, self.entry.end_ns
        for table in TABLES.values():
            if {END_NS, TIMESTAMP_NS}.isdisjoint(table.columns) or not (bounds := self.bounds(table)):
                continue
            if start is None or end is None or min(bounds) < start - SECOND or max(bounds) > end + SECOND:
                times = [ints(column) for column in self.timed(table, ())[0].columns]
                bounds = [int(times[0].min()), int(times[-1].max())] if len(times[0]) else []
            instants += bounds
        return (min(instants), max(instants)) if instants else None


def find_extents(readers: Iterable[Reader]) -> None:
    """Has those that do not know their `extent` yet find it side by side."""
    lacking = [own for own in readers if "extent" not in vars(own)]
    tasks = [Task(str(own.path), partial(_extent, own), _SECONDS_FOR_AN_EXTENT, 0) for own in lacking]
    with working() as workers:
        for reader, extent in zip(lacking, workers.results(tasks), strict=True):
            reader.extent = extent


def _extent(reader: Reader, _: Progress) -> tuple[int, int] | None:
    return reader.extent


def stored_table(table: Table, files: Iterable[TableFile]) -> Table:
    """The table with the columns of all these files; as declared if there are none."""
    declared = {column.name: column for column in table.columns}
    columns = {
        field.name: declared.get(field.name) or Column.of(field) for file in files for field in file.schema()
    }
    own = tuple(column for column in columns.values() if column not in PROFILE_COLUMNS)
    return replace(table, own_columns=own) if own else table


def gathered(batches: Iterable[pa.RecordBatch], table: Table, columns: Names) -> pa.RecordBatch:
    """One batch from any number."""
    parts = list(batches) or [_completed(arrays.batch_of(), table, _names(columns))]
    return parts[0] if len(parts) == 1 else arrays.concat(parts.pop(0) for _ in range(len(parts)))


def _names(columns: Names) -> list[str]:
    return list(dict.fromkeys(columns.split() if isinstance(columns, str) else columns))


def _filter_columns(table: Table) -> list[str]:
    return [*(time_columns(table) or ()), *(name for name in _IDS if name in table.schema.names)]


def _completed(batch: pa.RecordBatch, table: Table, names: Iterable[str]) -> pa.RecordBatch:
    if not (lacking := [name for name in names if name not in batch.schema.names]):
        return batch
    types = {column.name: storage_type(column) for column in table.columns}
    # Only metrics are not declared.
    return arrays.with_columns(
        batch, **{n: pa.nulls(len(batch), types.get(n, pa.float64())) for n in lacking}
    )

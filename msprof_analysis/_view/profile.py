"""The selected part of one profile: some devices, their host, and some time."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import or_
from typing import TypeVar

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Mask, ints
from .._base.groups import rows_by
from .._base.intervals import Intervals
from .._base.problems import ProblemKind
from .._base.progress import Progress
from .._storage import TableFile
from .._tables import Table
from .._tables.communication import COMM_OPS
from .._tables.workload import API_CALLS
from .._workers import Task
from .device import Device
from .host_time import host_time_of_steps
from .identity import Identity
from .reader import Names, Reader, RowFilter, gathered
from .times import Period, time_columns

T = TypeVar("T")


class Profile:
    """It holds what it has read, so make one for each use and drop it afterwards. It can be pickled."""

    def __init__(
        self, reader: Reader, run: str = "", device_ids: list[int] | None = None, period: Period | None = None
    ) -> None:
        self.reader, self.period, self._device_ids = reader, period, device_ids
        devices = [own for own in reader.entry.devices if device_ids is None or own in device_ids]
        self.entry = replace(reader.entry, devices=devices)
        self.identity = Identity(reader.entry.profile_id, reader.entry.rank, None, run)
        self.impossible: Counter[str] = Counter()
        """The host's rows that `timed` left out, by table."""
        self._devices: dict[int, Device] = {}

    @property
    def device_ids(self) -> list[int]:
        return list(self.reader.ranks) if self._device_ids is None else self._device_ids

    @property
    def has_all_devices(self) -> bool:
        return self._device_ids is None or len(self._device_ids) == len(self.reader.ranks)

    def device(self, device_id: int) -> Device:
        device = self._devices.get(device_id) or Device(
            self.reader, device_id, self.identity.run, self.period
        )
        if self.period:  # Which rows are selected is asked again for every batch.
            self._devices[device_id] = device
        return device

    def devices(self, all_ranks: bool = False) -> Iterator[Device]:
        """The selected ones; with `all_ranks`, the others too."""
        return map(self.device, self.reader.ranks if all_ranks else self.device_ids)

    def devices_or_host(self) -> Iterator[Device]:
        """The selected ones; without any, one with no number, since the host still has calls and steps."""
        return map(self.device, self.device_ids or [MISSING])

    def participants(self, all_ranks: bool = False) -> Iterator[Device]:
        """The devices whose collectives are known. Communication files alone do not name their device."""
        devices = self.devices(all_ranks) if self.reader.ranks else self.devices_or_host()
        return filter(takes_part, devices)

    def task(self, work: Callable[["Profile", Progress], T]) -> Task[T]:
        """The work on a copy of this profile, so that the rows that it reads go when it is done."""
        return Task(str(self.reader.path), partial(_on_copy, work, self), *self.reader.cost)

    def copy(self) -> "Profile":
        return Profile(copy.copy(self.reader), self.identity.run, self._device_ids, self.period)

    def files_of(self, table: Table) -> list[TableFile]:
        """Those that can hold selected rows."""
        files = self.reader.files_of(table)
        return [f for f in files if self.has_all_devices or f.entry.device_id in (None, *self.device_ids)]

    def has(self, table: Table) -> bool:
        return bool(self.files_of(table))

    def is_whole(self, table: Table) -> bool:
        """Whether every row of `files_of` is selected."""
        is_mixed = "device_id" in table.schema.names and not self.has_all_devices
        return not self.period and not (
            is_mixed and None in (f.entry.device_id for f in self.files_of(table))
        )

    def row_count(self, table: Table) -> int:
        """Of the selected rows."""
        if self.is_whole(table):
            return sum(file.entry.rows for file in self.files_of(table))
        return sum(map(len, self.scan(table, "profile_id")))

    def scan(self, table: Table, columns: Names | None = None) -> Iterator[pa.RecordBatch]:
        """The selected rows of the host and the devices, in stored order."""
        return self.reader.scan(table, columns, keep=self._keep(table), files=self.files_of(table))

    def read(self, table: Table, columns: Names) -> pa.RecordBatch:
        """The same at once."""
        names = columns if isinstance(columns, str) else list(columns)
        return gathered(self.scan(table, names), table, names)

    def timed(self, table: Table, columns: Names = ()) -> pa.RecordBatch:
        """The host's selected rows with their times, where those are possible."""
        keep = self._on_host if self.period else None
        rows, self.impossible[table.name] = self.reader.timed(table, columns, MISSING, keep)
        return rows

    @cached_property
    def calls(self) -> pa.RecordBatch:
        calls = self.reader.calls
        return arrays.filter(calls, self._on_host(API_CALLS, calls))

    @cached_property
    def selected_time(self) -> Intervals:
        """On the host, which is usually ahead of the devices."""
        devices = self.devices_or_host()
        period = self.period or Period(None, None)
        return period.time(lambda: reduce(or_, map(host_time_of_steps, devices)))

    def _keep(self, table: Table) -> RowFilter | None:
        return None if self.is_whole(table) else self.is_selected

    def is_selected(self, table: Table, rows: pa.RecordBatch) -> Mask:
        """Which of these rows from `reader` are of the selected devices, steps and time."""
        selected = self._is_placed_within(table, rows)
        if self.period and "step_id" in rows.schema.names and not time_columns(table):
            return selected & self.period.has_step(ints(rows["step_id"]))
        return selected

    def _is_placed_within(self, table: Table, rows: pa.RecordBatch) -> Mask:
        if "device_id" not in rows.schema.names:
            return self._on_host(table, rows)
        selected = np.zeros(len(rows), np.bool_)
        for device_id, own in rows_by(ints(rows["device_id"])):
            if device_id in self.device_ids:
                selected[own] = self.device(device_id).is_selected(table, arrays.take(rows, own))
            elif device_id not in self.reader.ranks and (device_id == MISSING or self.has_all_devices):
                selected[own] = self._on_host(table, arrays.take(rows, own))
        return selected

    def _on_host(self, table: Table, rows: pa.RecordBatch) -> Mask:
        if not self.period:
            return np.ones(len(rows), np.bool_)
        return self.period.mask(table, rows, lambda: self.selected_time)


def _on_copy(work: Callable[[Profile, Progress], T], profile: Profile, progress: Progress) -> T:
    return work(profile.copy(), progress)


def takes_part(device: Device) -> bool:
    """Whether its collectives are known, if only from the communication files."""
    is_bare = any(problem.kind is ProblemKind.NOT_MEASURED for problem in device.reader.problems)
    return device.is_measured or (is_bare and bool(device.reader.row_count(COMM_OPS)))


def has_its_kernels(device: Device) -> bool:
    """False if all or an unknown number are missing, so that compute cannot be told from free time."""
    lost = (own for own in device.reader.problems if own.kind is ProblemKind.MISSING_KERNELS)
    return device.is_measured and all(problem.count is not None for problem in lost)

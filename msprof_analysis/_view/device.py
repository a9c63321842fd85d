"""What one device did: its kernels, collectives and tasks, each with the host call that launched it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._base import arrays
from .._base.index import Index
from .._base.intervals import Intervals
from .._storage.reader import Inventory
from .._tables.communication import COMM_OPS
from .._tables.model import Table
from .._tables.workload import HOST_TASKS, OPS, TASKS
from .profile import NONE, ProfileRows, by_start, filled, ints, matches, picked, profiles_of, span, where

_SECOND = 10**9
_LAUNCH_KEY = ("stream_id", "batch_id", "task_id")
_IDS = "stream_id batch_id task_id model_id connection_id start_ns end_ns"


class DeviceRows:
    """The frames are sorted by start, and lack the rows whose times are impossible."""

    def __init__(self, profile: ProfileRows, device_id: int) -> None:
        self.profile = profile
        self.device_id = device_id
        self.impossible: Counter[str] = Counter()
        """By table, once it has been read."""

    def read(self, table: Table, columns: str) -> pd.DataFrame:
        return self.profile.read(table, columns, self.device_id)

    def spans(self, table: Table, columns: str) -> pd.DataFrame:
        frame = self.read(table, columns)
        possible = is_possible(*span(frame), self.profile.entry.start_ns, self.profile.entry.end_ns)
        self.impossible[table.name] = int((~possible).sum())
        return by_start(where(frame, possible))

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """The ops that compute. Those without a name or a type go by the nearest thing known."""
        texts = "op_name op_type task_type resolved_task_type kernel_name"
        texts += " input_shapes input_data_types input_formats"
        ops = self.spans(OPS, f"{_IDS} context_id duration_ns is_communication {texts}")
        ops = where(ops, ~ops.pop("is_communication").to_numpy())
        resolved = ops.pop("resolved_task_type")
        names = filled(filled(ops["op_name"], ops["kernel_name"]), resolved)
        ops["op_name"], ops["op_type"] = names, filled(ops["op_type"], names)
        ops["task_type"] = filled(ops["task_type"], resolved)
        return ops

    @cached_property
    def collectives(self) -> pd.DataFrame:
        facts = "op_name op_type group_name data_type element_count rank_size"
        return self.spans(COMM_OPS, f"{facts} model_id connection_id start_ns end_ns duration_ns")

    @cached_property
    def tasks(self) -> pd.DataFrame:
        return self.spans(TASKS, f"{_IDS} context_id task_type")

    @cached_property
    def compute(self) -> Intervals:
        return Intervals.of(*span(self.kernels))

    @cached_property
    def communication(self) -> Intervals:
        return Intervals.of(*span(self.collectives))

    @cached_property
    def busy(self) -> Intervals:
        return self.compute | self.communication

    def launches(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The `start_ns`, `end_ns` and `thread_id` of the call that made each of the rows run."""
        found = self._direct_launches(rows)
        # A graph's tasks were submitted when it was loaded. What makes them run is its latest execution.
        if len(replayed := np.flatnonzero(ints(rows, "model_id") != NONE)):
            runs = where(self.tasks, matches(self.tasks["task_type"], "^MODEL_EXECUTE$"))
            latest = np.searchsorted(ints(runs, "start_ns"), ints(rows, "start_ns")[replayed], "right") - 1
            for name, values in self._direct_launches(runs).items():
                found[name][replayed] = picked(values, latest)
        return pd.DataFrame(found, copy=False)

    def _direct_launches(self, rows: pd.DataFrame) -> dict[str, arrays.Ints]:
        calls, call_rows = self.profile.calls, self.profile.call_rows(ints(rows, "connection_id"))
        found = {name: picked(ints(calls, name), call_rows) for name in ("start_ns", "end_ns", "thread_id")}
        if "task_id" in rows and len(bare := np.flatnonzero(found["start_ns"] == NONE)):
            records = self._launches_outside_calls
            index = Index([ints(records, name) for name in _LAUNCH_KEY])
            record = index.first([ints(rows, name)[bare] for name in _LAUNCH_KEY])
            for name, values in found.items():
                values[bare] = picked(ints(records, name if name == "thread_id" else "launch_ns"), record)
        return found

    @cached_property
    def _launches_outside_calls(self) -> pd.DataFrame:
        records = self.read(HOST_TASKS, f"{' '.join(_LAUNCH_KEY)} connection_id thread_id launch_ns")
        return where(records, self.profile.call_rows(ints(records, "connection_id")) < 0)

    @cached_property
    def kernel_launches(self) -> pd.DataFrame:
        return self.launches(self.kernels)

    @cached_property
    def identity(self) -> dict[str, Any]:
        rank = self.profile.entry.rank
        if rank is None and len(self.profile.entry.devices) > 1:  # Its devices may be ranks of their own.
            ranks = ints(self.read(OPS, "rank"), "rank")
            rank = int(ranks[0]) if len(ranks) and ranks[0] != NONE else None
        device_id = None if self.device_id == NONE else self.device_id
        return self.profile.identity | {"rank": rank, "device_id": device_id}

    @property
    def failed_tables(self) -> set[str]:
        """Those that the export could not make for this device."""
        entry, inventory = self.profile.entry, self.profile.inventory
        return {
            failure.table
            for failure in self.profile.losses.failures
            if failure.table and failure.device_id in (None, self.device_id)
            if not inventory._files(failure.table, entry.profile_id, self.device_id)
        }

    @property
    def is_measured(self) -> bool:
        """False if kernels or collectives are unknown, which must not pass for a device that did nothing."""
        has_ops = self.profile.inventory._files(OPS.name, self.profile.entry.profile_id, self.device_id)
        return bool(has_ops) and COMM_OPS.name not in self.failed_tables


def is_possible(starts: arrays.Ints, ends: arrays.Ints, first: int | None, last: int | None) -> arrays.Mask:
    """docs/analysis.md has the rule. The bulk of the rows outweighs the recorded collection time."""
    if not len(starts):
        return np.ones(0, np.bool_)
    outliers = min(len(starts) // 100 + 1, (len(starts) - 1) // 2)
    low, high = map(int, np.partition(starts, [outliers, -1 - outliers])[[outliers, -1 - outliers]])
    unknown_slack = 86_400 * _SECOND
    earliest = low - unknown_slack if first is None else min(low, first) - _SECOND
    latest = high + unknown_slack if last is None else max(high, last) + _SECOND
    possible: arrays.Mask = (starts <= ends) & (starts >= earliest) & (ends <= min(latest, 2**63 - 1))
    if first is None or last is None:
        possible &= ends - starts <= max(60 * _SECOND, high - low)
    return possible


def devices_in(profile: ProfileRows) -> list[DeviceRows]:
    """A CSV may not say which device it is of."""
    has_nameless = profile.entry.source == "csv" and any(
        (ints(profile.read(table, "device_id"), "device_id") == NONE).any() for table in (OPS, COMM_OPS)
    )
    devices = [*profile.entry.devices, *[NONE] * has_nameless] or [NONE] * profile.has(OPS)
    return [DeviceRows(profile, device) for device in devices]


def devices_of(inventory: Inventory) -> Iterator[DeviceRows]:
    for profile in profiles_of(inventory):
        devices = devices_in(profile)
        while devices:  # So that each is freed when its turn is over.
            yield devices.pop(0)

"""The rows of one profile, read when first needed. Analyses hold one profile at a time."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._storage import Failure, ProfileEntry, RowCount
from .._storage.reader import Inventory
from .._tables.model import Kind, Table
from .._tables.workload import API_CALLS

NONE = -1
"""Stands for null in the integer columns of these frames, so that they are plain NumPy arrays."""


def ints(frame: pd.DataFrame, name: str) -> arrays.Ints:
    return frame[name].to_numpy(np.int64)


def span(frame: pd.DataFrame) -> tuple[arrays.Ints, arrays.Ints]:
    return ints(frame, "start_ns"), ints(frame, "end_ns")


def picked(values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """`values[rows]`, with `NONE` for `NO_ROW`."""
    found: NDArray[Any] = np.append(values, NONE)[rows]
    return found


def picked_text(text: "pd.Series[Any]", rows: arrays.Ints) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(picked(text.cat.codes.to_numpy(), rows), text.cat.categories)


def matches(text: "pd.Series[Any]", pattern: str) -> arrays.Mask:
    words = text.cat.categories.astype(str)
    return np.append(np.asarray(words.str.contains(pattern), np.bool_), False)[text.cat.codes.to_numpy()]


def filled(text: "pd.Series[Any]", otherwise: "pd.Series[Any]") -> "pd.Series[Any]":
    """Two categorical texts as one."""
    if not text.isna().any():
        return text
    # By codes: `fillna` lets them overflow where one side has no categories.
    words = text.cat.categories.astype(str).union(otherwise.cat.categories.astype(str))
    own, other = (
        picked(words.get_indexer(side.cat.categories.astype(str)), side.cat.codes.to_numpy())
        for side in (text, otherwise)
    )
    return pd.Series(pd.Categorical.from_codes(np.where(own == NONE, other, own), words), text.index)


def where(frame: pd.DataFrame, wanted: arrays.Mask) -> pd.DataFrame:
    return frame if wanted.all() else frame[wanted].reset_index(drop=True)


def by_start(frame: pd.DataFrame) -> pd.DataFrame:
    in_order = frame["start_ns"].is_monotonic_increasing
    return frame if in_order else frame.sort_values("start_ns", kind="stable", ignore_index=True)


def nullable(values: NDArray[Any]) -> Any:
    return pd.arrays.IntegerArray(values.astype(np.int64), values == NONE)


def _column(values: pa.Array, kind: Kind) -> Any:
    if kind is Kind.TEXT:
        return values.cast(arrays.TEXT).to_pandas()
    if kind is Kind.FLOAT:
        return arrays.floats(values)
    return arrays.bools(values) if kind is Kind.BOOL else arrays.ints(values, fill=NONE)


class Losses(NamedTuple):
    dropped: list[RowCount]
    failures: list[Failure]


# Searching the manifest for each profile would take time quadratic in the ranks.
_LOSSES: "WeakKeyDictionary[Inventory, dict[str | None, Losses]]" = WeakKeyDictionary()


def _losses_by_profile(inventory: Inventory) -> dict[str | None, Losses]:
    if inventory not in _LOSSES:
        found: dict[str | None, Losses] = defaultdict(lambda: Losses([], []))
        for count in inventory._manifest.dropped:
            found[count.profile_id].dropped.append(count)
        for failure in inventory._manifest.failures:
            found[failure.profile_id].failures.append(failure)
        _LOSSES[inventory] = found
    return _LOSSES[inventory]


class ProfileRows:
    def __init__(self, inventory: Inventory, entry: ProfileEntry) -> None:
        self.inventory = inventory
        self.entry = entry

    @property
    def losses(self) -> Losses:
        """What the manifest says that this profile lacks."""
        return _losses_by_profile(self.inventory)[self.entry.profile_id]

    def has(self, table: Table) -> bool:
        return bool(self.inventory._files(table.name, self.entry.profile_id))

    def read(self, table: Table, columns: str, device_id: int | None = None) -> pd.DataFrame:
        """Text is categorical. A table or a column that was not collected has no rows, or nulls."""
        kinds = {column.name: column.kind for column in table.columns}
        stored = self.inventory._columns(table.name, columns.split(), self.entry.profile_id, device_id)
        converted = {name: _column(values, kinds.get(name, Kind.FLOAT)) for name, values in stored.items()}
        return pd.DataFrame(converted, copy=False)

    @cached_property
    def calls(self) -> pd.DataFrame:
        calls = self.read(API_CALLS, "name level thread_id start_ns end_ns connection_id")
        return where(calls, ints(calls, "start_ns") <= ints(calls, "end_ns"))

    @cached_property
    def _calls_by_connection(self) -> Index:
        return Index([ints(self.calls, "connection_id")])

    def call_rows(self, connections: arrays.Ints) -> arrays.Ints:
        return np.where(connections == NONE, NO_ROW, self._calls_by_connection.first([connections]))

    @property
    def identity(self) -> dict[str, Any]:
        return {"profile_id": self.entry.profile_id, "rank": self.entry.rank}


def profiles_of(inventory: Inventory) -> Iterator[ProfileRows]:
    return (ProfileRows(inventory, entry) for entry in inventory._manifest.profiles)

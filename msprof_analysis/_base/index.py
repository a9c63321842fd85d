"""Joins on integer keys. A lookup finds one row for each key, so it can never multiply rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints, Mask

NO_ROW = -1
# A search takes several arrays as long as its keys.
_KEYS_AT_ONCE = 2**18


class Index:
    """The rows of a table by key. Rows that share a key keep their order."""

    def __init__(self, key: Sequence[Ints]) -> None:
        self._bounds = [(int(part.min()), int(part.max())) if len(part) else (0, 0) for part in key]
        packed = self._pack(key)
        order = np.argsort(packed, kind="stable")
        self._sorted = packed[order]
        self._rows = order.astype(np.int32) if len(order) < 2**31 else order

    def __len__(self) -> int:
        return len(self._rows)

    def has(self, key: Sequence[Ints]) -> Mask:
        return np.not_equal(self.first(key), NO_ROW)

    def first(self, key: Sequence[Ints]) -> Ints:
        return self._find(key, lambda packed, _: np.searchsorted(self._sorted, packed))

    def last(self, key: Sequence[Ints]) -> Ints:
        return self._find(key, lambda packed, _: np.searchsorted(self._sorted, packed, "right") - 1)

    def is_shared(self) -> Mask:
        """For each row, whether another has its key."""
        shared, repeats = np.zeros(len(self), np.bool_), self._sorted[1:] == self._sorted[:-1]
        shared[self._rows[1:][repeats]] = shared[self._rows[:-1][repeats]] = True
        return shared

    def last_up_to(self, key: Sequence[Ints], values: NDArray[Any], limits: NDArray[Any]) -> Ints:
        """The last row of each key whose value is within its limit. Values must rise with the rows."""

        def search(packed: NDArray[Any], asked: slice) -> Ints:
            low, high = np.searchsorted(self._sorted, packed), np.searchsorted(self._sorted, packed, "right")
            while len(searching := np.flatnonzero(low < high)):
                middle = (low[searching] + high[searching]) // 2
                within = values[self._rows[middle]] <= limits[asked][searching]
                low[searching[within]], high[searching[~within]] = middle[within] + 1, middle[~within]
            return low - 1

        return self._find(key, search)

    def claim(self, key: Sequence[Ints], claimed: Ints) -> Ints:
        """Give the k-th request for a key its k-th row. `claimed` starts as zeros and counts across calls."""
        if not len(self):
            return np.full(len(key[0]), NO_ROW)
        packed = self._pack(key)
        starts = np.searchsorted(self._sorted, packed)
        starts = np.where(self._row_at(starts, packed) == NO_ROW, NO_ROW, starts)
        rows = self._row_at(starts + claimed[starts] + occurrence(starts), packed)
        np.add.at(claimed, starts[starts != NO_ROW], 1)
        return rows

    def all(self, key: Sequence[Ints]) -> tuple[Ints, Ints]:
        """Every match, as pairs of a position in `key` and a row."""
        packed = self._pack(key)
        starts = np.searchsorted(self._sorted, packed)
        positions = np.repeat(np.arange(len(packed)), np.searchsorted(self._sorted, packed, "right") - starts)
        return positions, self._rows[starts[positions] + occurrence(positions)].astype(np.int64)

    def _find(self, key: Sequence[Ints], search: Callable[[NDArray[Any], slice], Ints]) -> Ints:
        rows = np.empty(len(key[0]), np.int64)
        for start in range(0, len(rows), _KEYS_AT_ONCE):
            asked = slice(start, start + _KEYS_AT_ONCE)
            packed = self._pack([part[asked] for part in key])
            rows[asked] = self._row_at(search(packed, asked), packed)
        return rows

    def _row_at(self, positions: Ints, packed: NDArray[Any]) -> Ints:
        if not len(self):
            return np.full(len(packed), NO_ROW)
        inside = positions.clip(0, len(self) - 1)
        found = (inside == positions) & (self._sorted[inside] == packed)
        return np.where(found, self._rows[inside].astype(np.int64), NO_ROW)

    def _pack(self, key: Sequence[Ints]) -> NDArray[Any]:
        """One sortable value for each key: an integer if the ranges of its parts allow, else bytes."""
        if math.prod(high - low + 1 for low, high in self._bounds) >= 2**63:
            return np.stack(key, axis=1, dtype=np.int64).view(f"S{8 * len(key)}").ravel()
        packed = np.zeros(len(key[0]), np.int64)
        outside = np.zeros(len(packed), np.bool_)
        for part, (low, high) in zip(key, self._bounds, strict=True):
            if low < high:
                packed *= high - low + 1
                packed += part
                packed -= np.int64(low)
            outside |= (part < np.int64(low)) | (part > np.int64(high))
        packed[outside] = -1
        return packed


def occurrence(groups: Ints) -> Ints:
    """For each value, how often it has appeared before."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    earlier = np.searchsorted(ordered, ordered)
    del ordered
    np.subtract(np.arange(len(groups)), earlier, out=earlier)
    counts = np.empty(len(groups), np.int64)
    counts[order] = earlier
    return counts


def previous_in_group(groups: Ints) -> Ints:
    """For each row, the nearest earlier row of the same group."""
    order = np.argsort(groups, kind="stable")
    previous = np.full(len(groups), NO_ROW)
    previous[order[1:]] = np.where(groups[order[1:]] == groups[order[:-1]], order[:-1], NO_ROW)
    return previous

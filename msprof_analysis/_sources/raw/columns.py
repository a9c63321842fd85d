"""Records as NumPy columns, and the searches that the decoder makes in them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import arrays
from ..._base.index import NO_ROW
from ..._base.lookup import narrowed

Array = NDArray[Any]


class Columns:
    """Arrays of one length, as attributes. Indexing picks rows of them all."""

    def __init__(self, **columns: Array) -> None:
        vars(self).update(columns)

    def __getattr__(self, name: str) -> Array:
        raise AttributeError(name)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | slice) -> "Columns":
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return Columns(**{name: column[rows] for name, column in vars(self).items()})

    def plus(self, **columns: Array) -> "Columns":
        return Columns(**vars(self) | columns)

    def only(self, names: str) -> "Columns":
        return Columns(**{name: getattr(self, name) for name in names.split()})

    def without(self, names: str) -> "Columns":
        return Columns(**{name: column for name, column in vars(self).items() if name not in names.split()})

    def narrowed(self) -> "Columns":
        """For results that are kept: int64 columns in 32 bits, where that loses nothing."""
        return Columns(**{name: _in_32_bits(column) for name, column in vars(self).items()})

    def sorted_by(self, *keys: Array) -> "Columns":
        """Stable, and the first key counts most."""
        if len(keys) == 1 and (keys[0][:-1] <= keys[0][1:]).all():
            return self
        return self[np.lexsort(keys[::-1])]


def _in_32_bits(values: Array) -> Array:
    values = narrowed(values)
    is_unsigned = values.dtype == np.int64 and 0 <= values.min() <= values.max() < 2**32
    return values.astype(np.uint32) if is_unsigned else values


def concat(parts: Iterable[Columns]) -> Columns:
    """From at least one part, a column at a time, so that only one is ever held twice."""
    pieces = [dict(vars(part)) for part in parts]
    return Columns(
        **{name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}
    )


def filled(parts: Iterable[Columns], most_rows: int) -> Columns:
    """Like `concat`, but no part is held. Room that stays unused is never touched, so it takes no memory."""
    columns: dict[str, Array] = {}
    count = 0
    for part in parts:
        stop = count + len(part)
        for name, values in vars(part).items():
            if name not in columns:
                columns[name] = np.empty((most_rows, *values.shape[1:]), values.dtype)
            if stop > len(columns[name]):  # A file has grown since it was listed.
                columns[name] = np.resize(columns[name], (2 * stop, *values.shape[1:]))
            np.copyto(columns[name][count:stop], values, "safe")
        count = stop
    return Columns(**columns)[:count]


def take(values: Array, rows: Array, otherwise: int = NO_ROW) -> Array:
    """Returns `values[rows]`, with `otherwise` for `NO_ROW`. Integers become int64."""
    taken: Array = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    taken = taken.astype(np.int64, copy=False) if values.dtype.kind in "iu" else taken
    taken[rows == NO_ROW] = otherwise
    return taken


def is_among(values: Array, few: Sequence[int]) -> Array:
    """For a few integers, NumPy's default of a lookup table takes longer, and copies the values twice."""
    return np.isin(values, np.array(few, np.uint64 if values.dtype == np.uint64 else np.int64), kind="sort")


def last_row_of(owners: Array, count: int) -> Array:
    """For each of `count` owners, the last row that names it, or `NO_ROW`."""
    rows = np.full(count + 1, NO_ROW)
    np.maximum.at(rows, owners, np.arange(len(owners)))
    return rows[:-1]


def first_row_of(owners: Array, count: int) -> Array:
    from_end = last_row_of(owners[::-1], count)
    return np.where(from_end == NO_ROW, NO_ROW, len(owners) - 1 - from_end)


def spread(counts: Array) -> tuple[Array, Array]:
    """Each row `counts` times: the row of each copy, and its number among the copies of that row."""
    counts = counts.astype(np.int64, copy=False)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def run_starts(*keys: Array) -> Array:
    """Which rows differ from the row before them."""
    starts = np.zeros(len(keys[0]), np.bool_)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def first_at_least(values: Array, low: Array, high: Array, limits: Array) -> Array:
    """For each limit, the first row of its rising range `low:high` that reaches it, or `NO_ROW`."""
    low, stop, high = low.copy(), high, high.copy()
    searching = np.flatnonzero(low < high)
    while len(searching):
        middle = (low[searching] + high[searching]) // 2
        reached = values[middle] >= limits[searching]
        high[searching[reached]], low[searching[~reached]] = middle[reached], middle[~reached] + 1
        searching = searching[low[searching] < high[searching]]
    return np.where(low < stop, low, NO_ROW)


def named(numbers: Array, name: Callable[[int], str | None], missing: Array | None = None) -> pa.Array:
    """Numbers as text, calling `name` once for each distinct one."""
    return arrays.number_names(arrays.from_numpy(numbers, missing), name)


def enum(numbers: Array, names: dict[int, str], missing: Array | None = None) -> pa.Array:
    return named(numbers, lambda number: names.get(number, str(number)), missing)

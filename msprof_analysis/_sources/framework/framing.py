"""Finding the whole records in a stretch of bytes, without going from one to the next.

A record's place follows from the length of the one before, which would take a loop. Instead every byte is
tried as a start, and hardly any but a true one passes all checks. So damage needs no search of its own.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from ..._base import arrays
from ..._base.arrays import Ints, Mask
from .layouts import Layout

MOST_RECORD_BYTES = 2**24
_HEAD = np.dtype([("tag", "<u2"), ("length", "<u4")])
"""Of a frame and of a field alike."""
_HEADER = _HEAD.itemsize
_LONGEST_RUN = 2**50
"""Thirteen days in nanoseconds, and more in ticks."""
_LAST_TYPE, _MOST_FIELDS, _PADDING, _MODELS = 5, 32, 128, 2


class Bytes:
    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self._data = data + bytes(_PADDING)  # A fixed part is read before it is known to be whole.
        self.octets = np.frombuffer(self._data, np.uint8)

    def at(self, positions: Ints, dtype: DTypeLike, offset: int = 0) -> NDArray[Any]:
        """The values, or the records, that begin there."""
        size = np.dtype(dtype).itemsize
        at_every_byte = np.ndarray((self.size + _HEADER,), f"V{size}", self._data, offset, (1,))
        return at_every_byte[positions].view(dtype)

    def texts(self, stretches: Ints) -> pa.Array:
        """Rising stretches, as dictionary-encoded bytes. What lies between them is skipped."""
        bounds = np.append(stretches, self.size).astype(np.int32)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self._data)]
        both = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
        return both.take(arrays.from_numpy(np.arange(0, len(both), 2))).dictionary_encode()


class Found(NamedTuple):
    starts: Ints
    ends: Ints
    columns: dict[str, Ints | pa.Array]


def frames(data: Bytes, layouts: tuple[Layout, ...]) -> Found:
    """Those of the layout that fits the most. Nothing else tells which release wrote a file."""
    octets, size = data.octets, data.size
    # A type from 1 up, whose high byte is 0 like that of the length. In place, as the bytes are many.
    misfit = octets[:size] - np.uint8(1)
    np.greater_equal(misfit, _LAST_TYPE, out=misfit.view(np.bool_))
    misfit |= octets[1 : size + 1]
    misfit |= octets[5 : size + 5]
    may_start = np.equal(misfit, 0, out=misfit.view(np.bool_))
    starts = np.flatnonzero(may_start)
    lengths = data.at(starts, _HEAD)["length"].astype(np.int64)
    rows = np.flatnonzero(
        (starts + lengths <= size - _HEADER) & (lengths >= min(own.size for own in layouts))
    )
    starts, ends = starts[rows], starts[rows] + lengths[rows] + _HEADER
    layout, rows = max(
        ((own, np.flatnonzero(_begins_as(data, own, starts, ends))) for own in layouts),
        key=lambda found: len(found[1]),
    )
    starts, ends = starts[rows], ends[rows]
    numbers, is_whole = _numbers(data, layout, starts + _HEADER)
    fields = _fields(data, layout, starts + _HEADER + layout.size, ends, is_whole)
    rows = _without_overlaps(starts, ends, is_whole)
    kept = slice(None) if len(rows) == len(starts) else rows
    texts = {name: data.texts(bounds[kept]) for name, bounds in fields.items()}
    return Found(starts[kept], ends[kept], {name: own[kept] for name, own in numbers.items()} | texts)


def plain_records(data: Bytes, layout: Layout) -> Found:
    """Records of one size. The id of the process, and a time near the others, serve as a magic number."""
    starts = np.arange(data.size // layout.size) * layout.size
    numbers, is_whole = _numbers(data, layout, starts)
    models = np.flatnonzero(is_whole & (numbers["pid"] > 0))[:_MODELS]
    # The very first may be damaged, and later ones shifted. So the first two are tried.
    best = _picked(layout, starts, numbers, np.zeros_like(is_whole))
    for pid, time in zip(numbers["pid"][models].tolist(), numbers["time"][models].tolist(), strict=True):
        if len(best.starts) < len(starts):
            own = starts if (is_whole & (numbers["pid"] == pid)).all() else _starts_with(data, layout, pid)
            values, is_like = (numbers, is_whole) if own is starts else _numbers(data, layout, own)
            found = _picked(layout, own, values, is_like & (np.abs(values["time"] - time) < _LONGEST_RUN))
            best = max(best, found, key=lambda candidate: len(candidate.starts))
    return best


def _picked(layout: Layout, starts: Ints, numbers: dict[str, Ints], is_whole: Mask) -> Found:
    rows = _without_overlaps(starts, starts + layout.size, is_whole)
    return Found(starts[rows], starts[rows] + layout.size, {name: own[rows] for name, own in numbers.items()})


def _starts_with(data: Bytes, layout: Layout, pid: int) -> Ints:
    offset, room = layout.numbers["pid"].offset, data.size - layout.size + 1
    top = (pid.bit_length() - 1) // 8  # Unlike the lowest byte, this one is never 0, as so many are.
    starts = np.flatnonzero(data.octets[offset + top :][:room] == pid >> 8 * top)
    return np.compress(data.at(starts, "<i8", offset) == pid, starts)


def _begins_as(data: Bytes, layout: Layout, starts: Ints, ends: Ints) -> Mask:
    fields = starts + _HEADER + layout.size
    if not layout.texts:
        return np.equal(fields, ends)
    first_tag = next(iter(layout.texts.values()))
    has_tag: Mask = data.at(starts, "<u2", _HEADER + layout.size) == first_tag
    return has_tag & (fields < ends)


def _numbers(data: Bytes, layout: Layout, positions: Ints) -> tuple[dict[str, Ints], Mask]:
    """Also which records have only possible ones."""
    fields: Any = {name: (number.dtype, number.offset) for name, number in layout.numbers.items()}
    records, is_whole = data.at(positions, np.dtype(fields)), np.ones(len(positions), np.bool_)
    columns = {name: records[name].astype(np.int64) for name in fields}
    for name, (_, _, possible) in layout.numbers.items():
        if possible:
            is_whole &= (columns[name] >= possible.start) & (columns[name] < possible.stop)
    return columns, is_whole


def _fields(data: Bytes, layout: Layout, positions: Ints, ends: Ints, is_whole: Mask) -> dict[str, Ints]:
    """Where each text starts and ends. A frame that its fields do not fill is struck from `is_whole`."""
    bounds = {name: np.repeat(ends, 2).reshape(-1, 2) for name in layout.texts}
    rows = np.flatnonzero(positions < ends)
    for _ in range(_MOST_FIELDS):
        if not len(rows):
            break
        heads, starts = data.at(at := positions[rows], _HEAD), at + _HEADER
        stops = starts + heads["length"]
        for name, tag in layout.texts.items():
            own = np.flatnonzero(heads["tag"] == tag)
            bounds[name][rows[own], 0], bounds[name][rows[own], 1] = starts[own], stops[own]
        positions[rows] = stops
        rows = rows[stops < ends[rows]]
    is_whole &= positions == ends
    return bounds


def _without_overlaps(starts: Ints, ends: Ints, is_whole: Mask) -> Ints:
    rows = np.flatnonzero(is_whole)
    starts, ends = starts[rows], ends[rows]
    overlaps = np.maximum.accumulate(ends)[:-1] > starts[1:]
    if not overlaps.any():
        return rows
    # One that touches no other is a chance likeness. One within which the next begins was cut.
    is_chance = ~np.isin(starts, np.append(ends, 0)) & ~np.isin(ends, starts) & (ends < ends.max())
    kept = np.flatnonzero(~is_chance | ~(np.append(overlaps, False) | np.append(False, overlaps)))
    whole: Ints = rows[kept[np.append(ends[kept][:-1] <= starts[kept][1:], True)]]
    return whole

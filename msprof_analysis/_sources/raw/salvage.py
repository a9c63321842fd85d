"""Finding the whole records in bytes that may be cut, shifted or overwritten."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .columns import Array
from .layouts import HWTS_LOG, Stream, record_of


class Salvaged(NamedTuple):
    records: Array
    gaps: list[range]
    """The bytes before or between records that belong to none."""
    rest: bytes
    """What follows the last record."""


def whole_records(data: bytes, stream: Stream) -> Salvaged:
    size = stream.record.itemsize
    count = len(data) // size
    if not stream.magic or _all_marked(data, stream):
        return Salvaged(np.frombuffer(data, stream.record, count), [], data[count * size :])
    starts = np.array(_Search(data, stream).record_starts(), np.int64)
    ends = np.append(0, starts + size)
    gaps = [range(ends[row], starts[row]) for row in np.flatnonzero(ends[:-1] < starts)]
    rows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), size)[starts]
    return Salvaged(rows.reshape(-1).view(stream.record), gaps, data[ends[-1] :])


def _all_marked(data: bytes, stream: Stream) -> bool:
    size, mark = stream.record.itemsize, f"<u{len(stream.magic)}"  # As one number, it takes a single pass.
    marks = np.frombuffer(data, record_of(size, mark=(stream.magic_offset, mark)), len(data) // size)["mark"]
    # Huawei's parser takes HWTS logs without their magic number, so a file that has none is not refused.
    return bool(
        (marks == np.frombuffer(stream.magic, mark)).all() or (stream is HWTS_LOG and not marks.any())
    )


def rows_after(gaps: list[range], stream: Stream) -> list[int]:
    """For each gap, the row of the record that follows it."""
    skipped = accumulate(map(len, gaps))
    return [(gap.stop - size) // stream.record.itemsize for gap, size in zip(gaps, skipped, strict=True)]


class _Search:
    """Goes record by record, which only damaged files need."""

    def __init__(self, data: bytes, stream: Stream) -> None:
        self._data = data
        self._stream = stream
        self._size = stream.record.itemsize

    def record_starts(self) -> list[int]:
        starts: list[int] = []
        position, size = self._resume(0, after=-1), self._size
        while position + size <= len(self._data):
            if self._is_marked(position):
                starts.append(position)
                position += size
                continue
            resumed = self._resume(position, after=position - size)
            if resumed < position:  # The next record begins inside the previous one, so that one was cut.
                starts.pop()
            position = resumed
        return starts

    def _resume(self, expected: int, after: int) -> int:
        """Bytes that were overwritten leave the later records in their places. Lost ones shift them."""
        for position in range(expected, expected + 3 * self._size, self._size):
            neighbours = (position + self._size, position + 2 * self._size)
            if self._is_marked(position) and any(map(self._is_marked, neighbours)):
                return position
        magic, offset = self._stream.magic, self._stream.magic_offset
        while (found := self._data.find(magic, after + 1 + offset)) >= 0:
            after = found - offset
            if self._is_confirmed(after):
                return after
        return len(self._data)

    def _is_marked(self, position: int) -> bool:
        return self._data.startswith(self._stream.magic, position + self._stream.magic_offset)

    def _is_confirmed(self, position: int) -> bool:
        """The magic number also turns up in ids and times, but hardly in three records in a row."""
        following = range(position, min(position + 3 * self._size, len(self._data) - 3), self._size)
        return position + self._size <= len(self._data) and all(map(self._is_marked, following))

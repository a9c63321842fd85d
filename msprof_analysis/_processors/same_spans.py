"""Finding the same spans in two sources, whose times may differ by a constant."""

import numpy as np

from .._base import arrays
from .._base.index import NO_ROW, Index

# Parsers differ by a constant of a few µs, which can be more than the gap between two launches.
_MOST_SHIFT_NS = 10_000
TOLERANCE_NS = 256
"""What remains is rounding; at worst that of an epoch time in a double."""
_SHIFT_SAMPLES = 16
_SCORE_SAMPLES = 2000


def _spread(spans: arrays.Ints, most: int) -> arrays.Ints:
    return spans[:, np.linspace(0, spans.shape[1] - 1, min(most, spans.shape[1]), dtype=np.int64)]


class Spans:
    """A span is the same if it has the same group and, but for one shift for all, the same times.

    The spans that are looked for come as one array, whose rows are their groups, starts and ends.
    An end may be unknown.
    """

    def __init__(self, groups: arrays.Ints, starts: arrays.Ints, ends: arrays.Ints) -> None:
        self._order = np.argsort(starts, kind="stable")
        self._starts, self._ends = starts[self._order], ends[self._order]
        self._by_group = Index([groups[self._order]])

    def shift_of(self, wanted: arrays.Ints) -> int:
        """Returns the shift that finds the most, and of several the smallest."""
        sample, shifts = _spread(wanted[:, np.argsort(wanted[1])], _SCORE_SAMPLES), {0}
        for start in _spread(sample, _SHIFT_SAMPLES)[1].tolist():
            first, last = np.searchsorted(self._starts, [start - _MOST_SHIFT_NS, start + _MOST_SHIFT_NS])
            shifts.update((self._starts[first:last][:_SHIFT_SAMPLES] - start).tolist())
        return max(sorted(shifts, key=abs), key=lambda ns: int((self.find(sample, ns) != NO_ROW).sum()))

    def find(self, wanted: arrays.Ints, shift: int) -> arrays.Ints:
        """Returns the row of each, or `NO_ROW`."""
        starts, ends = wanted[1:] + shift
        rows = self._by_group.last_up_to([wanted[0]], self._starts, starts + TOLERANCE_NS)
        end_error = np.where(wanted[2] == arrays.MISSING, 0, np.abs(self._ends[rows] - ends))
        error = np.maximum(np.abs(self._starts[rows] - starts), end_error)
        return np.where((rows != NO_ROW) & (error <= TOLERANCE_NS), self._order[rows], NO_ROW)

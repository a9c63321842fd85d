"""Sets of instants, in integer nanoseconds. An interval includes its start and excludes its end."""

from dataclasses import dataclass

import numpy as np

from .arrays import Ints, Mask, take_ints
from .groups import rows_by
from .index import NO_ROW


@dataclass(frozen=True)
class Intervals:
    """Sorted, not empty, and neither overlapping nor touching. Make one with `of`."""

    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, starts: Ints, ends: Ints) -> "Intervals":
        """The union of any intervals."""
        proper = starts < ends
        starts, ends = np.sort(starts[proper], kind="stable"), np.sort(ends[proper], kind="stable")
        # Sorted apart, the two still tell where nothing is open: the next start is after this end.
        last = np.append(starts[1:] > ends[:-1], True)[: len(starts)]
        return cls(starts[np.roll(last, 1)], ends[last])

    @classmethod
    def between(cls, start: int, end: int) -> "Intervals":
        return cls.of(np.array([start]), np.array([end]))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def length(self) -> int:
        return int((self.ends - self.starts).sum())

    @property
    def gaps(self) -> "Intervals":
        """What lies between the first start and the last end, and is not covered."""
        return Intervals(self.ends[:-1], self.starts[1:])

    @property
    def hull(self) -> "Intervals":
        """From the first start to the last end."""
        return Intervals(self.starts[:1], self.ends[-1:])

    def __or__(self, other: "Intervals") -> "Intervals":
        if not len(other):
            return self
        return Intervals.of(np.append(self.starts, other.starts), np.append(self.ends, other.ends))

    def __and__(self, other: "Intervals") -> "Intervals":
        first = np.searchsorted(other.ends, self.starts, "right")
        counts = np.searchsorted(other.starts, self.ends) - first
        own = np.repeat(np.arange(len(self)), counts)
        theirs = np.arange(len(own)) + (first - (np.cumsum(counts) - counts))[own]
        starts = np.maximum(self.starts[own], other.starts[theirs])
        return Intervals(starts, np.minimum(self.ends[own], other.ends[theirs]))

    def __sub__(self, other: "Intervals") -> "Intervals":
        always = np.iinfo(np.int64)
        return self & Intervals(np.append(always.min, other.ends), np.append(other.starts, always.max))

    def covered(self, starts: Ints, ends: Ints) -> Ints:
        """How much of each of these intervals lies in the set."""
        if not len(self):
            return np.zeros(len(starts), np.int64)
        total = np.append(0, np.cumsum(self.ends - self.starts))

        def before(instants: Ints) -> Ints:
            begun = np.searchsorted(self.starts, instants)
            still_to_come = np.where(begun > 0, self.ends[begun - 1] - instants, 0).clip(min=0)
            elapsed: Ints = total[begun] - still_to_come
            return elapsed

        return before(np.maximum(starts, ends)) - before(starts)

    def overlaps(self, starts: Ints, ends: Ints) -> Mask:
        """Which of these intervals reach into the set. An empty one counts as its instant."""
        return self.covered(starts, np.maximum(ends, starts + 1)) > 0


def depth(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The instants at which the number of open intervals can change, and that number from then on."""
    starts, ends = np.sort(starts), np.sort(np.maximum(starts, ends))
    instants = np.sort(np.concatenate([starts, ends]), kind="stable")  # `union1d` hashes, far more slowly.
    instants = instants[np.diff(instants, append=instants[-1:] + 1) > 0]
    return instants, np.searchsorted(starts, instants, "right") - np.searchsorted(ends, instants, "right")


def parents(ends: Ints) -> Ints:
    """For intervals in order of their start: the nearest earlier one that does not end sooner."""
    found = np.arange(len(ends)) - 1
    found[1:][ends[1:] > np.maximum.accumulate(ends)[:-1]] = NO_ROW
    searching = np.flatnonzero(found != NO_ROW)
    while len(searching := searching[ends[found[searching]] < ends[searching]]):
        found[searching] = found[found[searching]]
    return found


def innermost(starts: Ints, ends: Ints, instants: Ints) -> Ints:
    """For each instant, the row of the interval that holds it and began last; `NO_ROW` if none does."""
    order = np.lexsort((-ends, starts))
    ends, outer = ends[order], parents(ends[order])
    found = np.searchsorted(starts[order], instants, "right") - 1
    searching = np.flatnonzero(found != NO_ROW)
    while len(searching := searching[ends[found[searching]] <= instants[searching]]):
        found[searching] = outer[found[searching]]
        searching = searching[found[searching] != NO_ROW]
    return take_ints(order, found)


def innermost_by(owners: Ints, starts: Ints, ends: Ints, askers: Ints, instants: Ints) -> Ints:
    """`innermost`, among the intervals whose owner, such as a thread, is that of the instant."""
    found = np.full(len(instants), NO_ROW)
    for owner, rows in rows_by(owners):
        asked = askers == owner
        found[asked] = take_ints(rows, innermost(starts[rows], ends[rows], instants[asked]))
    return found

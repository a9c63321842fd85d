"""The tasks that meet other ranks, numbered through all devices, and which of them belong together."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._analysis import MatchedCollectives, Matching, described_collectives
from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, matches, take_ints
from .._base.groups import Groups, rows_by
from .._base.index import NO_ROW, Index
from .._view import Identity
from .tasks import Tasks

_SAME_END_NS = 100_000
_FIRST_ENDS_TRIED = 6


class Members:
    """Those of one device."""

    def __init__(self, tasks: Tasks, first: int) -> None:
        self.tasks, self.places, device = tasks, np.flatnonzero(tasks.meets), tasks.device
        self.numbers = first + np.arange(len(self.places))
        self.rows = tasks.collective_rows[self.places]
        self.ends = np.maximum(
            take_ints(ints(device.kernels["end_ns"]), tasks.kernel_rows[self.places]),
            take_ints(ints(device.collectives["end_ns"]), self.rows),
        )
        self._by_end = Index([self.ends])

    def ending_at(self, instants: Ints) -> Ints:
        return take_ints(self.numbers, self._by_end.first([instants]))


def members_in(matched: MatchedCollectives, devices: dict[Identity, Members]) -> Ints:
    """A row for each replayed device of the team, and a column for each collective."""
    rows = []
    for sequence, shift, confirmed, _ in matched.team:
        if members := devices.get(sequence.participant.identity):
            is_known = confirmed[matched.places]
            ends = sequence.ends[np.where(is_known, matched.places + shift, 0)]
            rows.append(members.ending_at(np.where(is_known, ends, MISSING)))
    return np.array(rows)


class _Side(NamedTuple):
    """One device's sends and receives in one group, in order of their end."""

    stage: int | None
    numbers: Ints
    ends: Ints
    directions: Ints
    """1 for a send, -1 for a receive, and 0 for a call that does both."""

    def without(self, paired: Ints) -> "_Side":
        left = ~np.isin(self.numbers, paired) | (self.directions == 0)
        return _Side(self.stage, self.numbers[left], self.ends[left], self.directions[left])


def sends_and_receives(devices: dict[Identity, Members], matching: Matching) -> Iterator[Ints]:
    """Two rows of members that are pairs. Each rank numbers them in its own way, so only their ends tell."""
    stages = {own.identity: stage for own, stage in matching.stages.items()}
    by_group = defaultdict(list)
    for identity, members in devices.items():
        ops = members.tasks.device.collectives
        described, names = described_collectives(ops), ops["op_name"]
        directions = matches(names, "(?i)send").astype(np.int64) - matches(names, "(?i)rec")
        wanted = np.flatnonzero(np.append(arrays.bools(described["is_point_to_point"]), False)[members.rows])
        wanted = wanted[np.argsort(members.ends[wanted], kind="stable")]
        groups = Groups(arrays.take(described, members.rows[wanted]), ("group_name", "tag"))
        for key, (_, rows) in zip(groups.keys.to_pylist(), rows_by(groups.of_row), strict=True):
            own = wanted[rows]
            side = members.numbers[own], members.ends[own], directions[members.rows[own]]
            by_group[tuple(key.values())].append(_Side(stages.get(identity), *side))
    for sides in by_group.values():
        # What the first stage has not paired with is the second's traffic with the third, and so on.
        sides.sort(key=lambda own: own.stage or 0)
        for first, second in combinations(range(len(sides)), 2):
            one, other = sides[first], sides[second]
            if one.stage is None or other.stage is None or other.stage == one.stage + 1:
                # The clocks differ by whatever pairs the most.
                offsets = np.append(0, other.ends[:_FIRST_ENDS_TRIED, None] - one.ends[:_FIRST_ENDS_TRIED])
                yield (
                    pairs := max((_pairs(one, other, own) for own in sorted(offsets, key=abs)), key=np.size)
                )
                sides[first], sides[second] = one.without(pairs[0]), other.without(pairs[1])


def _pairs(one: _Side, other: _Side, offset: int) -> Ints:
    found = [np.full((2, 0), NO_ROW)]
    for direction, own in rows_by(one.directions):
        if len(theirs := np.flatnonzero(other.directions == -direction)):
            ends, their_ends = one.ends[own] + offset, other.ends[theirs]
            nearest = _nearest(their_ends, ends)
            fits = _nearest(ends, their_ends)[nearest] == np.arange(len(own))
            fits &= np.abs(their_ends[nearest] - ends) <= _SAME_END_NS
            found.append(np.array([one.numbers[own[fits]], other.numbers[theirs[nearest[fits]]]]))
    return np.concatenate(found, axis=1)


def _nearest(instants: Ints, wanted: Ints) -> Ints:
    return np.searchsorted(instants[:-1] + np.diff(instants) // 2, wanted)

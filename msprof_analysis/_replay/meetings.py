"""Which collectives of the replayed devices are the same, and how much of each is transfer."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix, csgraph

from .._analysis import Matching, Verdict, described_collectives, matched_collectives
from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, matches, take_ints
from .._base.groups import Groups, rows_by
from .._base.index import NO_ROW, Index, previous_in_group
from .tasks import Tasks

_SAME_END_NS = 100_000
_FIRST_ENDS_TRIED = 6
_NOTABLE_SHARE = 0.03


class Meetings(NamedTuple):
    """For each of a device's tasks that `meets` other ranks."""

    places: Ints
    """Among its tasks."""
    numbers: Ints
    """The same for all members."""
    transfers: Ints
    waits: Ints
    """From the arrival of the last replayed member to the transfer."""
    is_split: Mask
    """False where `transfers` may hold waiting too."""
    is_for_absent: Mask
    """Whether the wait is for a rank that is not in the input."""
    is_with_late_rank: Mask
    """Whether its group has a straggler that is not in the input."""
    previous: Ints
    """The one before it among those, as a place in these arrays."""


class _Members:
    """The tasks that meet, of all devices one after another."""

    def __init__(self, devices: list[Tasks]) -> None:
        self.devices, self.places = devices, [np.flatnonzero(own.meets) for own in devices]
        self.firsts = np.cumsum([0, *map(len, self.places)])
        self.ends = [
            self._of(own, places, "end_ns") for own, places in zip(devices, self.places, strict=True)
        ]
        self._numbers = {own.device.identity: number for number, own in enumerate(devices)}
        self._by_end = [Index([own]) for own in self.ends]

    @staticmethod
    def _of(tasks: Tasks, places: Ints, column: str) -> Ints:
        device = tasks.device
        of_kernels = take_ints(ints(device.kernels[column]), tasks.kernel_rows[places])
        return np.maximum(
            of_kernels, take_ints(ints(device.collectives[column]), tasks.collective_rows[places])
        )

    def at(self, identity: object, ends: Ints) -> Ints | None:
        """Those of a device that end then; None if it is not replayed."""
        if (number := self._numbers.get(identity)) is None:  # type: ignore[call-overload]
            return None
        found = self._by_end[number].first([ends])
        return np.where(found == NO_ROW, NO_ROW, found + self.firsts[number])


def find_meetings(devices: list[Tasks], matching: Matching, verdict: Verdict) -> list[Meetings]:
    members = _Members(devices)
    count, parts = members.firsts[-1], list(zip(devices, members.places, strict=True))
    durations = np.concatenate([(own.ends - own.starts)[places] for own, places in parts])
    transfers = np.concatenate(
        [
            take_ints(own.device.collective_parts.transfers, own.collective_rows[places])
            for own, places in parts
        ]
    )
    pairs = [np.empty((2, 0), np.int64), *_sends_and_receives(members, matching)]
    shortest, is_for_absent = durations.copy(), np.zeros(count, np.bool_)
    is_whole, teams = np.zeros(count, np.bool_), np.full(count, NO_ROW)
    alone = (team for team in matching.peer_teams if len(team) == 1)
    for number, team in enumerate([*matching.teams, *alone]):
        if all(members.at(own.sequence.participant.identity, np.empty(0, np.int64)) is None for own in team):
            continue
        size = max(own.sequence.membership.size for own in team)
        for matched in matched_collectives(team):
            found = []
            for member in team:
                sequence, is_confirmed = member.sequence, member.confirmed[matched.places]
                ends = sequence.ends[np.where(is_confirmed, matched.places + member.shift, 0)]
                if (
                    own := members.at(sequence.participant.identity, np.where(is_confirmed, ends, MISSING))
                ) is not None:
                    found.append(own)
            rows, known = np.array(found), np.array(found) != NO_ROW
            columns = np.nonzero(known)[1]
            pairs.append(np.array([rows[known], rows.max(axis=0)[columns]]))
            shortest[rows[known]] = np.nanmin(matched.durations, axis=1)[columns]
            is_for_absent[rows[known]] = (matched.absent_awaited() != MISSING)[columns]
            is_whole[rows[known]], teams[rows[known]] = size == len(team), number
    ones, others = np.concatenate(pairs, axis=1)
    numbers = csgraph.connected_components(
        coo_matrix((np.ones(len(ones)), (ones, others)), shape=(count, count)), directed=False
    )[1].astype(np.int64)

    def over_members(combine: np.ufunc, values: Ints) -> Ints:
        combined = np.zeros(count, np.int64)
        combined[numbers] = values
        combine.at(combined, numbers, values)
        return combined[numbers]

    common, transfers = over_members(np.minimum, durations), over_members(np.maximum, transfers)
    is_split = (transfers != MISSING) | is_whole | ((teams == NO_ROW) & (np.bincount(numbers)[numbers] > 1))
    transfers = np.minimum(np.where(transfers == MISSING, shortest, transfers), common)
    waits, found_meetings = common - transfers, []
    has_late_rank = not arrays.bools(verdict.stragglers["in_input"]).all()
    for (tasks, places), bounds in zip(parts, pairwise(members.firsts), strict=True):
        own = slice(*bounds)
        waited = np.bincount(teams[own] + 1, np.where(is_for_absent[own], waits[own], 0))[teams[own] + 1]
        is_late = (waited >= _NOTABLE_SHARE * tasks.time.length) & has_late_rank
        previous = previous_in_group(np.where(is_late, teams[own], NO_ROW))
        facts = (column[own] for column in (numbers, transfers, waits, is_split, is_for_absent))
        found_meetings.append(Meetings(places, *facts, is_late, previous))  # type: ignore[call-arg]
    return found_meetings


def _sends_and_receives(members: _Members, matching: Matching) -> Iterator[Ints]:
    """Pairs of members. Their numbers are private to each rank, so only their ends can match them."""
    stages = {own.identity: stage for own, stage in matching.stages.items()}
    by_group: dict[tuple[str | None, ...], list[tuple[int | None, Ints, Ints, Ints]]] = {}
    for number, (tasks, places) in enumerate(zip(members.devices, members.places, strict=True)):
        ops, rows = tasks.device.collectives, tasks.collective_rows[places]
        described = described_collectives(ops)
        own = np.flatnonzero(np.append(arrays.bools(described["is_point_to_point"]), False)[rows])
        own = own[np.argsort(members.ends[number][own], kind="stable")]
        directions = matches(ops["op_name"], "(?i)send").astype(np.int64) - matches(ops["op_name"], "(?i)rec")
        groups = Groups(arrays.take(described, rows[own]), ("group_name", "tag"))
        for key, (_, of) in zip(groups.keys.to_pylist(), rows_by(groups.of_row), strict=True):
            side = members.firsts[number] + own[of], members.ends[number][own[of]], directions[rows[own[of]]]
            by_group.setdefault(tuple(key.values()), []).append((stages.get(tasks.device.identity), *side))
    for sides in by_group.values():
        for (stage, *one), (other_stage, *other) in combinations(sides, 2):
            if stage is None or other_stage is None or abs(stage - other_stage) == 1:
                yield _ending_together(one, other)


def _ending_together(one: list[Ints], other: list[Ints]) -> Ints:
    """Each has members, their ends and their directions. The clocks differ by whatever pairs the most."""
    (members, ends, directions), (partners, their_ends, their_directions) = one, other

    def pairs(offset: int) -> Ints:
        found = []
        for direction in np.unique(directions):
            own, theirs = (
                np.flatnonzero(directions == direction),
                np.flatnonzero(their_directions == -direction),
            )
            if len(theirs):
                nearest = _nearest(their_ends[theirs], ends[own] + offset)
                is_mutual = _nearest(ends[own] + offset, their_ends[theirs])[nearest] == np.arange(len(own))
                fits = is_mutual & (np.abs(their_ends[theirs][nearest] - ends[own] - offset) <= _SAME_END_NS)
                found.append([members[own[fits]], partners[theirs[nearest[fits]]]])
        return np.concatenate([np.empty((2, 0), np.int64), *found], axis=1)

    offsets = np.append(0, their_ends[:_FIRST_ENDS_TRIED, None] - ends[:_FIRST_ENDS_TRIED])
    return max(map(pairs, sorted(offsets, key=abs)), key=lambda own: own.shape[1])


def _nearest(instants: Ints, wanted: Ints) -> Ints:
    return np.searchsorted(instants[:-1] + np.diff(instants) // 2, wanted)

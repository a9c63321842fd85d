"""The collectives of the replayed devices as meetings: who takes part, and how much of each is transfer."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix, csgraph

from .._analysis import Matching, Verdict, matched_collectives
from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, take_ints
from .._base.index import NO_ROW, previous_in_group
from .._view import Identity
from .members import Members, members_in, sends_and_receives
from .tasks import Tasks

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


class _Teams:
    """What the comparison of all ranks knows of each member."""

    def __init__(self, devices: dict[Identity, Members], matching: Matching, durations: Ints) -> None:
        self.numbers, self.shortest = np.full(len(durations), NO_ROW), durations.copy()
        self.is_whole, self.is_for_absent = np.zeros((2, len(durations)), np.bool_)
        self.pairs = [np.full((2, 0), NO_ROW)]
        alone = (team for team in matching.peer_teams if len(team) == 1)
        for number, team in enumerate([*matching.teams, *alone]):
            is_replayed = any(own.sequence.participant.identity in devices for own in team)
            for matched in matched_collectives(team) if is_replayed else ():
                rows = members_in(matched, devices)
                members, columns = rows[rows != NO_ROW], np.nonzero(rows != NO_ROW)[1]
                self.pairs.append(np.array([members, rows.max(axis=0)[columns]]))
                self.numbers[members] = number
                self.shortest[members] = np.nanmin(matched.durations, axis=1)[columns]
                self.is_whole[members] = max(own.sequence.membership.size for own in team) == len(team)
                self.is_for_absent[members] = (matched.absent_awaited() != MISSING)[columns]


def find_meetings(tasks: list[Tasks], matching: Matching, verdict: Verdict) -> list[Meetings]:
    firsts = np.cumsum([0, *(own.meets.sum() for own in tasks)])
    devices = {own.device.identity: Members(own, first) for own, first in zip(tasks, firsts, strict=False)}
    durations = np.concatenate([(own.tasks.ends - own.tasks.starts)[own.places] for own in devices.values()])
    by_steps = [take_ints(own.tasks.device.collective_parts.transfers, own.rows) for own in devices.values()]
    teams = _Teams(devices, matching, durations)
    pairs = np.concatenate([*teams.pairs, *sends_and_receives(devices, matching)], axis=1)
    links = coo_matrix((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(durations),) * 2)
    numbers = csgraph.connected_components(links, directed=False)[1].astype(np.int64)

    common = _over_members(np.minimum, numbers, durations)
    transfers = _over_members(np.maximum, numbers, np.concatenate(by_steps))
    is_pair = (teams.numbers == NO_ROW) & (np.bincount(numbers)[numbers] > 1)
    is_split = (transfers != MISSING) | teams.is_whole | is_pair
    transfers = np.minimum(np.where(transfers == MISSING, teams.shortest, transfers), common)
    has_absent_straggler, found = not arrays.bools(verdict.stragglers["in_input"]).all(), []
    for members in devices.values():
        own = members.numbers
        waits, is_for_absent, team = (common - transfers)[own], teams.is_for_absent[own], teams.numbers[own]
        waited = np.bincount(team + 1, np.where(is_for_absent, waits, 0))[team + 1]
        is_late = (waited >= _NOTABLE_SHARE * members.tasks.time.length) & has_absent_straggler
        split = numbers[own], transfers[own], waits, is_split[own], is_for_absent
        found.append(
            Meetings(members.places, *split, is_late, previous_in_group(np.where(is_late, team, -1)))
        )
    return found


def _over_members(combine: np.ufunc, numbers: Ints, values: Ints) -> Ints:
    """For each member, the least or the greatest value in its meeting."""
    of_meeting = np.zeros(len(values), np.int64)
    of_meeting[numbers] = values
    combine.at(of_meeting, numbers, values)
    found: Ints = of_meeting[numbers]
    return found

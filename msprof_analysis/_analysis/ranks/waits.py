"""Who waits for whom: the lateness of each rank in each of its groups, and where it was greatest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.arrays import Ints
from ..._base.groups import rows_by
from ..._base.records import Record
from ..._view import Identity, Run
from .alignment import Member, Team
from .matching import MatchedCollectives

MOST_WAITS = 200


class Arrival(NamedTuple):
    """One device in one collective, on its own clock."""

    device: Identity
    since_ns: int | None
    """The end of its previous collective in the group; None for the first."""
    start_ns: int
    end_ns: int


class Wait(NamedTuple):
    """Of the other ranks of one group, for one rank."""

    awaited: Record
    """As `rank_label` takes it."""
    waiting: list[Identity]
    late_ns: int
    inherited_ns: int | None
    times_last: int
    longest_ns: int
    latecomer: Arrival | None
    """At the collective of `longest_ns`. None if it is not in the input."""
    waiter: Arrival | None
    """The selected device that waited longest there."""


@dataclass
class _Tally:
    team: Team
    member: Member | None
    awaited: Record
    late_ns: int = 0
    inherited_ns: int = 0
    times_last: int = 0
    longest_ns: int = 0
    place: int = 0

    def add(self, late: Ints, places: Ints) -> None:
        self.late_ns += int(late.sum())
        self.times_last += len(late)
        if late[longest := late.argmax()] > self.longest_ns:
            self.longest_ns, self.place = int(late[longest]), int(places[longest])


class Waits:
    """It is told what the search for stragglers finds anyway, so it takes no pass of its own."""

    def __init__(self) -> None:
        self._tallies: dict[object, _Tally] = {}

    def add(self, matched: MatchedCollectives, last: Ints, late: Ints, inherited: Ints) -> None:
        """`last` are members of the team."""
        were_late = np.flatnonzero(late > 0)
        for column, own in rows_by(last[were_late]):
            member, rows = matched.team[column], were_late[own]
            blank = _Tally(matched.team, member, member.sequence.participant.identity._asdict())
            tally = self._tallies.setdefault(member.sequence, blank)
            tally.add(late[rows], matched.places[rows])
            tally.inherited_ns += int(inherited[rows].sum())

    def add_absent(self, team: Team, rank: int | None, peer: int, late: Ints, places: Ints) -> None:
        """`peer` is its rank within the group."""
        sequence = team[0].sequence
        awaited = dict.fromkeys(Identity._fields) | {"rank": rank}
        awaited |= {"group_name": sequence.group_name, "remote_rank": peer}
        self._tallies.setdefault((sequence, peer), _Tally(team, None, awaited)).add(late, places)

    def longest(self, run: Run) -> list[Wait]:
        tallies = sorted(self._tallies.values(), key=lambda own: -own.late_ns)[:MOST_WAITS]
        return [_wait(run, own) for own in tallies if own.late_ns > 0]


def _wait(run: Run, tally: _Tally) -> Wait:
    others, place = [own for own in tally.team if own is not tally.member], tally.place
    present = (
        own for own in others if own.confirmed[place] and run.is_selected(own.sequence.participant.identity)
    )
    waiter = max(present, key=lambda own: own.sequence.durations[place + own.shift], default=None)
    return Wait(
        tally.awaited,
        [own.sequence.participant.identity for own in others],
        tally.late_ns,
        tally.inherited_ns if tally.member else None,
        tally.times_last,
        tally.longest_ns,
        _arrival(tally.member, place) if tally.member else None,
        _arrival(waiter, place) if waiter else None,
    )


def _arrival(member: Member, place: int) -> Arrival:
    sequence, own = member.sequence, place + member.shift
    end = sequence.first_end_ns + int(sequence.end_increments[: own + 1].sum(dtype=np.int64))
    since = end - int(sequence.end_increments[own]) if own else None
    return Arrival(sequence.participant.identity, since, end - int(sequence.durations[own]), end)

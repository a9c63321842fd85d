"""The ranks that are waited for, and are not in the input. The steps of collectives name them."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from ..._base.arrays import MISSING
from ..._base.groups import rows_by
from ..._base.records import Record
from .alignment import Team
from .matching import Matching, matched_collectives
from .medians import medians
from .waits import Waits

_NOTABLE_SHARE, _NOTABLE_NS = 0.03, 100_000
_STANDS_OUT = 3
_NEARLY_ALWAYS, _GROSS_SHARE = 0.75, 0.2

_Key = int | tuple[str | None, int]
"""A rank in the job; or else a group, and the rank within it."""


@dataclass
class _Awaited:
    group_name: str | None
    remote_rank: int
    window_ns: int
    rank: int | None
    collectives: int = 0
    times_last: int = 0
    longest_ns: int = 0
    first_ns: int = 0
    """At the first collective of its groups."""
    by_team: Counter[int] = field(default_factory=Counter)
    """Its lateness, with an entry for every team that it belongs to."""


def absent_ranks(
    matching: Matching, present: list[Record], named: list[Record], pairs: Waits
) -> list[Record]:
    """Rows like those of the `present` ranks, of which some are `named` as stragglers."""
    teams, found = matching.peer_teams, dict[_Key, _Awaited]()
    in_input, in_job = {own.identity.rank for own in matching.participants}, _job_ranks(teams)
    for number, team in enumerate(teams):
        sequence, own = team[0].sequence, dict[int, _Awaited]()
        members = {member.sequence.membership.local_rank for member in team}
        for peer in {peer for member in team for peer in member.sequence.membership.peers} - members:
            if (rank := in_job(team, peer)) is None or rank not in in_input:
                blank = _Awaited(sequence.group_name, peer, sequence.participant.window_ns, rank)
                own[peer] = found.setdefault((sequence.group_name, peer) if rank is None else rank, blank)
        if own:
            _tally(own, number, team, pairs)
    rows = {key: _row(awaited, found, present) for key, awaited in found.items()}
    # One that shares a group with a straggler is late elsewhere because it has waited there.
    late_in: defaultdict[int, dict[object, int]] = defaultdict(dict)
    for key in (key for key, row in rows.items() if row["is_straggler"]):
        for number, ns in found[key].by_team.items():
            late_in[number][key] = ns
    for number, team in enumerate(teams) if named else ():
        devices = {member.sequence.participant.identity[:3] for member in team}
        own_ns = (
            own["late_ns"] for own in named if (own["profile_id"], own["rank"], own["device_id"]) in devices
        )
        late_in[number][None] = max(own_ns, default=0)
    for key, row in rows.items():
        others = (
            ns
            for number in found[key].by_team
            for own, ns in late_in[number].items()
            if own != key and ns > _STANDS_OUT * found[key].by_team[number]
        )
        if 2 * max(others, default=0) > row["late_ns"]:
            row["is_straggler"] = row["is_suspect"] = False
    return sorted(rows.values(), key=lambda row: -row["late_ns"])


def _tally(peers: dict[int, _Awaited], number: int, team: Team, pairs: Waits) -> None:
    for chunk, matched in enumerate(matched_collectives(team)):
        awaited, waits = matched.absent_awaited(), matched.values("waits") - 1
        late = np.nan_to_num(medians(np.where(waits >= 0, waits, np.nan))).astype(np.int64)
        for own in peers.values():
            own.collectives += len(awaited)
            own.by_team[number] += 0
        for peer, rows in rows_by(awaited):
            if peer != MISSING and (blamed := peers.get(peer)):
                blamed.by_team[number] += int(late[rows].sum())
                blamed.times_last += len(rows)
                blamed.longest_ns = max(blamed.longest_ns, int(late[rows].max()))
                blamed.first_ns += int(late[0]) if chunk == rows[0] == 0 else 0
                pairs.add_absent(team, blamed.rank, peer, late[rows], matched.places[rows])


def _row(awaited: _Awaited, absent: dict[_Key, _Awaited], present: list[Record]) -> Record:
    """Someone is last at every collective, so it is held against the others."""
    late, window = awaited.by_team.total(), awaited.window_ns
    notable = max(_NOTABLE_SHARE * window, _NOTABLE_NS)
    is_suspect = is_straggler = False
    if late >= notable:
        others = [own.by_team.total() for own in absent.values() if own is not awaited]
        others += [own["late_ns"] - own["inherited_ns"] for own in present]
        is_suspect = not others or late >= _STANDS_OUT * median(others)
        is_regular = awaited.times_last >= _NEARLY_ALWAYS * awaited.collectives
        # If only the first of several collectives waited, that was for a profiler to start.
        lasts = late - awaited.first_ns >= notable / 3 or awaited.collectives == len(awaited.by_team)
        is_straggler = (
            is_suspect and lasts and (len(others) > 1 or is_regular or late >= _GROSS_SHARE * window)
        )
    return {
        **dict.fromkeys(["profile_id", "device_id"]),
        **vars(awaited),
        "late_ns": late,
        "in_input": False,
        "is_suspect": is_suspect,
        "is_straggler": is_straggler,
    }


def _job_ranks(teams: list[Team]) -> Callable[[Team, int], int | None]:
    """From a rank within a team's group to that in the job, where the job's layout tells."""
    strides: defaultdict[tuple[int, int], set[int | None]] = defaultdict(set)
    for team in teams:
        if len(_places(team)) > 1:
            strides[_shape(team)].add(_stride(_places(team)))
    groups_of = Counter(member.sequence.participant for team in teams for member in team)

    def in_job(team: Team, peer: int) -> int | None:
        if declared := next(filter(None, (own.sequence.membership.declared for own in team)), None):
            return declared.ranks[peer] if peer < declared.size else None
        if not (places := _places(team)):
            return None
        (local, rank), alike = places[0], strides[_shape(team)]
        if len(places) > 1:
            stride = _stride(places)
        elif local == rank and (rank or groups_of[team[0].sequence.participant] == 1):
            stride = 1  # A job's only group is that of all its ranks.
        else:
            stride = next(iter(alike)) if len(alike) == 1 else None
        return None if stride is None or rank < stride * local else rank + stride * (peer - local)

    return in_job


def _places(team: Team) -> list[tuple[int, int]]:
    """The members' ranks within the group, and in the job."""
    pairs = ((own.sequence.membership.local_rank, own.sequence.participant.identity.rank) for own in team)
    return sorted({(local, rank) for local, rank in pairs if local is not None and rank is not None})


def _stride(places: list[tuple[int, int]]) -> int | None:
    """Frameworks space the ranks of a group evenly."""
    (local, rank), *others = places
    stride = (others[0][1] - rank) // max(others[0][0] - local, 1)
    return (
        stride
        if stride > 0 and all(own == rank + stride * (place - local) for place, own in others)
        else None
    )


def _shape(team: Team) -> tuple[int, int]:
    """What the groups of one role share."""
    return max(own.sequence.membership.size for own in team), team[0].sequence.count

"""The collectives of all ranks side by side: who arrived last, and how long the others waited."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Floats, Ints, Mask, ints, nullable
from ..._view import Device, Profile, Run, has_its_kernels, is_point_to_point
from ..results import labelled, only_selected
from .alignment import Member, Team, by_group, teams_of
from .medians import medians
from .sequences import UNKNOWN, Participant, Sequence, kernel_sequences, sequences_of
from .stages import Sends, sends_of, stages_of

T = TypeVar("T")

_CELLS_AT_ONCE = 500_000
_HANDSHAKE_NS = 50_000
_UNUSUALLY_LONG = 5


class Participation(NamedTuple):
    """All that is kept of one device for comparing ranks."""

    participant: Participant
    sequences: list[Sequence]
    sends: Sends


def map_participants(run: Run, analyse: Callable[[Device], T]) -> list[T]:
    """The result for each device whose collectives are known, selected or not."""
    return [own for results in run.map(partial(_of_profile, analyse), all_ranks=True) for own in results]


def _of_profile(analyse: Callable[[Device], T], profile: Profile) -> list[T]:
    return [*map(analyse, profile.participants(all_ranks=True))]


def participation(device: Device) -> Participation:
    return _with_rows(device)[0]


def _with_rows(device: Device) -> tuple[Participation, dict[Sequence, Ints]]:
    window = device.window.length
    times = window, device.own_compute.length, window - device.busy.length
    kernels = len(device.kernels), has_its_kernels(device)
    participant = Participant(device.identity, device.reader.entry.host, *times, *kernels)
    rows = dict(sequences_of(device, participant))
    return Participation(participant, [*rows, *kernel_sequences(device, participant)], sends_of(device)), rows


class Matching:
    """Which collectives of a run's devices are the same."""

    def __init__(self, parts: Iterable[Participation]) -> None:
        parts = [part for part in parts if part.participant.window_ns]
        self.participants = {part.participant: number for number, part in enumerate(parts)}
        self.sends = {part.participant: part.sends for part in parts}
        self.groups = by_group(sequence for part in parts for sequence in part.sequences)
        self.shared_groups = [group for group in self.groups if len({own.participant for own in group}) > 1]
        """Those of which the input has more than one rank."""
        self.stages = stages_of(self.sends, [{own.participant for own in group} for group in self.groups])

    @classmethod
    def of(cls, run: Run) -> "Matching":
        return cls(map_participants(run, participation))

    @cached_property
    def teams(self) -> list[Team]:
        return [team for group in self.shared_groups for team in teams_of(group)]

    def is_within_a_stage(self, sequences: Iterable[Sequence]) -> bool:
        """Ranks of different stages do different work, so neither is late for arriving last."""
        return len({self.stages.get(own.participant) for own in sequences} - {None}) < 2

    @cached_property
    def peer_teams(self) -> list[Team]:
        """The teams within a stage, and one for each rank that is its group's only one in the input."""
        alone = (group[0] for group in self.groups if len(group) == 1)
        teams = [team for team in self.teams if self.is_within_a_stage(own.sequence for own in team)]
        return teams + [[Member(own, 0, own.kinds != UNKNOWN, 0)] for own in alone]


class MatchedCollectives(NamedTuple):
    """Some collectives of a team, with a row for each, and a column for each member."""

    team: Team
    places: Ints
    """Of the reference."""
    durations: Floats
    """NaN where the member's collective is not confirmed. Floats hold 104 days of nanoseconds exactly."""

    def values(self, field: str) -> Floats:
        """An array of the members' sequences, laid out like `durations`."""
        found = np.full((len(self.team), len(self.places)), np.nan)
        for row, member in zip(found, self.team, strict=True):
            confirmed = member.confirmed[self.places]
            row[confirmed] = getattr(member.sequence, field)[self.places[confirmed] + member.shift]
        return np.ascontiguousarray(found.T)

    def last_arrivals(self) -> tuple[Ints, Ints, Ints]:
        """The member with the shortest duration, that duration, and how late the member was."""
        last, shortest = np.nanargmin(self.durations, axis=1), np.nanmin(self.durations, axis=1)
        late = medians(self.durations, without_least=1) - shortest
        return last, shortest.astype(np.int64), late.astype(np.int64)

    def absent_awaited(self) -> Ints:
        """Where even the last member waited: the rank within the group that it waited for, if that is absent.

        On a ring it names its neighbour, so what the other members name counts too.
        """
        rows, last = np.arange(len(self.places)), np.nanargmin(self.durations, axis=1)
        present = [own.sequence.membership.local_rank for own in self.team]
        named = np.nan_to_num(self.values("awaited")).astype(np.int64) - 1
        named[np.isin(named, [own for own in present if own is not None])] = MISSING
        awaited = np.where(named[rows, last] == MISSING, named.max(axis=1), named[rows, last])
        return np.where(self.values("waits")[rows, last] > _HANDSHAKE_NS, awaited, MISSING)

    def may_have_waited(self) -> Mask:
        """Where no steps show whether the last member waited too, and its duration suggests that it did."""
        last, shortest, late = self.last_arrivals()
        size = max(own.sequence.membership.size for own in self.team)
        if size == len(self.team) or not len(last):
            return np.zeros(len(last), np.bool_)
        is_unknown = self.values("waits")[np.arange(len(last)), last] == 0
        usual = 0 if size > len(self.team) else np.sort(shortest)[(len(shortest) - 1) // 2]
        found: Mask = is_unknown & (shortest > late) & (shortest > _UNUSUALLY_LONG * usual)
        return found


def matched_collectives(team: Team) -> Iterator[MatchedCollectives]:
    attendance = np.zeros(len(team[0].confirmed), np.int64)
    for member in team:
        attendance += member.confirmed
    shared = np.flatnonzero(attendance >= min(len(team), 2))
    for places in np.array_split(shared, len(shared) * len(team) // _CELLS_AT_ONCE + 1):
        matched = MatchedCollectives(team, places, np.empty(0))
        yield matched._replace(durations=matched.values("durations"))


def collective_waits(run: Run) -> list[pa.RecordBatch]:
    """The rows of the selected devices; no batch if no device was measured."""
    if not (found := map_participants(run, _listed)):
        return []
    waits = arrays.concat(shown for _, _, shown in found)
    firsts = np.cumsum([0, *(len(shown) for _, _, shown in found)])
    rows_of = {key: firsts[number] + rows for number, own in enumerate(found) for key, rows in own[1].items()}
    ranks, shortests, late = np.full((3, len(waits)), MISSING)
    for team in Matching(part for part, _, _ in found).teams:
        if team[0].sequence not in rows_of:  # Kernels have no rows here.
            continue
        for matched in matched_collectives(team):
            last, shortest, lateness = matched.last_arrivals()
            lateness[matched.absent_awaited() != MISSING] = 0
            present = ~np.isnan(matched.durations)
            attendance = present.sum(axis=1)
            for column, (sequence, shift, _, _) in enumerate(team):
                own = present[:, column]
                rows = rows_of[sequence][matched.places[own] + shift]
                ranks[rows], shortests[rows] = attendance[own], shortest[own]
                late[rows] = np.where(last == column, lateness, 0)[own]
    transfer = np.where(arrays.is_null(waits["transfer_ns"]), shortests, ints(waits["transfer_ns"]))
    waits = arrays.with_columns(
        waits.drop_columns("transfer_ns"),
        matched_ranks=nullable(ranks),
        waiting_ns=arrays.from_numpy(ints(waits["duration_ns"]) - transfer, missing=transfer == MISSING),
        transfer_ns=nullable(transfer),
        late_ns=nullable(late),
    )
    return [only_selected(run, waits)]


def _listed(device: Device) -> tuple[Participation, dict[Sequence, Ints], pa.RecordBatch]:
    ops = device.collectives
    shown = ops.select(["op_name", "op_type", "group_name", "start_ns", "end_ns", "duration_ns"])
    transfers, awaited, *_ = device.collective_parts
    shown = arrays.with_columns(
        shown,
        is_point_to_point=is_point_to_point(ops),
        remote_rank=nullable(awaited),
        transfer_ns=nullable(transfers),
    )
    return *_with_rows(device), labelled(device.identity, shown)

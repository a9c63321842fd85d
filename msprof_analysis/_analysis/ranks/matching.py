"""The collectives of all ranks side by side: who arrived last, and how long the others waited."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Floats, Ints, ints, nullable
from ..._view import Device, Run
from ..results import labelled, map_devices, only_selected
from .alignment import Team, by_group, teams_of
from .medians import medians
from .sequences import Participant, Sequence, is_point_to_point, sequences_of

_CELLS_AT_ONCE = 500_000


class Participation(NamedTuple):
    """All that is kept of one device for comparing ranks."""

    participant: Participant
    sequences: list[Sequence]
    point_to_point_ns: int


def participation(device: Device) -> Participation:
    return _with_rows(device)[0]


def _with_rows(device: Device) -> tuple[Participation, dict[Sequence, Ints]]:
    window, ops = device.window.length, device.collectives
    times = window, device.compute.length, window - device.busy.length
    participant = Participant(device.identity, device.reader.entry.host, *times)
    rows = dict(sequences_of(device, participant))
    return Participation(
        participant, list(rows), int(ints(ops["duration_ns"])[is_point_to_point(ops)].sum())
    ), rows


class Matching:
    """Which collectives of a run's devices are the same."""

    def __init__(self, parts: Iterable[Participation]) -> None:
        parts = list(parts)
        self.participants = {part.participant: number for number, part in enumerate(parts)}
        self.point_to_point_ns = sum(part.point_to_point_ns for part in parts)
        groups = by_group(sequence for part in parts for sequence in part.sequences)
        self.shared_groups = [group for group in groups if len({own.participant for own in group}) > 1]
        """Those of which the input has more than one rank."""

    @classmethod
    def of(cls, run: Run) -> "Matching":
        return cls(map_devices(run, participation, all_ranks=True))

    @cached_property
    def teams(self) -> list[Team]:
        return [team for group in self.shared_groups for team in teams_of(group)]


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


def matched_collectives(team: Team) -> Iterator[MatchedCollectives]:
    attendance = np.zeros(len(team[0].confirmed), np.int64)
    for member in team:
        attendance += member.confirmed
    shared = np.flatnonzero(attendance > 1)
    for places in np.array_split(shared, len(shared) * len(team) // _CELLS_AT_ONCE + 1):
        matched = MatchedCollectives(team, places, np.empty(0))
        yield matched._replace(durations=matched.values("durations"))


def collective_waits(run: Run) -> list[pa.RecordBatch]:
    """The rows of the selected devices; no batch if no device was measured."""
    if not (found := map_devices(run, _listed, all_ranks=True)):
        return []
    waits = arrays.concat(shown for _, _, shown in found)
    firsts = np.cumsum([0, *(len(shown) for _, _, shown in found)])
    rows_of = {key: firsts[number] + rows for number, own in enumerate(found) for key, rows in own[1].items()}
    ranks, transfer, late = np.full((3, len(waits)), MISSING)
    for team in Matching(part for part, _, _ in found).teams:
        for matched in matched_collectives(team):
            last, shortest, lateness = matched.last_arrivals()
            present = ~np.isnan(matched.durations)
            attendance = present.sum(axis=1)
            for column, (sequence, shift, _, _) in enumerate(team):
                own = present[:, column]
                rows = rows_of[sequence][matched.places[own] + shift]
                ranks[rows], transfer[rows] = attendance[own], shortest[own]
                late[rows] = np.where(last == column, lateness, 0)[own]
    waits = arrays.with_columns(
        waits,
        matched_ranks=nullable(ranks),
        waiting_ns=arrays.from_numpy(ints(waits["duration_ns"]) - transfer, missing=ranks == MISSING),
        transfer_ns=nullable(transfer),
        late_ns=nullable(late),
    )
    return [only_selected(run, waits)]


def _listed(device: Device) -> tuple[Participation, dict[Sequence, Ints], pa.RecordBatch]:
    ops = device.collectives
    shown = ops.select(["op_name", "op_type", "group_name", "start_ns", "end_ns", "duration_ns"])
    shown = arrays.with_columns(shown, is_point_to_point=is_point_to_point(ops))
    return *_with_rows(device), labelled(device.identity, shown)

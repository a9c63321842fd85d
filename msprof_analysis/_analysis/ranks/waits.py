"""The collectives of all ranks side by side: who arrived last, and how long the others waited."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._base.arrays import Floats, Ints
from ..._storage.reader import Inventory
from ..._view.device import DeviceRows
from ..._view.profile import NONE, ints, nullable
from ..frames import labelled, measured_devices, stacked
from .alignment import Team, by_group, teams_of
from .medians import medians
from .sequences import Participant, Sequence, is_point_to_point, sequences_of

_CELLS_AT_ONCE = 500_000


class Matching:
    """Gathers the collectives while the devices go by. Ask it once all are added."""

    def __init__(self) -> None:
        self.participants: list[Participant] = []
        self.point_to_point_ns = 0
        self._sequences: list[Sequence] = []

    @classmethod
    def of(cls, inventory: Inventory) -> "Matching":
        matching = cls()
        for device in measured_devices(inventory):
            matching.add(device)
        return matching

    def add(self, device: DeviceRows) -> list[tuple[Sequence, Ints]]:
        """Returns what `sequences_of` does."""
        busy, ops = device.busy, device.collectives
        window = int(busy.ends[-1] - busy.starts[0]) if len(busy) else 0
        number, host = len(self.participants), device.profile.entry.host
        self.participants.append(Participant(number, device.identity, host, window, device.compute.length))
        self.point_to_point_ns += int(ints(ops, "duration_ns")[is_point_to_point(ops)].sum())
        found = list(sequences_of(device, self.participants[-1]))
        self._sequences += [sequence for sequence, _ in found]
        return found

    @cached_property
    def shared_groups(self) -> list[list[Sequence]]:
        """Those of which the input has more than one rank."""
        groups = by_group(self._sequences)
        return [group for group in groups if len({sequence.participant.key for sequence in group}) > 1]

    @cached_property
    def teams(self) -> list[Team]:
        return [team for group in self.shared_groups for team in teams_of(group)]


class Meetings(NamedTuple):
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


def meetings_of(team: Team) -> Iterator[Meetings]:
    attendance = np.zeros(len(team[0].confirmed), np.int64)
    for member in team:
        attendance += member.confirmed
    shared = np.flatnonzero(attendance > 1)
    for places in np.array_split(shared, len(shared) * len(team) // _CELLS_AT_ONCE + 1):
        meetings = Meetings(team, places, np.empty(0))
        yield meetings._replace(durations=meetings.values("durations"))


def collective_waits(inventory: Inventory) -> pd.DataFrame:
    matching, frames = Matching(), []
    rows_of: dict[Sequence, Ints] = {}
    for device in measured_devices(inventory):
        rows_of |= dict(matching.add(device))
        ops = device.collectives
        shown = ops[["op_name", "op_type", "group_name", "start_ns", "end_ns", "duration_ns"]]
        frames.append(labelled(device.identity, shown.assign(is_point_to_point=is_point_to_point(ops))))
    waits = stacked(frames)
    first_rows = np.cumsum([0, *map(len, frames)])
    matched, transfer, late = np.full((3, len(waits)), NONE)
    for meetings in (meetings for team in matching.teams for meetings in meetings_of(team)):
        last, shortest, lateness = meetings.last_arrivals()
        present = ~np.isnan(meetings.durations)
        attendance = present.sum(axis=1)
        for column, (sequence, shift, _, _) in enumerate(meetings.team):
            own = present[:, column]
            rows = first_rows[sequence.participant.number] + rows_of[sequence][meetings.places[own] + shift]
            matched[rows], transfer[rows] = attendance[own], shortest[own]
            late[rows] = (lateness * (last == column))[own]
    return waits.assign(
        matched_ranks=nullable(matched),
        waiting_ns=nullable(np.where(matched == NONE, NONE, ints(waits, "duration_ns") - transfer)),
        transfer_ns=nullable(transfer),
        late_ns=nullable(late),
    )

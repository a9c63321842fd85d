"""How the hosts' clocks differ. The ranks of a collective leave it together, whatever their clocks say."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median_low

import pandas as pd

from ..._storage.reader import Inventory
from ..._view.device import devices_of
from ..frames import typed
from .waits import Matching

Readings = Mapping[str, list[tuple[str, int]]]
"""For each clock, other clocks and how far each was seen to be ahead of it."""


def offsets_by_profile(inventory: Inventory) -> dict[str, int]:
    """What to subtract from the times of each profile to put all on one clock; 0 where that is unknown."""
    matching = Matching()
    for device in devices_of(inventory):
        matching.add(device)
    offsets = clock_offsets(inventory, matching)
    return dict(zip(offsets["profile_id"], offsets["offset_ns"].fillna(0).tolist(), strict=True))


def clock_offsets(inventory: Inventory, matching: Matching) -> pd.DataFrame:
    profiles = inventory._manifest.profiles
    clocks = {entry.profile_id: entry.host or entry.profile_id for entry in profiles}
    readings: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for team in matching.teams:
        reference, *others = (clocks[member.sequence.participant.identity["profile_id"]] for member in team)
        for clock, member in zip(others, team[1:], strict=True):
            readings[reference].append((clock, member.offset_ns))
            readings[clock].append((reference, -member.offset_ns))
    found: dict[str, dict[str, object]] = {}
    for entry in sorted(profiles, key=lambda entry: (entry.rank is None, entry.rank)):
        if (clock := clocks[entry.profile_id]) in readings and clock not in found:
            for other, offset in _relative_to(clock, readings).items():
                found[other] = {"offset_ns": offset, "reference": clock}
    rows: Iterable[dict[str, object]] = (
        {"profile_id": entry.profile_id, "rank": entry.rank, "host": entry.host}
        | found.get(clocks[entry.profile_id], {})
        for entry in profiles
    )
    return typed(rows, host="string", offset_ns="Int64", reference="string").drop(columns="device_id")


def _relative_to(reference: str, readings: Readings) -> dict[str, int]:
    """Outwards from the reference, each clock by the median of its readings against those already known."""
    offsets, latest = {reference: 0}, [reference]
    while latest:
        estimates = defaultdict(list)
        for known in latest:
            for clock, ahead in readings[known]:
                if clock not in offsets:
                    estimates[clock].append(offsets[known] + ahead)
        offsets |= {clock: median_low(own) for clock, own in estimates.items()}
        latest = list(estimates)
    return offsets

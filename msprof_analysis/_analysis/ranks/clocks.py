"""How the hosts' clocks differ. The ranks of a collective leave it together, whatever their clocks say."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median_low

import pyarrow as pa

from ..._base.arrays import TEXT
from ..._view import Run
from ..results import device_rows
from .matching import Matching

Readings = Mapping[str, list[tuple[str, int]]]
"""For each clock, other clocks and how far each was seen to be ahead of it."""


def clock_offsets(run: Run, all_ranks: bool = False) -> pa.RecordBatch:
    """A row for each selected profile, or with `all_ranks` for every one. All are compared in either case."""
    profiles = [reader.entry for reader in run.readers]
    clocks = {entry.profile_id: entry.host or entry.profile_id for entry in profiles}
    readings: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for team in Matching.of(run).teams:
        reference, *others = (clocks[member.sequence.participant.identity.profile_id] for member in team)
        for clock, member in zip(others, team[1:], strict=True):
            readings[reference].append((clock, member.offset_ns))
            readings[clock].append((reference, -member.offset_ns))
    found: dict[str, dict[str, object]] = {}
    for entry in sorted(profiles, key=lambda entry: (entry.rank is None, entry.rank)):
        if (clock := clocks[entry.profile_id]) in readings and clock not in found:
            for other, offset in _relative_to(clock, readings).items():
                found[other] = {"offset_ns": offset, "reference": clock}
    rows = (
        own.identity._asdict() | {"host": own.entry.host} | found.get(clocks[own.entry.profile_id], {})
        for own in run.profiles(all_ranks)
    )
    return device_rows(rows, host=TEXT, offset_ns=pa.int64(), reference=TEXT).drop_columns("device_id")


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

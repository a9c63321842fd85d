"""Which collectives of different ranks are the same. Their numbers suggest it, and their ends confirm it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..._base.arrays import Ints, Mask
from .medians import low_medians
from .sequences import UNKNOWN, Sequence, group_key

FEWEST_COLLECTIVES = 3
"""From which anything is concluded."""

_SHIFTS_TRIED = 32
_SAMPLE = 128
_END_SLACK_NS, _END_SLACK_SHARE = 50_000, 0.05
_MOST_DRIFT = 50e-6
_AGREEING_SHARE = 0.9
_MOST_ATTEMPTS = 8


class Member(NamedTuple):
    sequence: Sequence
    shift: int
    """Added to a place of the reference, it gives the member's."""
    confirmed: Mask
    """By place of the reference."""
    offset_ns: int
    """By how much its clock is ahead of the reference's."""


Team = list[Member]
"""The ranks of one group. The first is the reference."""


def by_group(sequences: Iterable[Sequence]) -> list[list[Sequence]]:
    """One from a CSV has only a tag. It joins the named group with that tag, if there is just one."""
    by_tag: defaultdict[str, dict[str | None, list[Sequence]]] = defaultdict(dict)
    for sequence in sequences:
        by_tag[sequence.tag].setdefault(group_key(sequence.group_name), []).append(sequence)
    for named in by_tag.values():
        if None in named and len(named) == 2:
            nameless = named.pop(None)
            next(iter(named.values())).extend(nameless)
    return [group for named in by_tag.values() for group in named.values()]


def teams_of(group: list[Sequence]) -> Iterator[Team]:
    """Several, if different groups share a tag."""
    pending = sorted(group, key=lambda sequence: -sequence.count)
    # Bounded, or a thousand ranks that do not match would each be tried against all the others.
    for _ in range(_MOST_ATTEMPTS):
        if len(pending) < 2:
            return
        reference, *others = pending
        team = {reference.participant: Member(reference, 0, reference.kinds != UNKNOWN, 0)}
        pending, aligner = [], _Aligner(reference)
        for other in others:
            host = other.participant.host
            # Only another host's clock can put the same collectives at quite another time.
            # Containers can share a host name.
            may_be_apart = (
                host is None or host != reference.participant.host or _counts_alike(reference, other)
            )
            is_eligible = other.participant not in team and (may_be_apart or other.overlaps(reference))
            if is_eligible and (member := aligner.align(other)):
                team[other.participant] = member
            else:
                pending.append(other)
        if len(team) > 1:
            yield list(team.values())


def _counts_alike(one: Sequence, other: Sequence) -> bool:
    return (one.first_number, len(one)) == (other.first_number, len(other))


class _Aligner:
    def __init__(self, reference: Sequence) -> None:
        self._reference, self._ends = reference, reference.ends
        typical_ns = float(np.median(reference.durations))
        self._slack_ns = _END_SLACK_NS + _END_SLACK_SHARE * typical_ns

    def align(self, other: Sequence) -> Member | None:
        reference, ends = self._reference, other.ends
        if (shift := self._shift(other, ends)) is None:
            return None
        places = np.arange(max(0, -shift), min(len(reference), len(other) - shift))
        places = places[self._alike(other, places, places + shift)]
        apart = ends[places + shift] - self._ends[places]
        offset = int(np.median(apart))
        # A rank can leave early, as the root of a broadcast may. That is a short duration, and no lateness.
        unequal = np.abs(other.durations[places + shift].astype(np.int64) - reference.durations[places])
        stray = np.abs(_without_drift(apart - offset, self._ends[places] - self._ends[0]))
        confirmed = np.zeros(len(reference), np.bool_)
        confirmed[places] = stray <= self._slack_ns + unequal / 4
        is_trusted = 2 * confirmed.sum() > len(places)
        return Member(other, shift, confirmed, offset) if is_trusted else None

    def _alike(self, other: Sequence, own: Ints, theirs: Ints) -> Mask:
        kinds, sizes, their_sizes = other.kinds[theirs], self._reference.sizes[own], other.sizes[theirs]
        same_size = (sizes == their_sizes) | (sizes == UNKNOWN) | (their_sizes == UNKNOWN)
        alike: Mask = (kinds == self._reference.kinds[own]) & (kinds != UNKNOWN) & same_size
        return alike

    def _shift(self, other: Sequence, ends: Ints) -> int | None:
        """Ranks count from their own start. Of the likely shifts, the one that keeps the ends in step."""
        reference = self._reference
        by_number = reference.first_number - other.first_number
        middle = (max(ends[0], self._ends[0]) + min(ends[-1], self._ends[-1])) // 2
        by_time = int(np.searchsorted(ends, middle) - np.searchsorted(self._ends, middle))
        nearby = by_time + np.arange(-_SHIFTS_TRIED, _SHIFTS_TRIED + 1)
        shifts = np.union1d(nearby, [by_number, len(other) - len(reference)])
        scatter, offsets = self._fit(other, ends, shifts)
        if not (scatter <= self._slack_ns).any():
            return None
        tied = scatter <= 2 * scatter.min() + 1000
        if tied.sum() == 1:
            return int(shifts[tied][0])
        # Work as regular as a clock fits many shifts, so something else must single one out.
        distances = np.where(tied, np.abs(offsets), np.inf)
        nearest, next_nearest = np.argsort(distances)[:2]
        by_clocks = distances[nearest] <= max(self._slack_ns, distances[next_nearest] / 4)
        hints = (
            (0, _counts_alike(reference, other)),
            (int(shifts[nearest]), by_clocks),
            (by_number, True),
            (0, len(other) == len(reference)),
        )
        return next((shift for shift, holds in hints if holds and shift in shifts[tied]), None)

    def _fit(self, other: Sequence, ends: Ints, shifts: Ints) -> tuple[np.ndarray, np.ndarray]:
        """For each shift, on a sample: how much the distance of the ends varies, and what it typically is."""
        reference = self._reference
        firsts, stops = np.maximum(0, -shifts), np.minimum(len(reference), len(other) - shifts)
        own = np.maximum(firsts, (firsts + stops - _SAMPLE) // 2)[:, None] + np.arange(_SAMPLE)
        inside = own < stops[:, None]
        own, theirs = np.where(inside, own, 0), np.where(inside, own + shifts[:, None], 0)
        pairs = (inside & (reference.kinds[own] != UNKNOWN) & (other.kinds[theirs] != UNKNOWN)).sum(axis=1)
        alike = inside & self._alike(other, own, theirs)
        apart = np.where(alike, ends[theirs] - self._ends[own], np.nan)
        offsets = low_medians(apart)
        instants = np.where(alike, self._ends[own] - self._ends[0], np.nan)
        drift = _MOST_DRIFT * np.abs(instants - low_medians(instants)[:, None])
        # The upper quartile: collectives that run back to back stay in step under a wrong shift too.
        scatter = low_medians((np.abs(apart - offsets[:, None]) - drift).clip(min=0), share=0.75)
        shortest = min(reference.count, other.count)
        fewest = min(shortest, FEWEST_COLLECTIVES) if other.overlaps(reference) else FEWEST_COLLECTIVES
        is_possible = pairs >= max(fewest, min(shortest, _SAMPLE) // 4)
        is_possible &= alike.sum(axis=1) >= _AGREEING_SHARE * pairs
        return np.where(is_possible, scatter, np.inf), offsets


def _without_drift(apart: Ints, instants: Ints) -> np.ndarray:
    """Less the line through the medians of both halves. Clocks drift apart by some microseconds a second."""
    if (half := len(apart) // 2) < FEWEST_COLLECTIVES:
        return apart
    (early, late), (before, after) = ((np.median(v[:half]), np.median(v[half:])) for v in (apart, instants))
    level: np.ndarray = apart - early - (late - early) * (instants - before) / max(after - before, 1)
    return level

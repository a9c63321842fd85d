"""One execution of a program, with all its ranks."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from .._base.arrays import MISSING
from .._base.intervals import Intervals
from .._workers import working
from .device import Device
from .identity import Identity
from .profile import Profile
from .reader import Reader, find_extents
from .selection import Selection
from .times import Period

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Run:
    label: str
    folder: str
    """Its label, but for the time that tells the runs of one folder apart."""
    readers: list[Reader]
    """Of all its profiles, selected or not."""
    selection: Selection
    clock_offsets: Mapping[str, int] = field(default_factory=dict)
    """By profile id, what to subtract to put all on one clock. Without it, times stay as captured."""

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Its time zero, which no selection moves, and its last instant."""
        find_extents(self.readers)
        instants = [
            instant - self.clock_offsets.get(reader.entry.profile_id, 0)
            for reader in self.readers
            for instant in reader.extent or ()
        ]
        return min(instants, default=0), max(instants, default=0)

    @property
    def zero_ns(self) -> int:
        return self.extent[0]

    @cached_property
    def window(self) -> tuple[int, int] | None:
        """The selected time, in ns from time zero. It may be empty."""
        if not self.selection.has_window:
            return None
        limit, start_ms, end_ms = (
            self.extent[1] - self.zero_ns + 1,
            self.selection.start_ms,
            self.selection.end_ms,
        )
        start, end = (start_ms or 0) * 1e6, limit if end_ms is None else end_ms * 1e6
        return round(min(max(start, 0), limit)), round(min(max(end, 0), limit))

    @cached_property
    def selected(self) -> dict[Reader, list[int]]:
        """The selected profiles with their selected devices. A host goes with any of its devices."""
        wants = self.selection.wants_device
        found = {
            reader: [
                own for own, rank in reader.ranks.items() if wants(rank, None if own == MISSING else own)
            ]
            for reader in self.readers
        }
        return {r: ids for r, ids in found.items() if ids or (not r.ranks and wants(r.entry.rank, None))}

    def profiles(self, all_ranks: bool = False) -> Iterator[Profile]:
        """One at a time, with nothing read yet. With `all_ranks`, also those without a selected device."""
        return map(self._profile, self.readers if all_ranks else self.selected)

    def map(self, analyse: Callable[[Profile], T], all_ranks: bool = False) -> list[T]:
        """The result for each profile, perhaps from other processes. Keep it small, and merge afterwards."""
        tasks = [profile.task(lambda own, _: analyse(own)) for profile in self.profiles(all_ranks)]
        with working() as workers:
            return workers.results(tasks)

    def device(self, identity: Identity) -> Device:
        """To read a device again, after its result has made it interesting."""
        reader = next(reader for reader in self.readers if reader.entry.profile_id == identity.profile_id)
        return self._profile(reader).device(MISSING if identity.device_id is None else identity.device_id)

    def is_selected(self, device: Identity) -> bool:
        return self.selection.wants_device(device.rank, device.device_id)

    def label_of(self, device: Identity, in_full: bool = False) -> str:
        """The fewest words that no other device of the run has. `in_full` gives both its numbers."""
        *wordings, last = _wordings(device, self._hosts.get(device.profile_id))
        return next((own for own in wordings[in_full:] if own and self._label_uses[own] <= 1), last)

    @cached_property
    def _hosts(self) -> dict[str, str | None]:
        return {reader.entry.profile_id: reader.entry.host for reader in self.readers}

    @cached_property
    def _label_uses(self) -> Counter[str]:
        devices = (own.identity for profile in self.profiles(all_ranks=True) for own in profile.devices(True))
        return Counter(label for own in devices for label in set(_wordings(own, self._hosts[own.profile_id])))

    def _profile(self, reader: Reader) -> Profile:
        period = None
        if not self.selection.is_all_time:
            zero = self.zero_ns + self.clock_offsets.get(reader.entry.profile_id, 0) if self.window else 0
            window = self.window and Intervals.between(zero + self.window[0], zero + self.window[1])
            period = Period(self.selection.steps, window)
        # A copy, so that the rows that it caches go with the profile.
        return Profile(copy.copy(reader), self.label, self.selected.get(reader, []), period)


def _wordings(device: Identity, host: str | None) -> list[str]:
    """The shortest first."""
    numbers = {"rank": device.rank, "device": device.device_id}
    words = [f"{word} {number}" for word, number in numbers.items() if number is not None] or ["device"]
    both = " ".join(words)
    return [words[0], both, f"{both} on {host}" if host else "", f"{both} of {device.profile_id}"]

"""The ranks and devices that the user wants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._base.problems import (
    Problem,
    ProblemKind,
    raise_failures,
    warning,
)
from .._base.wording import ranges
from .._sources.profile import Profile
from ..errors import UsageError


def collection_of(host: str | None, pid: int | None, start_ns: int | None) -> object:
    """Returns what a profile shares with itself in an earlier export, whatever its id is now."""
    return host, pid, start_ns


@dataclass(frozen=True)
class DeviceFilter:
    """Where one is empty, all are wanted."""

    ranks: frozenset[int] = frozenset()
    devices: frozenset[int] = frozenset()
    held: Mapping[object, frozenset[int]] = field(default_factory=dict)
    """By collection, the devices that the target has. They go with any wanted device of their profile."""
    devices_before: Sequence[int] | None = ()
    """Those that the target was exported for; None for all. What it says of them stays true."""

    @property
    def takes_all(self) -> bool:
        return not self.ranks and not self.devices

    def devices_of(self, profile: Profile) -> list[int | None]:
        wanted = [
            device
            for device, rank in profile.device_ranks.items()
            if (not self.ranks or rank in self.ranks) and (not self.devices or device in self.devices)
        ]
        held = self.held.get(collection_of(profile.host_name, profile.pid, profile.start_ns), ())
        return wanted and [device for device in profile.device_ranks if device in wanted or device in held]

    def _wants(self, profile: Profile) -> bool:
        if profile.device_ranks:
            return bool(self.devices_of(profile))
        return profile.rank in self.ranks and not self.devices

    def may_want(self, device_id: int | None) -> bool:
        if device_id is None or not self.devices or self.devices_before is None:
            return True
        return device_id in self.devices or device_id in self.devices_before

    def among(self, profiles: list[Profile], problems: list[Problem]) -> list[Profile]:
        """Returns the profiles that have a wanted device, and adds to `problems` what matched nothing."""
        if self.takes_all:
            return profiles
        ranks = {
            rank for own in profiles for rank in (own.rank, *own.device_ranks.values()) if rank is not None
        }
        devices = {device for profile in profiles for device in profile.device_ranks if device is not None}
        if not (chosen := [profile for profile in profiles if self._wants(profile)]):
            raise_failures(problems)
            raise UsageError(
                f"nothing is selected; the ranks are: {ranges(ranks) or 'unknown'}; "
                f"the devices are: {ranges(devices) or 'unknown'}"
            )
        for kind, absent in (("rank", self.ranks - ranks), ("device", self.devices - devices)):
            if absent:
                problems.append(
                    warning(ProblemKind.NOT_FOUND, None, f"{kind} {ranges(absent)}: selected, but not found")
                )
        return chosen

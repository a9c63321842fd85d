"""The ranks and devices that the user wants."""

from dataclasses import dataclass

from .._base.problems import (
    Problem,
    ProblemKind,
    raise_failures,
    warning,
)
from .._base.wording import ranges
from .._sources.profile import Profile
from ..errors import UsageError


@dataclass(frozen=True)
class DeviceFilter:
    """Where one is empty, all are wanted."""

    ranks: frozenset[int] = frozenset()
    devices: frozenset[int] = frozenset()

    def devices_of(self, profile: Profile) -> list[int | None]:
        return [
            device
            for device, rank in profile.device_ranks.items()
            if (not self.ranks or rank in self.ranks) and (not self.devices or device in self.devices)
        ]

    def may_want(self, device_id: int | None) -> bool:
        return device_id is None or not self.devices or device_id in self.devices

    def among(self, profiles: list[Profile], problems: list[Problem]) -> list[Profile]:
        """Returns the profiles that have a wanted device, and adds to `problems` what matched nothing."""
        if not self.ranks and not self.devices:
            return profiles
        ranks = {rank for profile in profiles for rank in profile.device_ranks.values() if rank is not None}
        devices = {device for profile in profiles for device in profile.device_ranks if device is not None}
        if not (chosen := [profile for profile in profiles if self.devices_of(profile)]):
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

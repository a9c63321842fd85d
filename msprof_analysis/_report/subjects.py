"""What sections are about: the whole run, or one device."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .._analysis.idle import Queues
from .._storage.reader import Inventory
from .._summary.evidence import Evidence
from .._summary.screen import device_label
from .._view.device import DeviceRows
from .._view.profile import NONE, profiles_of
from .blocks import text
from .budget import MOST_DEVICES, Budget

DeviceKey = tuple[str, int]


@dataclass(frozen=True)
class Run:
    inventory: Inventory
    evidence: Evidence
    budget: Budget

    def label(self, identity: Mapping[Any, Any]) -> str:
        """With the profile, if rank and device do not tell it from another."""
        label = device_label(identity)
        if pd.isna(identity["rank"]) and pd.isna(identity["device_id"]):
            return text(identity["profile_id"])
        return text(f"{label} of {identity['profile_id']}") if self._labels_repeat else label

    def labels(self, frame: pd.DataFrame) -> list[str]:
        return [self.label(row) for row in frame[["profile_id", "rank", "device_id"]].to_dict("records")]

    @cached_property
    def _labels_repeat(self) -> bool:
        profiles = self.inventory._manifest.profiles
        uses = Counter((profile.rank, device) for profile in profiles for device in profile.devices or [NONE])
        return len(uses) < uses.total()

    @cached_property
    def all_devices(self) -> list[DeviceKey]:
        profiles = self.inventory._manifest.profiles
        return [(profile.profile_id, device) for profile in profiles for device in profile.devices or [NONE]]

    @cached_property
    def detailed_devices(self) -> list[DeviceKey]:
        """The one that the findings describe, then those that stand out, then the first others."""
        wanted: list[Mapping[Any, Any]] = []
        if details := self.evidence.details:
            times = self.evidence.devices
            rows = [times[part].idxmax() for part in ("exposed_communication_ns", "free_ns")]
            rows.append(times["exposed_communication_ns"].idxmin())  # The others may be waiting for it.
            late = self.evidence.verdict.stragglers.head(MOST_DEVICES // 2)
            wanted = [details.identity]
            wanted += [row for own in (late, times.loc[rows], times) for row in own.to_dict("records")]
        return list(dict.fromkeys([*map(_key, wanted), *self.all_devices]))[:MOST_DEVICES]

    def devices(self) -> Iterator["Device"]:
        """The detailed ones, read a profile at a time."""
        for profile in profiles_of(self.inventory):
            for device_id in profile.entry.devices or [NONE]:  # Without a device, it still has host calls.
                if (profile.entry.profile_id, device_id) in self.detailed_devices:
                    share = self.budget.divided(len(self.detailed_devices))
                    yield Device(DeviceRows(profile, device_id), share)


@dataclass(frozen=True)
class Device:
    rows: DeviceRows
    budget: Budget
    """Its share."""

    @property
    def key(self) -> DeviceKey:
        return self.rows.profile.entry.profile_id, self.rows.device_id

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.rows)

    @property
    def work(self) -> pd.DataFrame:
        """The tasks that are neither waits nor bookkeeping."""
        return self.queues.work

    @cached_property
    def origin_ns(self) -> int:
        """Instants go to the page less this, since JavaScript's numbers cannot hold an epoch time."""
        starts = self.rows.busy.starts if len(self.rows.busy) else self.work["start_ns"].to_numpy()
        return int(starts[0]) if len(starts) else self.rows.profile.entry.start_ns or 0


def _key(identity: Mapping[Any, Any]) -> DeviceKey:
    return identity["profile_id"], NONE if pd.isna(identity["device_id"]) else identity["device_id"]

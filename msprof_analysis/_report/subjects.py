"""What sections are about: a run, or one of its devices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from .._advice import RunAdvice
from .._analysis import Queues
from .._base import arrays
from .._base.arrays import ints
from .._base.records import records
from .._summary import Evidence
from .._view import Device, Identity, Profile, RunProblem
from .blocks import text
from .budget import MOST_DEVICES, Budget


@dataclass(frozen=True)
class RunSubject:
    evidence: Evidence
    advice: RunAdvice
    problems: list[RunProblem]
    budget: Budget

    def label(self, identity: Identity) -> str:
        if identity.rank is None and identity.device_id is None:
            return text(identity.profile_id)
        return text(self.evidence.run.label_of(identity, in_full=True))

    def labels(self, rows: pa.RecordBatch) -> list[str]:
        return [self.label(identity) for identity in _identities(rows)]

    @cached_property
    def all_devices(self) -> list[Identity]:
        return [
            device.identity
            for profile in self.evidence.run.profiles()
            for device in profile.devices_or_host()
        ]

    @cached_property
    def notable_devices(self) -> list[Identity]:
        """The one that the findings describe, then those that stand out, then the others."""
        wanted: list[Identity] = []
        if details := self.evidence.details:
            times, late = self.evidence.devices, self.evidence.verdict.stragglers[: MOST_DEVICES // 2]
            exposed = ints(times["exposed_communication_ns"])
            # The others may be waiting for the one with the least.
            extremes = arrays.take(
                times, np.array([exposed.argmax(), ints(times["free_ns"]).argmax(), exposed.argmin()])
            )
            wanted = [details.identity, *_identities(late), *_identities(extremes), *_identities(times)]
        selected = set(self.all_devices)
        return [own for own in dict.fromkeys([*wanted, *self.all_devices]) if own in selected]

    def devices(self, wanted: list[Identity], budget: Budget) -> Iterator["DeviceSubject"]:
        """Read a profile at a time."""
        for profile in self.evidence.run.profiles():
            for device in profile.devices_or_host():
                if device.identity in wanted:
                    yield DeviceSubject(profile, device, self.evidence.run.zero_ns, budget)


@dataclass(frozen=True)
class DeviceSubject:
    profile: Profile
    device: Device
    zero_ns: int
    """Instants go to the page less this, since JavaScript's numbers cannot hold an epoch time."""
    budget: Budget
    """Its share."""

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.device)

    def from_zero(self, rows: pa.RecordBatch, column: str) -> pa.RecordBatch:
        return arrays.with_columns(rows, **{column: ints(rows[column]) - self.zero_ns})


def _identities(rows: pa.RecordBatch) -> list[Identity]:
    return [Identity.of(row) for row in records(rows.select(Identity._fields))]

"""What sections are about: a run, or one of its devices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from .._advice import RunAdvice
from .._analysis import Queues
from .._base import arrays
from .._base.arrays import MISSING, ints
from .._base.records import Record, records
from .._summary import Evidence, Finding, findings
from .._view import Device, Identity, Launchers, Profile, Run, RunProblem, on_ai_cpu
from .blocks import text
from .budget import MOST_DEVICES, Budget
from .links import COMPUTE, Link, Place

NOT_ATTRIBUTED = "(not attributed)"
_NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class RunSubject:
    evidence: Evidence
    advice: RunAdvice
    problems: list[RunProblem]
    budget: Budget
    number: int | None = None
    """Among several runs."""

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.evidence)

    def label(self, identity: Identity) -> str:
        if identity.rank is not None or identity.device_id is not None:
            return text(self.evidence.run.label_of(identity, in_full=True))
        if identity not in self._measured:
            return text(identity.profile_id)
        return text(self.evidence.run.label_of(identity).replace("device", "device without a number", 1))

    def labels(self, rows: pa.RecordBatch) -> list[str]:
        return [self.label(identity) for identity in _identities(rows)]

    def key(self, identity: Identity) -> str:
        """What the selector and the address call a device."""
        label = self.label(identity)
        return label if self.number is None else text(f"{identity.run}: {label}")

    def to_device(self, row: Record) -> Link | None:
        if row["profile_id"] is None or not self.evidence.run.is_selected(own := Identity.of(row)):
            return None
        return {"device": self.key(own), "section": "device"}

    @cached_property
    def _measured(self) -> set[Identity]:
        return set(_identities(self.evidence.devices)) if len(self.evidence.devices) else set()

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
        evidence, wanted = self.evidence, list[Identity]()
        if details := evidence.details:
            times, late = evidence.devices, evidence.verdict.stragglers[: MOST_DEVICES // 2]
            exposed = ints(times["exposed_communication_ns"])
            # The others may be waiting for the one with the least.
            extremes = arrays.take(
                times, np.array([exposed.argmax(), ints(times["free_ns"]).argmax(), exposed.argmin()])
            )
            tables = late, evidence.slow_links[:1], evidence.outliers[:1], extremes, times
            wanted = [details.identity, *(own for rows in tables for own in _identities(rows))]
        selected = set(self.all_devices)
        return [own for own in dict.fromkeys([*wanted, *self.all_devices]) if own in selected]

    def devices(self, wanted: list[Identity], budget: Budget) -> Iterator["DeviceSubject"]:
        """Read a profile at a time."""
        for profile in self.evidence.run.profiles():
            for device in profile.devices_or_host():
                if device.identity in wanted:
                    yield DeviceSubject(self.evidence.run, profile, device, budget)


@dataclass(frozen=True)
class DeviceSubject:
    run: Run
    profile: Profile
    device: Device
    budget: Budget
    """Its share."""
    linked: dict[Place, int] = field(default_factory=dict)
    """The places that links lead to, each with its claim to the spans around it. See windows.py."""

    @property
    def zero_ns(self) -> int:
        """Instants go to the page less this, since JavaScript's numbers cannot hold an epoch time."""
        return self.run.zero_ns

    @cached_property
    def has_timeline(self) -> bool:
        device = self.device
        if not device.is_measured or not device.has_timeline:
            return False
        return bool(
            len(device.kernels)
            or len(device.collectives)
            or (ints(self.queues.work["stream_id"]) != MISSING).any()
            or (device.period and len(self.profile.calls))  # A time within a gap has only the host to show.
        )

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.device)

    @cached_property
    def launchers(self) -> Launchers:
        return Launchers(self.device.reader, self.device.kernels)

    @cached_property
    def kernel_names(self) -> pa.Array:
        return marked_names(self.device.kernels["op_name"], on_ai_cpu(self.device.kernels))

    @cached_property
    def callers(self) -> dict[str, pa.Array]:
        """For each kernel its `module`, or else its phase, and its `operator`; those that are recorded."""
        if not len(self.device.reader.operators):
            return {}
        launchers, found = self.launchers, {}
        if (paths := launchers.module_paths).null_count < len(paths):
            found["module"] = arrays.coalesce(paths, launchers.phases)
        if launchers.operators.null_count < len(paths):
            found["operator"] = launchers.operators
        unknown = arrays.repeated(NOT_ATTRIBUTED, len(paths))
        return {name: arrays.coalesce(own, unknown) for name, own in found.items()}

    def to_place(self, place: Place, claim: int = 1) -> Link | None:
        if not self.has_timeline:
            return None
        self.linked[place] = max(claim, self.linked.get(place, 0))
        return place.link(self.zero_ns)

    def to_longest(self, row: Record) -> Link | None:
        """For a row about some kernels, in which `longest` is one of `device.kernels`."""
        place = Place.of(COMPUTE, self.device.kernels, row["longest"])
        return self.to_place(place, int(row["share"] >= _NOTABLE_SHARE))

    def from_zero(self, rows: pa.RecordBatch, column: str) -> pa.RecordBatch:
        """The rows with that instant as `at`."""
        return arrays.with_columns(rows, at=ints(rows[column]) - self.zero_ns)


def marked_names(names: pa.Array, is_on_ai_cpu: arrays.Mask) -> pa.Array:
    if not is_on_ai_cpu.any():
        return names
    return arrays.where_text(is_on_ai_cpu, arrays.map_text(names, "{} (AI CPU)".format), names)


def _identities(rows: pa.RecordBatch) -> list[Identity]:
    return [Identity.of(row) for row in records(rows.select(Identity._fields))]

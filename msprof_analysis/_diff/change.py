"""One part of the difference between two typical steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, hypot
from typing import Any

from .._base.wording import counted, listed, shortened

SLOWER, FASTER, ADDED, REMOVED, REPLACED = "slower", "faster", "added", "removed", "replaced"
OVERLAP, TRANSFER, WAITING, IDLE = "overlap", "transfer", "waiting", "idle"
KERNEL_KINDS = (SLOWER, FASTER, ADDED, REMOVED, REPLACED)
_NOISE = ("noise_ns", "least_ns")
_TEXTS = {
    (OVERLAP, None): "kernels that run side by side",
    (TRANSFER, None): "transfer that compute does not hide",
    (WAITING, "ranks"): "waiting for other ranks",
    (WAITING, None): "communication that compute does not hide",
    (IDLE, "host"): "idle: the host launches late",
    (IDLE, "wait"): "idle: waiting for other streams",
    (IDLE, "other_tasks"): "copies and other tasks",
    (IDLE, "profiler"): "idle: the profiler's pauses",
    (IDLE, "unknown"): "idle: cause unknown",
    (IDLE, None): "idle: cause not recorded",
}


@dataclass
class Amount:
    """A time in the typical step of each run."""

    before_ns: int
    after_ns: int
    noise_ns: float
    least_ns: float = 0
    """Below this it is too small a part of the step to count, even beyond its own noise."""

    @property
    def delta_ns(self) -> int:
        return self.after_ns - self.before_ns

    @property
    def is_noise(self) -> bool:
        return abs(self.delta_ns) < max(self.noise_ns, self.least_ns)

    @classmethod
    def of(cls, parts: Sequence["Amount"], least_noise: float = 0) -> "Amount":
        """Their sum. Its noise is at least that share of it."""
        before, after = sum(own.before_ns for own in parts), sum(own.after_ns for own in parts)
        noise = hypot(*(own.noise_ns for own in parts))
        return Amount(before, after, max(noise, least_noise * max(before, after), 1))


@dataclass(kw_only=True)
class Change(Amount):
    """docs/compare.md lists the fields.

    `differences` has the `DETAILS` that changed, and beyond the noise `frequency_mhz`, `busiest_pipe` and
    `beside_collectives`. `place` is the layer, module or node that makes up most of the change.
    """

    kind: str
    cause: str | None = None
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    before_names: list[str] = field(default_factory=list)
    after_names: list[str] = field(default_factory=list)
    count: float | None = None
    input_shapes: str | None = None
    differences: dict[str, list[str]] = field(default_factory=dict)
    place: str | None = None

    @property
    def is_of_kernels(self) -> bool:
        return self.kind in KERNEL_KINDS

    def text(self, noun: str, width: int = 48) -> str:
        """Such as "8 kernels replaced by RmsNorm, 49 times a step". `noun` is what a step is called."""
        if not self.before and not self.after:
            return _TEXTS[self.kind, self.cause]
        times = (
            "" if self.count == 1 else f", {self.count:,g} times {'in the' if noun == 'run' else 'a'} {noun}"
        )
        by_name = self.kind != REPLACED or self.before == self.after
        old = _kernels(self.before, self.before_names if by_name else [], width)
        new = _kernels(self.after, self.after_names if by_name else [], width)
        if self.kind == REPLACED:
            return f"{old} replaced by {new}{times}"
        if self.kind == WAITING:
            return f"{new}, which waits for other ranks{times}"
        return f"{new if self.after else old} {self.kind}{times}"

    def to_dict(self, noun: str) -> dict[str, Any]:
        first = {"kind": self.kind, "text": self.text(noun, 10**6), "delta_ns": self.delta_ns}
        noise = {"is_noise": self.is_noise, "noise_ns": ceil(max(self.noise_ns, self.least_ns))}
        return first | noise | {name: own for name, own in vars(self).items() if name not in _NOISE}


def _kernels(types: list[str], names: list[str], width: int) -> str:
    if len(types) > 2 or len(set(types)) < len(types):
        return counted(len(types), "kernel")
    return listed(
        shortened(own, width // len(types)) for own in (names if len(names) == len(types) == 1 else types)
    )

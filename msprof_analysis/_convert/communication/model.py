"""What the communication files say about a collective."""

from dataclasses import dataclass, field
from typing import NamedTuple

MEGA = 10**6
"""Sizes are in MB and times in ms, so their quotient is in GB/s."""


def ratio(dividend: float, divisor: float) -> float:
    return round(dividend / divisor, 4) if divisor else 0


@dataclass
class Traffic:
    size_bytes: int = 0
    ns: int = 0
    packets: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By size, their count and their time."""

    def add(self, other: "Traffic") -> None:
        self.size_bytes += other.size_bytes
        self.ns += other.ns
        for size, (count, ns) in other.packets.items():
            earlier_count, earlier_ns = self.packets.get(size, (0, 0))
            self.packets[size] = earlier_count + count, earlier_ns + ns

    def large_share(self, transport: str) -> float:
        limit = MEGA // 2 if transport == "RDMA" else 32 * MEGA
        large = sum(count for size, (count, _) in self.packets.items() if size > limit)
        return ratio(large, sum(count for count, _ in self.packets.values()))


class Link(NamedTuple):
    transport: str
    size_bytes: int
    ns: int
    op_name: str | None = None
    """In a digest, the collective that was picked."""

    @property
    def bandwidth(self) -> float:
        return ratio(self.size_bytes, self.ns)


Links = dict[tuple[int, int], Link]
"""By local and remote rank."""
Matrix = dict[tuple[str, str], Links]
"""By the name of a collective, or of a pick such as `allreduce-top1`, and the hash of its group."""


class Times(NamedTuple):
    elapsed: int
    transit: int
    wait: int
    synchronization: int

    @property
    def idle(self) -> int:
        return self.elapsed - self.transit - self.wait


@dataclass
class Collective:
    name: str
    group_hash: str
    start_ns: int
    step_id: int
    times: Times
    traffic: dict[str, Traffic] = field(default_factory=dict)
    """By transport. `SDMA` includes `HCCS`, `PCIE` and `SIO`."""
    links: Links = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.name}@{self.group_hash}"

    def add_packets(self, transport: str, size: int, count: int, ns: int) -> None:
        if transport in ("HCCS", "PCIE", "SIO", "RDMA", "UB"):
            self.traffic.setdefault(transport, Traffic()).add(Traffic(count * size, ns, {size: (count, ns)}))
        if transport not in ("RDMA", "UB"):
            self.traffic.setdefault("SDMA", Traffic()).add(Traffic(count * size, ns))

"""What the communication files say about a collective, and how torch_npu arranges that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._base.arrays import MISSING

MEGA = 10**6
"""Sizes are in MB and times in ms, so their quotient is in GB/s."""
_POINT_TO_POINT = ("hcom_send", "hcom_receive", "hcom_batchsendrecv")
# The leftmost counts, so a reduce-scatter is a `reduce`.
_KIND = re.compile("send|reduce|invalid|broadcast|allreduce|receive|allgather|scatter|alltoall|batchsendrecv")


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


Steps = dict[str, dict[str, list[Collective]]]
"""By step, such as `step3`, and then by `p2p` or `collective`."""


def by_step(collectives: list[Collective], step_ids: list[int]) -> Steps:
    """With several steps, a collective outside all of them has no place."""
    names = {step_id: f"step{step_id}" for step_id in step_ids} or {MISSING: "step"}
    steps: Steps = {name: {"p2p": [], "collective": []} for name in names.values()}
    only = next(iter(steps)) if len(steps) == 1 else None
    for own in collectives:
        if name := only or names.get(own.step_id):
            steps[name]["p2p" if own.name.lower().startswith(_POINT_TO_POINT) else "collective"].append(own)
    return steps


def total_link(links: list[Link]) -> Link:
    return Link(links[0].transport, sum(own.size_bytes for own in links), sum(own.ns for own in links))


def digest(collectives: Iterable[Collective]) -> dict[tuple[str, str], Links]:
    """By a name such as `allreduce-top1` and the group: for each link, a pick by bandwidth or the total."""
    uses = defaultdict(list)
    for own in collectives:
        kind = match[0] if (match := _KIND.search(own.name.lower())) else own.name.partition("__")[0]
        for ranks, link in own.links.items():
            uses[kind, own.group_hash, ranks].append(link._replace(op_name=own.name))
    found: dict[tuple[str, str], Links] = defaultdict(dict)
    for (kind, group_hash, ranks), links in uses.items():
        for pick, link in _picks(sorted(links, key=lambda own: -own.bandwidth)):
            found[f"{kind}-{pick}", group_hash][ranks] = link
    return found


def _picks(fastest_first: list[Link]) -> Iterator[tuple[str, Link]]:
    yield "top1", fastest_first[0]
    yield "middle", fastest_first[len(fastest_first) // 2]
    for place, link in enumerate(fastest_first[:-4:-1], 1):
        yield f"bottom{place}", link
    yield "total", total_link(fastest_first)

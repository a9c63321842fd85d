"""How torch_npu arranges collectives: by step, and with a digest in place of their links."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..._base.arrays import MISSING
from .model import Collective, Link, Matrix

_POINT_TO_POINT = ("hcom_send", "hcom_receive", "hcom_batchsendrecv")
# The leftmost counts, so a reduce-scatter is a `reduce`.
_KIND = re.compile("send|reduce|invalid|broadcast|allreduce|receive|allgather|scatter|alltoall|batchsendrecv")


@dataclass
class Section:
    collectives: list[Collective] = field(default_factory=list)
    digest: Matrix = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.collectives or self.digest)


Steps = dict[str, dict[str, Section]]
"""By step, such as `step3`, and then by `p2p` or `collective`."""


def by_step(collectives: list[Collective], digests: dict[int, Matrix], step_ids: set[int]) -> Steps:
    """With several steps, a collective outside all of them has no place. A recorded digest stands."""
    step_ids = {*step_ids, *digests, *(own.step_id for own in collectives)} - {MISSING} or {MISSING}
    steps = {step_id: {"p2p": Section(), "collective": Section()} for step_id in sorted(step_ids)}
    only = next(iter(steps.values())) if len(steps) == 1 else None
    for own in collectives:
        if sections := only or steps.get(own.step_id):
            sections[_section_of(own.name)].collectives.append(own)
    for step_id, matrix in digests.items():
        for key, links in matrix.items():
            if sections := only or steps.get(step_id):
                sections[_section_of(f"hcom_{key[0]}")].digest[key] = links
    for section in (section for sections in steps.values() for section in sections.values()):
        section.digest = section.digest or digest(section.collectives)
    return {"step" if step_id == MISSING else f"step{step_id}": own for step_id, own in steps.items()}


def _section_of(name: str) -> str:
    return "p2p" if name.lower().startswith(_POINT_TO_POINT) else "collective"


def total_link(links: list[Link]) -> Link:
    return Link(links[0].transport, sum(own.size_bytes for own in links), sum(own.ns for own in links))


def digest(collectives: Iterable[Collective]) -> Matrix:
    """For each kind of collective and each link, some picks by bandwidth and the total."""
    uses = defaultdict(list)
    for own in collectives:
        kind = match[0] if (match := _KIND.search(own.name.lower())) else own.name.partition("__")[0]
        for ranks, link in own.links.items():
            uses[kind, own.group_hash, ranks].append(link._replace(op_name=own.name))
    found: Matrix = defaultdict(dict)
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


def undigested(digests: Iterable[Matrix]) -> Matrix:
    """The collectives that were picked, and for each kind one named `_others` with the rest of its total."""
    found: Matrix = defaultdict(dict)
    for matrix in digests:
        picked: dict[tuple[str, str, tuple[int, int]], dict[str, Link]] = defaultdict(dict)
        for (name, group_hash), links in matrix.items():
            for ranks, link in links.items():
                if link.op_name:
                    picked[name.rpartition("-")[0], group_hash, ranks][link.op_name] = link
                    found[link.op_name, group_hash][ranks] = link._replace(op_name=None)
        for (name, group_hash), links in matrix.items():
            kind, _, pick = name.rpartition("-")
            for ranks, total in links.items() if pick == "total" else ():
                parts = picked[kind, group_hash, ranks].values()
                size = total.size_bytes - sum(own.size_bytes for own in parts)
                if size > 0:
                    rest = Link(total.transport, size, total.ns - sum(own.ns for own in parts))
                    others = found[f"hcom_{kind}_others", group_hash]
                    others[ranks] = total_link([others[ranks], rest]) if ranks in others else rest
    return found

"""A device's collectives, group by group, in a form so small that those of a whole job fit in memory."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base import arrays
from ..._base.arrays import MISSING, Ints, ints, matches, span
from ..._base.groups import Groups, rows_by
from ..._base.index import NO_ROW
from ..._base.intervals import Intervals
from ..._base.setup import ParallelGroup, group_hash
from ..._tables.communication import COMM_OPS
from ..._tables.workload import OPS
from ..._view import MATMUL, Device, Identity, is_point_to_point
from ..stats import COLLECTIVE_NAME

UNKNOWN = 0
"""As a digest. In `Sequence.kinds` it marks a place without a collective."""

_UNEVEN = "(?i)(?:alltoall|gather|scatter)v"  # Each rank has a count of its own.
_KERNEL_ROLES = {"experts": ("mc2", "ep", "exp"), "fused matmuls": ("tp",)}
"""The tags of kernels that communicate, and the groups that they are likely to run in."""
_MOST_PLACES_PER_COLLECTIVE = 4


class Participant(NamedTuple):
    """A device, which takes the place of its rank."""

    identity: Identity
    host: str | None
    window_ns: int
    compute_ns: int
    """Without the kernels that wait for other ranks."""
    free_ns: int
    kernels: int
    has_kernels: bool = True
    """Otherwise only the sum of compute and free time is known."""


class Membership(NamedTuple):
    """What one participant knows of a group."""

    local_rank: int | None
    peers: frozenset[int]
    """The ranks within the group that its steps name."""
    size: int
    """At least; 0 if nothing tells."""
    declared: ParallelGroup | None


@dataclass(frozen=True, eq=False)
class Sequence:
    """The collectives of one participant in one group. The arrays have a place for each sequence number."""

    participant: Participant
    group_name: str | None
    tag: str
    """What the names of the collectives hold of the group's hash."""
    membership: Membership
    first_lead_ns: int | None
    """From the participant's first work to the first collective; None if earlier ones are not selected."""
    first_number: int
    first_end_ns: int
    last_end_ns: int
    end_increments: NDArray[Any]
    durations: NDArray[Any]
    kinds: NDArray[np.uint8]
    sizes: NDArray[np.uint8]
    """Like `kinds`, a digest that is only good for comparing."""
    communicated_us: NDArray[Any]
    computed_us: NDArray[Any]
    """Both since the end of the collective before."""
    waits: NDArray[Any]
    awaited: NDArray[Any]
    """What its steps show: 1 + the time waited, and 1 + the rank waited for within the group; else 0."""

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def ends(self) -> Ints:
        return self.first_end_ns + np.cumsum(self.end_increments, dtype=np.int64)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.kinds))

    def overlaps(self, other: "Sequence") -> bool:
        starts = (own.first_end_ns - int(own.durations[0]) for own in (self, other))
        return max(starts) <= min(self.last_end_ns, other.last_end_ns)


def group_key(name: str | None) -> str | None:
    """The same whether a rank's files call the group by its name or by its hash."""
    return name if name is None or name.isdecimal() else group_hash(name)


def sequences_of(device: Device, participant: Participant) -> Iterator[tuple[Sequence, Ints]]:
    """Each with the rows of `device.collectives` at its places; `NO_ROW` where a record is lost."""
    whole = device.whole
    if len(device.collectives) and device.has_timeline:
        ops = described_collectives(whole.collectives)
        transfers, awaited, *_ = whole.collective_parts
        waits = np.where(transfers == MISSING, MISSING, ints(whole.collectives["duration_ns"]) - transfers)
        ops = arrays.with_columns(ops, wait=waits, awaited=awaited)
        yield from _sequences(whole, participant, ops, device.is_selected(COMM_OPS, whole.collectives))


def kernel_sequences(device: Device, participant: Participant) -> Iterator[Sequence]:
    """Those of the kernels that communicate, unless the collectives already stand for them."""
    whole = device.whole
    if not len(kernels := whole.waiting_kernels) or not device.has_timeline:
        return
    fused = arrays.filter(whole.collectives, arrays.is_any(whole.collectives["origin"], "mc2"))
    kernels = arrays.filter(kernels, ~Intervals.of(*span(fused)).overlaps(*span(kernels)))
    is_matmul, unknown = matches(kernels["op_type"], MATMUL), np.full(len(kernels), MISSING)
    ops = arrays.with_columns(
        kernels.select(["start_ns", "end_ns"]),
        group_name=pa.nulls(len(kernels), arrays.TEXT),
        tag=arrays.text(arrays.strings(list(_KERNEL_ROLES)), arrays.from_numpy(is_matmul.astype(np.int32))),
        **dict.fromkeys(["index", "repeat", "wait", "awaited", "rank_size"], unknown),
        kind=_digests(kernels["op_type"]) % 255 + 1,
        size=np.full(len(kernels), UNKNOWN),
        is_point_to_point=np.zeros(len(kernels), np.bool_),
    )
    yield from (own for own, _ in _sequences(whole, participant, ops, device.is_selected(OPS, kernels)))


def _sequences(
    device: Device, participant: Participant, ops: pa.RecordBatch, selected: arrays.Mask
) -> Iterator[tuple[Sequence, Ints]]:
    """What a rank did before a collective is known also where that is not selected."""
    groups, (starts, ends), selected_rows = (
        Groups(ops, ("group_name", "tag")),
        span(ops),
        np.cumsum(selected) - 1,
    )
    communication = device.communication | Intervals.of(*span(device.waiting_kernels))
    first_work = int(device.busy.starts[0]) if len(device.busy) else int(starts.min(initial=0))
    # A slow data loader comes before the first kernel. A profiler that starts late comes before the step.
    on_host = ints(device.recorded_marks["start_ns"])[arrays.bools(device.recorded_marks["on_host"])]
    began = int(on_host[:1].min(initial=first_work))
    for key, (_, own) in zip(groups.keys.to_pylist(), rows_by(groups.of_row), strict=True):
        membership = _membership(
            device, key["group_name"], key["tag"], int(ints(ops["rank_size"])[own].max())
        )
        own, numbers = _numbered(ops, own)
        since, is_first = np.append(first_work, ends[own])[:-1], selected[own[:1]].all()
        own, numbers, since = own[selected[own]], numbers[selected[own]], since[selected[own]]
        if not len(own):
            continue
        rows = np.full(numbers[-1] - numbers[0] + 1, NO_ROW)
        rows[numbers - numbers[0]] = selected_rows[own]
        values = {
            "end_increments": np.diff(ends[own], prepend=ends[own[0]]),
            "durations": ends[own] - starts[own],
            "kinds": ints(ops["kind"])[own],
            "sizes": ints(ops["size"])[own],
            "communicated_us": communication.covered(since, starts[own]) // 1000,
            "computed_us": device.own_compute.covered(since, starts[own]) // 1000,
            "waits": ints(ops["wait"])[own] + 1,
            "awaited": ints(ops["awaited"])[own] + 1,
        }
        placed: dict[str, Any] = {field: _placed(part, rows != NO_ROW) for field, part in values.items()}
        name = key["group_name"]
        if key["tag"] in _KERNEL_ROLES and membership.declared:
            name = f"{key['tag']} of rank {membership.declared.first_rank}"
        lead = int(starts[own[0]]) - began if is_first else None
        bounds = int(numbers[0]), int(ends[own[0]]), int(ends[own[-1]])
        yield Sequence(participant, name, key["tag"] or "", membership, lead, *bounds, **placed), rows


def _membership(device: Device, name: str | None, tag: str | None, size: int) -> Membership:
    setup, steps = device.reader.entry.setup, device.collective_steps
    if tag in _KERNEL_ROLES:
        declared = setup.with_role(*_KERNEL_ROLES[tag])
        return Membership(None, frozenset(), declared.size if declared else 0, declared)
    declared, own = setup.group(name, tag), arrays.is_any(steps["group_name"], name)
    local, remote = (np.unique(ints(steps[side])[own]) for side in ("local_rank", "remote_rank"))
    local_rank = int(local[-1]) if len(local) and local[-1] != MISSING else None
    peers = frozenset(remote.tolist()) - {MISSING, local_rank}
    named = (rank + 1 for rank in (*peers, local_rank) if rank is not None)
    size = max(0, size, declared.size if declared else 0, *named)
    return Membership(local_rank, peers, size, declared)


def described_collectives(collectives: pa.RecordBatch) -> pa.RecordBatch:
    """With the parts of the names, and the digests. Without numbers in its name, a repeat is `MISSING`."""
    names = collectives["op_name"]
    kind, tag, index, repeat = (
        pc.extract_regex(names.dictionary, COLLECTIVE_NAME).take(names.indices).flatten()
    )
    kind, counts = kind.dictionary_encode(), ints(collectives["element_count"])
    sizes = (counts % 251 + _digests(collectives["data_type"])) % 255 + 1
    index, repeat = (
        pc.replace_substring_regex(own, "^$", str(MISSING)).cast("int64") for own in (index, repeat)
    )
    return arrays.with_columns(
        collectives.select(["group_name", "start_ns", "end_ns", "rank_size"]),
        tag=tag,
        index=index,
        repeat=repeat,
        kind=_digests(kind) % 255 + 1,
        size=np.where((counts == MISSING) | matches(kind, _UNEVEN), UNKNOWN, sizes),
        is_point_to_point=is_point_to_point(collectives),
    )


def _digests(text: pa.Array) -> Ints:
    return ints(arrays.text_numbers(text, lambda word: zlib.crc32(word.encode())))


def _numbered(ops: pa.RecordBatch, rows: Ints) -> tuple[Ints, Ints]:
    """Of a group's rows, those that every rank of the group must share, with rising sequence numbers."""
    # An index of -1 is that of a collective that began before the collection.
    rows = rows[(ints(ops["index"])[rows] != MISSING) | (ints(ops["repeat"])[rows] == MISSING)]
    is_private = arrays.bools(ops["is_point_to_point"])[rows]
    numbers = (ints(ops["index"])[rows] - np.cumsum(is_private))[~is_private]
    rows = rows[~is_private]
    rises = len(rows) and (np.diff(numbers) > 0).all()
    if rises and numbers[-1] - numbers[0] < _MOST_PLACES_PER_COLLECTIVE * len(rows):
        return rows, numbers
    return rows, np.arange(len(rows))  # Replays of a graph repeat their indices.


def _placed(values: Ints, is_filled: arrays.Mask) -> NDArray[Any]:
    """In the narrowest type that holds them, with zeros between."""
    low, high = int(values.min()), int(values.max())
    placed = np.zeros(len(is_filled), np.min_scalar_type(high) if 0 <= low <= high < 2**32 else np.int64)
    placed[is_filled] = values
    return placed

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
from ..._tables.communication import COMM_OPS
from ..._view import Device, Identity
from ..stats import COLLECTIVE_NAME

UNKNOWN = 0
"""As a digest. In `Sequence.kinds` it marks a place without a collective."""

_POINT_TO_POINT = "(?i)send|receive|recv"
_UNEVEN = "(?i)(?:alltoall|gather|scatter)v"  # Each rank has a count of its own.
_MOST_PLACES_PER_COLLECTIVE = 4


class Participant(NamedTuple):
    """A device, which takes the place of its rank."""

    identity: Identity
    host: str | None
    window_ns: int
    compute_ns: int
    free_ns: int


@dataclass(frozen=True, eq=False)
class Sequence:
    """The collectives of one participant in one group. The arrays have a place for each sequence number."""

    participant: Participant
    group_name: str | None
    tag: str
    """What the names of the collectives hold of the group's hash."""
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


def is_point_to_point(collectives: pa.RecordBatch) -> arrays.Mask:
    return matches(arrays.coalesce(collectives["op_type"], collectives["op_name"]), _POINT_TO_POINT)


def sequences_of(device: Device, participant: Participant) -> Iterator[tuple[Sequence, Ints]]:
    """Each with the rows of `device.collectives` at its places; `NO_ROW` where a record is lost."""
    if not len(device.collectives):
        return
    # What a rank did before a collective is known also where that is not selected.
    selected, device = device.is_selected(COMM_OPS, device.whole.collectives), device.whole
    ops, selected_rows = _described(device.collectives), np.cumsum(selected) - 1
    groups, (starts, ends) = Groups(ops, ("group_name", "tag")), span(ops)
    for key, (_, own) in zip(groups.keys.to_pylist(), rows_by(groups.of_row), strict=True):
        own, numbers = _numbered(ops, own)
        since = np.append(device.busy.starts[0] if len(device.busy) else starts[0], ends[own])[:-1]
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
            "communicated_us": device.communication.covered(since, starts[own]) // 1000,
            "computed_us": device.compute.covered(since, starts[own]) // 1000,
        }
        placed: dict[str, Any] = {field: _placed(part, rows != NO_ROW) for field, part in values.items()}
        bounds = int(numbers[0]), int(ends[own[0]]), int(ends[own[-1]])
        yield Sequence(participant, key["group_name"], key["tag"] or "", *bounds, **placed), rows


def _described(collectives: pa.RecordBatch) -> pa.RecordBatch:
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
        collectives.select(["group_name", "start_ns", "end_ns"]),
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

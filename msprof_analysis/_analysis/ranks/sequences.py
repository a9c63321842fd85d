"""A device's collectives, group by group, in a form so small that those of a whole job fit in memory."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.index import NO_ROW
from ..._view.device import DeviceRows
from ..._view.profile import NONE, filled, ints, matches, picked, span
from ..stats import Groups

UNKNOWN = 0
"""As a digest. In `Sequence.kinds` it marks a place without a collective."""

_NAME = r"^(?P<kind>.*?)(?:_(?P<tag>[^_]*)_(?P<index>-?[0-9]{1,9})_(?P<repeat>[0-9]{1,9}))?$"
_POINT_TO_POINT = "(?i)send|receive|recv"
_UNEVEN = "(?i)(?:alltoall|gather|scatter)v"  # Each rank has a count of its own.
_MOST_PLACES_PER_COLLECTIVE = 4


@dataclass(frozen=True)
class Participant:
    """A device in one profile."""

    number: int
    identity: dict[str, Any]
    host: str | None
    window_ns: int
    compute_ns: int

    @property
    def key(self) -> tuple[object, ...]:
        """The same in each profile of a rank that was profiled several times."""
        rank = self.identity["rank"]
        machine = self.host or self.identity["profile_id"] if rank is None else None
        return rank, machine, self.identity["device_id"]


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


def is_point_to_point(collectives: pd.DataFrame) -> arrays.Mask:
    return matches(filled(collectives["op_type"], collectives["op_name"]), _POINT_TO_POINT)


def sequences_of(device: DeviceRows, participant: Participant) -> Iterator[tuple[Sequence, Ints]]:
    """Each with the rows of `device.collectives` at its places; `NO_ROW` where a record is lost."""
    if not len(device.collectives):
        return
    ops = _described(device.collectives)
    groups, (starts, ends) = Groups(ops, ("group_name", "tag")), span(ops)
    by_group = np.split(np.argsort(groups.of_row, kind="stable"), np.cumsum(groups.counts)[:-1])
    for (name, tag), own in zip(groups.keys.to_numpy(), by_group, strict=True):
        own, numbers = _numbered(ops, own)
        if not len(own):
            continue
        rows = np.full(numbers[-1] - numbers[0] + 1, NO_ROW)
        rows[numbers - numbers[0]] = own
        since = np.append(device.busy.starts[0] if len(device.busy) else starts[0], ends[own][:-1])
        values = {
            "end_increments": np.diff(ends[own], prepend=ends[own[0]]),
            "durations": ends[own] - starts[own],
            "kinds": ints(ops, "kind")[own],
            "sizes": ints(ops, "size")[own],
            "communicated_us": device.communication.covered(since, starts[own]) // 1000,
            "computed_us": device.compute.covered(since, starts[own]) // 1000,
        }
        placed: dict[str, Any] = {field: _placed(part, rows != NO_ROW) for field, part in values.items()}
        group = (name if pd.notna(name) else None, tag if pd.notna(tag) else "")
        bounds = int(numbers[0]), int(ends[own[0]]), int(ends[own[-1]])
        yield Sequence(participant, *group, *bounds, **placed), rows


def _described(collectives: pd.DataFrame) -> pd.DataFrame:
    """With the parts of the names, and the digests. Without numbers in its name, a repeat is `NONE`."""
    names = collectives["op_name"]
    parts = pc.extract_regex(arrays.strings(names.cat.categories.tolist()), _NAME)
    parts = parts.take(arrays.from_numpy(names.cat.codes.to_numpy(np.int64), names.isna().to_numpy()))
    kind, tag, index, repeat = parts.flatten()
    kind, tag = (part.dictionary_encode().to_pandas() for part in (kind, tag))
    index, repeat = (
        arrays.ints(pc.replace_substring_regex(part, "^$", str(NONE)).cast("int64"))
        for part in (index, repeat)
    )
    counts = ints(collectives, "element_count")
    sizes = (counts % 251 + _digests(collectives["data_type"])) % 255 + 1
    return collectives[["group_name", "start_ns", "end_ns"]].assign(
        tag=tag,
        index=index,
        repeat=repeat,
        kind=_digests(kind) % 255 + 1,
        size=np.where((counts == NONE) | matches(kind, _UNEVEN), UNKNOWN, sizes),
        is_point_to_point=is_point_to_point(collectives),
    )


def _digests(text: "pd.Series[Any]") -> Ints:
    of_words = np.array([zlib.crc32(word.encode()) for word in text.cat.categories], np.int64)
    return picked(of_words, text.cat.codes.to_numpy())


def _numbered(ops: pd.DataFrame, rows: Ints) -> tuple[Ints, Ints]:
    """Of a group's rows, those that every rank of the group must share, with rising sequence numbers."""
    # An index of -1 is that of a collective that began before the collection.
    rows = rows[(ints(ops, "index")[rows] != NONE) | (ints(ops, "repeat")[rows] == NONE)]
    is_private = ops["is_point_to_point"].to_numpy()[rows]
    numbers = (ints(ops, "index")[rows] - np.cumsum(is_private))[~is_private]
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

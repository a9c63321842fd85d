"""What is drawn, before it is laid out and written. Times are as the inventory has them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import MISSING, Ints
from ..._tables import Table
from ..._view import Device, Profile

Columns = dict[str, pa.Array]
HostOrDevice = Profile | Device

PLACE_ARGS = {"Physic Stream Id": "stream_id", "Task Id": "task_id"}


class Flow(Enum):
    """A kind of arrow, by its official category and name."""

    LAUNCH = ("HostToDevice", "HostToDevice")
    OPERATOR = ("async_npu", "torch_to_npu")
    QUEUE = ("async_task_queue", "enqueue_to_dequeue")
    BACKWARD = ("fwdbwd", "fwdbwd")
    MARKER = ("MsTx", "MsTx")


class Departures(NamedTuple):
    """The spans at which arrows can start, each under a key. A span can have several."""

    rows: Ints
    keys: Ints


@dataclass(frozen=True)
class Spans:
    process: str
    tracks: Ints
    """For each span, the `tid` that it asks for."""
    track_name: Callable[[int], str]
    starts: Ints
    ends: Ints
    names: pa.Array
    args: Mapping[str, pa.Array] = field(default_factory=dict)
    departures: Mapping[Flow, Departures] = field(default_factory=dict)
    arrivals: Mapping[Flow, Ints] = field(default_factory=dict)
    """For each span, the key of the departure that leads to it; negative for none."""
    categories: pa.Array | None = None


@dataclass(frozen=True)
class Series:
    """The samples of one counter, in order of time."""

    process: str
    name: str
    instants: Ints
    args: Mapping[str, pa.Array]


def all_rows(owner: HostOrDevice, table: Table, columns: Iterable[str]) -> pa.RecordBatch:
    """Like `timed`, but selected or not, and as stored, which saves a sorted copy."""
    device_id = owner.device_id if isinstance(owner, Device) else MISSING
    rows, owner.impossible[table.name] = owner.reader.timed(table, columns, device_id)
    return rows


def args_of(rows: pa.RecordBatch, columns_by_arg: Mapping[str, str]) -> Columns:
    return {arg: rows[column] for arg, column in columns_by_arg.items()}


def numbered(prefix: str) -> Callable[[int], str]:
    return lambda number: f"{prefix} {number if number >= 0 else 'unknown'}"


def named_tracks(titles: pa.Array) -> tuple[Ints, Callable[[int], str]]:
    """A track for each distinct title."""
    return arrays.ints(titles.indices), titles.dictionary.to_pylist().__getitem__


def joined_text(*parts: str | pa.Array) -> pa.Array:
    """Of constants, and at least one column of text or numbers."""
    texts = [part if isinstance(part, str) else part.cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, "", null_handling="replace").dictionary_encode()


def or_no_id(ids: pa.Array) -> pa.Array:
    """Scripts know a missing model or sub-task by the official sentinel."""
    return arrays.from_numpy(arrays.ints(ids, fill=0xFFFF_FFFF))

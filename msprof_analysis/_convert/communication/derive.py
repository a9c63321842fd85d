"""The times, traffic and links of each collective, from its steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Ints, Mask, ints, span
from ..._base.groups import Groups
from ..._base.index import NO_ROW, Index
from ..._tables.communication import COMM_OPS, COMM_STEPS
from ..._view import Device
from ..step_ranges import step_ranges
from .model import Collective, Link, Times
from .rows import group_hashes, python_rows
from .transfers import LOCAL, STEP_COLUMNS, transfers_of

_NAME = ["op_name", "group_name"]
_NEVER = np.iinfo(np.int64).max


def derived_collectives(device: Device) -> list[Collective]:
    """Those of the selected ones whose steps are known."""
    if not len(ops := device.collectives):
        return []
    steps = _owned_steps(device)
    transfers, is_wait = transfers_of(steps)
    remote = arrays.filter(transfers, ~arrays.is_any(transfers["transport"], LOCAL))
    times = _times(len(ops), arrays.filter(steps, is_wait), remote)
    starts, ends = span(ops)
    hash_of = group_hashes(device.reader.entry.setup)
    columns = (starts, step_ranges(device).ids_at(starts), ends - starts, *times)
    collectives = [
        Collective(name or "N/A", hash_of(group, name), start, step_id, Times(*own))
        for name, group, start, step_id, *own in python_rows([*ops.select(_NAME).columns, *columns])
    ]
    for owner, transport, size, count, _, ns in _sums(remote, ["owner", "transport", "size_bytes"]):
        collectives[owner].add_packets(transport, size, count, ns)
    _add_links(collectives, transfers)
    return [collectives[row] for row in np.unique(ints(steps["owner"]))]


def _owned_steps(device: Device) -> pa.RecordBatch:
    """The typed steps of the selected collectives, each with its `owner` and whether its times count."""
    ops, steps = device.whole.collectives, device.whole.timed(COMM_STEPS, STEP_COLUMNS)
    names = Groups(arrays.concat(rows.select(_NAME) for rows in (ops, steps)), _NAME).of_row
    index, wanted = Index([names[: len(ops)]]), [names[len(ops) :]]
    begun = index.last_up_to(wanted, ints(ops["start_ns"]), ints(steps["end_ns"]))
    is_selected = device.is_selected(COMM_OPS, ops)
    places = np.where(is_selected, np.cumsum(is_selected) - 1, NO_ROW)
    owners = arrays.take_ints(places, np.where(begun == NO_ROW, index.first(wanted), begun))
    steps = arrays.with_columns(steps, owner=owners)
    steps = arrays.filter(steps, (owners != NO_ROW) & ~arrays.is_null(steps["step_type"]))
    steps = arrays.with_columns(steps, is_timed=_is_on_main_plane(steps))
    return arrays.take(steps, np.lexsort(arrays.int_columns(steps, ["plane_id", "owner"])))


def _is_on_main_plane(steps: pa.RecordBatch) -> Mask:
    """That of a collective's first master step. The versions that name no masters take planes 0 and 1."""
    owners, planes = arrays.int_columns(steps, ["owner", "plane_id"])
    masters = np.flatnonzero(arrays.bools(steps["is_master"]))
    first = Index([owners[masters]]).first([owners])
    return np.where(first == NO_ROW, planes <= 1, planes == arrays.take_ints(planes[masters], first))


def _times(count: int, waits: pa.RecordBatch, transfers: pa.RecordBatch) -> list[Ints]:
    """For each collective: the transit, the waits, and the waits before the first transit."""
    waits, transfers = (arrays.filter(own, arrays.bools(own["is_timed"])) for own in (waits, transfers))
    first_transit = np.full(count, _NEVER)
    np.minimum.at(first_transit, ints(transfers["owner"]), ints(transfers["start_ns"]))
    early = arrays.filter(waits, ints(waits["start_ns"]) < first_transit[ints(waits["owner"])])
    return [
        np.bincount(ints(own["owner"]), _durations(own), count).astype(np.int64)
        for own in (transfers, waits, early)
    ]


def _add_links(collectives: list[Collective], transfers: pa.RecordBatch) -> None:
    local, remote = arrays.int_columns(transfers, ["local_rank", "remote_rank"])
    transfers = arrays.with_columns(transfers, remote_rank=np.where(remote == MISSING, local, remote))
    keys = ["owner", "local_rank", "remote_rank", "transport"]
    for owner, source, target, transport, _, size, ns in _sums(
        arrays.filter(transfers, local != MISSING), keys
    ):
        links = collectives[owner].links
        earlier = links.get((source, target), Link(transport, 0, 0))
        links[source, target] = Link(transport, earlier.size_bytes + size, earlier.ns + ns)


def _durations(rows: pa.RecordBatch) -> Ints:
    return ints(rows["end_ns"]) - ints(rows["start_ns"])


def _sums(transfers: pa.RecordBatch, keys: list[str]) -> Iterator[tuple[Any, ...]]:
    """Each key, followed by the count, the size and the time of its transfers."""
    groups = Groups(transfers, keys)
    sums = groups.sums(ints(transfers["size_bytes"])), groups.sums(_durations(transfers))
    return python_rows([*groups.keys.columns, groups.counts, *sums])

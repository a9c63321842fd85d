"""What the steps of a collective tell: when data moved, and for which rank it waited before."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, matches, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, Index

STEP_COLUMNS = (
    "op_name group_name step_type link_type transport_type local_rank remote_rank size_bytes duration_ns "
    "bandwidth_bytes_per_s"
)
_POINT_TO_POINT = "(?i)send|receive|recv"
_HANDSHAKE_NS = 100_000
"""A shorter pause between two transfers is a part of the algorithm."""


class CollectiveParts(NamedTuple):
    """For each collective; `MISSING` where its steps do not tell."""

    transfers: Ints
    """The time in which it moved data. The rest is waiting."""
    awaited: Ints
    """The rank within the group that its longest wait was for."""
    link_bytes: Ints
    link_ns: Ints
    """The sums over its steps that move data. Each has one link, and several run at once."""

    def of(self, wanted: Mask) -> "CollectiveParts":
        return CollectiveParts(*(own[wanted] for own in self))


def is_point_to_point(collectives: pa.RecordBatch) -> Mask:
    return matches(arrays.coalesce(collectives["op_type"], collectives["op_name"]), _POINT_TO_POINT)


def is_transfer(steps: pa.RecordBatch) -> Mask:
    """Which steps move data to or from another device."""
    has_data = (ints(steps["size_bytes"]) > 0) & ~matches(steps["step_type"], "(?i)notify")
    # An RDMA write of four bytes is a signal.
    has_data &= ~matches(steps["transport_type"], "RDMA|ROCE") | (ints(steps["size_bytes"]) > 4)
    found: Mask = has_data & _is_remote(steps) & ~matches(steps["link_type"], "ON_CHIP")
    return found


def _is_remote(steps: pa.RecordBatch) -> Mask:
    remote = ints(steps["remote_rank"])
    found: Mask = (remote != MISSING) & (remote != ints(steps["local_rank"]))
    return found


def collective_parts(collectives: pa.RecordBatch, steps: pa.RecordBatch) -> CollectiveParts:
    """Both are in order of their start."""
    parts = CollectiveParts(*np.full((4, len(collectives)), MISSING))
    if not len(steps) or not len(collectives):
        return parts
    owners, (op_starts, op_ends) = _owners(collectives, steps), span(collectives)
    starts, ends = span(steps)
    data = np.flatnonzero(is_transfer(steps) & (owners != NO_ROW))
    # An RDMA step only starts its transfer, which then goes on during the waits.
    is_rdma = matches(steps["transport_type"], "RDMA|ROCE")[data]
    own = owners[data]
    first, last = op_starts[own], op_ends[own]
    moving = (
        starts[data].clip(first, last) - first,
        np.where(is_rdma, last, ends[data].clip(first, last)) - first,
    )
    parts.transfers[own] = _time_covered(own, *moving, op_ends - op_starts)[own]
    timed = data[~is_rdma]
    for totals, values in ((parts.link_bytes, ints(steps["size_bytes"])), (parts.link_ns, ends - starts)):
        totals[own] = np.bincount(owners[timed], values[timed], len(totals))[own]

    waits = np.flatnonzero(matches(steps["step_type"], "(?i)wait") & _is_remote(steps) & (owners != NO_ROW))
    waits = waits[np.argsort((ends - starts)[waits], kind="stable")]
    longest = Index([owners[waits]]).last([np.arange(len(collectives))])
    parts.awaited[:] = take_ints(ints(steps["remote_rank"])[waits], longest)
    return parts


def _owners(collectives: pa.RecordBatch, steps: pa.RecordBatch) -> Ints:
    """For each step the collective with its name; of the replays of one, the last that has begun."""
    keys = ["op_name", "group_name"]
    names = Groups(arrays.concat(rows.select(keys) for rows in (collectives, steps)), keys).of_row
    of_ops, of_steps = names[: len(collectives)], names[len(collectives) :]
    index = Index([of_ops])
    begun = index.last_up_to([of_steps], ints(collectives["start_ns"]), ints(steps["end_ns"]))
    return np.where(begun == NO_ROW, index.first([of_steps]), begun)


def _time_covered(owners: Ints, starts: Ints, ends: Ints, lengths: Ints) -> Ints:
    """For each collective, the union of its intervals and handshakes. They count from its own start."""
    # Laid end to end, all can be merged in one pass.
    offsets = np.cumsum(lengths + 2 * _HANDSHAKE_NS) - lengths
    order = np.argsort(starts + offsets[owners], kind="stable")
    owners, starts, ends = owners[order], (starts + offsets[owners])[order], (ends + offsets[owners])[order]
    reached = np.maximum.accumulate(ends)
    before = np.append(starts[:1], reached[:-1])
    since = np.where(starts - before > _HANDSHAKE_NS, starts, before)
    return np.bincount(owners, reached - since, len(lengths)).astype(np.int64)

"""The bandwidth between pairs of ranks, against that of other links of the same type."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, TEXT, ints, matches
from ..._base.groups import Groups, rows_by
from ..._base.index import occurrence
from ..._base.records import Record, records
from ..._tables.totals import COMM_LINKS
from ..._view import Device, is_transfer
from ..results import device_rows, labelled
from .medians import medians_of_others
from .sequences import group_key

_LARGE_BYTES = 2**20  # The time of a smaller transfer is mostly latency.
_FEWEST_TRANSFERS = _FEWEST_LINKS = 3
_FEWEST_COLLECTIVES = 2
_MATRIX_COLUMNS = "step_id op_name group_name pick local_rank remote_rank link_type size_bytes transit_ns"
_SLOW_RATIO = 0.5
_COLUMNS = {
    "peer_rank": pa.int64(),
    "group_name": TEXT,
    "remote_rank": pa.int64(),
    "link_type": TEXT,
    "count": pa.int64(),
    "size_bytes": pa.int64(),
    "bandwidth_bytes_per_s": pa.float64(),
}


class DeviceLinks(NamedTuple):
    links: list[Record]
    ranks: dict[tuple[str | None, int], int | None]
    """The device's rank in the job, by group and rank within it."""


def links_of(device: Device) -> DeviceLinks:
    if not len(steps := device.collective_steps):
        return _summed_links(device)
    return DeviceLinks(_by_link(device, _large_transfers(steps), _FEWEST_TRANSFERS), _ranks(device, steps))


def _summed_links(device: Device) -> DeviceLinks:
    """From the communication matrix, whose rows stand for a few transfers each and have no times."""
    rows, period = device.read(COMM_LINKS, _MATRIX_COLUMNS), device.period
    if not len(rows) or (period and period.window):
        return DeviceLinks([], {})
    # The rate of a total depends on the sizes in it, and more picks from the bottom would outvote the middle.
    rows = arrays.filter(rows, arrays.is_any(rows["pick"], None, "top1", "middle", "bottom1"))
    sizes, times = ints(rows["size_bytes"]), ints(rows["transit_ns"])
    is_wanted = (
        (sizes >= _LARGE_BYTES) & (times > 0) & (ints(rows["local_rank"]) != ints(rows["remote_rank"]))
    )
    is_wanted &= occurrence(Groups(rows, ("step_id", "op_name", "group_name", "remote_rank")).of_row) == 0
    is_wanted &= period.has_step(ints(rows["step_id"])) if period else True
    transfers = arrays.with_columns(
        rows,
        link_type=arrays.map_text(rows["link_type"], lambda own: "ROCE" if own == "RDMA" else own),
        bandwidth_bytes_per_s=arrays.share_of(sizes, times) * 1e9,
    )
    links = _by_link(device, arrays.filter(transfers, is_wanted), _FEWEST_COLLECTIVES)
    return DeviceLinks(links, _ranks(device, rows))


def _ranks(device: Device, rows: pa.RecordBatch) -> dict[tuple[str | None, int], int | None]:
    places = (tuple(place.values()) for place in records(Groups(rows, ["group_name", "local_rank"]).keys))
    return {(group_key(name), own): device.identity.rank for name, own in places if None not in (name, own)}


def _by_link(device: Device, transfers: pa.RecordBatch, fewest: int) -> list[Record]:
    groups = Groups(transfers, ("group_name", "remote_rank", "link_type"))
    rates = arrays.floats(transfers["bandwidth_bytes_per_s"])
    links = arrays.with_columns(
        groups.keys,
        count=groups.counts,
        size_bytes=groups.sums(ints(transfers["size_bytes"])),
        bandwidth_bytes_per_s=np.array([np.median(rates[own]) for _, own in rows_by(groups.of_row)]),
    )
    frequent = arrays.filter(links, groups.counts >= fewest)
    return records(labelled(device.identity, frequent))


def slow_links(devices: Iterable[DeviceLinks]) -> pa.RecordBatch:
    devices = list(devices)
    ranks = {place: rank for device in devices for place, rank in device.ranks.items()}
    found = (link for device in devices for link in device.links)
    rows = (
        link | {"peer_rank": ranks.get((group_key(link["group_name"]), link["remote_rank"]))}
        for link in found
    )
    links = device_rows(rows, **_COLUMNS)
    rates, usual = arrays.floats(links["bandwidth_bytes_per_s"]), np.full(len(links), np.nan)
    for link_type, alike in rows_by(ints(links["link_type"].indices)):
        if link_type != MISSING and len(alike) >= _FEWEST_LINKS:
            usual[alike] = medians_of_others(rates[alike])
    ratios = rates / usual
    slowest_first = np.argsort(ratios, kind="stable")[: np.count_nonzero(ratios < _SLOW_RATIO)]
    return arrays.take(
        arrays.with_columns(links, usual_bytes_per_s=usual, bandwidth_ratio=ratios), slowest_first
    )


def _large_transfers(steps: pa.RecordBatch) -> pa.RecordBatch:
    sizes = ints(steps["size_bytes"])
    # An RDMA step only starts its transfer, so nothing but the recorded bandwidth tells its speed.
    is_timed = ~matches(steps["transport_type"], "RDMA|ROCE")
    timed = np.where(is_timed, arrays.share_of(sizes, ints(steps["duration_ns"])) * 1e9, 0)
    recorded = arrays.floats(steps["bandwidth_bytes_per_s"])
    rates = np.where(recorded > 0, recorded, timed)
    is_large = is_transfer(steps) & (sizes >= _LARGE_BYTES) & (rates > 0)
    return arrays.filter(arrays.with_columns(steps, bandwidth_bytes_per_s=rates), is_large)

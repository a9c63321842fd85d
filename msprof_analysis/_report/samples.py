"""The sections of a device that are plots over time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._analysis import memory as _memory
from .._tables.bandwidth import DDR, HBM, LLC
from .._tables.links import HCCS, PCIE
from .._tables.model import Table
from .._tables.network import NIC, ROCE
from .._view.profile import NONE, ints
from .blocks import Block, note, table, tabs, text
from .subjects import Device
from .thinning import peak_rows

_MOST_LINES, _MOST_QUEUES = 64, 6


class Line(NamedTuple):
    group: str
    """Lines of one group share a colour and an entry in the legend."""
    name: str
    samples: pd.DataFrame
    """`timestamp_ns`, and the value."""


class Link(NamedTuple):
    title: str
    table: Table
    rates: dict[str, str]
    """The columns to draw, and what to call each. A table with a `direction` goes by that."""
    part: str | None = None
    """The column that tells apart the stacks or ports."""


_BOTH_WAYS = {"rx_bytes_per_s": "received", "tx_bytes_per_s": "sent"}
_PCIE_RATES = {
    f"{way}_{request}_avg_bytes_per_s": f"{request.replace('_', '-')} {word}"
    for way, word in (("rx", "received"), ("tx", "sent"))
    for request in ("posted", "non_posted", "completion")
}
_LINKS = (
    Link("HBM, each stack", HBM, {"bandwidth_bytes_per_s": ""}, "hbm_id"),
    Link("DDR", DDR, {"read_bytes_per_s": "read", "write_bytes_per_s": "write"}),
    Link("Last-level cache, each part", LLC, {"throughput_bytes_per_s": ""}, "llc_id"),
    Link("PCIe, mean of each sample", PCIE, _PCIE_RATES),
    Link("HCCS", HCCS, _BOTH_WAYS),
    Link("NIC, each port", NIC, _BOTH_WAYS, "port_id"),
    Link("RoCE, each port", ROCE, _BOTH_WAYS, "port_id"),
)


def queue_depth(device: Device) -> Iterator[Block]:
    depths = device.queues.queue_depth()
    streams = depths["stream_id"].value_counts().index
    lines = [
        Line(f"stream {stream}", "", depths.loc[depths["stream_id"] == stream, ["timestamp_ns", "depth"]])
        for stream in streams[:_MOST_QUEUES]
    ]
    if lines:
        cut = f" Only the {len(lines)} streams with the most launches are shown, of {len(streams):,}."
        yield note(
            "Tasks that are launched and not yet started. A stream whose queue stays empty is waiting for "
            f"the host.{cut * (len(lines) < len(streams))}"
        )
        yield _plot(device, lines, "count", holds=True)


def memory(device: Device) -> Iterator[Block]:
    if not (series := _memory.memory_series(device.rows)):
        return
    yield _plot(device, [Line(measure, "", own) for measure, own in series.items()], "bytes", holds=True)
    peaks, holders = _memory.memory_peaks(device.rows), _memory.memory_holders(device.rows)
    peaks["timestamp_ns"] -= device.origin_ns
    holders["holder"] = holders["holder"].astype("string").fillna("(no record)")
    found = {"Peaks": [table(peaks, {"measure": "Measure", "peak_bytes": "Peak", "timestamp_ns": "At"}, 10)]}
    for measure, own in holders.groupby("measure", sort=False):
        titles = {"holder": "Holder", "size_bytes": "Size", "share": "Share"}
        found[f"Holders at the peak: {measure}"] = [table(own, titles, device.budget.rows)]
    yield tabs(found)


def bandwidth(device: Device) -> Iterator[Block]:
    plots = [
        _plot(device, lines, "rate", holds=False) | {"title": link.title}
        for link in _LINKS
        if (lines := list(_link_lines(device, link)))
    ]
    if plots:
        yield {"kind": "grid", "blocks": plots}


def _link_lines(device: Device, link: Link) -> Iterator[Line]:
    part = link.part or "device_id"
    rows = device.rows.read(link.table, f"timestamp_ns direction {part} {' '.join(link.rates)}")
    for (direction, number), own in rows.groupby(["direction", part], dropna=False, observed=True):
        name = f"{part.removesuffix('_id')} {number}" if link.part and number != NONE else ""
        for column, word in link.rates.items():
            if len(samples := own.loc[np.isfinite(own[column]), ["timestamp_ns", column]]):
                yield Line(word or text(direction), name, samples.sort_values("timestamp_ns", kind="stable"))


def _plot(device: Device, lines: list[Line], unit: str, holds: bool) -> Block:
    """`holds` means that a value lasts until the next sample."""
    shown = lines[:_MOST_LINES]
    drawn = [_points(line, device.origin_ns, device.budget.points // len(shown)) for line in shown]
    kept, count = sum(len(line["values"]) for line in drawn), sum(len(line.samples) for line in shown)
    cuts = [
        f"Thinned to {kept:,} of {count:,} samples, keeping the highs and lows." * (kept < count),
        f"Cut to {len(shown)} of {len(lines):,} lines." * (len(shown) < len(lines)),
    ]
    return {"kind": "lines", "unit": unit, "holds": holds, "lines": drawn, "cut": " ".join(cuts).strip()}


def _points(line: Line, origin: int, most: int) -> dict[str, Any]:
    instants, values = ints(line.samples, "timestamp_ns"), line.samples.iloc[:, 1].to_numpy()
    rows = peak_rows(instants, values, most)
    return {
        "group": line.group,
        "name": line.name,
        "instants": (instants[rows] - origin).tolist(),
        "values": list(map(round, values[rows].tolist())),
    }

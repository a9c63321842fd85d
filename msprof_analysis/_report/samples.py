"""The sections of a device that are plots over time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .. import _analysis as analysis
from .._base import arrays
from .._base.arrays import floats, ints
from .._base.groups import Groups, rows_by
from .._base.records import records
from .._tables import Table
from .._tables.bandwidth import DDR, HBM, LLC
from .._tables.links import HCCS, PCIE
from .._tables.network import NIC, ROCE
from .blocks import Block, Links, note, or_text, table, tabs, text
from .links import NO_LANE, Place
from .subjects import DeviceSubject
from .thinning import peak_rows

_MOST_LINES, _MOST_QUEUES = 64, 6


class Line(NamedTuple):
    group: str
    """Lines of one group share a colour and an entry in the legend."""
    name: str
    samples: pa.RecordBatch
    """`timestamp_ns`, and the value."""


class Link(NamedTuple):
    title: str
    table: Table
    rates: dict[str, str]
    """The columns to draw, and what to call each. A table with a `direction` goes by that."""
    part: str = ""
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


def queue_depth(subject: DeviceSubject) -> Iterator[Block]:
    depths = subject.queues.queue_depth()
    streams = sorted(rows_by(ints(depths["stream_id"])), key=lambda stream: -len(stream[1]))
    samples = depths.select(["timestamp_ns", "depth"])
    if lines := [
        Line(f"stream {stream}", "", arrays.take(samples, own)) for stream, own in streams[:_MOST_QUEUES]
    ]:
        cut = f" Only the {len(lines)} streams with the most launches are shown, of {len(streams):,}."
        yield note(
            "Tasks that are launched and not yet started. A stream whose queue stays empty is waiting for "
            f"the host.{cut if len(lines) < len(streams) else ''}"
        )
        yield _plot(subject, lines, "count", holds=True)


def memory(subject: DeviceSubject) -> Iterator[Block]:
    if not (series := analysis.memory_series(subject.device)):
        return
    yield _plot(subject, [Line(measure, "", own) for measure, own in series.items()], "bytes", holds=True)
    peaks = subject.from_zero(analysis.memory_peaks(subject.device), "timestamp_ns")
    holders = or_text(analysis.memory_holders(subject.device), "holder", "(no record)")
    titles = {"measure": "Measure", "peak_bytes": "Peak", "at": "At"}
    links: Links = {
        "at": lambda row: subject.to_place(Place(NO_LANE, row["timestamp_ns"], row["timestamp_ns"]))
    }
    found = {"Peaks": [table(peaks, titles, len(peaks), links=links)]}
    for measure in series:
        if len(own := arrays.filter(holders, arrays.is_any(holders["measure"], measure))):
            titles = {"holder": "Holder", "size_bytes": "Size", "share": "Share"}
            found[f"Holders at the peak: {measure}"] = [table(own, titles, subject.budget.rows)]
    yield tabs(found)


def bandwidth(subject: DeviceSubject) -> Iterator[Block]:
    plots = [
        _plot(subject, lines, "rate", holds=False) | {"title": link.title}
        for link in _LINKS
        if (lines := list(_link_lines(subject, link)))
    ]
    if plots:
        yield {"kind": "grid", "blocks": plots}


def _link_lines(subject: DeviceSubject, link: Link) -> Iterator[Line]:
    keys = [name for name in ("device_id", "direction", link.part) if name in link.table.schema.names]
    rows = arrays.sort_by(
        subject.device.read(link.table, ["timestamp_ns", *keys, *link.rates]), "timestamp_ns"
    )
    groups = Groups(rows, keys)
    for key, (_, own) in zip(records(groups.keys), rows_by(groups.of_row), strict=True):
        name = f"{link.part.removesuffix('_id')} {key[link.part]}" if key.get(link.part) is not None else ""
        for column, word in link.rates.items():
            if len(known := own[np.isfinite(floats(rows[column])[own])]):
                yield Line(
                    word or text(key["direction"]),
                    name,
                    arrays.take(rows.select(["timestamp_ns", column]), known),
                )


def _plot(subject: DeviceSubject, lines: list[Line], unit: str, holds: bool) -> Block:
    """`holds` means that a value lasts until the next sample."""
    shown = lines[:_MOST_LINES]
    drawn = [_points(line, subject.zero_ns, subject.budget.points // len(shown)) for line in shown]
    kept, count = sum(len(line["values"]) for line in drawn), sum(len(line.samples) for line in shown)
    cuts = [f"Thinned to {kept:,} of {count:,} samples, keeping the highs and lows."] if kept < count else []
    cuts += [f"Cut to {len(shown)} of {len(lines):,} lines."] if len(shown) < len(lines) else []
    return {"kind": "lines", "unit": unit, "holds": holds, "lines": drawn, "cut": " ".join(cuts)}


def _points(line: Line, zero_ns: int, most: int) -> dict[str, Any]:
    instants, values = ints(line.samples["timestamp_ns"]), floats(line.samples[1])
    rows = peak_rows(instants, values, most)
    return {
        "group": line.group,
        "name": line.name,
        "instants": (instants[rows] - zero_ns).tolist(),
        "values": list(map(round, values[rows].tolist())),
    }

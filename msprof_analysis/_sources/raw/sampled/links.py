"""The counters of a device's HCCS links and network ports."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._tables import reasons
from ...store import Loss
from ..columns import Array, Columns, run_starts
from ..workspace import Workspace
from .line_fields import SECOND_NS, integer, real, spaced
from .lines import TextStream, read_text, skip

_MB = 2**20
_WAYS = ("rx", "tx")
_TIME = f"{integer('seconds', 9)}:{integer('nanoseconds', 9)}"
_PORT_COUNTERS = [
    way + name for way in _WAYS for name in ("packet", "byte", "packets", "bytes", "errors", "dropped")
]
_PORT = spaced(_TIME, *map(real, ["bandwidth", *_PORT_COUNTERS])) + rf"(?:\s+{integer('port')}(?:\s+\S+)?)?"
_NETDEV_FIELDS = (
    "timestamp mac_tx_pfc_pkt mac_rx_pfc_pkt mac_tx_total_oct mac_rx_total_oct mac_tx_bad_oct mac_rx_bad_oct"
    " roce_tx_all_pkt roce_rx_all_pkt roce_tx_err_pkt roce_rx_err_pkt roce_tx_cnp_pkt roce_rx_cnp_pkt"
    " roce_new_pkt_rty nic_tx_all_oct nic_rx_all_oct"
)

HCCS = TextStream("hccs", "hccs", {"sample": spaced(_TIME, integer("tx"), integer("rx"))}, "[^0-9].*")
NIC = TextStream("nic", "nic", {"sample": _PORT}, ".*rxPacket/s.*")
ROCE = NIC._replace(kind="roce", table="roce")
NETDEV = TextStream("netdev_stats", "netdev", {"sample": spaced(*map(integer, _NETDEV_FIELDS.split()))})


def _timed(raw: Workspace, stream: TextStream) -> Columns:
    """The times are doubles, like those that the parser stores and takes its intervals from."""
    # The digits after the colon are nanoseconds. With fewer than nine, the parser's time is far too early.
    lines = read_text(raw, stream).forms["sample"]
    return lines.plus(timestamp=(lines.seconds * SECOND_NS + lines.nanoseconds).astype(np.float64))


def hccs(raw: Workspace) -> pa.RecordBatch:
    # The parser loses the last interval, and the first line of each slice.
    samples = _timed(raw, HCCS)
    samples = samples.sorted_by(samples.timestamp)
    grown = Columns(
        end=samples.timestamp[1:],
        seconds=np.diff(samples.timestamp) / SECOND_NS,
        tx=np.diff(samples.tx),
        rx=np.diff(samples.rx),
    )
    grown = grown[(grown.seconds > 0) & (grown.tx >= 0) & (grown.rx >= 0)]
    skip(raw, HCCS, reasons.NO_INTERVAL, len(samples) - len(grown))
    return arrays.batch_of(
        timestamp=grown.end,
        txthroughput=(grown.tx / _MB / grown.seconds).round(3),
        rxthroughput=(grown.rx / _MB / grown.seconds).round(3),
    )


def _ports(raw: Workspace, stream: TextStream) -> pa.RecordBatch:
    lines = _timed(raw, stream)
    counters = {name: getattr(lines, name) for name in ("timestamp", "bandwidth", *_PORT_COUNTERS)}
    return arrays.batch_of(**counters, funcid=lines.port.clip(min=0))


def nic(raw: Workspace) -> pa.RecordBatch:
    return _ports(raw, NIC)


def roce(raw: Workspace) -> pa.RecordBatch:
    # The parser keeps only the last slice, and no sample without a port.
    return _ports(raw, ROCE)


def nic_rates(raw: Workspace) -> pa.RecordBatch:
    samples = arrays.sort_by(raw.once(nic), "funcid")
    linked = arrays.filter(samples, arrays.floats(samples["bandwidth"]) != 0)
    raw.lose(Loss("nic_rates", reasons.INVALID_SAMPLE, len(samples) - len(linked)))
    return _rates(linked, arrays.floats(linked["bandwidth"]))


def roce_rates(raw: Workspace) -> pa.RecordBatch:
    """As officially, a port's first link speed holds for all its samples."""
    samples = arrays.sort_by(raw.once(roce), "funcid")
    is_first = run_starts(arrays.ints(samples["funcid"]))
    return _rates(samples, arrays.floats(samples["bandwidth"])[is_first][np.cumsum(is_first) - 1])


def _rates(samples: pa.RecordBatch, link_speed: Array) -> pa.RecordBatch:
    counts: dict[str, Array] = {name: arrays.floats(samples[name]) for name in _PORT_COUNTERS}
    columns = {"timestamp": samples["timestamp"], "func_id": samples["funcid"]}
    for way in _WAYS:
        bits, packets = np.trunc(counts[f"{way}byte"]) * 8, counts[f"{way}packets"]
        columns |= {
            f"{way}_bandwidth_efficiency": arrays.share_of(bits, link_speed * _MB).round(3),
            f"{way}_packets": counts[f"{way}packet"],
            f"{way}_error_rate": arrays.share_of(counts[f"{way}errors"], packets),
            f"{way}_dropped_rate": arrays.share_of(counts[f"{way}dropped"], packets),
        }
    return arrays.batch_of(**columns)


def netdev(raw: Workspace) -> pa.RecordBatch:
    return arrays.batch_of(**vars(read_text(raw, NETDEV).forms["sample"].only(_NETDEV_FIELDS)))

"""The network ports of a device.

The link speed is in Mbit/s, as the official formula for the efficiency has it, although its label says MB/s.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._sources.parser_table import Origin, ParserTable, on_device, reading
from .._tables import reasons
from .._tables.network import NETDEV, NIC, NIC_RATES, ROCE, ROCE_RATES
from .context import Context, Recipe
from .fields import fill
from .plain import Rows, plain, rows
from .times import Early, drop_before_start, monotonic, sampled


def _both_ways(**stored: str) -> dict[str, str]:
    return {f"{way}_{name}": way + column for way in ("rx", "tx") for name, column in stored.items()}


def _counters(database: str, name: str) -> Rows:
    return rows(
        on_device(database, name),
        timestamp_ns=sampled("timestamp"),
        port_id="funcid",
        link_speed_mbit_per_s="bandwidth",
        **_both_ways(packets_per_s="packet", bytes_per_s="byte"),
        **_both_ways(packets="packets", bytes="bytes", errors="errors", dropped="dropped"),
    )


def _rates(database: str, name: str) -> Rows:
    return rows(
        on_device(database, name),
        timestamp_ns=sampled("timestamp"),
        port_id="func_id",
        **_both_ways(efficiency_ratio="_bandwidth_efficiency", packets_per_s="_packets"),
        **_both_ways(error_ratio="_error_rate", dropped_ratio="_dropped_rate"),
    )


_NETDEV_COUNTERS = {
    f"{layer}_{way}_{name}": f"{layer}_{way}_{stored}"
    for way in ("tx", "rx")
    for layer, name, stored in (
        ("mac", "pfc_packets", "pfc_pkt"),
        ("mac", "bytes", "total_oct"),
        ("mac", "bad_bytes", "bad_oct"),
        ("roce", "packets", "all_pkt"),
        ("roce", "error_packets", "err_pkt"),
        ("roce", "cnp_packets", "cnp_pkt"),
        ("nic", "bytes", "all_oct"),
    )
} | {"roce_retried_packets": "roce_new_pkt_rty"}
_NETDEV_DATA = ParserTable(
    Origin.DEVICE,
    "netdev_stats.db",
    "NetDevStatsOriginalData",
    reading(reals="timestamp", ints=" ".join(_NETDEV_COUNTERS.values())),
)


def _netdev_rows(context: Context) -> Iterator[pa.RecordBatch]:
    """Differences of cumulative counters. The host takes these samples, so they are on its time record."""
    samples = context.load(_NETDEV_DATA).sort_by("timestamp")
    context = context.on_host_clock()
    samples = drop_before_start(
        context, fill(context, samples, timestamp_ns=monotonic("timestamp")), Early.KEEP
    )
    repeated = np.diff(arrays.ints(samples["timestamp_ns"]), prepend=-1) == 0
    samples = context.drop(samples, repeated, reasons.NO_INTERVAL)
    earlier, later = samples[:-1], context.drop(samples, np.arange(len(samples)) == 0, reasons.NO_INTERVAL)

    columns = {"seconds": arrays.from_numpy(np.diff(arrays.ints(samples["timestamp_ns"])) / 1e9)}
    reset = np.zeros(len(later), np.bool_)
    for name, stored in _NETDEV_COUNTERS.items():
        growth = np.diff(arrays.ints(samples[stored]))
        unknown = arrays.is_null(earlier[stored]) | arrays.is_null(later[stored])
        reset |= (growth < 0) & ~unknown
        columns[name] = arrays.from_numpy(growth.clip(min=0), unknown)
    for name in ("mac_tx_bytes", "mac_rx_bytes", "nic_tx_bytes", "nic_rx_bytes"):
        columns[f"{name}_per_s"] = arrays.divided(columns[name], columns["seconds"])
    batch = drop_before_start(context, arrays.with_columns(later, **columns, reset=reset), Early.DROP)
    context.flag(arrays.bools(batch["reset"]), reasons.COUNTER_RESET)
    yield batch


RECIPES = [
    plain(NIC, _counters("nic.db", "NicOriginalData")),
    plain(ROCE, _counters("roce.db", "RoceOriginalData")),
    plain(NIC_RATES, _rates("nicreceivesend_table.db", "NicReceiveSend")),
    plain(ROCE_RATES, _rates("rocereceivesend_table.db", "RoceReceiveSend")),
    Recipe(NETDEV, [_NETDEV_DATA], _netdev_rows),
]

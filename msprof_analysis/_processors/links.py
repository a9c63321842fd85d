"""Traffic between dies, chips and the host."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, previous_in_group
from .._sources.parser_table import Origin, ParserTable, Read, on_device, reading
from .._tables import reasons
from .._tables.links import CHIP_PA_LINKS, CHIP_PCIE, HCCS, PCIE, PCIE_STATISTICS, SIO, SIO_CHANNELS, UB
from .context import Context, Recipe
from .fields import MB, copied, fill, named, scaled
from .plain import plain, rows
from .times import Early, drop_before_start, monotonic, sampled, since_start

_PCIE_KINDS = {"posted": "p", "non_posted": "np", "completion": "cpl"}
_PCIE_FIELDS = {
    f"{way}_{kind}_{statistic}_bytes_per_s": scaled(f"{way}_{stored}_bandwidth_{statistic}", 1e6)
    for way in ("tx", "rx")
    for kind, stored in _PCIE_KINDS.items()
    for statistic in PCIE_STATISTICS
} | {f"tx_non_posted_latency_{s}_ns": copied(f"tx_np_latency_{s}", Read.REAL) for s in PCIE_STATISTICS}
_PCIE_DATA = ParserTable(
    Origin.DEVICE,
    "pcie.db",
    "PcieOriginalData",
    reading(
        ints="device_id", reals=" ".join(["timestamp", *(c for f in _PCIE_FIELDS.values() for c in f.reads)])
    ),
)


def _pcie_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in context.scan(_PCIE_DATA):
        consistent = arrays.floats(batch["tx_p_bandwidth_max"]) >= arrays.floats(batch["tx_p_bandwidth_min"])
        batch = context.drop(batch, ~consistent, reasons.INVALID_SAMPLE)
        yield drop_before_start(
            context, fill(context, batch, timestamp_ns=sampled("timestamp"), **_PCIE_FIELDS), Early.DROP
        )


_SIO_COLUMNS = {f"{way}_{name}_bytes_per_s": f"{name}_{way}" for way in ("rx", "tx") for name in SIO_CHANNELS}
_SIO_DATA = ParserTable(
    Origin.DEVICE,
    "sio.db",
    "Sio",
    reading(ints="acc_id", reals=" ".join(["timestamp", *_SIO_COLUMNS.values()])),
)
DIES = {0: "die 0", 1: "die 1"}
DIES_OF_950 = {0: "D-DIE0", 2: "U-DIE0", 3: "U-DIE1"}


def _advancing(dies: arrays.Ints, times: arrays.Floats) -> arrays.Mask:
    """Which rows are later than all earlier ones of their die."""
    advancing = np.zeros(len(dies), np.bool_)
    for die in np.unique(dies):
        own = times[dies == die]
        advancing[dies == die] = own > np.maximum.accumulate(np.append(-np.inf, own[:-1]))
    return advancing


def _sio_rows(context: Context) -> Iterator[pa.RecordBatch]:
    samples = drop_before_start(
        context, fill(context, context.load(_SIO_DATA), timestamp_ns=monotonic("timestamp")), Early.KEEP
    )
    advancing = _advancing(arrays.ints(samples["acc_id"]), arrays.floats(samples["timestamp"]))
    samples = context.drop(samples, ~advancing, reasons.NO_INTERVAL)
    times, previous = arrays.floats(samples["timestamp"]), previous_in_group(arrays.ints(samples["acc_id"]))
    samples = arrays.with_columns(samples, die_id=samples["acc_id"], seconds=(times - times[previous]) / 1e9)
    samples = drop_before_start(
        context, context.drop(samples, previous == NO_ROW, reasons.NO_INTERVAL), Early.DROP
    )
    rates = {
        name: arrays.divided(samples[stored], samples["seconds"]) for name, stored in _SIO_COLUMNS.items()
    }
    dies = DIES_OF_950 if context.folder.chip.is_950_generation else DIES
    yield fill(context, arrays.with_columns(samples, **rates), die=named("acc_id", dies))


RECIPES = [
    Recipe(PCIE, [_PCIE_DATA], _pcie_rows),
    plain(
        HCCS,
        rows(
            on_device("hccs.db", "HCCSEventsData"),
            timestamp_ns=sampled("timestamp"),
            tx_bytes_per_s=scaled("txthroughput", MB),
            rx_bytes_per_s=scaled("rxthroughput", MB),
        ),
    ),
    Recipe(SIO, [_SIO_DATA], _sio_rows),
    plain(
        CHIP_PA_LINKS,
        rows(
            on_device("chip_trans.db", "PaLinkInfo", may_be_absent=True),
            timestamp_ns=monotonic("sys_time"),
            link_id="pa_link_id",
            rx_traffic="pa_link_traffic_monit_rx",
            tx_traffic="pa_link_traffic_monit_tx",
        ),
    ),
    plain(
        CHIP_PCIE,
        *(
            rows(
                on_device("chip_trans.db", stored, may_be_absent=True),
                identity,
                timestamp_ns=monotonic("sys_time"),
                read_traffic="pcie_read_bandwidth",
                write_traffic="pcie_write_bandwidth",
            )
            for stored, identity in (("PcieInfo", "pcie_id"), ("PcieInfoV6", "die_id"))
        ),
    ),
    plain(
        UB,
        rows(
            on_device("ub.db", "UBBwData"),
            "device_id port_id rx_bytes rx_packets rx_errors rx_dropped"
            " tx_bytes tx_packets tx_errors tx_dropped",
            timestamp_ns=since_start("time_stamp"),
            rx_udma_bind="udma_rx_bind",
            tx_udma_bind="udma_tx_bind",
            rx_bytes_per_s=scaled("rx_port_band_width", MB),
            tx_bytes_per_s=scaled("tx_port_band_width", MB),
            rx_packets_per_s="rx_packet_rate",
            tx_packets_per_s="tx_packet_rate",
        ),
        early=Early.KEEP,
    ),
]

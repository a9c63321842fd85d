"""Samples of a device: its cores, memories, buses, links and ports."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._sources.parser_table import Read, reading
from ...._sources.unified_db import WRITER_KEY, in_db
from ...._tables.ascend950 import CCU_MISSIONS, DPU_TASKS
from ...._tables.bandwidth import ACC_PMU, DDR, HBM, LLC, QOS, SOC_BANDWIDTH
from ...._tables.cores import CORE_FREQUENCY, CORE_METRICS, CORE_SAMPLES
from ...._tables.links import HCCS, PCIE, PCIE_STATISTICS, SIO, SIO_CHANNELS, UB
from ...._tables.network import NETDEV, NIC, ROCE, WAYS
from ...context import Context
from ...db_fields import SAMPLE, SPAN, THREAD, imported, interned, texts
from ...fields import MB, Field, of_column, scaled
from ...links import DIES, DIES_OF_950
from ...metrics import metric


def _both_ways(layer: str = "", /, **stored: str) -> dict[str, str]:
    """`rx_bytes` from `rxBytes`; with a layer, `mac_rx_bytes` from `macRxByte`."""
    ways = {f"{layer}_{way}": layer + way.title() for way in WAYS} if layer else {way: way for way in WAYS}
    return {f"{ours}_{name}": theirs + end for ours, theirs in ways.items() for name, end in stored.items()}


def _rewritten(column: str, change: Callable[[str], str]) -> Field:
    return Field(
        {column: Read.INT},
        lambda context, batch: arrays.map_text(interned(column).compute(context, batch), change),
    )


def _is_converted(context: Context) -> bool:
    return WRITER_KEY in context.labels(in_db("META_DATA", texts="name"))["name"].to_pylist()


def _metric_value(context: Context, batch: pa.RecordBatch) -> pa.Array:
    """Times are in ns already, but msprof scales `total_time` twice."""
    names = texts(context, batch["metric"])
    factors = arrays.text_numbers(names, lambda name: 1 if name.endswith("_time") else metric(name).factor)
    values = arrays.floats(batch["value"]) * arrays.ints(factors, fill=1)
    if not context.once(_is_converted):
        values /= np.where(arrays.is_any(names, "total_time"), 1000, 1)
    return arrays.from_numpy(values, arrays.is_null(batch["value"]))


def _die_id(context: Context, batch: pa.RecordBatch) -> pa.Array:
    ids = {name: number for dies in (DIES, DIES_OF_950) for number, name in dies.items()}
    return arrays.text_numbers(texts(context, batch["name"]), ids.get)


def _link_speed(stored: pa.Array) -> pa.Array:
    return arrays.from_numpy(arrays.ints(stored) // MB, arrays.is_null(stored))


_CORE: dict[str, str | Field] = {"core_type": interned("coreType"), "core_id": "coreId"}
_PORT: dict[str, str | Field] = {
    **SAMPLE,
    "port_id": "funcId",
    "link_speed_mbit_per_s": of_column("bandwidth", Read.INT, _link_speed),
    **_both_ways(packets_per_s="PacketRate", bytes_per_s="ByteRate"),
    **_both_ways(packets="Packets", bytes="Bytes", errors="Errors", dropped="Dropped"),
}
_PCIE = {
    f"{way}_{kind}_{statistic}_bytes_per_s": way + stored + statistic.title()
    for way in WAYS
    for kind, stored in (("posted", "Post"), ("non_posted", "Nonpost"), ("completion", "Cpl"))
    for statistic in PCIE_STATISTICS
} | {f"tx_non_posted_latency_{s}_ns": f"txNonpostLatency{s.title()}" for s in PCIE_STATISTICS}

RECIPES = [
    imported(CORE_FREQUENCY, in_db("AICORE_FREQ"), **SAMPLE, frequency_mhz="freq", die_id="dieId"),
    imported(
        CORE_SAMPLES,
        in_db("SAMPLE_PMU_TIMELINE"),
        **SAMPLE,
        **_CORE,
        busy_cycles="totalCycle",
        frequency_mhz="freq",
        usage_percent="usage",
    ),
    imported(
        CORE_METRICS,
        in_db("SAMPLE_PMU_SUMMARY"),
        **_CORE,
        device_id="deviceId",
        metric=_rewritten("metric", lambda stored: metric(stored).column.name),
        value=Field(reading(ints="metric", reals="value"), _metric_value),
    ),
    imported(
        HBM,
        in_db("HBM"),
        **SAMPLE,
        hbm_id="hbmId",
        direction=interned("type"),
        bandwidth_bytes_per_s="bandwidth",
    ),
    imported(DDR, in_db("DDR"), **SAMPLE, read_bytes_per_s="read", write_bytes_per_s="write"),
    imported(
        LLC,
        in_db("LLC"),
        **SAMPLE,
        llc_id="llcId",
        direction=interned("mode"),
        hit_ratio=scaled("hitRate", 0.01),
        throughput_bytes_per_s="throughput",
    ),
    imported(
        ACC_PMU,
        in_db("ACC_PMU"),
        **SAMPLE,
        acc_id="accId",
        read_bandwidth_level="readBwLevel",
        write_bandwidth_level="writeBwLevel",
        read_outstanding_level="readOstLevel",
        write_outstanding_level="writeOstLevel",
    ),
    imported(
        SOC_BANDWIDTH,
        in_db("SOC_BANDWIDTH_LEVEL"),
        **SAMPLE,
        l2_buffer_level="l2BufferBwLevel",
        mata_level="mataBwLevel",
    ),
    imported(
        QOS,
        in_db("QOS"),
        **SAMPLE,
        series=_rewritten("eventName", lambda name: name.removeprefix("QoS ")),
        die_id="dieId",
        bandwidth_bytes_per_s="bandwidth",
    ),
    imported(PCIE, in_db("PCIE"), **SAMPLE, **_PCIE),
    imported(HCCS, in_db("HCCS"), **SAMPLE, **_both_ways(bytes_per_s="Throughput")),
    imported(
        SIO,
        in_db("SIO"),
        **SAMPLE,
        die_id=Field(reading(ints="name"), _die_id),
        die=interned("name"),
        **_both_ways(**{f"{channel}_bytes_per_s": channel.title() for channel in SIO_CHANNELS}),
    ),
    imported(UB, in_db("UB"), **SAMPLE, port_id="portId", **_both_ways(udma_bind="UdmaBind")),
    imported(NIC, in_db("NIC"), **_PORT),
    imported(ROCE, in_db("ROCE"), **_PORT),
    imported(
        NETDEV,
        in_db("NETDEV_STATS"),
        **SAMPLE,
        **_both_ways("mac", pfc_packets="PfcPkt", bytes="Byte", bytes_per_s="Bandwidth", bad_bytes="BadByte"),
        **_both_ways("roce", packets="Pkt", error_packets="ErrPkt", cnp_packets="CnpPkt"),
        **_both_ways("nic", bytes="Byte", bytes_per_s="Bandwidth"),
        roce_retried_packets="roceNewPktRty",
    ),
    imported(CCU_MISSIONS, in_db("CCU"), **SPAN, device_id="deviceId", kind=interned("name")),
    imported(
        DPU_TASKS,
        in_db("DPU_TASK"),
        **SPAN,
        dpu_device_id="dpuDeviceId",
        stream_id="streamId",
        task_id="taskId",
        name=interned("opName"),
        thread_id=THREAD,
    ),
]

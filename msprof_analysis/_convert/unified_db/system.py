"""Samples of a device: its cores, memories, buses, links and ports."""

import pyarrow as pa

from ..._base import arrays
from ..._processors.fields import MB
from ..._tables.ascend950 import CCU_MISSIONS, DPU_TASKS
from ..._tables.bandwidth import ACC_PMU, DDR, HBM, LLC, QOS, SOC_BANDWIDTH
from ..._tables.cores import CORE_FREQUENCY, CORE_METRICS, CORE_SAMPLES
from ..._tables.links import HCCS, PCIE, PCIE_STATISTICS, SIO, SIO_CHANNELS, UB
from ..._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from ..._tables.model import Table
from ..._tables.network import NETDEV, NIC, ROCE, WAYS
from .ascend950 import CCU, DPU_TASK
from .counters import stored_name, stored_unit
from .draft import Draft, Field, Fields
from .fields import DEVICE, global_tid, interned, or_else, scaled, unsigned, word

_TIME = "timestamp_ns"


def _metric_value(_: Draft, rows: pa.RecordBatch) -> arrays.Floats:
    return arrays.floats(rows["value"]) / arrays.ints(arrays.text_numbers(rows["metric"], stored_unit), 1)


def _module_id(draft: Draft, rows: pa.RecordBatch) -> pa.Array:
    """Versions of CANN name some codes differently, so the enum takes the names of this one."""
    pairs = pa.table([rows["module_id"], rows["module"].cast(pa.string())], ["id", "name"]).drop_null()
    for pair in pairs.group_by(["id", "name"]).aggregate([]).to_pylist():
        if pair["name"] != str(pair["id"]):
            draft.enums["ENUM_MODULE"].names[pair["id"]] = pair["name"]
    return rows["module_id"]


def _each(layer: str, /, **pairs: str) -> dict[str, Field]:
    """`macTxByte` from `mac_tx_bytes`, then the same for rx."""
    return {
        layer + way.title() + theirs: f"{layer}_{way}_{ours}"
        for way in ("tx", "rx")
        for theirs, ours in pairs.items()
    }


_SAMPLE: Fields = {"deviceId": DEVICE, "timestampNs": _TIME}
_CORE: Fields = {"coreId": "core_id", "coreType": interned("core_type")}
_DIE: Fields = {"dieId:N": or_else("die_id", -1)}
_PORT_COUNTERS = {"PacketRate:N": "packets_per_s", "ByteRate:N": "bytes_per_s"}
_PORT_COUNTERS |= {name.title(): name for name in ("packets", "bytes", "errors", "dropped")}
_PORT: Fields = {
    **_SAMPLE,
    "bandwidth": scaled("link_speed_mbit_per_s", MB),  # msprof takes the number for MB/s.
    **{way + theirs: f"{way}_{ours}" for way in WAYS for theirs, ours in _PORT_COUNTERS.items()},
    "funcId": "port_id",
}
_PCIE_SERIES = {
    "txPost": "tx_posted_{}_bytes_per_s",
    "txNonpost": "tx_non_posted_{}_bytes_per_s",
    "txCpl": "tx_completion_{}_bytes_per_s",
    "txNonpostLatency": "tx_non_posted_latency_{}_ns",
    "rxPost": "rx_posted_{}_bytes_per_s",
    "rxNonpost": "rx_non_posted_{}_bytes_per_s",
    "rxCpl": "rx_completion_{}_bytes_per_s",
}
_TRAFFIC = {"Byte": "bytes", "Bandwidth:N": "bytes_per_s"}
_NETDEV: Fields = {
    **_SAMPLE,
    **_each("mac", PfcPkt="pfc_packets"),
    **_each("mac", **_TRAFFIC),
    **_each("mac", BadByte="bad_bytes"),
    **_each("roce", Pkt="packets"),
    **_each("roce", ErrPkt="error_packets"),
    **_each("roce", CnpPkt="cnp_packets"),
    "roceNewPktRty": "roce_retried_packets",
    **_each("nic", **_TRAFFIC),
}

_TABLES: list[tuple[Table, str, Fields]] = []


def _declare(table: Table, name: str, *fields: Fields) -> None:
    _TABLES.append((table, name, {column: field for part in fields for column, field in part.items()}))


_ON_DEVICE: Fields = {"deviceId": DEVICE}
_declare(CORE_FREQUENCY, "AICORE_FREQ", _ON_DEVICE, {"timestampNs:N": _TIME, "freq": "frequency_mhz"}, _DIE)
_declare(
    CORE_SAMPLES,
    "SAMPLE_PMU_TIMELINE",
    _SAMPLE,
    {"totalCycle": "busy_cycles", "usage:N": "usage_percent", "freq:N": "frequency_mhz"},
    _CORE,
)
_declare(
    CORE_METRICS,
    "SAMPLE_PMU_SUMMARY",
    _ON_DEVICE,
    {"metric": interned("metric", spelled=stored_name), "value:N": _metric_value},
    _CORE,
)
_declare(
    NPU_MEMORY,
    "NPU_MEM",
    {"type": interned("scope"), "ddr:N": "ddr_bytes", "hbm:N": "hbm_bytes", "timestampNs": _TIME},
    _ON_DEVICE,
)
_declare(
    MODULE_MEMORY,
    "NPU_MODULE_MEM",
    {"moduleId": _module_id, "timestampNs": _TIME, "totalReserved:N": "reserved_bytes"},
    _ON_DEVICE,
)
_declare(
    OP_MEMORY,
    "NPU_OP_MEM",
    {"operatorName": interned("op_name"), "addr": unsigned("address"), "type": interned("event")},
    {"size": "size_bytes", "timestampNs": _TIME, "globalTid": global_tid},
    {"totalAllocate:N": "total_allocated_bytes", "totalReserve:N": "total_reserved_bytes"},
    {"component": word("GE"), "deviceId": DEVICE},
)
_declare(
    HBM,
    "HBM",
    _SAMPLE,
    {"bandwidth:N": "bandwidth_bytes_per_s", "hbmId": "hbm_id", "type": interned("direction")},
)
_declare(DDR, "DDR", _SAMPLE, {"read:N": "read_bytes_per_s", "write:N": "write_bytes_per_s"})
_declare(
    LLC,
    "LLC",
    {"deviceId": DEVICE, "llcId": "llc_id", "timestampNs": _TIME, "hitRate:R": scaled("hit_ratio", 100)},
    {"throughput": "throughput_bytes_per_s", "mode": interned("direction")},
)
_declare(
    ACC_PMU,
    "ACC_PMU",
    {"accId": "acc_id", "readBwLevel": "read_bandwidth_level", "writeBwLevel": "write_bandwidth_level"},
    {"readOstLevel": "read_outstanding_level", "writeOstLevel": "write_outstanding_level"},
    {"timestampNs:N": _TIME, "deviceId": DEVICE},
)
_declare(
    SOC_BANDWIDTH,
    "SOC_BANDWIDTH_LEVEL",
    {"l2BufferBwLevel": "l2_buffer_level", "mataBwLevel": "mata_level", "timestampNs:N": _TIME},
    _ON_DEVICE,
)
_declare(
    QOS,
    "QOS",
    {"deviceId": DEVICE, "eventName:N": interned("series", spelled="QoS {}".format)},
    {"bandwidth:N": "bandwidth_bytes_per_s", "timestampNs:N": _TIME},
    _DIE,
)
_declare(
    PCIE,
    "PCIE",
    _SAMPLE,
    {f"{name}{s.title()}:N": ours.format(s) for name, ours in _PCIE_SERIES.items() for s in PCIE_STATISTICS},
)
_declare(HCCS, "HCCS", _SAMPLE, {"txThroughput:N": "tx_bytes_per_s", "rxThroughput:N": "rx_bytes_per_s"})
_declare(
    SIO,
    "SIO",
    {"deviceId:N": DEVICE, "name:N": interned("die"), "timestampNs:N": _TIME},
    {f"{way}{name.title()}:N": f"{way}_{name}_bytes_per_s" for way in WAYS for name in SIO_CHANNELS},
)
_declare(
    UB,
    "UB",
    {"deviceId:N": DEVICE, "portId:N": "port_id", "timestampNs:N": _TIME},
    {f"{way}UdmaBind:N": f"{way}_udma_bind" for way in WAYS},
)
_declare(NIC, "NIC", _PORT)
_declare(ROCE, "ROCE", _PORT)
_declare(NETDEV, "NETDEV_STATS", _NETDEV)
_declare(CCU_MISSIONS, "CCU", CCU)
_declare(DPU_TASKS, "DPU_TASK", DPU_TASK)


def write_system(draft: Draft) -> None:
    for table, name, fields in _TABLES:
        draft.copy(table, name, fields)

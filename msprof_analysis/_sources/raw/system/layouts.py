"""The records of these streams. A field that is stored as it is has the name of its column."""

from ..layouts import LOG_MAGIC, device_stream, host_stream

_NO_MAGIC = b""
# Limits far beyond any real value, which random bytes hardly ever keep.
_TIME, _AMOUNT, _ID = 2**63 - 1, 2**50, 0xFFFF
_TRAFFIC = {"time": _TIME, "count": _AMOUNT, "event": _ID, "unit": _ID}


def _in_a_row(offset: int, size: int, names: str) -> dict[str, tuple[int, str]]:
    return {name: (offset + size * at, f"<u{size}") for at, name in enumerate(names.split())}


_PCIE_VALUES = " ".join(
    f"{stem}_{statistic}"
    for stem in (
        *("tx_p_bandwidth", "tx_np_bandwidth", "tx_cpl_bandwidth", "tx_np_latency"),
        *("rx_p_bandwidth", "rx_np_bandwidth", "rx_cpl_bandwidth"),
    )
    for statistic in ("min", "max", "avg")
)
_UB_VALUES = " ".join(
    f"{way}_{value}"
    for way in ("rx", "tx")
    for value in ("port_band_width", "packet_rate", "bytes", "packets", "errors", "dropped")
)
_QOS_CLASSES = _in_a_row(24, 4, " ".join(f"bw{number}" for number in range(1, 11)))
_SIO_RX, _SIO_TX = "req_rx rsp_rx snp_rx dat_rx", "req_tx rsp_tx snp_tx dat_tx"
_MEMORY_USE = {"event": (4, "<u4"), "ddr": (16, "<i8"), "hbm": (24, "<i8")}
_BANDWIDTH_1 = {"time": (0, "<i8"), "count": (8, "<u8"), "event": (16, "<u4"), "unit": (20, "<u4")}

# fmt: off
MARKERS = host_stream(
    "additional.msproftx", "markers", 256,
    **_in_a_row(24, 2, "kind segment"), **_in_a_row(36, 4, "pid tid category event"),
    payload_type=(52, "<i4"), payload_value=(56, "<i8"), start_time=(64, "<i8"), end_time=(72, "<i8"),
    mark_id=(80, "<i8"), domain=(88, "<u8"), message_type=(96, "<i4"), text=(100, "156u1"),
)
OP_MEMORY = host_stream(
    "additional.task_memory_info", "op_memory", 256,
    address=(24, "<u8"), size=(32, "<i8"), operator=(40, "<u8"), allocated=(48, "<i8"), reserved=(56, "<i8"),
    device=(64, "<u4"),
)
LOGICAL_STREAMS = host_stream(
    "additional.logic_stream_info", "logical_streams", 256,
    logical=(24, "<u4"), count=(28, "<u4"), physical=(32, "<56u4"),
)
MODEL_NAMES = host_stream("additional.graph_id_map", "models", 256, name=(24, "<u8"), model=(36, "<u4"))
FUSED_OPS = host_stream(
    "additional.fusion_op_info", "fused_ops", 256,
    name=(24, "<u8"), count=(32, "<u4"), sizes=(36, "<5i8"), originals=(76, "<8u8"),
)
COPIES = host_stream(
    "compact.memcpy_info", "memory_copies", 64, size=(24, "<i8"), most=(32, "<u8"), direction=(40, "<u2"),
)

# By the `version` of info.json. The process has its own file, with the same records as the device's.
NPU_MEMORY = {
    version: [
        device_stream(kind, "npu_memory", 32, _NO_MAGIC, time=time, **_MEMORY_USE)
        .within(time=_TIME, event=1, ddr=_AMOUNT, hbm=_AMOUNT)
        for kind in ("npu_mem", "npu_mem.app")
    ]
    for version, time in ((1, (0, "<u4")), (2, (8, "<i8")))
}
HBM = {
    1: device_stream("hbm", "hbm", 24, _NO_MAGIC, **_BANDWIDTH_1).within(**_TRAFFIC),
    2: device_stream(
        "hbm", "hbm", 32, _NO_MAGIC, **_in_a_row(8, 4, "event unit"), count=(16, "<u8"), time=(24, "<i8"),
    ).within(**_TRAFFIC),
}
LLC = {
    1: device_stream("llc", "llc", 24, _NO_MAGIC, **_BANDWIDTH_1).within(**_TRAFFIC),
    2: device_stream(
        "llc", "llc", 24, _NO_MAGIC, **_in_a_row(4, 4, "count event unit"), time=(16, "<i8"),
    ).within(**_TRAFFIC),
}

MODULE_MEMORY = device_stream(
    "npu_module_mem", "module_memory", 24, _NO_MAGIC,
    module_id=(0, "<u4"), syscnt=(8, "<i8"), total_size=(16, "<i8"),
).within(module_id=_ID, syscnt=_TIME)  # A size of -1 is one that the parser stores too.
DDR = device_stream(
    "ddr", "ddr", 20, _NO_MAGIC, **_in_a_row(0, 4, "time count event"), master=(16, "<u4"),
).within(event=_ID)
PCIE = device_stream(
    "pcie", "pcie", 96, _NO_MAGIC, timestamp=(0, "<u8"), **_in_a_row(12, 4, _PCIE_VALUES),
).within(timestamp=_TIME)
UB = device_stream(
    "ub", "ub", 128, _NO_MAGIC,
    port_id=(4, "<u2"), **_in_a_row(8, 8, f"time_stamp udma_rx_bind udma_tx_bind {_UB_VALUES}"),
).within(time_stamp=_TIME)
QOS = device_stream("qos", "qos", 64, _NO_MAGIC, count=(16, "<i8"), **_QOS_CLASSES).within(count=_TIME)

L2_CACHE = device_stream(
    "l2_cache", "l2_cache", 72, _NO_MAGIC, **_in_a_row(2, 2, "stream task"), counters=(8, "<8u8"),
).within(counters=_AMOUNT)
SOC_PMU = device_stream(
    "socpmu", "soc_pmu", 80, _NO_MAGIC, **_in_a_row(10, 2, "stream task kind"), counters=(16, "<8u8"),
)
SOC_PMU_950 = device_stream(
    "socpmu", "soc_pmu", 80, _NO_MAGIC,
    kind=(6, "<u2"), stream=(10, "<u2"), task=(12, "<u4"), counters=(16, "<8u8"),
)

SOC_SAMPLES = device_stream(
    "stars_soc_profile", "acc_pmu", 64, LOG_MAGIC, header=(0, "<u2"), count=(8, "<i8"), whole=(0, "V64"),
)
# What such a record holds depends on the function in its header.
SIO = {"acc_id": (18, "<u2"), **_in_a_row(32, 4, f"{_SIO_RX} {_SIO_TX}")}
ACC_PMU = {"acc_id": (18, "<u2"), **_in_a_row(32, 8, "write_bandwidth read_bandwidth write_ost read_ost")}
PA_LINK = {"link": (18, "u1"), **_in_a_row(32, 8, "pa_link_traffic_monit_rx pa_link_traffic_monit_tx")}
CHIP_PCIE = {"link": (18, "u1"), **_in_a_row(32, 8, "pcie_write_bandwidth pcie_read_bandwidth")}
SOC_LEVELS = {"levels": (32, "<u2")}
QOS_950 = _QOS_CLASSES
SIO_950 = _in_a_row(28, 4, _SIO_RX) | _in_a_row(48, 4, _SIO_TX)
CHIP_PCIE_950 = _in_a_row(16, 8, "pcie_write_bandwidth pcie_read_bandwidth")
LOW_POWER = {"data0_soft": (46, "<u2")}
# fmt: on

"""Traffic inside a device."""

from .model import DEVICE_ID, SAMPLE, Column, Evidence, Kind, table
from .workload import STREAM_ID, TASK_ID

_DIRECTION = Column("direction", Kind.TEXT, "`read` or `write`")
_BANDWIDTH = Column("bandwidth_bytes_per_s", Kind.FLOAT, "Bandwidth")
_HIT_RATIO = Column("hit_ratio", Kind.FLOAT, "Hit rate")

HBM = table(
    "hbm",
    "one sample of the bandwidth of one HBM stack in one direction",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("hbm_id", Kind.ID, "Stack"),
    _DIRECTION,
    _BANDWIDTH,
)

DDR = table(
    "ddr",
    "one sample of the DDR bandwidth",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("read_bytes_per_s", Kind.FLOAT, "Read"),
    Column("write_bytes_per_s", Kind.FLOAT, "Written"),
    Column("master_read_bytes_per_s", Kind.FLOAT, "Read by the bus master, if one was configured"),
    Column("master_write_bytes_per_s", Kind.FLOAT, "Written by the bus master, if one was configured"),
)

LLC = table(
    "llc",
    "one sample of one part of the last-level cache",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("llc_id", Kind.ID, "Part of the cache"),
    _DIRECTION,
    _HIT_RATIO,
    Column("throughput_bytes_per_s", Kind.FLOAT, "Throughput"),
    note="From raw files, an access counts as 64 bytes. Huawei's databases hold 64 times that throughput.",
)

ACC_PMU = table(
    "acc_pmu",
    "one sample of a DVPP or DSA accelerator",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("acc_id", Kind.ID, "Accelerator"),
    Column("read_bandwidth_level", Kind.INT, "Level of the read bandwidth"),
    Column("write_bandwidth_level", Kind.INT, "Level of the write bandwidth"),
    Column("read_outstanding_level", Kind.INT, "Level of the outstanding reads"),
    Column("write_outstanding_level", Kind.INT, "Level of the outstanding writes"),
)

SOC_BANDWIDTH = table(
    "soc_bandwidth",
    "one sample of the bandwidth levels of the chip",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("l2_buffer_level", Kind.INT, "Of the L2 buffer"),
    Column("mata_level", Kind.INT, "Of the MATA"),
    note="Huawei's parser swaps the two. From raw files they are right; from its databases, as stored.",
)

QOS = table(
    "qos",
    "one sample of the bandwidth of one QoS class",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("series", Kind.TEXT, "The class as it was configured, such as `3:SDMA`"),
    Column("die_id", Kind.ID, "Die, on the Ascend 950"),
    _BANDWIDTH,
)

L2_CACHE = table(
    "l2_cache",
    "the L2 cache rates of one task",
    Evidence.NONE,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    _HIT_RATIO,
    Column("victim_ratio", Kind.FLOAT, "Eviction rate"),
)

SOC_PMU = table(
    "soc_pmu",
    "the rates of one task in the counters of the chip",
    Evidence.NONE,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    _HIT_RATIO,
    Column("miss_ratio", Kind.FLOAT, "Miss rate"),
)

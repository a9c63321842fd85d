"""Device memory."""

from .model import DEVICE_ID, SAMPLE, THREAD_ID, Column, Evidence, Kind, table
from .workload import STREAM_ID, TASK_ID, TASK_KEY

NPU_MEMORY = table(
    "npu_memory",
    "one sample of the memory in use",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("scope", Kind.TEXT, "`app` for the profiled process, or `device` for all processes"),
    Column("ddr_bytes", Kind.INT, "In DDR"),
    Column("hbm_bytes", Kind.INT, "In HBM"),
    Column("total_bytes", Kind.INT, "In both"),
)

MODULE_MEMORY = table(
    "module_memory",
    "one sample of the memory that one software module holds",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("module_id", Kind.ID, "Code of the module"),
    Column("module", Kind.TEXT, "Such as `APP`, `HCCL` or `RUNTIME`"),
    Column("reserved_bytes", Kind.INT, "Null if the counter overflowed"),
)

OP_MEMORY = table(
    "op_memory",
    "one allocation or release by an operator of the graph engine",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("op_name", Kind.TEXT, "Operator"),
    Column("event", Kind.TEXT, "`allocate` or `release`"),
    Column("size_bytes", Kind.INT, "Size of the block; never negative"),
    Column("address", Kind.TEXT, "Of the block; an unsigned 64-bit number"),
    Column("total_allocated_bytes", Kind.INT, "Allocated from the pool"),
    Column("total_reserved_bytes", Kind.INT, "Reserved by the pool"),
    THREAD_ID,
)

MEMORY_COPIES = table(
    "memory_copies",
    "one submitted asynchronous copy task",
    Evidence.SYNTHETIC,
    *TASK_KEY,
    Column("size_bytes", Kind.INT, "Data copied; a large copy is split over several tasks"),
    Column("direction", Kind.TEXT, "Such as `host to device`"),
    note="Its times are in `tasks`, under the same ids. Huawei's Python parser records no ids.",
)

PAGE_FAULTS = table(
    "page_faults",
    "the page faults of one task",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    Column("op_name", Kind.TEXT, "Of the first launch with these ids, since no batch is recorded"),
    Column("fault_count", Kind.INT, "Page faults"),
)

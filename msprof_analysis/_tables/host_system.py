"""The load on the host."""

from .model import SPAN, THREAD_ID, Column, Evidence, Kind, table

HOST_CPU = table(
    "host_cpu",
    "the use of one host core in one interval",
    Evidence.SYNTHETIC,
    *SPAN,
    Column("cpu_id", Kind.ID, "Core; null in the row with the average of all"),
    Column("usage_percent", Kind.FLOAT, "Time in use"),
)

HOST_MEMORY = table(
    "host_memory",
    "the use of host memory in one interval",
    Evidence.SYNTHETIC,
    *SPAN,
    Column("usage_percent", Kind.FLOAT, "Memory of the process, of the host's"),
)

HOST_DISK = table(
    "host_disk",
    "the use of the host's disks in one interval",
    Evidence.SYNTHETIC,
    *SPAN,
    Column("usage_percent", Kind.FLOAT, "Use"),
    Column("read_bytes_per_s", Kind.FLOAT, "Read"),
    Column("write_bytes_per_s", Kind.FLOAT, "Written"),
)

HOST_NETWORK = table(
    "host_network",
    "the use of the host's network in one interval",
    Evidence.SYNTHETIC,
    *SPAN,
    Column("usage_percent", Kind.FLOAT, "Use"),
    Column("speed_bytes_per_s", Kind.FLOAT, "Traffic"),
)

OS_RUNTIME_CALLS = table(
    "os_runtime_calls",
    "one system or pthread call",
    Evidence.SYNTHETIC,
    Column("name", Kind.TEXT, "Function"),
    Column("process_name", Kind.TEXT, "Name of the calling process"),
    Column("pid", Kind.ID, "Host process"),
    THREAD_ID,
    *SPAN,
)

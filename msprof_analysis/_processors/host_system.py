"""The load on the host."""

from .._sources.parser_table import on_host
from .._tables.host_system import HOST_CPU, HOST_DISK, HOST_MEMORY, HOST_NETWORK, OS_RUNTIME_CALLS
from .fields import KB, Field, number_in, scaled
from .plain import Rows, plain, rows
from .times import monotonic


def _usage(database: str, name: str, **more: Field) -> Rows:
    span = {"start_ns": monotonic("start_time"), "end_ns": monotonic("end_time")}
    return rows(on_host(database, name), usage_percent="usage", **span, **more)


RECIPES = [
    plain(HOST_CPU, _usage("host_cpu_usage.db", "CpuUsage", cpu_id=number_in("cpu_no", "#"))),
    plain(HOST_MEMORY, _usage("host_mem_usage.db", "MemUsage")),
    plain(
        HOST_DISK,
        _usage(
            "host_disk_usage.db",
            "DiskUsage",
            read_bytes_per_s=scaled("disk_read", KB),
            write_bytes_per_s=scaled("disk_write", KB),
        ),
    ),
    plain(
        HOST_NETWORK, _usage("host_network_usage.db", "NetworkUsage", speed_bytes_per_s=scaled("speed", KB))
    ),
    plain(
        OS_RUNTIME_CALLS,
        rows(
            on_host("host_runtime_api.db", "Syscall"),
            name="runtime_api_name",
            process_name="runtime_comm",
            pid="runtime_pid",
            thread_id="runtime_tid",
            start_ns=monotonic(
                "runtime_trans_start"
            ),  # The plain start and end are on the sampler's own clock.
            end_ns=monotonic("runtime_trans_end"),
        ),
    ),
]

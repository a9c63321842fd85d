"""The tables of samples that are written as text, and of sample-based counters."""

from collections.abc import Callable
from functools import partial

from ..counters import is_task_based
from ..table import RawTable, on_chips
from ..workspace import Workspace
from . import core_metrics, core_samples, host_usage, links, os_calls

_WITH_NIC, _WITH_ROCE = on_chips(0, 1, 5, 7, 8, 11), on_chips(0, 1, 5)


def _sampling_on(*codes: int) -> Callable[[Workspace], bool]:
    return lambda raw: raw.folder.chip.code in codes and not is_task_based(raw)


TABLES = [
    RawTable("HCCSEventsData", (links.HCCS.kind,), links.hccs, on_chips(0, 1, 2, 3, 4, 5)),
    RawTable("NicOriginalData", (links.NIC.kind,), links.nic, _WITH_NIC),
    RawTable("NicReceiveSend", (links.NIC.kind,), links.nic_rates, _WITH_NIC),
    RawTable("RoceOriginalData", (links.ROCE.kind,), links.roce, _WITH_ROCE),
    RawTable("RoceReceiveSend", (links.ROCE.kind,), links.roce_rates, _WITH_ROCE),
    RawTable(
        "NetDevStatsOriginalData", (links.NETDEV.kind,), links.netdev, on_chips(0, 1, 2, 3, 4, 5, 7, 8, 11)
    ),
    RawTable("CpuUsage", (host_usage.CPU.kind,), host_usage.cpu),
    RawTable("MemUsage", (host_usage.MEMORY.kind,), host_usage.memory),
    RawTable("DiskUsage", (host_usage.DISK.kind,), host_usage.disk),
    RawTable("NetworkUsage", (host_usage.NETWORK.kind,), host_usage.network),
    RawTable("Syscall", (os_calls.SYSTEM.kind, os_calls.PTHREAD.kind), os_calls.calls),
    *(
        RawTable(name, kinds, partial(decode, is_vector=is_vector), applies, database=database)
        for name, decode in (
            ("AICoreOriginalData", core_samples.original_data),
            ("MetricSummary", core_metrics.metric_summary),
        )
        for database, is_vector in (("aicore.db", False), ("ai_vector_core.db", True))
        for kinds, applies in (
            ((core_samples.BOTH.kind,), _sampling_on(*core_samples.LAST_CUBE_CORE)),
            ((core_samples.CUBE.kind, core_samples.VECTOR.kind), _sampling_on(0, 1, 2, 3, 4)),
        )
    ),
]

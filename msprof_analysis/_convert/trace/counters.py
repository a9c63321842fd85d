"""The counter tracks, under their official names and in their official units.

Unlike in msprof's trace, `DDR` is in MB/s and the `LLC` hit rate in percent, as their labels say. `Acc PMU`,
`Stars Chip Trans`, `Ub` and the 950's `QoS` have a series for each accelerator, link, port or die, and
`NPU MEM` also has the framework's pools.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._base import arrays
from ..._base.groups import Groups, rows_by
from ..._tables import bandwidth, cores, framework, host_system, links, memory, network
from ..._tables.model import Table
from .model import (
    HostOrDevice,
    Series,
    all_rows,
)

_KB, _MB = 1024, 1024**2
_WAYS, _DIRECTIONS = ("Rx", "Tx"), ("Read", "Write")


class Counter(NamedTuple):
    process: str
    table: Table
    name: str
    """With a field for each column of `by`."""
    arg: str
    column: str
    unit: float = 1
    by: tuple[str, ...] = ()
    """The columns that tell the table's series apart."""


def _usage(process: str, table: Table) -> Counter:
    return Counter(process, table, process, "Usage(%)", "usage_percent")


def _rate(process: str, table: Table, name: str, way: str) -> Counter:
    return Counter(process, table, name, f"{way}(MB/s)", f"{way.lower()}_bytes_per_s", _MB)


def _traffic(way: str) -> str:
    return f"{way.lower()}_traffic"


ON_HOST = (
    Counter("CPU Usage", host_system.HOST_CPU, "CPU {}", "Usage(%)", "usage_percent", by=("cpu_id",)),
    _usage("Memory Usage", host_system.HOST_MEMORY),
    _usage("Network Usage", host_system.HOST_NETWORK),
    _usage("Disk Usage", host_system.HOST_DISK),
)

_STACK, _CACHE, _PCIE_LINK = ("hbm_id", "direction"), ("llc_id", "direction"), ("pcie_id", "die_id")
_TRANSFERS = "Stars Chip Trans"
ON_DEVICE = (
    Counter("AI Core Freq", cores.CORE_FREQUENCY, "AI Core Freq{}", "MHz", "frequency_mhz", by=("die_id",)),
    *(
        Counter("NPU MEM", memory.NPU_MEMORY, "{}/" + name, "KB", f"{kind}_bytes", _KB, ("scope",))
        for name, kind in (("DDR", "ddr"), ("HBM", "hbm"), ("Memory", "total"))
    ),
    *(
        Counter("NPU MEM", framework.FRAMEWORK_MEMORY, "{}/" + name, "KB", column, _KB, ("component",))
        for name, column in (("Allocated", "allocated_bytes"), ("Reserved", "reserved_bytes"))
    ),
    Counter("HBM", bandwidth.HBM, "HBM {}/{}", "{1}(MB/s)", "bandwidth_bytes_per_s", _MB, _STACK),
    *(_rate("DDR", bandwidth.DDR, f"DDR/{direction}", direction) for direction in _DIRECTIONS),
    Counter("LLC", bandwidth.LLC, "LLC {} {}/Hit Rate", "Hit Rate(%)", "hit_ratio", 0.01, _CACHE),
    Counter(
        "LLC",
        bandwidth.LLC,
        "LLC {} {}/Throughput",
        "Throughput(MB/s)",
        "throughput_bytes_per_s",
        _MB,
        _CACHE,
    ),
    Counter("QoS", bandwidth.QOS, "QoS {}{}", "value", "bandwidth_bytes_per_s", _MB, ("series", "die_id")),
    *(
        Counter("Stars Soc Info", bandwidth.SOC_BANDWIDTH, name, name, column)
        for name, column in (("L2 Buffer Bw Level", "l2_buffer_level"), ("Mata Bw Level", "mata_level"))
    ),
    *(
        Counter(
            "Acc PMU", bandwidth.ACC_PMU, f"{way}_{name}", "acc {}", f"{way}_{kind}_level", by=("acc_id",)
        )
        for name, kind in (("bandwidth", "bandwidth"), ("ost", "outstanding"))
        for way in ("read", "write")
    ),
    *(
        Counter(_TRANSFERS, links.CHIP_PA_LINKS, f"PA Link {way}", "link {}", _traffic(way), by=("link_id",))
        for way in _WAYS
    ),
    *(
        Counter(
            _TRANSFERS, links.CHIP_PCIE, f"PCIE {way} Bandwidth", "link{}{}", _traffic(way), by=_PCIE_LINK
        )
        for way in _DIRECTIONS
    ),
    *(
        Counter("Ub", links.UB, "Port {}", f"{way}(MB/s)", f"{way.lower()}_udma_bind", by=("port_id",))
        for way in _WAYS
    ),
    *(_rate("HCCS", links.HCCS, way, way) for way in _WAYS),
    *(
        Counter("PCIe", links.PCIE, f"PCIe_{name}", way, f"{way.lower()}_{kind}_avg_bytes_per_s", _MB)
        for name, kind in (("post", "posted"), ("nonpost", "non_posted"), ("cpl", "completion"))
        for way in _WAYS
    ),
    Counter("PCIe", links.PCIE, "PCIe_nonpost_latency", "Tx", "tx_non_posted_latency_avg_ns", 1000),
    *(
        Counter("SIO", links.SIO, f"{channel}_{way}", "{}", f"{way}_{channel}_bytes_per_s", _MB, ("die",))
        for channel in links.SIO_CHANNELS
        for way in network.WAYS
    ),
    *(
        Counter(process, table, "Port {}/" + way, f"{way} {arg}", f"{way.lower()}_{column}", by=("port_id",))
        for process, table in (("NIC", network.NIC_RATES), ("RoCE", network.ROCE_RATES))
        for way in _WAYS
        for arg, column in (
            ("Bandwidth Efficiency", "efficiency_ratio"),
            ("Packets", "packets_per_s"),
            ("Error Rate", "error_ratio"),
            ("Dropped Rate", "dropped_ratio"),
        )
    ),
)

_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "cpu_id": lambda cpu: "Avg" if cpu is None else cpu,
    "die_id": lambda die: "" if die is None else f" Die {die}",
    "pcie_id": lambda link: "" if link is None else f" {link}",
    "scope": lambda scope: {"app": "APP", "device": "Device"}.get(scope, "Unknown"),
    "direction": lambda direction: str(direction).title(),
}


def series_of(owner: HostOrDevice, counters: Iterable[Counter]) -> Iterator[Series]:
    for counter in counters:
        if owner.reader.has(counter.table):
            yield from _series(owner, counter)


def _series(owner: HostOrDevice, counter: Counter) -> Iterator[Series]:
    """With all samples, selected or not: the one before the selected time has the value at its start."""
    rows = all_rows(owner, counter.table, [counter.column, *counter.by])
    rows = arrays.filter(rows, np.isfinite(arrays.floats(rows[counter.column])))
    rows = arrays.sort_by(rows, rows.schema.names[0])
    instants, values = arrays.ints(rows[0]), arrays.floats(rows[counter.column]) / counter.unit
    for _, own in rows_by(Groups(rows, counter.by).of_row):
        fields = [_SPELLINGS.get(column, str)(rows[column][own[0]].as_py()) for column in counter.by]
        args = {counter.arg.format(*fields): arrays.from_numpy(values[own])}
        yield Series(counter.process, counter.name.format(*fields), instants[own], args)

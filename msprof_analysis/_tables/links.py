"""Traffic between dies, chips and the host."""

from .model import SAMPLE, Column, Evidence, Kind, table
from .network import PORT_COUNTERS, PORT_ID, WAYS

PCIE_STATISTICS = {"min": "Least", "max": "Most", "avg": "Mean"}
SIO_CHANNELS = {"req": "request", "rsp": "response", "snp": "snoop", "dat": "data"}

PCIE = table(
    "pcie",
    "one sample of the PCIe link",
    Evidence.SYNTHETIC,
    *SAMPLE,
    *(
        Column(f"{way}_{kind}_{statistic}_bytes_per_s", Kind.FLOAT, f"{word} bandwidth of {what} {verb}")
        for way, verb in WAYS.items()
        for kind, what in (
            ("posted", "posted requests"),
            ("non_posted", "non-posted requests"),
            ("completion", "completions"),
        )
        for statistic, word in PCIE_STATISTICS.items()
    ),
    *(
        Column(f"tx_non_posted_latency_{statistic}_ns", Kind.FLOAT, f"{word} latency of non-posted requests")
        for statistic, word in PCIE_STATISTICS.items()
    ),
)

HCCS = table(
    "hccs",
    "one sample of the HCCS links to other chips",
    Evidence.SYNTHETIC,
    *SAMPLE,
    *(Column(f"{way}_bytes_per_s", Kind.FLOAT, f"Data {verb}") for way, verb in WAYS.items()),
)

SIO = table(
    "sio",
    "the traffic of one die's link since its previous sample",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("die_id", Kind.ID, "Die"),
    Column("die", Kind.TEXT, "Its name"),
    *(
        Column(f"{way}_{channel}_bytes_per_s", Kind.FLOAT, f"Data {verb} on the {name} channel")
        for way, verb in WAYS.items()
        for channel, name in SIO_CHANNELS.items()
    ),
)

CHIP_PA_LINKS = table(
    "chip_pa_links",
    "one sample of the chip's transfers over one PA link",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("link_id", Kind.ID, "Link"),
    *(
        Column(f"{way}_traffic", Kind.FLOAT, f"Data {verb}; the unit is unknown")
        for way, verb in WAYS.items()
    ),
)

CHIP_PCIE = table(
    "chip_pcie",
    "one sample of the chip's transfers over PCIe",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("pcie_id", Kind.ID, "Link, before the Ascend 950"),
    Column("die_id", Kind.ID, "Die, on the Ascend 950"),
    Column("read_traffic", Kind.FLOAT, "Read bandwidth; the unit is unknown"),
    Column("write_traffic", Kind.FLOAT, "Write bandwidth; the unit is unknown"),
)

UB = table(
    "ub",
    "one sample of a Unified Bus port of the Ascend 950",
    Evidence.SYNTHETIC,
    *SAMPLE,
    PORT_ID,
    *(
        Column(f"{way}_udma_bind", Kind.FLOAT, f"UDMA data {verb}, as stored; officially labelled MB/s")
        for way, verb in WAYS.items()
    ),
    *PORT_COUNTERS,
    note="No official output has the columns after `tx_udma_bind`.",
)

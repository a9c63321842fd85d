"""The network ports of a device."""

from .model import SAMPLE, Column, Evidence, Kind, table

WAYS = {"rx": "received", "tx": "sent"}


def _both_ways(*columns: tuple[str, Kind, str]) -> tuple[Column, ...]:
    return tuple(
        Column(f"{way}_{name}", kind, meaning.format(verb))
        for way, verb in WAYS.items()
        for name, kind, meaning in columns
    )


PORT_ID = Column("port_id", Kind.ID, "Port")
_PACKET_RATE = ("packets_per_s", Kind.FLOAT, "Packets {}")
PORT_COUNTERS = _both_ways(
    _PACKET_RATE,
    ("bytes_per_s", Kind.FLOAT, "Data {}"),
    ("packets", Kind.INT, "Packets {} so far"),
    ("bytes", Kind.INT, "Data {} so far"),
    ("errors", Kind.INT, "Errors in packets {} so far"),
    ("dropped", Kind.INT, "Drops of packets {} so far"),
)
_COUNTERS = (*SAMPLE, PORT_ID, Column("link_speed_mbit_per_s", Kind.INT, "Speed of the link"), *PORT_COUNTERS)
_RATES = (
    *SAMPLE,
    PORT_ID,
    *_both_ways(
        ("efficiency_ratio", Kind.FLOAT, "Data {}, of what the link allows"),
        _PACKET_RATE,
        ("error_ratio", Kind.FLOAT, "Errors, of the packets {} so far"),
        ("dropped_ratio", Kind.FLOAT, "Drops, of the packets {} so far"),
    ),
)

NIC = table("nic", "one sample of the counters of a network port", Evidence.SYNTHETIC, *_COUNTERS)
ROCE = table("roce", "one sample of the counters of a RoCE port", Evidence.SYNTHETIC, *_COUNTERS)
NIC_RATES = table("nic_rates", "the parser's rates for one sample of `nic`", Evidence.SYNTHETIC, *_RATES)
ROCE_RATES = table("roce_rates", "the parser's rates for one sample of `roce`", Evidence.SYNTHETIC, *_RATES)

NETDEV = table(
    "netdev",
    "the network traffic of a device since its previous sample",
    Evidence.SYNTHETIC,
    *SAMPLE,
    *(
        Column(f"{layer}_{way}_{name}", kind, f"{what} {verb}, at the {label} layer")
        for layer, label, name, kind, what in (
            ("mac", "MAC", "pfc_packets", Kind.INT, "Flow control frames"),
            ("mac", "MAC", "bytes", Kind.INT, "Data"),
            ("mac", "MAC", "bytes_per_s", Kind.FLOAT, "Data"),
            ("mac", "MAC", "bad_bytes", Kind.INT, "Bad data"),
            ("roce", "RoCE", "packets", Kind.INT, "Packets"),
            ("roce", "RoCE", "error_packets", Kind.INT, "Bad packets"),
            ("roce", "RoCE", "cnp_packets", Kind.INT, "Congestion notices"),
            ("nic", "NIC", "bytes", Kind.INT, "Data"),
            ("nic", "NIC", "bytes_per_s", Kind.FLOAT, "Data"),
        )
        for way, verb in WAYS.items()
    ),
    Column("roce_retried_packets", Kind.INT, "Packets sent again, at the RoCE layer"),
)

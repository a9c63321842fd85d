"""Names and units of hardware counter metrics, which differ by chip and metric group."""

import re
from typing import NamedTuple

from .._tables.model import Column, Kind

# Pattern in the stored name, suffix here, factor, and meaning. The first that fits counts.
_UNITS = (
    ("_time", "_ns", 1000, "Time"),
    ("_bw", "_bytes_per_s", 2**30, "Bandwidth"),
    ("_datas", "_bytes", 2**10, "Data volume"),
)


class Metric(NamedTuple):
    column: Column
    factor: int


def metric(stored: str) -> Metric:
    # A unit in brackets is ignored: the parser labels microseconds as "total_time(ms)".
    bare = re.sub(r"\(.*\)$", "", stored.lower()).removesuffix("_extra")
    name = re.sub("[^a-z0-9]+", "_", bare).strip("_")
    for pattern, suffix, factor, meaning in _UNITS:
        if pattern in name:
            return Metric(Column(name + suffix, Kind.FLOAT, f"{meaning}, from the metric {name}"), factor)
    return Metric(Column(name, Kind.INT if name.endswith("_cycles") else Kind.FLOAT, f"The metric {name}"), 1)

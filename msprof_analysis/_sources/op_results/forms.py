"""What the headers of `OpBasicInfo.csv` and of the files with counters stand for."""

import re

from ..._tables.blocks import BLOCK_PMU
from ..._tables.workload import OPS
from ..csv_export import NULL_WORDS, Column, Form, Header, Holds

_NULL_WORDS = (*NULL_WORDS, "NA", "na", "nan", "-nan", "inf")  # An idle block divides by zero.
_UNITS = {
    "": ("", 1.0),
    "ns": ("_ns", 1.0),
    "us": ("_ns", 1e3),
    "ms": ("_ns", 1e6),
    "gb/s": ("_bytes_per_s", 2.0**30),
    "kb": ("_bytes", 2.0**10),
    "%": ("", 0.01),
}
# The names that `pmu` has for the same metrics of a whole run.
_RENAMED = {r"^(ai[cv])_time$": r"\1_total_time", r"^aic_cube_(time|(fp16_|int8_)?ratio)$": r"aic_mac_\1"}

BASIC_INFO = Form(
    "not the OpBasicInfo.csv of msprof op",
    OPS.name,
    {
        "op_name": Column(Holds.TEXT, "Op Name", is_required=True),
        "duration_ns": Column(Holds.DURATION, "Task Duration(us)", is_required=True),
        "core_type": Column(Holds.TEXT, "Op Type"),
        "block_num": Column(Holds.INTEGER, "Block Dim or Block Num"),
        "mix_block_num": Column(Holds.INTEGER, "Mix Block Dim or Mix Block Num"),
        "device_id": Column(Holds.INTEGER, "Device Id"),
        "pid": Column(Holds.INTEGER, "Pid"),
        "frequency_mhz": Column(Holds.REAL, "Current Freq"),
        "rated_frequency_mhz": Column(Holds.REAL, "Rated Freq"),
    },
    null_words=_NULL_WORDS,
)


def _unit(header: Header) -> str:
    return header.unit.partition(")")[0].strip()  # As in `(KB)(estimate)`.


def factor_of(header: Header) -> float:
    """From the unit in the header to that in its name."""
    return _UNITS[_unit(header)][1]


def _as_metric(header: Header) -> Header:
    name, unit = re.sub("[^a-z0-9]+", "_", header.label).strip("_"), _unit(header)
    is_metric = re.search("^ai[cv]_|_(datas|bw|rate|ratio)$", name) and unit in _UNITS
    if header.is_known or not is_metric or (not unit and name.endswith(("_time", "_bw", "_datas"))):
        return header
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return header.named(name + _UNITS[unit][0], Holds.INTEGER if name.endswith("_cycles") else Holds.REAL)


def _counters(**columns: Column) -> Form:
    return Form(
        "not a file of counters of msprof op",
        BLOCK_PMU.name,
        columns | {"sub_block_id": Column(Holds.TEXT, "sub_block_id")},
        name_others=lambda headers: list(map(_as_metric, headers)),
        null_words=_NULL_WORDS,
    )


COUNTERS = (
    _counters(block_id=Column(Holds.INTEGER, "block_id", is_required=True)),
    _counters(aic_total_cycles=Column(Holds.INTEGER, "aic_total_cycles", is_required=True)),
)
"""The second is that of chips that do not number their blocks."""

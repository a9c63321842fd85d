"""Names and units of hardware counter metrics, which differ by chip and metric group."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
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


def without_unknown_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Times need the number of blocks. Without it, as at level 0, the parser writes 0 beside the cycles."""
    columns = arrays.columns_of(batch)
    for side in ("aic_", "aiv_", ""):
        if {total := f"{side}total_time_ns", cycles := f"{side}total_cycles"} <= columns.keys():
            unknown = (arrays.floats(batch[total]) == 0) & (arrays.floats(batch[cycles]) > 0)
            times = [name for name in columns if name.startswith(side) and name.endswith("_time_ns")]
            columns |= {name: arrays.null_where(columns[name], unknown) for name in times}
    return arrays.batch_of(**columns)


def with_zero_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The reverse, for the official formats: 0 wherever the cycles or the ratio behind a time are known."""
    columns = arrays.columns_of(batch)
    for name, times in columns.items():
        basis = name.replace("total_time_ns", "total_cycles").replace("_time_ns", "_ratio")
        if basis != name and basis in columns and times.null_count:
            missing = arrays.is_null(times)
            values = np.where(missing, 0, arrays.floats(times))
            columns[name] = arrays.from_numpy(values, missing & arrays.is_null(batch[basis]))
    return arrays.batch_of(**columns)

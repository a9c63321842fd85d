"""The hardware counters of kernels, where they can be true."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, ints
from .._base.index import NO_ROW
from .._tables.workload import PMU
from .launches import EXECUTION_KEY, same_executions
from .reader import Reader

_CORE_TIMES = ("aic_total_time_ns", "aiv_total_time_ns", "total_time_ns")
# A core's time is estimated from its blocks, so it can exceed the duration a little.
_FACTOR, _SLACK_NS = 3, 5_000


def counter_rows(reader: Reader, device_id: int, kernels: pa.RecordBatch) -> tuple[Ints, int]:
    """For each kernel its row among the device's counters; and how many have impossible ones."""
    if not reader.has(PMU):
        return np.full(len(kernels), NO_ROW), 0
    times = [name for name in _CORE_TIMES if name in reader.as_stored(PMU).schema.names]
    counters = reader.read(PMU, [*EXECUTION_KEY, *times], device_id)
    rows = same_executions(kernels, counters)
    longest = np.fmax.reduce([np.zeros(len(counters)), *(arrays.floats(counters[name]) for name in times)])
    is_impossible = np.append(longest, 0)[rows] > _FACTOR * ints(kernels["duration_ns"]) + _SLACK_NS
    return np.where(is_impossible, NO_ROW, rows), int(is_impossible.sum())

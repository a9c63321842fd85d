"""The launches of which nothing came back, in a source that keeps no record of them."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints
from .._base.intervals import Intervals


def lost_launches(calls: pa.RecordBatch, names: pa.Array, answered: Ints) -> int:
    """`answered` has the connection ids of all tasks and collectives."""
    connections = ints(calls["connection_id"])
    is_lost = arrays.is_any(names, "launch") & (connections != MISSING) & ~np.isin(connections, answered)
    starts = ints(calls["start_ns"])[is_lost]
    # A graph's kernels are submitted once, when it is loaded, and need not run at all.
    loads = Intervals.of(*arrays.span(arrays.filter(calls, arrays.is_any(names, "ModelLoad"))))
    return int((~loads.overlaps(starts, starts + 1)).sum())

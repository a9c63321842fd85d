"""The events of PyTorch's memory pools, with the columns of the newest layout."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._tables import reasons
from . import layouts
from .files import Files

_CPU, _WORKSPACE = 0, 1
_EVENTS = {0: "allocate", 1: "release", 2: "active_release"}


def pool_events(files: Files) -> pa.RecordBatch:
    """In order of time."""
    rows = files.read(layouts.MEMORY).rows
    on_cpu = arrays.ints(rows["device_type"]) == _CPU
    files.lose(layouts.MEMORY, reasons.HOST_MEMORY, int(on_cpu.sum()))
    rows = arrays.sort_by(arrays.filter(rows, ~on_cpu), "time")
    unknown, sizes = pa.nulls(len(rows), pa.int64()), arrays.ints(rows["size"])
    stored = {"event": arrays.from_numpy((sizes < 0).astype(np.int64))} | arrays.columns_of(rows)
    is_workspace = arrays.ints(stored.get("component", unknown)) == _WORKSPACE
    return arrays.batch_of(
        timestamp_ns=files.clock.epoch_ns(arrays.ints(rows["time"])),
        device_id=rows["device"],
        thread_id=rows["thread"],
        component=arrays.text(arrays.strings(["PTA", "WORKSPACE"]), arrays.from_numpy(is_workspace * 1)),
        event=arrays.number_names(stored["event"], _EVENTS.get),
        is_external=arrays.ints(stored.get("allocator", unknown), fill=0),
        address=rows["address"],
        size_bytes=sizes,
        allocated_bytes=rows["allocated"],
        reserved_bytes=rows["reserved"],
        active_bytes=stored.get("active", unknown),
        stream=stored.get("stream", unknown),
    )

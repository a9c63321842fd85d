"""What the host was doing, by the names of CANN's calls and of PyTorch's operators."""

import pyarrow as pa

from .._base import arrays
from .._base.arrays import matches, span
from .._base.intervals import Intervals
from .._tables.framework import GARBAGE_COLLECTIONS
from .._view import FETCHES, Device

SYNCS = "^aclrtSynchronize(Stream|Device|Event)|^(Stream|Device|Event)Synchronize"
ALLOCATIONS = "^aclrt(Malloc|Free|MapMem|UnmapMem)|^aclMallocMemInner"
ACLOP = "^aclopCompileAndExecute"
_COLUMNS = ["name", "thread_id", "start_ns", "end_ns"]


def calls_named(device: Device, pattern: str) -> pa.RecordBatch:
    """All calls and operators whose names hold the regular expression, in order of their start."""
    sources = (device.reader.calls, device.reader.operators)
    found = (arrays.filter(own.select(_COLUMNS), matches(own["name"], pattern)) for own in sources)
    return arrays.sort_by(arrays.concat(found), "start_ns")


def garbage_collections(device: Device) -> pa.RecordBatch:
    return arrays.sort_by(device.reader.read(GARBAGE_COLLECTIONS, _COLUMNS[1:]), "start_ns")


def stalls(device: Device) -> Intervals:
    """When the host was held up by something other than running operators."""
    calls = calls_named(device, f"{ALLOCATIONS}|{ACLOP}|{FETCHES}")
    return Intervals.of(*span(calls)) | Intervals.of(*span(garbage_collections(device)))

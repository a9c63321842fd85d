"""`memory_record.csv`, `operator_memory.csv` and `npu_module_mem.csv`, in torch_npu's units."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.progress import Warn
from ..._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from ..._tables.memory import NPU_MEMORY
from ..._view import Profile
from ..csv_files import cells, memory
from ..csv_files.sheet import Field, Sheet

_TOTALS = ("allocated", "reserved", "active")
_megabytes = cells.or_empty(partial(cells.exact, unit=2**20))
_text, _instant = cells.or_empty(cells.text), cells.or_empty(cells.instant)
_PLACE = (Field("Stream Ptr", "stream_address", _text), Field("Device Type", "device_id", cells.device_name))


def memory_record(profile: Profile, warn: Warn) -> Sheet:
    """The samples of the whole process, and then the pools."""
    fields = [
        Field("Component", "component", _text),
        Field("Timestamp(us)", "timestamp_ns", _instant),
        *(Field(f"Total {total.title()}(MB)", f"{total}_bytes", _megabytes) for total in _TOTALS),
        *_PLACE,
    ]
    samples = profile.read(NPU_MEMORY, "device_id timestamp_ns scope total_bytes")
    samples = arrays.filter(samples, arrays.is_any(samples["scope"], "app"))
    samples = arrays.with_columns(
        samples,
        component=arrays.repeated("APP", len(samples)),
        reserved_bytes=samples["total_bytes"],
        stream_address=pa.nulls(len(samples), arrays.TEXT),
        **dict.fromkeys(["allocated_bytes", "active_bytes"], arrays.repeated(None, len(samples))),
    )
    return Sheet(fields, [samples, profile.read(FRAMEWORK_MEMORY, [field.column for field in fields])])


def operator_memory(profile: Profile, warn: Warn) -> Sheet:
    duration = cells.or_empty(cells.SHORTEST.of_ns)
    fields = [
        Field("Name", "op_name", _text),
        Field("Size(KB)", "size_bytes", cells.or_empty(partial(cells.exact, unit=2**10))),
        Field("Allocation Time(us)", "allocation_ns", _instant),
        Field("Release Time(us)", "release_ns", _instant),
        Field("Active Release Time(us)", "active_release_ns", _instant),
        Field("Duration(us)", "held_ns", duration),
        Field("Active Duration(us)", "active_ns", duration),
        *(
            Field(f"{event.title()} Total {total.title()}(MB)", f"{event}_total_{total}_bytes", _megabytes)
            for event in ("allocation", "release")
            for total in _TOTALS
        ),
        *_PLACE,
    ]
    return Sheet(fields, map(_with_durations, profile.scan(FRAMEWORK_ALLOCATIONS)))


def _with_durations(blocks: pa.RecordBatch) -> pa.RecordBatch:
    return arrays.with_columns(
        blocks,
        held_ns=pc.subtract(blocks["release_ns"], blocks["allocation_ns"]),
        active_ns=pc.subtract(blocks["active_release_ns"], blocks["allocation_ns"]),
    )


def npu_module_mem(profile: Profile, warn: Warn) -> Sheet:
    fields, batches = memory.npu_module_mem(profile, warn)
    reserved = Field("Total Reserved(MB)", "reserved_bytes", _megabytes)
    return Sheet([reserved if own.column == reserved.column else own for own in fields], batches)

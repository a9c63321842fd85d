"""The CSV files of memory. PyTorch writes MB where msprof writes KB."""

from ..._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from ..._tables.memory import MODULE_MEMORY, NPU_MEMORY
from ..csv_export import Column, Form, Holds
from .store import DEVICE, DEVICE_ID, TextStore

_PLACE = {"device_id": DEVICE_ID, "device": DEVICE}
_SAMPLE = {**_PLACE, "timestamp_ns": Column(Holds.INSTANT, "Timestamp(us)", is_required=True)}
_COMPONENT = Column(Holds.TEXT, "Component", is_required=True)
_RESERVED = Column(Holds.SIZE, "Total Reserved(MB)", is_required=True)
_STREAM = Column(Holds.INTEGER, "Stream Ptr")


class MemoryRecordStore(TextStore):
    form = Form(
        "not a memory_record file",
        FRAMEWORK_MEMORY.name,
        {
            **_SAMPLE,
            "component": _COMPONENT,
            "allocated_bytes": Column(Holds.SIZE, "Total Allocated(MB)"),
            "reserved_bytes": _RESERVED,
            "active_bytes": Column(Holds.SIZE, "Total Active(MB)"),
            "stream_address": _STREAM,
        },
    )


class AllocationStore(TextStore):
    form = Form(
        "not an operator_memory file",
        FRAMEWORK_ALLOCATIONS.name,
        {
            **_PLACE,
            "op_name": Column(Holds.TEXT, "Name", is_required=True),
            "size_bytes": Column(Holds.SIZE, "Size(KB)", is_required=True),
            "allocation_ns": Column(Holds.INSTANT, "Allocation Time(us)"),
            "release_ns": Column(Holds.INSTANT, "Release Time(us)"),
            "active_release_ns": Column(Holds.INSTANT, "Active Release Time(us)"),
            "held_ns": Column(Holds.DURATION, "Duration(us)"),
            **{
                f"{event}_total_{total}_bytes": Column(Holds.SIZE, f"{event} Total {total}(MB)")
                for event in ("allocation", "release")
                for total in ("allocated", "reserved", "active")
            },
            "stream_address": _STREAM,
        },
        ignored="Active Duration",
    )


class ModuleMemoryStore(TextStore):
    form = Form(
        "not an npu_module_mem file",
        MODULE_MEMORY.name,
        {**_SAMPLE, "module": _COMPONENT, "reserved_bytes": _RESERVED},
    )


class DeviceMemoryStore(TextStore):
    form = Form(
        "not an npu_mem file",
        NPU_MEMORY.name,
        {
            **_SAMPLE,
            "scope": Column(Holds.TEXT, "event", is_required=True),
            "ddr_bytes": Column(Holds.SIZE, "ddr(KB)"),
            "hbm_bytes": Column(Holds.SIZE, "hbm(KB)"),
            "total_bytes": Column(Holds.SIZE, "memory(KB)", is_required=True),
        },
    )

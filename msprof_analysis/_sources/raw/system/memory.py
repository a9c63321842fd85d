"""How much memory the device, its modules and the graph engine's operators hold."""

import pyarrow as pa

from ...._base import arrays
from ..columns import concat, named
from ..slices import read
from ..table import RawTable
from ..unmarked import read_unmarked
from ..workspace import Workspace
from . import layouts
from .plain import copied, on_chips_but
from .records import layout_version
from .values import decimal_text, unwrapped


def _npu_memory(raw: Workspace) -> pa.RecordBatch:
    """Times stay offsets, as older parsers store them. Epoch times would lose 256 ns in a double."""
    files = [read_unmarked(raw, stream) for stream in layouts.NPU_MEMORY[layout_version(raw)]]
    samples = concat(own.plus(time=unwrapped(own.time)) for own in files)
    return arrays.batch_of(
        event=samples.event,
        timestamp=samples.time,
        ddr=samples.ddr,
        hbm=samples.hbm,
        memory=samples.ddr + samples.hbm,
    )


def _op_memory(raw: Workspace) -> pa.RecordBatch:
    events = read(raw, layouts.OP_MEMORY)
    return arrays.batch_of(
        operator=decimal_text(events.operator),
        addr=decimal_text(events.address),
        size=events.size,
        timestamp=events.time,
        thread_id=events.thread,
        total_allocate_memory=events.allocated,
        total_reserve_memory=events.reserved,
        device_type=named(events.device, "NPU:{}".format),
    )


TABLES = [
    RawTable("NpuMem", tuple(own.kind for own in layouts.NPU_MEMORY[1]), _npu_memory, on_chips_but(2)),
    copied("NpuModuleMem", layouts.MODULE_MEMORY, on_chips_but(0)),
    RawTable("NpuOpMemRaw", (layouts.OP_MEMORY.kind,), _op_memory),
]

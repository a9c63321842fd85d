"""Device memory: how much is held, by whom, and what is copied.

The official tool cuts the task ids of copies to 16 bits, fails on copies without ids, and prints an
overflowed counter of a module as 1.8e16 KB. Here ids are whole or null, and such a counter is null.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.lookup import Lookup
from .._sources.parser_table import Read, on_device, on_host, reading
from .._tables.memory import MEMORY_COPIES, MODULE_MEMORY, NPU_MEMORY, OP_MEMORY, PAGE_FAULTS
from .context import Context
from .fields import Field, named, non_negative, number_in, of_column, reworded
from .hashes import unhashed
from .kernels import TASK_INFO, of_device
from .plain import plain, rows
from .tasks import by_key, key_of
from .times import epoch_or, host_counter, since_start

# Each run of names counts up from its key.
_MODULE_RUNS = {
    0: "SLOG IDEDD SCC HCCL FMK CCU DVPP RUNTIME CCE HDC DRV NET",
    22: "DEVMM KERNEL LIBMEDIA CCECPU",
    27: "ROS HCCP ROCE TEFUSION PROFILING DP APP TS TSDUMP AICPU LP TDT FE MD MB ME IMU IMP GE",
    47: "CAMERA ASCENDCL TEEOS ISP SIS HSM DSS PROCMGR BBOX AIVECTOR TBE FV",
    60: "TUNE HSS FFTS OP UDF HICAID TSYNC AUDIO TPRT ASCENDCKERNEL ASYS ATRACE RTC SYSMONITOR AMP ADETECT"
    " MBUFF CUSTOM",
}
MODULES = {code: name for first, run in _MODULE_RUNS.items() for code, name in enumerate(run.split(), first)}
COPY_DIRECTIONS = {
    0: "host to host",
    1: "host to device",
    2: "device to host",
    3: "device to device",
    4: "managed memory",
    5: "addr device to device",
    6: "host to device ex",
    7: "device to host ex",
    65535: "other",
}


def _event(sizes: pa.Array) -> pa.Array:
    is_release = arrays.from_numpy((arrays.ints(sizes) < 0).astype(np.int32), arrays.is_null(sizes))
    return arrays.text(arrays.strings(["allocate", "release"]), is_release)


def _magnitude(sizes: pa.Array) -> pa.Array:
    return arrays.from_numpy(np.abs(arrays.ints(sizes)), arrays.is_null(sizes))


_SHORT_KEY = ("stream_id", "task_id")


def _op_names(context: Context) -> Lookup:
    described = of_device(TASK_INFO.only(*_SHORT_KEY, "op_name"), context)
    return context.labels_as(partial(by_key, _SHORT_KEY), described)


def _first_op_name(context: Context, batch: pa.RecordBatch) -> pa.Array:
    names = context.once(_op_names)
    return names.values(names.index.first(key_of(batch, _SHORT_KEY)))["op_name"]


RECIPES = [
    plain(
        NPU_MEMORY,
        rows(
            on_device("npu_mem.db", "NpuMem"),
            timestamp_ns=epoch_or(since_start("timestamp")),
            scope=reworded("event", {"0": "app", "1": "device"}),
            ddr_bytes="ddr",
            hbm_bytes="hbm",
            total_bytes="memory",
        ),
    ),
    plain(
        MODULE_MEMORY,
        rows(
            on_device("npu_module_mem.db", "NpuModuleMem"),
            "module_id",
            timestamp_ns=host_counter("syscnt"),  # The host's, although the table lies with the device.
            module=named("module_id", MODULES),
            reserved_bytes=non_negative("total_size"),
        ),
    ),
    plain(
        OP_MEMORY,
        rows(
            on_host("task_memory.db", "NpuOpMemRaw"),
            "thread_id",
            device_id=number_in("device_type", ".*:#"),
            timestamp_ns=host_counter("timestamp"),
            op_name=unhashed("operator"),
            event=of_column("size", Read.INT, _event),
            size_bytes=of_column("size", Read.INT, _magnitude),
            address="addr",
            total_allocated_bytes="total_allocate_memory",
            total_reserved_bytes="total_reserve_memory",
        ),
    ),
    plain(
        MEMORY_COPIES,
        rows(
            on_host("runtime.db", "MemcpyInfo", may_be_absent=True),
            "device_id stream_id task_id context_id batch_id",
            size_bytes=non_negative("data_size"),
            direction=named("memcpy_direction", COPY_DIRECTIONS),
        ).lacking("device_id stream_id task_id context_id batch_id"),
    ),
    plain(
        PAGE_FAULTS,
        rows(
            on_device("soc_pmu.db", "PageFault", may_be_absent=True),
            "stream_id task_id",
            op_name=Field(reading(ints="stream_id task_id"), _first_op_name),
            fault_count=number_in("event_lists", " *#"),
        ),
    ),
]

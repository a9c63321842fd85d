"""The host: its calls, its markers and its load."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._sources.parser_table import Read, reading
from ...._sources.unified_db import in_db
from ...._tables.host_system import HOST_CPU, HOST_DISK, HOST_MEMORY, HOST_NETWORK, OS_RUNTIME_CALLS
from ...._tables.markers import MARKERS
from ...._tables.workload import API_CALLS
from ...context import Context
from ...db_fields import PID, SPAN, THREAD, enum, imported, int_unless, interned, texts
from ...fields import Field, of_column
from ...markers import FIRST_MARK_CONNECTION

# At the levels node, model and runtime, the name of a call is its type.
_LEVELS_NAMED_BY_TYPE = (10000, 15000, 5000)
# The db keeps only the start of each interval.
_USAGE = {"start_ns": "timestampNs", "end_ns": "timestampNs", "usage_percent": "usage"}


def _call_name(context: Context, calls: pa.RecordBatch) -> pa.Array:
    name = interned("name").compute(context, calls)
    return arrays.null_where(name, arrays.is_any(name, "0"))


def _call_type(context: Context, calls: pa.RecordBatch) -> pa.Array:
    unknown = ~np.isin(arrays.ints(calls["type"]), _LEVELS_NAMED_BY_TYPE)
    return arrays.null_where(texts(context, calls["name"]), unknown)


def _mark_ids(connection_ids: pa.Array) -> pa.Array:
    ids = arrays.ints(connection_ids) - FIRST_MARK_CONNECTION
    return arrays.from_numpy(ids, missing=ids < 0)


MARK_ID = of_column("connectionId", Read.INT, _mark_ids)

RECIPES = [
    imported(
        API_CALLS,
        in_db("CANN_API"),
        **SPAN,
        name=Field(reading(ints="name"), _call_name),
        level=enum("type", "ENUM_API_TYPE", {"hccl": "communication"}),
        call_type=Field(reading(ints="name type"), _call_type),
        thread_id=THREAD,
        connection_id="connectionId",
    ),
    imported(
        MARKERS,
        in_db("MSTX_EVENTS"),
        **SPAN,
        message=interned("message"),
        domain=interned("domainId"),
        event_type=enum("eventType", "ENUM_MSTX_EVENT_TYPE"),
        pid=PID,
        thread_id=THREAD,
        mark_id=MARK_ID,
        connection_id=int_unless("connectionId", FIRST_MARK_CONNECTION - 1),
        category="category",
    ),
    imported(HOST_CPU, in_db("CPU_USAGE"), **_USAGE, cpu_id="cpuId"),
    imported(HOST_MEMORY, in_db("HOST_MEM_USAGE"), **_USAGE),
    imported(
        HOST_DISK,
        in_db("HOST_DISK_USAGE"),
        **_USAGE,
        read_bytes_per_s="readRate",
        write_bytes_per_s="writeRate",
    ),
    imported(HOST_NETWORK, in_db("HOST_NETWORK_USAGE"), **_USAGE, speed_bytes_per_s="speed"),
    imported(OS_RUNTIME_CALLS, in_db("OSRT_API"), **SPAN, name=interned("name"), pid=PID, thread_id=THREAD),
]

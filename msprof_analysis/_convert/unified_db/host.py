"""The host: its calls, its markers and its load."""

import numpy as np

from ..._base import arrays
from ..._processors.markers import FIRST_MARK_CONNECTION
from ..._tables.conform import UNSET_U32
from ..._tables.host_system import HOST_CPU, HOST_DISK, HOST_MEMORY, HOST_NETWORK, OS_RUNTIME_CALLS
from ..._tables.markers import MARKERS
from ..._tables.workload import API_CALLS
from .draft import Draft, Fields
from .fields import SPAN, constant, enum, global_tid, interned, or_else

_CALL: Fields = {
    **SPAN,
    "type": enum("level", "ENUM_API_TYPE"),
    "globalTid": global_tid,
    "connectionId:key": "connection_id",
    "name": interned("name"),
}
_MARKER: Fields = {
    **SPAN,
    "eventType": enum("event_type", "ENUM_MSTX_EVENT_TYPE"),
    "rangeId": constant(UNSET_U32),
    "category": or_else("category", UNSET_U32),
    "message": interned("message"),
    "globalTid": global_tid,
    "endGlobalTid": global_tid,
    "domainId": interned("domain", none=""),
    "connectionId": or_else("connection_id", FIRST_MARK_CONNECTION - 1),
}
_OS_CALL: Fields = {
    "name:N": interned("name"),
    "globalTid:N": global_tid,
    "startNs:N": "start_ns",
    "endNs:N": "end_ns",
}
_TIME, _USAGE = {"timestampNs:N": "start_ns"}, {"usage:N": "usage_percent"}
_DISK_RATES = {"readRate:N": "read_bytes_per_s", "writeRate:N": "write_bytes_per_s"}


def write_host(draft: Draft) -> None:
    _write_calls(draft)
    draft.copy(MARKERS, "MSTX_EVENTS", _MARKER)
    draft.copy(OS_RUNTIME_CALLS, "OSRT_API", _OS_CALL)
    draft.copy(HOST_MEMORY, "HOST_MEM_USAGE", _TIME | _USAGE)
    draft.copy(HOST_DISK, "HOST_DISK_USAGE", _TIME | _DISK_RATES | _USAGE)
    draft.copy(HOST_NETWORK, "HOST_NETWORK_USAGE", _TIME | _USAGE | {"speed:N": "speed_bytes_per_s"})
    for batch in draft.scan(HOST_CPU):
        cores = arrays.filter(batch, ~arrays.is_null(batch["cpu_id"]))  # The average has no place.
        draft.write("CPU_USAGE", _TIME | {"cpuId:N": "cpu_id"} | _USAGE, cores)


def _write_calls(draft: Draft) -> None:
    ids = _unique_connection_ids(draft)
    for calls in draft.scan(API_CALLS):
        draft.write(
            "CANN_API", _CALL, arrays.with_columns(calls, connection_id=ids[arrays.ints(calls["row"])])
        )


def _unique_connection_ids(draft: Draft) -> arrays.Ints:
    """The id is the key of CANN_API. A call without one of its own gets one that links to nothing."""
    ids = arrays.ints(draft.profile.read(API_CALLS, "connection_id")["connection_id"]).copy()
    needs_id = np.ones(len(ids), np.bool_)
    needs_id[np.unique(ids, return_index=True)[1]] = False
    needs_id |= ids == -1
    if count := int(needs_id.sum()):
        ids[needs_id] = max(int(ids.max()), UNSET_U32) + 1 + np.arange(count)
        draft.warn(f"{count:,} host calls had no connection id of their own, and got new ones")
    return ids

"""What the db says about the profile as a whole, and the names behind its codes."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from ..._base import arrays
from ..._base.version import __version__
from ..._sources.unified_db import PART_KEY, STAND_IN_NS, WRITER_KEY
from ..._tables.communication import COMM_OPS
from ..._tables.workload import API_CALLS, OPS, TASKS
from .draft import Draft
from .fields import STAND_IN_DEVICE

_NAMED_CHIPS = {0: "310", 1: "910A", 4: "310P", 5: "910B", 7: "310B", 15: "950"}
_META_DATA = {
    "SCHEMA_VERSION": "1.2.0",
    "SCHEMA_VERSION_MAJOR": "1",
    "SCHEMA_VERSION_MINOR": "2",
    "SCHEMA_VERSION_MICRO": "0",
    WRITER_KEY: f"msprof-analysis {__version__}",
}


def write_session(draft: Draft, more_meta_data: Mapping[str, str]) -> None:
    """To be called last, when all strings and codes are known."""
    # The period stays that of the whole capture, whatever is selected. WRITTEN_BY tells our importer that
    # `total_time` is not msprof's, which is 1000 times too large; PART_OF_PROFILE, that no kernels are lost.
    host = draft.profile.entry.host or ""
    is_part = draft.profile.period or not draft.profile.has_all_devices
    meta_data = _META_DATA | dict(more_meta_data) | ({PART_KEY: "1"} if is_part else {})
    _write(draft, "META_DATA", {"name:T": list(meta_data), "value:T": list(meta_data.values())})
    _write(draft, "HOST_INFO", {"hostUid:T": [_host_uid(host)], "hostName:T": [host]})
    if period := _period(draft):
        _write(draft, "SESSION_TIME_INFO", {"startTimeNs": period[:1], "endTimeNs": period[1:]})
    _write_devices(draft)
    for table, enum in draft.enums.items():
        _write(draft, table, {"id:key": list(enum.names), "name:T": list(enum.names.values())})
    _write(draft, "STRING_IDS", {"id:key": range(len(draft.strings)), "value:T": list(draft.strings)})


def _write(draft: Draft, table: str, columns: Mapping[str, Sequence[int] | Sequence[str]]) -> None:
    converted = {
        name: arrays.strings(list(map(str, values))) if name.endswith(":T") else np.array(values, np.int64)
        for name, values in columns.items()
    }
    draft.database.insert(table, arrays.batch_of(**converted))


def _host_uid(host: str) -> str:
    """Officially a hash of MAC addresses. Its readers only need the ranks of one host to share it."""
    digest = hashlib.sha256(host.encode(errors="backslashreplace")).digest()
    return str(int.from_bytes(digest[:8], "big") >> 1)


def _period(draft: Draft) -> tuple[int, int] | None:
    """Viewers count time from its start, so if that was not recorded, the rows stand for it."""
    entry = draft.profile.entry
    if entry.start_ns is not None:
        return entry.start_ns, entry.end_ns or entry.start_ns + STAND_IN_NS
    spans = arrays.concat(
        draft.profile.reader.read(table, "start_ns end_ns") for table in (TASKS, OPS, COMM_OPS, API_CALLS)
    )
    if not len(spans):
        return None
    return int(arrays.ints(spans["start_ns"]).min()), int(arrays.ints(spans["end_ns"]).max())


def _write_devices(draft: Draft) -> None:
    entry = draft.profile.entry
    ranks = {device.device_id: device.identity.rank for device in draft.profile.devices()}
    if arrays.MISSING in ranks:
        draft.warn(f"the profile does not say which device it is of, so it is device {STAND_IN_DEVICE}")
        ranks.setdefault(STAND_IN_DEVICE, ranks.pop(arrays.MISSING))
    chip = f"Ascend{_NAMED_CHIPS[entry.chip_code]}" if entry.chip_code in _NAMED_CHIPS else "UNKNOWN"
    _write(draft, "NPU_INFO", {"id": list(ranks), "name:T": [chip] * len(ranks)})
    if not ranks and entry.rank is not None:
        ranks = {-1: entry.rank}
    numbers = [-1 if rank is None else rank for rank in ranks.values()]
    _write(draft, "RANK_DEVICE_MAP", {"rankId": numbers, "deviceId": list(ranks)})

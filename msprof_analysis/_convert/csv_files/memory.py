"""`npu_mem`, `npu_module_mem`, `memory_record` and `operator_memory`."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import int_columns
from ..._base.groups import Groups
from ..._base.index import NO_ROW, Index, previous_in_group
from ..._base.progress import Warn
from ..._base.wording import counted
from ..._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from ..._view import Profile
from . import cells
from .dialect import dialect_of
from .sheet import DEVICE, Field, Sheet, in_order

_KB = 1024
_TOTALS = ("total_allocated_bytes", "total_reserved_bytes")
_DEVICE_NAME = Field("Device", "device_id", cells.device_name)
_TIMESTAMP = Field("Timestamp(us)", "timestamp_ns", cells.instant)
_kilobytes = partial(cells.SHORTEST.rounded, unit=_KB)


def _whole_kilobytes(sizes: pa.Array) -> pa.Array:
    return cells.integer(pc.divide(sizes, _KB))


def _sampled_size(profile: Profile) -> cells.Format:
    return _whole_kilobytes if dialect_of(profile).is_native else _kilobytes


def _or_unknown(names: pa.Array) -> pa.Array:
    return arrays.coalesce(names, arrays.repeated("Unknown", len(names)))


def npu_mem(profile: Profile, warn: Warn) -> Sheet:
    size = _sampled_size(profile)
    fields = [
        DEVICE,
        Field("event", "scope", cells.text),
        Field("ddr(KB)", "ddr_bytes", size),
        Field("hbm(KB)", "hbm_bytes", size),
        Field("memory(KB)", "total_bytes", size),
        Field("timestamp(us)", "timestamp_ns", cells.instant),
    ]
    samples = profile.read(NPU_MEMORY, [field.column for field in fields])
    scopes = arrays.map_text(samples["scope"], {"app": "APP", "device": "Device"}.get)
    samples = arrays.with_columns(samples, scope=_or_unknown(scopes))
    return Sheet(fields, in_order(samples, arrays.ints(samples["device_id"])))


def npu_module_mem(profile: Profile, warn: Warn) -> Sheet:
    fields = [
        DEVICE,
        Field("Component", "module", cells.text),
        _TIMESTAMP,
        Field("Total Reserved(KB)", "reserved_bytes", _sampled_size(profile)),
        _DEVICE_NAME,
    ]
    samples = profile.read(MODULE_MEMORY, ["module_id", *(field.column for field in fields)])
    samples = arrays.with_columns(samples, module=_or_unknown(samples["module"]))
    if samples["module_id"].null_count:  # From a CSV, with names of an older version: its order stays.
        samples = arrays.with_columns(samples, module_id=Groups(samples, ["module"]).of_row)
    return Sheet(fields, in_order(samples, *int_columns(samples, ["module_id", "timestamp_ns"])))


def memory_record(profile: Profile, warn: Warn) -> Sheet:
    fields = [
        DEVICE,
        Field("Component", "component", cells.text),
        _TIMESTAMP,
        Field("Total Allocated(KB)", "total_allocated_bytes", _kilobytes),
        Field("Total Reserved(KB)", "total_reserved_bytes", _kilobytes),
        _DEVICE_NAME,
    ]
    events = profile.read(OP_MEMORY, ["device_id", "timestamp_ns", *_TOTALS])
    events = arrays.with_columns(events, component=arrays.repeated("GE", len(events)))
    return Sheet(fields, in_order(events, arrays.ints(events["device_id"])))


def operator_memory(profile: Profile, warn: Warn) -> Sheet:
    # A name that is in no dictionary stays as its hash, where msprof leaves it empty. msprof also writes
    # these rows, and those of `memory_record`, once for each device and from before the collection.
    fields = [
        DEVICE,
        Field("Name", "op_name", cells.text),
        Field("Size(KB)", "size_bytes", _kilobytes),
        Field("Allocation Time(us)", "timestamp_ns", cells.instant),
        Field("Duration(us)", "duration_ns", cells.SHORTEST.of_ns),
        Field("Allocation Total Allocated(KB)", "total_allocated_bytes", _kilobytes),
        Field("Allocation Total Reserved(KB)", "total_reserved_bytes", _kilobytes),
        Field("Release Total Allocated(KB)", "release_total_allocated_bytes", _kilobytes),
        Field("Release Total Reserved(KB)", "release_total_reserved_bytes", _kilobytes),
        _DEVICE_NAME,
    ]
    columns = ["device_id", "timestamp_ns", "op_name", "event", "size_bytes", "address", *_TOTALS]
    events = profile.reader.read(OP_MEMORY, columns)  # A selected block may be released at any time.
    is_release, is_selected = (
        arrays.is_any(events["event"], "release"),
        profile.is_selected(OP_MEMORY, events),
    )
    release_rows = _release_rows(events, is_release)
    is_unpaired = is_release & is_selected & ~np.isin(np.arange(len(events)), release_rows)
    release_rows = release_rows[is_selected & ~is_release]
    blocks, releases = arrays.filter(events, is_selected & ~is_release), arrays.take(events, release_rows)
    held = release_rows == NO_ROW
    if unpaired := int(is_unpaired.sum()):
        warn(f"operator_memory: {counted(unpaired, 'release')} without an allocation, only in memory_record")
    # Officially a block that was never released has 0 in these.
    at_release = {f"release_{name}": releases[name] for name in _TOTALS}
    at_release["duration_ns"] = pc.subtract(releases["timestamp_ns"], blocks["timestamp_ns"])
    zeroed = {name: pc.if_else(arrays.from_numpy(held), 0, values) for name, values in at_release.items()}
    order = arrays.ints(blocks["device_id"]), np.where(held, len(events), release_rows)
    return Sheet(fields, in_order(arrays.with_columns(blocks, **zeroed), *order))


def _release_rows(events: pa.RecordBatch, is_release: arrays.Mask) -> arrays.Ints:
    """For each allocation, its release. That closes the latest open one of its operator and address."""
    key = [
        arrays.ints(events["device_id"]),
        *(arrays.ints(events[n].indices) for n in ("op_name", "address")),
    ]
    places = Index(key).first(key)
    order = np.lexsort((arrays.ints(events["timestamp_ns"]), places))
    closes = is_release[order]
    # As with brackets, a release belongs to the event before it at the same depth.
    level = [places[order], np.cumsum(np.where(closes, -1, 1)) + closes]
    opening = previous_in_group(Index(level).first(level))
    paired = closes & (opening != NO_ROW)
    rows = np.full(len(events), NO_ROW)
    rows[order[opening[paired]]] = order[paired]
    return rows

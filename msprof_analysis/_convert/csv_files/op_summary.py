"""`op_summary`: kernels and collectives, with their counters."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import take_ints
from ..._base.index import NO_ROW
from ..._base.progress import Warn
from ..._base.wording import counted
from ..._tables.communication import COMM_OPS
from ..._tables.workload import AUXILIARY_OPS, OPS
from ..._view import EXECUTION_KEY, Device, Profile
from . import cells
from .counters import Counters
from .dialect import Dialect, dialect_of, has_sub_tasks
from .sheet import DEVICE, Field, Sheet, chunks

_DESCRIPTION = (
    Field("Block Num", "block_num", cells.integer),
    Field("Mix Block Num", "mix_block_num", cells.integer),
    Field("HF32 Eligible", "hf32_eligible", cells.yes_or_no),
    *(
        Field(f"{side} {fact}", f"{side} {fact}".lower().replace(" ", "_"), format_)
        for side in ("Input", "Output")
        for fact, format_ in (("Shapes", cells.shapes), ("Data Types", cells.text), ("Formats", cells.text))
    ),
)
_DESCRIPTION_MARKS = ("block_num", "op_type", "task_type")
_OF_COLLECTIVES = ("device_id", "model_id", "op_name", "op_type", "start_ns", "duration_ns")
_OF_KERNELS = tuple(
    dict.fromkeys(
        (*EXECUTION_KEY, *_OF_COLLECTIVES, "op_state", "task_type", *(field.column for field in _DESCRIPTION))
    )
)


def op_summary(profile: Profile, warn: Warn, kind: str = "op_summary") -> Sheet:
    dialect, counters = dialect_of(profile), Counters(profile)
    has_row = _has_row(profile, profile.read(OPS, _DESCRIPTION_MARKS))
    if undescribed := int((~has_row).sum()):
        other_file = "task_time" if kind == "op_summary" else "the trace"
        warn(f"{kind}: {counted(undescribed, 'kernel')} without a description left out; see {other_file}")
    fields = [
        DEVICE,
        Field("Model ID", "model_id", cells.model_id),
        Field("Task ID", "task_id", cells.integer),
        Field("Stream ID", "stream_id", cells.integer),
        Field("Op Name", "op_name", cells.text),
        Field("OP Type", "op_type", cells.text),
        Field("OP State", "op_state", cells.text),
        Field("Task Type", "task_type", cells.text),
        Field("Task Start Time(us)", "start_ns", cells.instant),
        Field("Task Duration(us)", "duration_ns", dialect.duration.of_ns),
        Field(
            "Task Wait Time(us)",
            "wait_ns",
            partial(_wait_cells, dialect) if has_starts(profile) else _no_cells,
        ),
        *(_DESCRIPTION if has_row.any() else ()),
        Field("Context ID", "context_id", cells.integer),
        *counters.fields,
    ]
    if not has_sub_tasks(profile):
        fields = [field for field in fields if field.column not in ("mix_block_num", "context_id")]
    if fused := int(arrays.is_any(profile.read(COMM_OPS, ["origin"])["origin"], "mc2").sum()):
        warn(f"{kind}: {counted(fused, 'fused (MC2) collective')} left out; the format has no such rows")
    # By the rows, since a device that the profile does not list may have some.
    ids = (profile.read(table, "device_id")["device_id"].unique() for table in (OPS, AUXILIARY_OPS, COMM_OPS))
    devices = map(profile.device, sorted({number for own in ids for number in arrays.ints(own).tolist()}))
    return Sheet(fields, (batch for device in devices for batch in _rows(profile, counters, device)))


def is_described(ops: pa.RecordBatch) -> arrays.Mask:
    """Which ops have a block count or a type. Even level 0 describes a kernel with the former."""
    described: arrays.Mask = ~np.logical_and.reduce(
        [arrays.is_null(ops[name]) for name in _DESCRIPTION_MARKS]
    )
    return described


def _has_row(profile: Profile, ops: pa.RecordBatch) -> arrays.Mask:
    """Scripts count on a description in every row. A CSV or a trace that was read just lacks that."""
    return is_described(ops) | (profile.entry.source in ("csv", "trace"))


def has_starts(profile: Profile) -> bool:
    """False for a result of `msprof op`, and for a CSV whose start times a spreadsheet has destroyed."""
    return all(device.has_timeline for device in profile.devices())


def _no_cells(values: pa.Array) -> pa.Array:
    return arrays.repeated(cells.MISSING, len(values))


def _wait_cells(dialect: Dialect, waits: pa.Array) -> pa.Array:
    """A device's first row has a bare 0, and in the Python dialect so has any row without a gap."""
    bare = arrays.is_null(waits) if dialect.is_native else arrays.ints(waits) <= 0
    return pc.if_else(bare, "0", dialect.wait.of_ns(waits).dictionary_decode())


def _rows(profile: Profile, counters: Counters, device: Device) -> Iterator[pa.RecordBatch]:
    rows = device.read(OPS, _OF_KERNELS)
    rows = arrays.filter(rows, _has_row(profile, rows))
    metrics, metric_rows = counters.of(rows, device)
    others = [_collectives(device, rows.schema)]
    if profile.entry.source == "csv":  # Its op summary had them, and no task_time will.
        others.append(device.read(AUXILIARY_OPS, _OF_KERNELS))
    rows = arrays.concat([rows, *others]) if any(map(len, others)) else rows
    metric_rows = np.append(metric_rows, np.full(len(rows) - len(metric_rows), NO_ROW))
    starts = arrays.ints(rows["start_ns"])
    order = np.argsort(starts, kind="stable")
    # The gap to the row above, on whatever stream that is: this is not the device's idle time.
    above = np.full(len(rows), NO_ROW)
    above[order[1:]] = order[:-1]
    waits = (starts - take_ints(starts + arrays.ints(rows["duration_ns"]), above)).clip(min=0)
    rows = arrays.with_columns(rows, wait_ns=arrays.from_numpy(waits, above == NO_ROW))
    for chosen in chunks(order):
        own_metrics = arrays.columns_of(arrays.take(metrics, metric_rows[chosen]))
        yield arrays.with_columns(arrays.take(rows, chosen), **own_metrics)


def _collectives(device: Device, of_kernels: pa.Schema) -> pa.RecordBatch:
    """The collectives with the columns of kernels, most of them null."""
    rows = device.read(COMM_OPS, [*_OF_COLLECTIVES, "origin"])
    rows = arrays.filter(rows, ~arrays.is_any(rows["origin"], "mc2")).drop_columns("origin")
    return arrays.with_columns(
        rows,
        **{own.name: pa.nulls(len(rows), own.type) for own in of_kernels if own.name not in _OF_COLLECTIVES}
        | {
            "task_type": arrays.repeated("COMMUNICATION", len(rows)),
            "block_num": arrays.repeated(0, len(rows)),
        },
    )

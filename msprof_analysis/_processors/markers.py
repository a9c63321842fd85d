"""What the user marked: mstx ranges on the host and the device, and training steps."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import Index, occurrence
from .._sources.parser_table import Origin, ParserTable, Read, on_device, on_host, reading
from .._tables import reasons
from .._tables.markers import DEVICE_MARKERS, MARKERS, STEP_ALL_REDUCES, STEP_GET_NEXT, STEP_TRACE
from .context import Context, NotCollected, Recipe
from .fields import Field, fill, of_column
from .plain import plain, rows
from .times import Early, device_counter, device_duration, drop_before_start, host_counter, moved

_MARK_TAG, _RANGE_TAG = 11, 12
_DEVICE_MARKS = ParserTable(
    Origin.DEVICE,
    "step_trace.db",
    "StepTrace",
    reading(ints="index_id model_id stream_id task_id tag_id timestamp"),
    may_be_absent=True,
).where("tag_id", _MARK_TAG, _RANGE_TAG)
FIRST_MARK_CONNECTION = 4_000_000_001


def _connection(mark_id: str) -> Field:
    return of_column(
        mark_id, Read.INT, lambda ids: moved(ids, arrays.repeated(FIRST_MARK_CONNECTION, len(ids)))
    )


_HOST_MARK: dict[str, str | Field] = {
    "thread_id": "tid",
    "start_ns": host_counter("start_time"),
    "end_ns": host_counter("end_time"),
}


def _tags_ranges_apart(context: Context) -> bool:
    version = re.match(r"([0-9]+)\.([0-9]+)", context.folder.info.text("cannVersion") or "")
    return bool(version and (int(version[1]), int(version[2])) >= (9, 1))


def _ends_of_events(context: Context, marks: pa.RecordBatch) -> tuple[arrays.Ints, arrays.Ints]:
    """The first and the last row of each event, in marks that are sorted by id and time."""
    ids = arrays.ints(marks["index_id"])
    if not _tags_ranges_apart(context):
        distinct, index = np.unique(ids), Index([ids])
        return index.first([distinct]), index.last([distinct])
    is_range = arrays.ints(marks["tag_id"]) == _RANGE_TAG
    points, bounds = np.flatnonzero(~is_range), np.flatnonzero(is_range)
    closing = np.flatnonzero(occurrence(ids[bounds]) % 2 == 1)
    firsts, lasts = np.append(points, bounds[closing - 1]), np.append(points, bounds[closing])
    context.count_dropped(~np.isin(np.arange(len(marks)), np.append(firsts, lasts)), reasons.UNPAIRED)
    return firsts, lasts


def _device_marker_rows(context: Context) -> Iterator[pa.RecordBatch]:
    marks = context.load(_DEVICE_MARKS)
    if not len(marks):
        raise NotCollected
    marks = context.drop(marks, arrays.is_null(marks["index_id"]), reasons.NO_KEY)
    marks = marks.sort_by([("index_id", "ascending"), ("timestamp", "ascending")])
    firsts, lasts = _ends_of_events(context, marks)
    events = arrays.with_columns(arrays.take(marks, firsts), end=arrays.take(marks, lasts)["timestamp"])
    events = fill(
        context,
        arrays.with_columns(events, mark_id=events["index_id"]),
        start_ns=device_counter("timestamp"),
        end_ns=device_counter("end"),
        connection_id=_connection("mark_id"),
    )
    yield drop_before_start(context, events, Early.DROP).sort_by("start_ns")


def _ticks(column: str) -> Field:
    return Field({column: Read.INT}, lambda context, batch: device_duration(context, batch[column]))


def _unless_zero(field: Field) -> Field:
    """The step trace stores 0 for a phase that was not marked."""
    [column] = field.reads
    return Field(
        field.reads,
        lambda context, batch: arrays.null_where(
            field.compute(context, batch), arrays.ints(batch[column]) == 0
        ),
    )


def _iteration_start(context: Context, batch: pa.RecordBatch) -> pa.Array:
    # Officially iterations are filtered with another device's start.
    end = device_counter("iteration_end").compute(context, batch)
    return moved(end, device_duration(context, batch["iteration_time"]), sign=-1)


RECIPES = [
    plain(
        MARKERS,
        rows(
            on_host("msproftx.db", "MsprofTx", may_be_absent=True),
            "pid message event_type category payload_type payload_value message_type",
            **_HOST_MARK,
        ),
        rows(
            on_host("msproftx.db", "MsprofTxEx", may_be_absent=True),
            "pid message event_type domain mark_id",
            connection_id=_connection("mark_id"),
            **_HOST_MARK,
        ).lacking("domain"),
    ),
    Recipe(DEVICE_MARKERS, [_DEVICE_MARKS], _device_marker_rows),
    plain(
        STEP_TRACE,
        rows(
            on_device("trace.db", "training_trace", may_be_absent=True),
            "model_id iteration_id",
            start_ns=Field(reading(ints="iteration_end iteration_time"), _iteration_start),
            end_ns=device_counter("iteration_end"),
            forward_start_ns=_unless_zero(device_counter("FP_start")),
            backward_end_ns=_unless_zero(device_counter("BP_end")),
            forward_backward_ns=_unless_zero(_ticks("fp_bp_time")),
            refresh_ns=_unless_zero(_ticks("grad_refresh_bound")),
            data_wait_ns=_unless_zero(_ticks("data_aug_bound")),
        ),
    ),
    plain(
        STEP_ALL_REDUCES,
        rows(
            on_device("trace.db", "all_reduce", may_be_absent=True),
            "model_id index_id",
            iteration_end_ns=device_counter("iteration_end"),
            start_ns=device_counter("start"),
            end_ns=device_counter("end"),
        ),
    ),
    plain(
        STEP_GET_NEXT,
        rows(
            on_device("trace.db", "get_next", may_be_absent=True),
            "model_id index_id",
            start_ns=device_counter("start_time"),
            end_ns=device_counter("end_time"),
        ),
    ),
]

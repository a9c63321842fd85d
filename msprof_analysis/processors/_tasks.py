"""Device tasks. docs/task-types.md has the rule for their types."""

from collections.abc import Iterator

import pyarrow as pa

from .. import _arrays as arrays
from .._chips import Chip
from .._runner.context import Context
from .._runner.ledger import BEFORE_START, INVALID_TIME, Reason
from .._runner.plan import Recipe
from .._sources.parser_table import ParserTable, Side, reading
from .._tables.workload import TASKS
from ._base import Processor

ASCEND_TASK = ParserTable(
    Side.DEVICE,
    "ascend_task.db",
    "AscendTask",
    reading(
        ints="stream_id task_id context_id batch_id model_id index_id connection_id",
        reals="start_time duration",
        texts="host_task_type device_task_type",
    ),
)

_UNKNOWN = "UNKNOWN"
_OTHER = "Other"

_NO_DEVICE_RECORD = Reason("no_device_record")
_UNKNOWN_SQE_CODE = Reason("unknown_sqe_code")
_NEGATIVE_START = Reason(
    "negative_start", "kept with a negative start_time: the start log was lost, so only end_ns is real"
)
_NEGATIVE_DURATION = Reason("negative_duration", "kept with a negative duration")


def task_rows(context: Context) -> Iterator[pa.RecordBatch]:
    clock, chip = context.folder.wall_clock, context.folder.chip
    for batch in context.scan(ASCEND_TASK):
        batch = context.drop(
            batch, arrays.is_any(batch["device_task_type"], _UNKNOWN, None), _NO_DEVICE_RECORD
        )
        start, end, valid = clock.spans(arrays.floats(batch["start_time"]), arrays.floats(batch["duration"]))
        batch = arrays.with_columns(batch, start_ns=start, end_ns=end, duration_ns=end - start)
        batch = context.drop(batch, ~valid, INVALID_TIME)
        batch = context.drop(batch, end[valid] < clock.start_ns, BEFORE_START)
        context.flag(arrays.floats(batch["start_time"]) < 0, _NEGATIVE_START)
        context.flag(arrays.ints(batch["duration_ns"]) < 0, _NEGATIVE_DURATION)
        task_type = _resolve_types(batch["host_task_type"], batch["device_task_type"], chip)
        context.flag(arrays.is_any(task_type, _OTHER), _UNKNOWN_SQE_CODE)
        yield arrays.with_columns(batch, task_type=task_type)


def _resolve_types(host: pa.Array, device: pa.Array, chip: Chip) -> pa.Array:
    def decoded(sqe: str) -> str:
        return chip.sqe_types.get(sqe, _OTHER) if sqe.isascii() and sqe.isdigit() else sqe

    known = arrays.where_text(arrays.is_any(host, "FFTS_PLUS"), device, host)
    return arrays.where_text(arrays.is_any(host, _UNKNOWN, None), arrays.map_text(device, decoded), known)


class TaskProcessor(Processor):
    """`tasks`: one row for each execution of a device task."""

    _recipe = Recipe(TASKS, ASCEND_TASK, task_rows, expected=True)

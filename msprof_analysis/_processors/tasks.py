"""Device tasks. See docs/inventory.md."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.chips import Chip
from .._base.index import Index
from .._base.lookup import Lookup, concat_columns
from .._base.problems import ProblemKind, missing_kernels
from .._sources.parser_table import Origin, ParserTable, reading
from .._tables import reasons
from .._tables.conform import UNSET_U32
from .._tables.workload import TASKS
from .context import Context, Recipe
from .fields import fill
from .repeats import with_repeats
from .times import Early, drop_before_start, monotonic, monotonic_end

ASCEND_TASK = ParserTable(
    Origin.DEVICE,
    "ascend_task.db",
    "AscendTask",
    reading(
        ints="stream_id task_id context_id batch_id model_id index_id connection_id",
        reals="start_time duration",
        texts="host_task_type device_task_type",
    ),
).sharing()

# In this order, rows as they are stored are nearly sorted.
LAUNCH_KEY = ("stream_id", "batch_id", "task_id")
TASK_KEY = (*LAUNCH_KEY, "context_id")

_UNKNOWN = "UNKNOWN"
_OTHER = "Other"


def key_of(batch: pa.RecordBatch, names: Sequence[str] = TASK_KEY) -> list[arrays.Ints]:
    """The parts of a key, with every spelling of "none" as -1."""
    parts = [arrays.ints(batch[name]) for name in names]
    return [np.where(part == UNSET_U32, -1, part) if (part == UNSET_U32).any() else part for part in parts]


def by_key(names: Sequence[str], batches: Iterable[pa.RecordBatch]) -> Lookup:
    """The other columns of `batches`, by the ids in `names`."""
    return Lookup((key_of(batch, names), batch.drop_columns(list(names))) for batch in batches)


def never_reported(batch: pa.RecordBatch) -> arrays.Mask:
    return arrays.is_any(batch["device_task_type"], _UNKNOWN, None)


def with_times(context: Context, batch: pa.RecordBatch) -> pa.RecordBatch:
    return fill(
        context, batch, start_ns=monotonic("start_time"), end_ns=monotonic_end("start_time", "duration")
    )


def executed(context: Context, batch: pa.RecordBatch) -> pa.RecordBatch:
    """The rows of AscendTask that ran during the collection, with their times."""
    batch = context.drop(batch, never_reported(batch), reasons.NO_DEVICE_RECORD)
    batch = drop_before_start(context, with_times(context, batch), Early.DROP_IF_OVER)
    context.flag(arrays.floats(batch["start_time"]) < 0, reasons.NEGATIVE_START)
    return batch


def resolve_types(batch: pa.RecordBatch, chip: Chip) -> pa.Array:
    def decoded(sqe: str) -> str:
        return chip.sqe_types.get(sqe, _OTHER) if sqe.isascii() and sqe.isdigit() else sqe

    host, device = batch["host_task_type"], batch["device_task_type"]
    known = arrays.where_text(arrays.is_any(host, "FFTS_PLUS"), device, host)
    return arrays.where_text(arrays.is_any(host, _UNKNOWN, None), arrays.map_text(device, decoded), known)


def _kernel_launches(batch: pa.RecordBatch) -> list[arrays.Ints]:
    """Not those of a graph, which are submitted once, when it is loaded, and need not run at all."""
    is_kernel = arrays.matches(batch["host_task_type"], "^(KERNEL.*|FFTS_PLUS)$")
    return key_of(arrays.filter(batch, is_kernel & (key_of(batch, ["model_id"])[0] == -1)), LAUNCH_KEY)


def _scan_for_lost_kernels(context: Context, source: ParserTable) -> Iterator[pa.RecordBatch]:
    """The stored rows. At their end, it reports the launches of which nothing came back."""
    silent, sub_tasks = [], []
    for batch in context.scan(source):
        is_silent, contexts = never_reported(batch), arrays.ints(batch["context_id"])
        if is_silent.any():
            silent.append(_kernel_launches(arrays.filter(batch, is_silent)))
        ran = np.flatnonzero(~is_silent & (contexts != UNSET_U32) & (contexts != -1))
        sub_tasks.append([arrays.ints(batch[name])[ran] for name in LAUNCH_KEY])
        yield batch
    # The raw decoder has said it.
    if silent and not context.store.decodes_whole:
        launches = concat_columns(silent)
        lost = Index(launches).first(launches)[~Index(concat_columns(sub_tasks)).has(launches)]
        if count := len(np.unique(lost)):
            context.ledger.problems.append(missing_kernels(context.path(source), count))


def _check_tasks(context: Context) -> None:
    source = ASCEND_TASK.only(*TASK_KEY, "model_id", "host_task_type", "device_task_type")
    if len(context.load(source.only("task_id").where("device_task_type", _UNKNOWN))):
        deque(_scan_for_lost_kernels(context, source), maxlen=0)


def _task_rows(context: Context) -> Iterator[pa.RecordBatch]:
    kept = 0
    for stored in _scan_for_lost_kernels(context, ASCEND_TASK):
        batch = executed(context, stored)
        kept += len(batch)
        task_type = resolve_types(batch, context.folder.chip)
        context.flag(arrays.is_any(task_type, _OTHER), reasons.UNKNOWN_SQE_CODE)
        yield arrays.with_columns(batch, task_type=task_type)
    if not kept and context.ledger.dropped:
        context.warn(
            ProblemKind.SUSPECT_VALUES,
            ASCEND_TASK,
            "every task was dropped; the device's records or its start_info are wrong",
        )


RECIPES = [Recipe(TASKS, [ASCEND_TASK], with_repeats(_task_rows), expected=True, check=_check_tasks)]

"""What host threads called and submitted."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.index import NO_ROW
from .._base.lookup import Lookup
from .._sources.parser_table import Origin, ParserTable, reading
from .._tables import reasons
from .._tables.workload import API_CALLS, HOST_TASKS
from .context import Context, Recipe
from .fields import fill, number_in, reworded
from .kernels import of_device
from .tasks import LAUNCH_KEY, TASK_KEY, by_key, key_of
from .times import Early, drop_before_start, host_counter

_API_DATA = ParserTable(
    Origin.HOST,
    "api_event.db",
    "ApiData",
    reading(ints="thread_id start end connection_id", texts="struct_type id level item_id"),
)
_HOST_TASK = ParserTable(
    Origin.HOST,
    "runtime.db",
    "HostTask",
    reading(
        ints="device_id stream_id task_id batch_id model_id request_id connection_id timestamp",
        texts="context_ids task_type",
    ),
    optional=reading(ints="thread_id", texts="kernel_name"),
).sharing("device_id", *LAUNCH_KEY, "context_ids", "kernel_name")

_LEVELS = {"20000": "acl", "15000": "model", "10000": "node", "5000": "runtime"}
_LEVELS |= {"5500": "communication", "hccl": "communication"}


def _model_loads(context: Context) -> pa.RecordBatch:
    return context.load(_API_DATA.only("thread_id", "start", "end").where("struct_type", "ModelLoad"))


def _inside_model_load(calls: pa.RecordBatch, loads: pa.RecordBatch) -> arrays.Mask:
    inside = np.zeros(len(calls), np.bool_)
    for thread in np.unique(arrays.ints(loads["thread_id"])):
        own = arrays.filter(loads, arrays.ints(loads["thread_id"]) == thread).sort_by("start")
        latest_end = np.maximum.accumulate(np.append(-1, arrays.ints(own["end"])))
        begun = np.searchsorted(arrays.ints(own["start"]), arrays.ints(calls["start"]), "right")
        inside |= (arrays.ints(calls["thread_id"]) == thread) & (
            arrays.ints(calls["end"]) <= latest_end[begun]
        )
    return inside


def _api_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in context.scan(_API_DATA):
        batch = context.drop(batch, arrays.ints(batch["start"]) == 0, reasons.NO_START)
        batch = fill(
            context,
            batch,
            start_ns=host_counter("start"),
            end_ns=host_counter("end"),
            level=reworded("level", _LEVELS),
        )
        batch = drop_before_start(context, batch, Early.KEEP)
        early = arrays.ints(batch["end_ns"]) < context.folder.wall_clock.start_ns
        if early.any():  # A model that was loaded before the collection is reported afterwards.
            early &= ~_inside_model_load(batch, context.once(_model_loads))
        batch = context.drop(batch, early, reasons.BEFORE_START)
        level, item = batch["level"], batch["item_id"]
        name = arrays.where_text(arrays.is_any(level, "acl"), batch["id"], batch["struct_type"])
        name = arrays.where_text(arrays.is_any(level, "communication"), item, name)
        yield arrays.with_columns(
            batch,
            name=arrays.null_where(name, arrays.is_any(name, "0")),
            call_type=batch["struct_type"],
            item=arrays.null_where(item, arrays.is_any(item, "0") & ~arrays.is_any(level, "model")),
        )


def _with_context_ids(context: Context, batch: pa.RecordBatch) -> pa.RecordBatch:
    """A row for each context. One parser stores a list of them, separated by commas."""
    # The official tool keeps only the first.
    listed = batch["context_ids"]
    if arrays.matches(listed, ",").any():
        listed = arrays.where_text(arrays.is_null(listed), arrays.repeated("", len(batch)), listed)
        lists = pc.split_pattern(listed.cast(pa.string()), ",")
        repeated = batch.take(pc.list_parent_indices(lists))
        batch = arrays.with_columns(repeated, context_ids=lists.flatten().dictionary_encode())
    return fill(context, batch, context_id=number_in("context_ids", " *#")).drop_columns(["context_ids"])


def _host_task_rows(context: Context) -> Iterator[pa.RecordBatch]:
    devices: set[int] = set()
    for stored in context.scan(_HOST_TASK):
        devices.update(np.unique(arrays.ints(stored["device_id"])).tolist())
        batch = fill(context, _with_context_ids(context, stored), launch_ns=host_counter("timestamp"))
        yield arrays.with_columns(batch, index_id=batch["request_id"])
    # The plan has only looked at the first launches.
    gone = context.profile.capture.missing_devices(devices)
    context.ledger.problems += (problem for problem in gone if problem not in context.profile.problems)


class KernelNames:
    """The names of the binaries that the host submitted to the context's device."""

    def __init__(self, context: Context) -> None:
        def gather(batches: Iterable[pa.RecordBatch]) -> Lookup:
            return by_key(TASK_KEY, (_with_context_ids(context, batch) for batch in batches))

        source = of_device(_HOST_TASK.only(*LAUNCH_KEY, "context_ids", "kernel_name"), context)
        self._names = context.labels_as(gather, source)

    def of(self, tasks: pa.RecordBatch) -> pa.Array:
        """By the whole key; a MIX launch may be recorded under its parent or its first sub-task alone."""
        *launch, context_id = key_of(tasks)
        rows = self._names.index.first([*launch, context_id])
        for other_context in (-1, 0):
            missing = np.flatnonzero(rows == NO_ROW)
            key = [*(part[missing] for part in launch), np.full(len(missing), other_context)]
            rows[missing] = self._names.index.first(key)
        return self._names.values(rows)["kernel_name"]


RECIPES = [Recipe(API_CALLS, [_API_DATA], _api_rows), Recipe(HOST_TASKS, [_HOST_TASK], _host_task_rows)]

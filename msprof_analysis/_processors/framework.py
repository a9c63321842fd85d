"""Steps, operators and memory from PyTorch's db. See docs/inputs.md."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._sources.parser_table import Origin, ParserTable
from .._sources.unified_db import in_db
from .._tables import reasons
from .._tables.framework import (
    FRAMEWORK_ALLOCATIONS,
    FRAMEWORK_LAUNCHES,
    FRAMEWORK_MEMORY,
    FRAMEWORK_OPS,
    GARBAGE_COLLECTIONS,
    STEPS,
)
from .call_stacks import CALL_STACK
from .context import Context, Recipe
from .db_fields import SPAN, THREAD, imported, int_unless, interned, texts, unsigned
from .fields import constant, fill, named
from .task_queue import holders, in_order, where_asked
from .times import Early, drop_before_start


def _of_framework(name: str, *, ints: str = "", optional: str = "") -> ParserTable:
    source = in_db(name, ints=ints, optional=optional)
    return replace(source, origin=Origin.FRAMEWORK, database="ascend_pytorch_profiler*.db")


_PYTORCH_API = _of_framework(
    "PYTORCH_API",
    ints="startNs endNs name",
    optional="type globalTid connectionId sequenceNumber fwdThreadId inputDtypes inputShapes callchainId",
)
# `id` is the `connectionId` of a row of PYTORCH_API, which can have several links.
_LINKS = _of_framework("CONNECTION_IDS", ints="id connectionId")
_NODE_LEVEL = 10000
_NODE_CALLS = _of_framework("CANN_API", ints="connectionId globalTid startNs endNs", optional="name").where(
    "type", _NODE_LEVEL
)
_OP, _QUEUE, _TRACE = 50001, 50002, 50003
_KINDS = {_OP: "op", _QUEUE: "queue", _TRACE: "trace", 50004: "mstx"}


def _numbered(context: Context, source: ParserTable) -> Iterator[pa.RecordBatch]:
    """The rows have no id of their own, so their position serves."""
    count, lacks_types = 0, "type" not in (context.column_names(source) or ())
    for batch in context.chunks(source):
        types = _inferred_types(context, batch) if lacks_types else batch["type"]
        yield arrays.with_columns(batch, op_id=np.arange(count, count + len(batch)), type=types)
        count += len(batch)


def _inferred_types(context: Context, batch: pa.RecordBatch) -> arrays.Ints:
    """Early versions store none. There only operators have a sequence number, and Python calls no link."""
    is_queued = arrays.matches(texts(context, batch["name"]), "^(Enqueue|Dequeue)(@|$)")
    is_call = arrays.is_null(batch["sequenceNumber"]) & arrays.is_null(batch["connectionId"])
    return np.select([is_queued, is_call], [_QUEUE, _TRACE], _OP)


def _inputs(context: Context, batch: pa.RecordBatch) -> dict[str, pa.Array]:
    def on_one_line(column: str) -> pa.Array:
        text = interned(column).compute(context, batch)
        return arrays.text(pc.replace_substring_regex(text.dictionary, "\r?\n", ""), text.indices)

    shapes, types = on_one_line("inputShapes"), on_one_line("inputDtypes")
    # Some versions of torch_npu store each in the other's column. Only types have letters.
    swapped = ~arrays.matches(types, "[A-Za-z]")
    swapped &= arrays.matches(shapes, "[A-Za-z]") | arrays.matches(types, "[0-9]")
    return {
        "input_shapes": arrays.where_text(swapped, types, shapes),
        "input_data_types": arrays.where_text(swapped, shapes, types),
    }


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    links = context.labels(_LINKS)
    by_id = Index([arrays.ints(links["id"])])
    for stored in _numbered(context, _PYTORCH_API):
        batch = arrays.with_columns(stored, start_ns=stored["startNs"], end_ns=stored["endNs"])
        batch = drop_before_start(context, batch, Early.KEEP)
        link = by_id.first([arrays.ints(batch["connectionId"])])
        link[arrays.ints(batch["type"]) != _QUEUE] = NO_ROW
        batch = arrays.with_columns(
            batch,
            sequence_number=batch["sequenceNumber"],
            queue_id=arrays.take(links, link)["connectionId"],
            **_inputs(context, batch),
        )
        yield fill(
            context,
            batch,
            name=interned("name"),
            kind=named("type", _KINDS),
            thread_id=THREAD,
            call_stack=CALL_STACK,
            forward_thread_id=int_unless("fwdThreadId", 0),
        )


def _spans(context: Context, stored: pa.RecordBatch, **more: pa.Array) -> pa.RecordBatch:
    thread = THREAD.compute(context, stored)
    return arrays.batch_of(thread_id=thread, start_ns=stored["startNs"], end_ns=stored["endNs"], **more)


def _launch_rows(context: Context) -> Iterator[pa.RecordBatch]:
    """The links are made anew: torch_npu's ignore threads, and pair the queue's two ends by position."""
    links, stored = context.load(_LINKS), context.load(_NODE_CALLS)
    calls = _spans(context, stored, connection_id=stored["connectionId"])
    source = _PYTORCH_API.only(
        "startNs", "endNs", "name", "type", "globalTid", "connectionId", "sequenceNumber"
    )
    rows = arrays.concat(
        _spans(
            context,
            batch,
            id=batch["connectionId"],
            type=batch["type"],
            is_dequeue=arrays.from_numpy(arrays.matches(texts(context, batch["name"]), "^Dequeue")),
        )
        for batch in _numbered(context, source)
    )
    ids, targets = arrays.ints(rows["id"]), arrays.ints(links["connectionId"])
    is_op, is_queued = (arrays.ints(rows["type"]) == kind for kind in (_OP, _QUEUE))
    by_id = Index([arrays.ints(links["id"])])
    queue = arrays.with_columns(rows, queue_id=arrays.take_ints(targets, by_id.first([ids])))
    asked, in_dequeue = where_asked(arrays.filter(queue, is_queued), calls)
    op = holders(rows, is_op, asked)

    # The queue counts its own ids, which may happen to be those of calls.
    owners = np.flatnonzero(~is_queued)
    positions, link = by_id.all([ids[owners]])
    call = Index([arrays.ints(calls["connection_id"])]).first([targets[link]])
    owners, call = owners[positions[call != NO_ROW]], call[call != NO_ROW]
    claims = np.bincount(call, minlength=len(calls))
    # A stored link stands where times tell nothing, unless it is shared, like that of a backward operator.
    stands = ((op == NO_ROW) & ~in_dequeue & (claims == 1))[call]
    op[call[stands]] = owners[stands]
    op[(claims == 0) & ~arrays.is_any(texts(context, stored["name"]), "launch")] = NO_ROW
    context.count_dropped(op[call] != owners, reasons.WRONG_LINK)
    context.count_dropped(np.broadcast_to(True, max(0, len(links) - len(call))), reasons.NOT_A_LAUNCH)

    launches = in_order(calls, op)
    yield context.drop(launches, arrays.is_null(launches["start_ns"]), reasons.INVALID_TIME)


_POOL_TOTALS = ("allocated", "reserved", "active")


def _memory(spell: Callable[[str], str]) -> Recipe:
    return imported(
        FRAMEWORK_MEMORY,
        _of_framework("MEMORY_RECORD"),
        device_id=spell("deviceId"),
        timestamp_ns=spell("timeStamp"),  # SQLite ignores the case.
        component=interned("component"),
        stream_address=unsigned(spell("streamPtr")),
        **{f"{total}_bytes": spell(f"total{total.title()}") for total in _POOL_TOTALS},
    )


def _allocations(spell: Callable[[str], str]) -> Recipe:
    return imported(
        FRAMEWORK_ALLOCATIONS,
        _of_framework("OP_MEMORY", ints=f"size {spell('allocationTime')}"),
        device_id=spell("deviceId"),
        op_name=interned("name"),
        size_bytes="size",
        allocation_ns=spell("allocationTime"),
        release_ns=spell("releaseTime"),
        active_release_ns=spell("activeReleaseTime"),
        stream_address=unsigned(spell("streamPtr")),
        **{
            f"{event}_total_{total}_bytes": spell(f"{event}Total{total.title()}")
            for event in ("allocation", "release")
            for total in _POOL_TOTALS
        },
    )


def _in_any_spelling(declare: Callable[[Callable[[str], str]], Recipe]) -> Recipe:
    """Early versions of torch_npu name some columns, or all, in snake case."""
    usual = declare(str)

    def produce(context: Context) -> Iterable[pa.RecordBatch]:
        stored = context.column_names(usual.sources[0]) or ()

        def spell(name: str) -> str:
            snake = re.sub("([A-Z])", r"_\1", name).lower()
            return snake if snake in stored else name

        return declare(spell).produce(context)

    return replace(usual, produce=produce)


RECIPES = [
    imported(STEPS, _of_framework("STEP_TIME"), step_id="id", origin=constant("host"), **SPAN),
    Recipe(FRAMEWORK_OPS, [_PYTORCH_API], _op_rows),
    Recipe(FRAMEWORK_LAUNCHES, [_LINKS], _launch_rows),
    _in_any_spelling(_memory),
    _in_any_spelling(_allocations),
    imported(GARBAGE_COLLECTIONS, _of_framework("GC_RECORD"), thread_id=THREAD, **SPAN),
]

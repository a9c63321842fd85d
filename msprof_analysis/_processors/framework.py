"""What PyTorch records beside the capture: steps, operators and memory. See docs/unified-db.md."""

from collections.abc import Iterator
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
    STEPS,
)
from .context import Context, Recipe
from .db_fields import SPAN, THREAD, imported, int_unless, interned, unsigned
from .fields import constant, fill, named
from .times import Early, drop_before_start


def _of_framework(name: str, *, ints: str = "", optional: str = "") -> ParserTable:
    source = in_db(name, ints=ints, optional=optional)
    return replace(source, origin=Origin.FRAMEWORK, database="ascend_pytorch_profiler*.db")


_PYTORCH_API = _of_framework(
    "PYTORCH_API",
    ints="startNs endNs name",
    optional="type globalTid connectionId sequenceNumber fwdThreadId inputDtypes inputShapes",
)
# `id` is the `connectionId` of a row of PYTORCH_API, which can have several links.
_LINKS = _of_framework("CONNECTION_IDS", ints="id connectionId")
_NODE_LEVEL = 10000
_LAUNCH_CALLS = _of_framework("CANN_API", ints="connectionId globalTid startNs endNs").where(
    "type", _NODE_LEVEL
)
_QUEUE = 50002
_KINDS = {50001: "op", _QUEUE: "queue", 50003: "trace", 50004: "mstx"}


def _numbered(context: Context, source: ParserTable) -> Iterator[pa.RecordBatch]:
    """The rows have no id of their own, so their position serves."""
    count = 0
    for batch in context.scan(source):
        yield arrays.with_columns(batch, op_id=np.arange(count, count + len(batch)))
        count += len(batch)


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
            forward_thread_id=int_unless("fwdThreadId", 0),
        )


def _launch_rows(context: Context) -> Iterator[pa.RecordBatch]:
    links, stored = context.load(_LINKS), context.load(_LAUNCH_CALLS)
    calls = arrays.batch_of(
        connection_id=stored["connectionId"],
        thread_id=THREAD.compute(context, stored),
        start_ns=stored["startNs"],
        end_ns=stored["endNs"],
    )
    call_of_link = Index([arrays.ints(calls["connection_id"])]).first([arrays.ints(links["connectionId"])])
    by_id, is_launch = Index([arrays.ints(links["id"])]), np.zeros(len(links), np.bool_)
    for batch in _numbered(context, _PYTORCH_API.only("connectionId", "type")):
        # The queue counts its own ids, which may happen to be those of calls.
        ops = arrays.filter(batch, arrays.ints(batch["type"]) != _QUEUE)
        positions, link = by_id.all([arrays.ints(ops["connectionId"])])
        found = call_of_link[link] != NO_ROW
        is_launch[link[found]] = True
        launches = arrays.with_columns(
            arrays.take(calls, call_of_link[link[found]]), op_id=arrays.ints(ops["op_id"])[positions[found]]
        )
        yield context.drop(launches, arrays.is_null(launches["start_ns"]), reasons.INVALID_TIME)
    context.count_dropped(~is_launch, reasons.NOT_A_LAUNCH)


_POOL_TOTALS = ("allocated", "reserved", "active")


RECIPES = [
    imported(STEPS, _of_framework("STEP_TIME"), step_id="id", origin=constant("host"), **SPAN),
    Recipe(FRAMEWORK_OPS, [_PYTORCH_API], _op_rows),
    Recipe(FRAMEWORK_LAUNCHES, [_LINKS], _launch_rows),
    imported(
        FRAMEWORK_MEMORY,
        _of_framework("MEMORY_RECORD"),
        device_id="deviceId",
        timestamp_ns="timestamp",
        component=interned("component"),
        stream_address=unsigned("streamPtr"),
        **{f"{total}_bytes": f"total{total.title()}" for total in _POOL_TOTALS},
    ),
    imported(
        FRAMEWORK_ALLOCATIONS,
        _of_framework("OP_MEMORY", ints="size allocationTime"),
        device_id="deviceId",
        op_name=interned("name"),
        size_bytes="size",
        allocation_ns="allocationTime",
        release_ns="releaseTime",
        active_release_ns="activeReleaseTime",
        stream_address=unsigned("streamPtr"),
        **{
            f"{event}_total_{total}_bytes": f"{event}Total{total.title()}"
            for event in ("allocation", "release")
            for total in _POOL_TOTALS
        },
    ),
]

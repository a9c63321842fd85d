"""Collectives and their steps. See docs/inventory.md.

An op takes its type, algorithm, data type and count from the launch with the connection id of its first step.
Replays share a launch; without one, the op stays with nulls. In the KFC tables, `source` 0 marks the steps
that the AI CPU expanded for an HCCL op, and any other the ops that are fused with compute.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.problems import ProblemKind
from .._base.wording import counted
from .._sources.parser_table import Origin, ParserTable, reading
from .._tables import reasons
from .._tables.communication import COMM_OPS, COMM_STEPS
from . import hashes
from .context import Context, Recipe
from .fields import Field, constant, fill, non_negative, reworded, scaled, yes_or_no
from .kernels import of_device
from .times import Early, drop_before_start, monotonic, monotonic_end

_HCCL_STEPS = ParserTable(
    Origin.DEVICE,
    "hccl_single_device.db",
    "HCCLTaskSingleDevice",
    reading(
        ints="stream_id task_id context_id batch_id model_id index_id connection_id is_master plane_id"
        " local_rank remote_rank size",
        reals="timestamp duration duration_estimated bandwidth",
        texts="op_name hccl_name group_name transport_type link_type data_type",
    ),
    optional=reading(texts="notify_id rdma_type"),
    may_be_absent=True,
)
_HCCL_LAUNCHES = replace(
    _HCCL_STEPS,
    name="HCCLOpSingleDevice",
    columns=reading(ints="connection_id model_id", texts="op_name op_type group_name"),
    optional=reading(ints="relay retry count rank_size", texts="data_type alg_type"),
)
_KFC_STEPS = replace(_HCCL_STEPS, name="KfcTask")
_KFC_LAUNCHES = replace(_HCCL_LAUNCHES, name="KfcOP")
_SOURCES = [_HCCL_STEPS, _HCCL_LAUNCHES, _KFC_STEPS, _KFC_LAUNCHES]
_ON_HOST = ParserTable(Origin.HOST, "hccl.db", "HCCLOP", reading(ints="connection_id"), may_be_absent=True)
_HCCL_ON_AI_CPU = 0

_ENUMS = {
    "data_type": "INT8 INT16 INT32 FP16 FP32 INT64 UINT64 UINT8 UINT16 UINT32 FP64 BFP16 INT128 13 HIF8"
    " FP8E4M3 FP8E5M2 FP8E8M0",
    "link_type": "ON_CHIP HCCS PCIE ROCE SIO HCCS_SW STANDARD_ROCE UB UBoE",
    "transport_type": "SDMA RDMA LOCAL UB ROCE",
    "rdma_type": "RDMA_SEND_NOTIFY RDMA_SEND_PAYLOAD",
}
NOTIFY_ID = reworded("notify_id", {str(2**64 - 1): None, "-1": None})
_SPAN = {"start_ns": monotonic("timestamp"), "end_ns": monotonic_end("timestamp", "duration")}


def _enum(column: str) -> Field:
    """The parser stores a name, or the code if it has no name for it."""
    names = {str(code): name for code, name in enumerate(_ENUMS[column].split())}
    return reworded(column, {**names, "255": "RESERVED", "65534": None, "65535": "INVALID_TYPE"})


def _of_mc2(context: Context, source: ParserTable) -> ParserTable:
    """KFC tables from before `source` was added hold MC2 rows alone."""
    has_source = "source" in (context.column_names(source) or ())
    return source.where("source", _HCCL_ON_AI_CPU, negated=True) if has_source else source


def _on_ai_cpu(context: Context, source: ParserTable) -> ParserTable | None:
    has_source = "source" in (context.column_names(source) or ())
    return source.where("source", _HCCL_ON_AI_CPU) if has_source else None


def _ai_cpu_launches(context: Context) -> pa.RecordBatch | None:
    """Collectives count as expanded on the AI CPU if both KFC tables have rows of theirs."""
    steps, launches = _on_ai_cpu(context, _KFC_STEPS), _on_ai_cpu(context, _KFC_LAUNCHES)
    if not steps or not launches or not len(context.load(steps.only("is_master"))):
        return None
    loaded = context.load(launches)
    return loaded if len(loaded) else None


def _group_names(context: Context, stored: pa.Array, origin: str) -> pa.Array:
    names = hashes.resolved(context, stored)
    return arrays.map_text(names, lambda name: f"{name} Aicpu") if origin == "mc2" else names


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    sources = {
        "hccl": _HCCL_STEPS,
        "aicpu": _on_ai_cpu(context, _KFC_STEPS),
        "mc2": _of_mc2(context, _KFC_STEPS),
    }
    for origin, source in sources.items():
        orphaned = origin == "aicpu" and _ai_cpu_launches(context) is None
        for batch in context.scan(source) if source else ():
            batch = context.drop(batch, np.full(len(batch), orphaned), reasons.NO_MATCHING_OP)
            batch = fill(
                context,
                drop_before_start(context, fill(context, batch, **_SPAN), Early.DROP),
                **{column: _enum(column) for column in _ENUMS},
                origin=constant(origin),
                notify_id=NOTIFY_ID,
                is_master=yes_or_no("is_master"),
                size_bytes=non_negative("size"),
                bandwidth_bytes_per_s=scaled("bandwidth", 1e9),
                estimated_duration_ns=scaled("duration_estimated", 1000),
            )
            yield arrays.with_columns(
                batch,
                step_type=batch["hccl_name"],
                group_name=_group_names(context, batch["group_name"], origin),
            )


def _spans_of_ops(context: Context, steps: pa.RecordBatch) -> pa.RecordBatch:
    """The first step of each op, with the span of the op's master steps."""
    steps = context.drop(steps, arrays.is_null(steps["op_name"]), reasons.NO_KEY)
    key = [arrays.ints(steps[name].indices) for name in ("op_name", "group_name")]
    first_steps, op_of_step = np.unique(Index(key).first(key), return_inverse=True)
    times = fill(context, steps, **_SPAN)
    is_master = arrays.ints(steps["is_master"], fill=0) != 0
    untimed = arrays.is_null(times["start_ns"]) | arrays.is_null(times["end_ns"])
    starts, ends = np.full(len(first_steps), 2**63 - 1), np.full(len(first_steps), -(2**63))
    np.minimum.at(starts, op_of_step[is_master], arrays.ints(times["start_ns"])[is_master])
    np.maximum.at(ends, op_of_step[is_master], arrays.ints(times["end_ns"])[is_master])
    numbers = np.arange(len(first_steps))
    unknown = np.isin(numbers, op_of_step[is_master & untimed])
    ops = arrays.with_columns(
        arrays.take(steps, first_steps), start_ns=arrays.from_numpy(starts, unknown), end_ns=ends
    )
    return context.drop(ops, ~np.isin(numbers, op_of_step[is_master]), reasons.NO_MASTER_STEP)


def _ops(
    context: Context, step_source: ParserTable, launch_source: ParserTable, origin: str
) -> pa.RecordBatch:
    columns = ("op_name", "group_name", "connection_id", "is_master", "timestamp", "duration")
    steps, launches = context.load(step_source.only(*columns)), context.load(launch_source)
    connections = arrays.ints(launches["connection_id"])
    context.count_dropped(
        ~np.isin(connections, arrays.ints(steps["connection_id"])), reasons.NO_DEVICE_RECORD
    )
    ops = drop_before_start(context, _spans_of_ops(context, steps), Early.DROP)
    launch_rows = Index([connections]).last([arrays.ints(ops["connection_id"])])
    launch_rows[arrays.ints(ops["connection_id"]) == -1] = NO_ROW
    context.flag(launch_rows == NO_ROW, reasons.NO_DESCRIPTION)
    launch = arrays.columns_of(arrays.take(launches, launch_rows))
    group = arrays.where_text(launch_rows == NO_ROW, ops["group_name"], launch["group_name"])
    return arrays.batch_of(
        **launch | arrays.columns_of(ops) | {"group_name": _group_names(context, group, origin)}
    )


def _with_ai_cpu_flags(ops: pa.RecordBatch, launches: pa.RecordBatch) -> pa.RecordBatch:
    names = arrays.ints(pa.concat_arrays([launches["op_name"], ops["op_name"]]).indices)
    rows = Index([names[: len(launches)]]).first([names[len(launches) :]])
    found = arrays.take(launches, rows)
    flags = {
        name: np.where(rows == NO_ROW, arrays.ints(ops[name]), arrays.ints(found[name]))
        for name in ("relay", "retry")
    }
    return arrays.with_columns(ops, **flags)


def _check_collectives(context: Context) -> None:
    """The parser makes the database only for collectives, and the host's own tells how many there were."""
    if context.store.decodes_whole:
        return
    if any(next(context.scan(steps.only("is_master")), None) for steps in (_HCCL_STEPS, _KFC_STEPS)):
        return
    count = len(context.labels(of_device(_ON_HOST, context))) if context.has(_ON_HOST) else None
    if count or (count is None and os.path.exists(context.path(_HCCL_STEPS))):
        lost = counted(count, "collective") if count else "all collectives"
        message = f"missing or empty, so the times of {lost} of the device are gone"
        context.warn(ProblemKind.MISSING_COLLECTIVES, _HCCL_STEPS, message, count)


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    hccl = _ops(context, _HCCL_STEPS, _HCCL_LAUNCHES, "hccl")
    if (launches := _ai_cpu_launches(context)) is not None:
        hccl = _with_ai_cpu_flags(hccl, launches)
    mc2 = _ops(context, _of_mc2(context, _KFC_STEPS), _of_mc2(context, _KFC_LAUNCHES), "mc2")
    if not len(hccl) and not len(mc2):
        _check_collectives(context)
    for origin, ops in (("hccl", hccl), ("mc2", mc2)):
        yield fill(
            context,
            ops,
            origin=constant(origin),
            data_type=_enum("data_type"),
            element_count=non_negative("count"),
            relayed=yes_or_no("relay"),
            retried=yes_or_no("retry"),
        )


RECIPES = [
    Recipe(COMM_OPS, _SOURCES, _op_rows, check=_check_collectives),
    Recipe(COMM_STEPS, _SOURCES, _step_rows),
]

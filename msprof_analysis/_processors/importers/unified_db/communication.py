"""Collectives and their steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index
from ...._sources.parser_table import Read
from ...._sources.unified_db import in_db
from ...._tables import reasons
from ...._tables.communication import COMM_OPS, COMM_STEPS
from ...context import Context, Recipe
from ...db_fields import SPAN, enum, imported, interned, texts, unsigned
from ...fields import Field, copied, fill, non_negative, rest_as_null, yes_or_no
from ...times import Early, drop_before_start
from .tasks import tasks_with_ids


def _origin(context: Context, batch: pa.RecordBatch) -> pa.Array:
    is_mc2 = arrays.matches(texts(context, batch["groupName"]), " Aicpu$")
    return arrays.text(arrays.strings(["hccl", "mc2"]), arrays.from_numpy(is_mc2.astype(np.int32)))


_SHARED_FIELDS = {
    "group_name": interned("groupName"),
    "origin": Field({"groupName": Read.INT}, _origin),
    "data_type": enum("dataType", "ENUM_HCCL_DATA_TYPE"),
}
_STEP_FIELDS = _SHARED_FIELDS | {
    "op_name": interned("name"),
    "step_type": interned("taskType"),
    "is_master": yes_or_no("isMaster"),
    "plane_id": copied("planeId", Read.INT),
    "local_rank": copied("srcRank", Read.INT),
    "remote_rank": copied("dstRank", Read.INT),
    "size_bytes": non_negative("size"),
    "link_type": enum("linkType", "ENUM_HCCL_LINK_TYPE"),
    "transport_type": enum("transportType", "ENUM_HCCL_TRANSPORT_TYPE"),
    "rdma_type": enum("rdmaType", "ENUM_HCCL_RDMA_TYPE"),
    # "None" is the largest unsigned number, which schema 1.0 cuts to the largest signed one.
    "notify_id": unsigned("notifyId", -1, 2**63 - 1),
    "bandwidth_bytes_per_s": copied("bandwidth", Read.REAL),
}
_STEP_IDS = in_db("COMMUNICATION_TASK_INFO", ints="globalTaskId", optional="opId")
_STEPS = replace(
    _STEP_IDS, optional={name: read for field in _STEP_FIELDS.values() for name, read in field.reads.items()}
)
_OPS = in_db("COMMUNICATION_OP", optional="opId startNs connectionId")


class _StepTasks:
    """The execution of each stored step, and the ids of its op."""

    def __init__(self, context: Context) -> None:
        steps, ops = context.load(_STEP_IDS), context.load(_OPS)
        ids, self.op_ids = arrays.ints(steps["globalTaskId"]), arrays.ints(steps["opId"])
        op = arrays.take(ops, Index([arrays.ints(ops["opId"])]).first([self.op_ids]))
        self.op_connections = arrays.ints(op["connectionId"])
        # Replays share an id. They are paired from the last, since the start of the collection cuts
        # steps and tasks differently. An op that it has cut is not stored, and counts as the earliest.
        latest_first = np.argsort(arrays.ints(op["startNs"]), kind="stable")[::-1]
        self.tasks = tasks_with_ids(context, ids).sort_by([("start_ns", "descending")])
        by_id = Index([arrays.ints(self.tasks["globalTaskId"])])
        self.rows = np.empty(len(ids), np.int64)
        self.rows[latest_first] = by_id.claim([ids[latest_first]], np.zeros(len(by_id), np.int64))


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    paired = _StepTasks(context)
    context.count_dropped(~np.isin(np.arange(len(paired.tasks)), paired.rows), reasons.NO_KEY)
    first = 0
    for stored in context.scan(_STEPS):
        rows, of_op = (values[first : first + len(stored)] for values in (paired.rows, paired.op_connections))
        first += len(stored)
        tasks = arrays.take(paired.tasks, rows)
        # The host knows nothing of a task that the AI CPU launched, so its op has the link.
        connection_id = np.where(of_op == -1, arrays.ints(tasks["connection_id"]), of_op)
        batch = arrays.with_columns(tasks, **arrays.columns_of(stored), connection_id=connection_id)
        batch = drop_before_start(
            context, context.drop(batch, rows == NO_ROW, reasons.NO_DEVICE_RECORD), Early.KEEP
        )
        yield rest_as_null(context, fill(context, batch, **_STEP_FIELDS))


def _op_devices(context: Context, ops: pa.RecordBatch) -> pa.Array:
    """Schema 1.0 stores none. Then it is the only device, or else that of the op's steps."""
    if not ops["deviceId"].null_count:
        return ops["deviceId"]
    if len(devices := list(context.profile.device_ranks)) == 1:
        return arrays.repeated(devices[0], len(ops))
    paired = context.once(_StepTasks)
    executed = paired.rows != NO_ROW
    step = Index([paired.op_ids[executed]]).first([arrays.ints(ops["opId"], fill=-2)])
    return arrays.take(paired.tasks, arrays.take_ints(paired.rows[executed], step))["device_id"]


RECIPES = [
    Recipe(COMM_STEPS, [_STEPS], _step_rows),
    imported(
        COMM_OPS,
        in_db(_OPS.name),
        **SPAN,
        **_SHARED_FIELDS,
        device_id=Field({"deviceId": Read.INT, "opId": Read.INT}, _op_devices),
        op_name=interned("opName"),
        op_type=interned("opType"),
        element_count=non_negative("count"),
        alg_type=interned("algType"),
        rank_size="rankSize",
        relayed=yes_or_no("relay"),
        retried=yes_or_no("retry"),
        connection_id="connectionId",
    ),
]

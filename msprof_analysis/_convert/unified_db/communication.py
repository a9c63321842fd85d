"""Collectives and their steps."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._tables.communication import COMM_OPS, COMM_STEPS
from ..._tables.conform import UNSET_U32
from .draft import Draft, Fields
from .enums import HCCL_NONE
from .executions import Executions
from .fields import CONNECTION, DEVICE, SPAN, enum, flag, interned, or_else, string_ids, unsigned
from .tasks import with_global_ids, write_lacking_tasks

_DATA_TYPE = enum("data_type", "ENUM_HCCL_DATA_TYPE", HCCL_NONE)
_OP: Fields = {
    "opName": interned("op_name"),
    **SPAN,
    "connectionId": CONNECTION,
    "groupName": interned("group_name"),
    "opId:key": "row",
    "relay": flag("relayed"),
    "retry": flag("retried"),
    "dataType": _DATA_TYPE,
    "algType": interned("alg_type"),
    "count:N": "element_count",
    "opType": interned("op_type"),
    "deviceId": DEVICE,
    "rankSize": or_else("rank_size", -1),
}
_STEP: Fields = {
    "name": interned("op_name"),
    "globalTaskId": "global_id",
    "taskType": interned("step_type"),
    "planeId": or_else("plane_id", UNSET_U32),
    "groupName": interned("group_name"),
    "notifyId": unsigned("notify_id", none=-1),
    "rdmaType": enum("rdma_type", "ENUM_HCCL_RDMA_TYPE", HCCL_NONE),
    "srcRank": or_else("local_rank", UNSET_U32),
    "dstRank": or_else("remote_rank", UNSET_U32),
    "transportType": enum("transport_type", "ENUM_HCCL_TRANSPORT_TYPE", HCCL_NONE),
    "size": or_else("size_bytes", -1),
    "dataType": _DATA_TYPE,
    "linkType": enum("link_type", "ENUM_HCCL_LINK_TYPE", HCCL_NONE),
    "opId": "op_id",
    "isMaster": flag("is_master"),
    "bandwidth:N": "bandwidth_bytes_per_s",
}


def write_collectives(draft: Draft, executions: Executions) -> None:
    draft.copy(COMM_OPS, "COMMUNICATION_OP", _OP)
    op_ids = _op_ids_of_steps(draft)
    for steps in with_global_ids(draft, executions, COMM_STEPS):
        write_lacking_tasks(draft, executions, COMM_STEPS, steps, steps["step_type"])
        linked = arrays.with_columns(steps, op_id=op_ids[arrays.ints(steps["row"])])
        draft.write("COMMUNICATION_TASK_INFO", _STEP, linked)


def _op_ids_of_steps(draft: Draft) -> arrays.Ints:
    """Of the ops with a step's name, the latest to have begun by its end, or else the first."""

    def key(rows: pa.RecordBatch) -> list[arrays.Ints]:
        names = (string_ids(draft, rows[name]) for name in ("op_name", "group_name"))
        return [arrays.ints(values) for values in (rows["device_id"], *names)]

    ops = draft.profile.read(COMM_OPS, "device_id op_name group_name start_ns")
    steps = draft.profile.read(COMM_STEPS, "device_id op_name group_name end_ns")
    starts, wanted = arrays.ints(ops["start_ns"]), key(steps)
    by_start = np.argsort(starts, kind="stable")
    index = Index([part[by_start] for part in key(ops)])
    latest = index.last_up_to(wanted, starts[by_start], arrays.ints(steps["end_ns"]))
    found = np.where(latest == NO_ROW, index.first(wanted), latest)
    # The steps of an op that the start of the collection cut off still share an id.
    unstored = len(ops) + Index(wanted).first(wanted)
    return np.where(found == NO_ROW, unstored, arrays.take_ints(by_start, found))

"""TASK, and the tables that describe its kernels and copies."""

from collections.abc import Iterator

import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW
from ..._tables.conform import UNSET_U32
from ..._tables.markers import DEVICE_MARKERS
from ..._tables.memory import MEMORY_COPIES
from ..._tables.model import Table
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from .draft import Draft, Fields
from .executions import Executions
from .fields import (
    CONNECTION,
    DEVICE,
    SPAN,
    constant,
    enum,
    global_pid,
    interned,
    new_task_ids,
    or_else,
    string_ids,
    word,
)

_TASK: Fields = {
    **SPAN,
    "deviceId": DEVICE,
    "connectionId": CONNECTION,
    "globalTaskId": "global_id",
    "globalPid": global_pid,
    "taskType": interned("task_type"),
    **{f"{name}Id": or_else(f"{name}_id", UNSET_U32) for name in ("context", "stream", "task", "model")},
}
_MARK: Fields = {
    **_TASK,
    "globalTaskId": new_task_ids,
    "taskType": word("MsTx"),
    "contextId": constant(UNSET_U32),
}


def _hf32(draft: Draft, ops: pa.RecordBatch) -> pa.Array:
    flags = ops["hf32_eligible"].cast(pa.int32())
    return string_ids(draft, arrays.text(arrays.strings(["NO", "YES"]), flags))


_IDENTITY: Fields = {"name": interned("op_name"), "globalTaskId:key": "global_id"}
_TYPES: Fields = {"taskType": interned("task_type"), "opType": interned("op_type")}
_SCHEDULE_INFO: Fields = {**_IDENTITY, **_TYPES}
_COMPUTE_INFO: Fields = {
    **_IDENTITY,
    "blockNum": "block_num",
    "mixBlockNum": "mix_block_num",
    **_TYPES,
    **{
        side + fact: field
        for side in ("input", "output")
        for fact, field in (
            ("Formats", interned(f"{side}_formats")),
            ("DataTypes", interned(f"{side}_data_types")),
            ("Shapes", interned(f"{side}_shapes", spelled='"{}"'.format)),
        )
    },
    "attrInfo": interned("attributes", none=""),
    "opState": interned("op_state"),
    "hf32Eligible": _hf32,
    "gridDim": interned("grid_dim"),
    "blockDim": interned("block_dim"),
}
_MEMCPY_INFO: Fields = {
    "globalTaskId:N": "global_id",
    "size:N": "size_bytes",
    "memcpyOperation:N": enum("direction", "ENUM_MEMCPY_OPERATION"),
}


def with_global_ids(draft: Draft, executions: Executions, table: Table) -> Iterator[pa.RecordBatch]:
    for batch in draft.scan(table):
        yield arrays.with_columns(batch, global_id=executions.ids[table.name][arrays.ints(batch["row"])])


def write_lacking_tasks(
    draft: Draft, executions: Executions, table: Table, rows: pa.RecordBatch, task_type: pa.Array
) -> None:
    """Only TASK has times, so what has no row there would not show."""
    lacking = executions.lacks_task[table.name][arrays.ints(rows["row"])]
    draft.write("TASK", _TASK, arrays.filter(arrays.with_columns(rows, task_type=task_type), lacking))


def write_tasks(draft: Draft, executions: Executions) -> None:
    # msprof also stores descriptions and counters of kernels from before the collection, with no task.
    for tasks in with_global_ids(draft, executions, TASKS):
        draft.write("TASK", _TASK, tasks)
    for table in (OPS, AUXILIARY_OPS):
        for ops in with_global_ids(draft, executions, table):
            task_type = arrays.coalesce(ops["resolved_task_type"], ops["task_type"])
            write_lacking_tasks(draft, executions, table, ops, task_type)
            _write_descriptions(draft, ops)
    draft.copy(DEVICE_MARKERS, "TASK", _MARK)
    for copies in with_global_ids(draft, executions, MEMORY_COPIES):
        draft.write(
            "MEMCPY_INFO", _MEMCPY_INFO, arrays.filter(copies, arrays.ints(copies["global_id"]) != NO_ROW)
        )


def _write_descriptions(draft: Draft, ops: pa.RecordBatch) -> None:
    # A kernel that the host never described is known by the type of its task alone.
    is_bare = arrays.is_null(ops["op_name"]) & arrays.is_null(ops["task_type"])
    is_bare &= ~arrays.is_null(ops["resolved_task_type"])
    on_ai_cpu = arrays.bools(ops["is_communication"]) & ~arrays.matches(ops["op_name"], "AivKernel$")
    draft.write("COMPUTE_TASK_INFO", _COMPUTE_INFO, arrays.filter(ops, ~on_ai_cpu & ~is_bare))
    draft.write("COMMUNICATION_SCHEDULE_TASK_INFO", _SCHEDULE_INFO, arrays.filter(ops, on_ai_cpu & ~is_bare))

"""The spans that only the Ascend 950 generation reports."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import span
from ..._tables import Table
from ..._tables.ascend950 import BIU_INSTRUCTIONS, CCU_MISSIONS, DPU_TASKS, FUSION_TASKS, KERNEL_BLOCKS
from ..._view import Device
from .model import (
    PLACE_ARGS,
    HostOrDevice,
    Spans,
    all_rows,
    args_of,
    joined_text,
    named_tracks,
    numbered,
)

TABLES = (FUSION_TASKS, CCU_MISSIONS, BIU_INSTRUCTIONS, KERNEL_BLOCKS, DPU_TASKS)

_FUSION_ARGS = {
    "Task Id": "task_id",
    "Acc Id": "acc_id",
    "Task Type": "task_type",
    "Fusion Task Type": "part_type",
    "Mission Id": "mission_id",
    "Ccu Die Id": "ccu_die_id",
}
_CCU_ARGS = PLACE_ARGS | {
    "Instruction ID": "instruction_id",
    "Die Id": "die_id",
    "Data Size": "size_bytes",
    "Reduce Op Type": "reduce_op_type",
    "Notify Rank ID": "notifying_rank",
    "Mask": "mask",
}
_BIU_ARGS = {"Core Type": "core_type", "Block Id": "block_id"}
_BLOCK_ARGS = PLACE_ARGS | {"Batch Id": "batch_id", "Core Id": "core_id"}
_DPU_ARGS = PLACE_ARGS | {
    "Thread Id": "thread_id",
    "Task Type": "task_type",
    "Group Name": "group_name",
    "Src Rank": "local_rank",
    "Dst Rank": "remote_rank",
    "Size(Byte)": "size_bytes",
}


def spans_of(device: Device) -> Iterator[Spans]:
    rows = device.timed(FUSION_TASKS, ["stream_id", *_FUSION_ARGS.values()])
    streams, names = arrays.ints(rows["stream_id"]), joined_text("Fusion ", rows["part_type"])
    yield Spans("Fusion Task", streams, numbered("Stream"), *span(rows), names, args_of(rows, _FUSION_ARGS))

    rows = device.timed(CCU_MISSIONS, ["kind", *_CCU_ARGS.values()])
    tracks = np.zeros(len(rows), np.int64)
    yield Spans("CCU", tracks, lambda _: "Communication", *span(rows), rows["kind"], args_of(rows, _CCU_ARGS))

    rows = _in_stored_order(device, BIU_INSTRUCTIONS, ["group_id", "instruction", *_BIU_ARGS.values()])
    cores = named_tracks(joined_text("Group", rows["group_id"], "-", rows["core_type"]))
    yield Spans("Biu Perf", *cores, *span(rows), rows["instruction"], args_of(rows, _BIU_ARGS))

    rows = _in_stored_order(device, KERNEL_BLOCKS, ["core_type", *_BLOCK_ARGS.values()])
    cores = named_tracks(joined_text(rows["core_type"], " ", rows["core_id"]))
    names = joined_text("Stream ", rows["stream_id"], " Task ", rows["task_id"])
    yield Spans("Block Detail", *cores, *span(rows), names, args_of(rows, _BLOCK_ARGS))


def _in_stored_order(owner: HostOrDevice, table: Table, columns: list[str]) -> pa.RecordBatch:
    """The selected rows. Their order is that of the tracks which are named after them."""
    rows = all_rows(owner, table, columns)
    return arrays.filter(rows, owner.is_selected(table, rows))


def dpu_tasks(owner: HostOrDevice) -> Spans:
    """Those that serve a device go with it, and the others with the host."""
    # msprof puts them in a second process called `CANN`.
    rows = _in_stored_order(owner, DPU_TASKS, ["name", "dpu_device_id", *_DPU_ARGS.values()])
    streams = named_tracks(joined_text("DPU ", rows["dpu_device_id"], " Stream ", rows["stream_id"]))
    return Spans("DPU", *streams, *span(rows), rows["name"], args_of(rows, _DPU_ARGS))

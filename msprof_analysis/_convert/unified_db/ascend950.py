"""CCU and DPU_TASK, which keep most of their facts in one JSON list of labels and values."""

import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from .draft import Draft, Fields
from .fields import DEVICE, interned, new_task_ids, string_ids


def _as_json(values: pa.Array) -> pa.Array:
    if values.type == arrays.TEXT:
        values = arrays.map_text(values, json.dumps)
    elif values.type == pa.float64():
        values = arrays.null_where(values, ~np.isfinite(arrays.floats(values)))
    return values.cast(pa.string())


def _labelled(draft: Draft, facts: Mapping[str, pa.Array]) -> pa.Array:
    """What is null is left out."""
    pairs = [pc.binary_join_element_wise(f',"{label}",', _as_json(v), "") for label, v in facts.items()]
    joined = pc.binary_join_element_wise(*pairs, "", null_handling="replace")
    lists = pc.binary_join_element_wise("[", pc.utf8_slice_codeunits(joined, 1), "]", "")
    return string_ids(draft, lists.dictionary_encode())


def _bandwidth(rows: pa.RecordBatch) -> pa.Array:
    return pc.multiply(arrays.divided(rows["size_bytes"], pc.max_element_wise(rows["duration_ns"], 1)), 1e9)


def _mission_facts(draft: Draft, rows: pa.RecordBatch) -> pa.Array:
    is_wait = arrays.is_any(rows["kind"], "Wait")
    facts = {
        "Physic Stream Id": rows["stream_id"],
        "Task Id": rows["task_id"],
        "Instruction ID": arrays.null_where(rows["instruction_id"], is_wait),
        "Notify Instruction ID": arrays.null_where(rows["instruction_id"], ~is_wait),
        "Notify Rank ID": rows["notifying_rank"],
        "Die Id": rows["die_id"],
        "Data Size": rows["size_bytes"],
        "Bandwidth (B/s)": _bandwidth(rows),
        "Reduce Op Type": rows["reduce_op_type"],
        "Input Data Type": rows["input_data_type"],
        "Output Data Type": rows["output_data_type"],
        "Mask": rows["mask"],
        "Maximum Delay Channel": rows["slowest_channel_id"],
        "Maximum Channel Delay": rows["channel_delay"],
    }
    return _labelled(draft, facts)


def _dpu_facts(draft: Draft, rows: pa.RecordBatch) -> pa.Array:
    facts = {
        "Thread Id": rows["thread_id"],
        "Physic Stream Id": rows["stream_id"],
        "Task Id": rows["task_id"],
        "Task Type": rows["task_type"],
        "OP Type": rows["op_type"],
        "AI CPU Device Id": rows["device_id"],
        "AI CPU Task Id": rows["aicpu_task_id"],
        "Group Name": _group(rows),
        "Plane Id": rows["plane_id"],
        "Notify Id": rows["notify_id"],
        "Duration Estimated(us)": pc.divide(rows["estimated_duration_ns"], 1000),
        "Rank Size": rows["rank_size"],
        "Src Rank": rows["local_rank"],
        "Dst Rank": rows["remote_rank"],
        "Transport Type": rows["transport_type"],
        "Size(Byte)": rows["size_bytes"],
        "Bandwidth(B/s)": _bandwidth(rows),
        "Data Type": rows["data_type"],
        "Link Type": rows["link_type"],
        "Rdma Type": rows["rdma_type"],
    }
    return _labelled(draft, facts)


def _group(rows: pa.RecordBatch) -> pa.Array:
    name, digest = (rows[column].cast(pa.string()) for column in ("group_name", "group_hash"))
    both = pc.binary_join_element_wise(name, "(", digest, ")", "")
    return pc.coalesce(both, name, digest).dictionary_encode()


_SPAN = {"startNs:N": "start_ns", "endNs:N": "end_ns"}
CCU: Fields = {
    "deviceId:N": DEVICE,
    "globalTaskId:N": new_task_ids,
    "name:N": interned("kind"),
    **_SPAN,
    "args:N": _mission_facts,
}
DPU_TASK: Fields = {
    "dpuDeviceId": "dpu_device_id",
    "globalTid:N": "thread_id",  # Officially without the process.
    **_SPAN,
    "globalTaskId:N": new_task_ids,
    "streamId:N": "stream_id",
    "taskId:N": "task_id",
    "opName:N": interned("name"),
    "args:N": _dpu_facts,
}

"""Parts of tasks that only the Ascend 950 generation reports.

The official tool gives blocks and BIU instructions in whole microseconds, keeps only the first and the last
block, and does not filter fusion tasks by the collection start.
"""

from .._sources.parser_table import on_device, on_host
from .._tables.ascend950 import BIU_INSTRUCTIONS, DPU_TASKS, FUSION_TASKS, KERNEL_BLOCKS
from .communication import NOTIFY_ID
from .fields import constant, named, non_negative, scaled
from .plain import plain, rows
from .times import Early, device_counter, device_end, host_counter, monotonic, monotonic_end

_DPU_IDS = "dpu_device_id thread_id stream_id task_id"
_DPU_SPAN = {"start_ns": host_counter("start_time"), "end_ns": host_counter("end_time")}


RECIPES = [
    plain(
        FUSION_TASKS,
        rows(
            on_device("fusion_task.db", "FusionTask"),
            "stream_id task_id acc_id task_type mission_id ccu_die_id",
            part_type="fusion_task_type",
            start_ns=monotonic("start_time"),
            end_ns=monotonic("end_time"),
        ).lacking("mission_id ccu_die_id"),
        early=Early.DROP_IF_OVER,
    ),
    plain(
        KERNEL_BLOCKS,
        rows(
            on_device("metric_summary.db", "V6BlockPmu", may_be_absent=True),
            "stream_id task_id batch_id core_id",
            context_id="subtask_id",
            core_type=named("core_type", {0: "AIC", 1: "AIV"}),
            start_ns=monotonic("start_time"),
            end_ns=monotonic_end("start_time", "duration", unit_ns=1000),
        ),
        early=Early.KEEP,
    ),
    plain(
        BIU_INSTRUCTIONS,
        rows(
            on_device("biu_perf.db", "BiuInstrStatus", may_be_absent=True),
            "group_id core_type block_id instruction",
            checkpoint="checkpoint_info",
            start_ns=device_counter("timestamp"),
            end_ns=device_end("timestamp", ticks="duration"),
        ),
        early=Early.KEEP,
    ),
    plain(
        DPU_TASKS,
        rows(
            on_host("dpu.db", "DPUTaskTrack", may_be_absent=True),
            f"{_DPU_IDS} task_type",
            name="kernel_name",
            is_communication=constant(False),
            **_DPU_SPAN,
        ),
        rows(
            on_host("dpu.db", "DPUHcclTrack", may_be_absent=True),
            f"{_DPU_IDS} aicpu_task_id group_name plane_id local_rank remote_rank rank_size op_type data_type"
            " link_type transport_type rdma_type",
            notify_id=NOTIFY_ID,
            device_id="npu_device_id",
            name="op_name",
            is_communication=constant(True),
            group_hash="group_name_id",
            size_bytes=non_negative("data_size"),
            source_address="src_addr",
            destination_address="dst_addr",
            estimated_duration_ns=scaled("duration_estimated", 1000),
            **_DPU_SPAN,
        ).lacking("group_name_id"),
    ),
]

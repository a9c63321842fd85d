"""What only the Ascend 950 generation reports."""

from .communication import GROUP_NAME, RANK_SIZE, TRANSFER
from .cores import CORE
from .model import DEVICE_ID, SAMPLE, SPAN, THREAD_ID, Column, Evidence, Kind, table
from .workload import STREAM_ID, TASK_ID, TASK_KEY

FUSION_TASKS = table(
    "fusion_tasks",
    "one part of a fused task",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    *SPAN,
    Column("acc_id", Kind.ID, "Accelerator"),
    Column("task_type", Kind.TEXT, "Queue entry (SQE) name"),
    Column("part_type", Kind.TEXT, "`CPU`, `AICPU`, `AICORE`, `CCU` or `UNKNOWN`"),
    Column("mission_id", Kind.ID, "Mission of a CCU part"),
    Column("ccu_die_id", Kind.ID, "Die of a CCU part"),
)

KERNEL_BLOCKS = table(
    "kernel_blocks", "one block of a kernel on one core", Evidence.SYNTHETIC, *TASK_KEY, *CORE, *SPAN
)

BIU_INSTRUCTIONS = table(
    "biu_instructions",
    "one span of activity of an instruction pipe, or one checkpoint",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    Column("group_id", Kind.ID, "Group of cores"),
    Column("core_type", Kind.TEXT, "Core in the group: `aic`, `aiv0` or `aiv1`"),
    Column("block_id", Kind.ID, "Block"),
    Column("instruction", Kind.TEXT, "Pipe, such as `CUBE` or `MTE2`"),
    Column("checkpoint", Kind.INT, "Value of a checkpoint"),
    *SPAN,
)

CCU_MISSIONS = table(
    "ccu_missions",
    "one execution of a loop group or a wait on the collective communication unit",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    Column("kind", Kind.TEXT, "`LoopGroup` or `Wait`"),
    Column("instruction_id", Kind.ID, "Instruction"),
    *SPAN,
    Column("die_id", Kind.ID, "Die"),
    Column("size_bytes", Kind.INT, "Data that a loop group moved"),
    Column("reduce_op_type", Kind.TEXT, "Of a loop group that reduces"),
    Column("input_data_type", Kind.TEXT, "Of a loop group that reduces"),
    Column("output_data_type", Kind.TEXT, "Of a loop group that reduces"),
    Column("mask", Kind.INT, "Signals that a wait expects"),
    Column("notifying_rank", Kind.ID, "The last rank to signal a wait"),
    Column("slowest_channel_id", Kind.ID, "Of a wait's channels, the one with the largest delay during it"),
    Column("channel_delay", Kind.FLOAT, "That delay: `avg_bw` of `ccu_channels`"),
    note="The host's descriptions name no device, so they are matched on every device of the profile.",
)

CCU_CHANNELS = table(
    "ccu_channels",
    "one sample of a channel of the collective communication unit",
    Evidence.SYNTHETIC,
    *SAMPLE,
    Column("channel_id", Kind.ID, "Channel"),
    *(
        Column(f"{s}_bw", Kind.FLOAT, "As stored; a delay of unknown unit, despite the name")
        for s in ("max", "min", "avg")
    ),
    note="The official tool only summarises these values, so they were compared through `ccu_missions`.",
)

DPU_TASKS = table(
    "dpu_tasks",
    "one task of a DPU",
    Evidence.SYNTHETIC,
    Column("dpu_device_id", Kind.ID, "DPU"),
    Column("stream_id", Kind.ID, "Stream of the DPU; unrelated to the NPU's"),
    Column("task_id", Kind.ID, "Task of the DPU; unrelated to the NPU's"),
    Column("name", Kind.TEXT, "Kernel, or step of a collective"),
    Column("task_type", Kind.TEXT, "Type of a task that is no communication"),
    *SPAN,
    THREAD_ID,
    Column("is_communication", Kind.BOOL, "Whether it is a step of a collective; if not, the rest is null"),
    Column("device_id", Kind.ID, "NPU that it serves"),
    Column("aicpu_task_id", Kind.ID, "AI CPU task on that NPU"),
    GROUP_NAME,
    Column("group_hash", Kind.TEXT, "Hash of the group's name"),
    RANK_SIZE,
    Column("op_type", Kind.TEXT, "Reduction, such as `SUM`"),
    *TRANSFER,
    Column("source_address", Kind.TEXT, "An unsigned 64-bit number"),
    Column("destination_address", Kind.TEXT, "An unsigned 64-bit number"),
)

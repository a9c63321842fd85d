"""Collectives."""

from .model import DEVICE_ID, SPAN, Column, Evidence, Kind, table
from .workload import CONNECTION_ID, INDEX_ID, MODEL_ID, STREAM_ID, TASK_ID, TASK_KEY

_OP_NAME = Column("op_name", Kind.TEXT, "Numbered name of the collective, such as `hcom_allReduce__865_0_1`")
GROUP_NAME = Column("group_name", Kind.TEXT, "Communication group")
RANK_SIZE = Column("rank_size", Kind.ID, "Ranks in the group")
DATA_TYPE = Column("data_type", Kind.TEXT, "Element type, such as `FP16`")
TRANSFER = (
    Column("plane_id", Kind.ID, "Lane of the collective"),
    Column("local_rank", Kind.ID, "This side's rank within the group"),
    Column("remote_rank", Kind.ID, "The other side's rank within the group"),
    Column("size_bytes", Kind.INT, "Data moved"),
    Column("estimated_duration_ns", Kind.FLOAT, "What the communication library expected"),
    DATA_TYPE,
    Column("link_type", Kind.TEXT, "Such as `HCCS`, `PCIE` or `ROCE`"),
    Column("transport_type", Kind.TEXT, "Such as `SDMA`, `RDMA` or `LOCAL`"),
    Column("rdma_type", Kind.TEXT, "`RDMA_SEND_NOTIFY`, `RDMA_SEND_PAYLOAD`, or `INVALID_TYPE` without RDMA"),
    Column("notify_id", Kind.TEXT, "Signal waited for or sent; an unsigned 64-bit number"),
)

COMM_OPS = table(
    "comm_ops",
    "one execution of a collective",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    _OP_NAME,
    GROUP_NAME,
    *SPAN,
    Column("op_type", Kind.TEXT, "Such as `hcom_allReduce_`; null at level 0"),
    Column("origin", Kind.TEXT, "`hccl`, or `mc2` for one that is fused with compute"),
    DATA_TYPE,
    Column("element_count", Kind.INT, "Elements"),
    Column("alg_type", Kind.TEXT, "Algorithm, such as `MESH-RING`"),
    RANK_SIZE,
    Column("relayed", Kind.BOOL, "Whether it was relayed"),
    Column("retried", Kind.BOOL, "Whether it was retried"),
    MODEL_ID,
    CONNECTION_ID,
    note="It is [derived from its steps](../inventory.md#collectives).",
)

COMM_STEPS = table(
    "comm_steps",
    "one executed step of a collective",
    Evidence.SYNTHETIC,
    *TASK_KEY,
    _OP_NAME,
    GROUP_NAME,
    *SPAN,
    Column("step_type", Kind.TEXT, "Such as `Memcpy`, `Reduce_Inline` or `Notify_Wait`; null at level 0"),
    Column("origin", Kind.TEXT, "`hccl`, `aicpu` for HCCL expanded on the AI CPU, or `mc2`"),
    Column("is_master", Kind.BOOL, "Whether it ran on the collective's main stream"),
    *TRANSFER,
    Column("bandwidth_bytes_per_s", Kind.FLOAT, "As the parser computed it"),
    MODEL_ID,
    INDEX_ID,
    CONNECTION_ID,
)

MC2_GROUPS = table(
    "mc2_groups",
    "one rank's part in a group whose collectives are fused with compute",
    Evidence.SYNTHETIC,
    GROUP_NAME,
    RANK_SIZE,
    Column("group_rank", Kind.ID, "Rank within the group"),
    Column("user_rank", Kind.ID, "Rank as the user numbers it"),
    Column("kfc_stream_id", Kind.ID, "AI CPU stream that serves the group; the device is not recorded"),
    Column("comm_stream_ids", Kind.TEXT, "Streams of its steps, separated by commas"),
)

KFC_TURNS = table(
    "kfc_turns",
    "one phase of a turn of communication or compute in a fused kernel",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    Column(
        "phase", Kind.TEXT, "`WaitCompute` or `Compute`; or of communication, `StartServer` to `Finalize`"
    ),
    Column("turn", Kind.INT, "Number of the turn"),
    Column("turn_count", Kind.INT, "Turns in all"),
    *SPAN,
)

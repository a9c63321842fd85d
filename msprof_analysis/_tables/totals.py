"""What Huawei's tools have summed up. In a text export it can be all that is left of the events."""

from .communication import GROUP_NAME
from .framework import FRAMEWORK_OPS
from .model import DEVICE_ID, SPAN, Column, Evidence, Kind, table

_STEP_ID = Column("step_id", Kind.ID, "Number of the step; null if no steps were marked")
_COLLECTIVE = (DEVICE_ID, _STEP_ID, Column("op_name", Kind.TEXT, "As in `comm_ops`"), GROUP_NAME)
_TRANSPORT = Column("link_type", Kind.TEXT, "Such as `HCCS`, `PCIE`, `RDMA`, or `LOCAL` within a device")

STEP_TIMES = table(
    "step_times",
    "the time of one step, as `step_trace_time.csv` divides it",
    Evidence.REAL,
    DEVICE_ID,
    _STEP_ID,
    Column("compute_ns", Kind.INT, "`Computing`"),
    Column("communication_ns", Kind.INT, "`Communication`"),
    Column("exposed_communication_ns", Kind.INT, "The part of it that compute does not hide"),
    Column("hidden_communication_ns", Kind.INT, "The other part"),
    Column("exposed_without_receive_ns", Kind.INT, "The exposed part, less `bubble_ns`"),
    Column("free_ns", Kind.INT, "With neither compute nor communication"),
    Column("stage_ns", Kind.INT, "The whole step, less `bubble_ns`"),
    Column("bubble_ns", Kind.INT, "In receives"),
    Column("preparing_ns", Kind.INT, "From the start of the step on the host to its first task"),
)

OPERATOR_TIMES = table(
    "operator_times",
    "one call of a PyTorch operator in `operator_details.csv`, which does not say when it was",
    Evidence.REAL,
    *(own for own in FRAMEWORK_OPS.own_columns if own.name in ("name", "input_shapes", "call_stack")),
    *(
        Column(f"{place}_{extent}_ns", Kind.INT, f"{what}, {words} the operators that it called")
        for place, what in (("host", "On the host"), ("device", "Of its kernels"), ("core", "On AI Cores"))
        for extent, words in (("self", "without"), ("total", "with"))
    ),
)

COMM_TIMES = table(
    "comm_times",
    "the time of one collective, as `communication.json` divides it",
    Evidence.REAL,
    *_COLLECTIVE,
    *SPAN,
    Column("transit_ns", Kind.INT, "In transfers on its main lane; other lanes may move data meanwhile"),
    Column("wait_ns", Kind.INT, "In waits for a signal on that lane"),
    Column("synchronization_ns", Kind.INT, "The waits before the first transfer"),
    Column("other_ns", Kind.INT, "`Idle Time`: the duration less transit and wait, which need not be idle"),
)

COMM_PACKETS = table(
    "comm_packets",
    "the transfers of one size that one collective made over one type of link",
    Evidence.REAL,
    *_COLLECTIVE,
    _TRANSPORT,
    Column("packet_bytes", Kind.INT, "Size of each"),
    Column("count", Kind.INT, "Transfers"),
    Column("transit_ns", Kind.INT, "Their sum. Several run at once"),
)

COMM_LINKS = table(
    "comm_links",
    "what one collective, or all of a kind in a step, moved between two ranks",
    Evidence.REAL,
    *_COLLECTIVE,
    Column("kind", Kind.TEXT, "In a digest, that of the collectives, such as `allreduce`"),
    Column("pick", Kind.TEXT, "In a digest, `total`, or by bandwidth `top1`, `middle`, `bottom1` and so on"),
    Column("local_rank", Kind.ID, "This side's rank within the group"),
    Column("remote_rank", Kind.ID, "The other side's rank within the group"),
    _TRANSPORT,
    Column("size_bytes", Kind.INT, "Data moved"),
    Column("transit_ns", Kind.INT, "Sum of the transfers"),
    note="From `communication_matrix.json`. Newer versions keep only a digest, in which the picks repeat "
    "parts of the total: sum the rows whose `pick` is null or `total`.",
)

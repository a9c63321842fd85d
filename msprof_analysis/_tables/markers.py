"""User markers and training steps."""

from .model import DEVICE_ID, SPAN, THREAD_ID, Column, Evidence, Kind, table
from .workload import INDEX_ID, MODEL_ID, STREAM_ID, TASK_ID

_MARK = (
    Column("mark_id", Kind.INT, "Number of the marker; null for the old msproftx interface"),
    Column("connection_id", Kind.ID, "Ties a host marker to its device markers, within one profile"),
)

MARKERS = table(
    "markers",
    "one mstx mark or range on the host",
    Evidence.SYNTHETIC,
    Column("message", Kind.TEXT, "The user's text"),
    Column("domain", Kind.TEXT, "The user's domain"),
    Column("event_type", Kind.TEXT, "`marker`, `marker_ex`, `push/pop` or `start/end`"),
    *SPAN,
    Column("pid", Kind.ID, "Host process"),
    THREAD_ID,
    *_MARK,
    Column("category", Kind.ID, "The user's category (old interface)"),
    Column("payload_type", Kind.ID, "Type of the payload (old interface)"),
    Column("payload_value", Kind.INT, "The user's payload (old interface)"),
    Column("message_type", Kind.ID, "Type of the message (old interface)"),
)

DEVICE_MARKERS = table(
    "device_markers",
    "one mstx mark or range as a device stream passed it",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    MODEL_ID,
    *SPAN,
    *_MARK,
    note="The message is in `markers`. Before CANN 9.1, or if its version is not recorded, the replays of "
    "a marker cannot be told apart, and form one range.",
)

STEP_TRACE = table(
    "step_trace",
    "one iteration of a graph, or one marked step",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    MODEL_ID,
    Column("iteration_id", Kind.ID, "Number of the iteration"),
    *SPAN,
    Column("forward_start_ns", Kind.INT, "Start of the forward pass, since the Unix epoch"),
    Column("backward_end_ns", Kind.INT, "End of the backward pass, since the Unix epoch"),
    Column("forward_backward_ns", Kind.INT, "From the start of the forward to the end of the backward pass"),
    Column("refresh_ns", Kind.INT, "From the end of the backward pass to the end of the iteration"),
    Column("data_wait_ns", Kind.INT, "From the end of the previous iteration to the forward pass"),
)

STEP_ALL_REDUCES = table(
    "step_all_reduces",
    "one all-reduce of a graph iteration",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    MODEL_ID,
    INDEX_ID,
    Column("iteration_end_ns", Kind.INT, "`end_ns` of its row in `step_trace`"),
    *SPAN,
)

STEP_GET_NEXT = table(
    "step_get_next",
    "one fetch of input data by a graph iteration",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    MODEL_ID,
    INDEX_ID,
    *SPAN,
)

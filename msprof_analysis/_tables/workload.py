"""What the host launched and the devices ran."""

from .model import DEVICE_ID, SPAN, Column, Evidence, Kind, table

STREAM_ID = Column("stream_id", Kind.ID, "Physical stream")
TASK_ID = Column("task_id", Kind.ID, "Number of the task in its stream; wraps around")
TASK_KEY = (
    DEVICE_ID,
    STREAM_ID,
    TASK_ID,
    Column("context_id", Kind.ID, "Sub-task of a MIX or FFTS+ launch; null for a whole task"),
    Column("batch_id", Kind.ID, "How often `task_id` has wrapped around in the stream"),
)
MODEL_ID = Column("model_id", Kind.ID, "Graph; null in eager mode")
INDEX_ID = Column("index_id", Kind.ID, "Iteration or request of the graph; null in eager mode")
CONNECTION_ID = Column("connection_id", Kind.ID, "Ties device work to its host call, within one profile")

TASKS = table(
    "tasks",
    "one execution of a device task",
    Evidence.REAL,
    *TASK_KEY,
    MODEL_ID,
    INDEX_ID,
    CONNECTION_ID,
    *SPAN,
    Column("task_type", Kind.TEXT, "Type resolved from the next two columns"),
    Column("host_task_type", Kind.TEXT, "Type as the host submitted it; `UNKNOWN` without a host record"),
    Column("device_task_type", Kind.TEXT, "Queue entry (SQE) name, sub-task name or SQE code, as stored"),
)

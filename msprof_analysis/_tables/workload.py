"""What the host launched and the devices ran."""

from .model import DEVICE_ID, SPAN, START_NS, THREAD_ID, Column, Evidence, Kind, table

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
    Column(
        "is_repeat",
        Kind.BOOL,
        "Whether it is a MIX or FFTS+ parent whose sub-tasks have rows too; leave it out of sums",
    ),
)

KERNEL_NAME = Column(
    "kernel_name", Kind.TEXT, "Name of the kernel binary; null with parsers from before 2026"
)
_DESCRIBED_TASK = (
    *TASK_KEY,
    MODEL_ID,
    INDEX_ID,
    CONNECTION_ID,
    *SPAN,
    Column("op_name", Kind.TEXT, "Operator name; at level 0, `kernel_name` if there is no other"),
    Column("op_type", Kind.TEXT, "Operator type; null at level 0"),
    Column("task_type", Kind.TEXT, "Core type in the description, such as `AI_CORE`; null at level 0"),
    Column("resolved_task_type", Kind.TEXT, "`task_type` of the same row in `tasks`, known at every level"),
    KERNEL_NAME,
    Column(
        "is_communication", Kind.BOOL, "Whether it carries out a collective, on the AI CPU or vector cores"
    ),
    Column("op_state", Kind.TEXT, "`dynamic` or `static`"),
    Column("block_num", Kind.INT, "Blocks on the main core type; 0 if unknown"),
    Column("mix_block_num", Kind.INT, "Blocks on the other core type of a MIX kernel"),
    Column("hf32_eligible", Kind.BOOL, "Whether it may use HF32"),
    *(
        Column(f"{side}_{fact}", Kind.TEXT, f"Of the {side} tensors, separated by `;`, such as `{example}`")
        for side in ("input", "output")
        for fact, example in (("shapes", "8,64;64"), ("data_types", "FLOAT16;FLOAT"), ("formats", "ND;NCHW"))
    ),
    Column("attributes", Kind.TEXT, "Operator attributes, if they were recorded"),
    Column("grid_dim", Kind.TEXT, "`x,y,z` of a SIMT kernel's grid"),
    Column("block_dim", Kind.TEXT, "`x,y,z` of a SIMT kernel's blocks"),
)

OPS = table(
    "ops",
    "one execution of a compute kernel, with its description",
    Evidence.REAL,
    *_DESCRIBED_TASK,
    note="Only [some tasks](../inventory.md#kernels-and-counters) are such kernels. "
    "From [`msprof op`](../inputs.md#msprof-op), which records no start, `start_ns` and `end_ns` are null, "
    "as is `start_ns` of `pmu`.",
)

AUXILIARY_OPS = table(
    "auxiliary_ops",
    "one execution of a task that has a description but is no compute kernel",
    Evidence.SYNTHETIC,
    *_DESCRIBED_TASK,
)

PMU = table(
    "pmu",
    "the hardware counters of one kernel execution",
    Evidence.REAL,
    *TASK_KEY,
    START_NS,
    Column(
        "cube_utilization_percent", Kind.FLOAT, "Cycles of the cube cores, of those available in the duration"
    ),
    note="It joins `ops` one to one on `profile_id`, the five ids and `start_ns`. After these columns comes "
    "one for each metric that any device collected, "
    "[named by their units](../inventory.md#kernels-and-counters).",
)

API_CALLS = table(
    "api_calls",
    "one host call",
    Evidence.REAL,
    Column("name", Kind.TEXT, "Function at level `acl`, operator at level `communication`, else `call_type`"),
    Column("level", Kind.TEXT, "`acl`, `model`, `node`, `communication` or `runtime`"),
    Column(
        "call_type", Kind.TEXT, "Category at level `acl`, such as `ACL_RTS`; else the call, such as `launch`"
    ),
    Column("item", Kind.TEXT, "Operator name, or at level `model` the model id"),
    THREAD_ID,
    *SPAN,
    CONNECTION_ID,
)

HOST_TASKS = table(
    "host_tasks",
    "one task or sub-task that the host submitted",
    Evidence.REAL,
    *TASK_KEY,
    MODEL_ID,
    INDEX_ID,
    CONNECTION_ID,
    THREAD_ID,
    Column(
        "launch_ns", Kind.INT, "Time of the submission, since the Unix epoch; it may precede the collection"
    ),
    Column("task_type", Kind.TEXT, "Type as the host submitted it"),
    KERNEL_NAME,
)

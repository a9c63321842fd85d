"""What PyTorch records beside the capture."""

from .model import DEVICE_ID, SAMPLE, SPAN, START_NS, THREAD_ID, Column, Evidence, Kind, table
from .workload import CONNECTION_ID

STEPS = table(
    "steps",
    "one profiler step of the framework",
    Evidence.REAL,
    DEVICE_ID._replace(meaning="Device whose kernels give the span; null for a step on the host"),
    Column("step_id", Kind.ID, "Number of the step"),
    *SPAN,
    Column(
        "origin",
        Kind.TEXT,
        "`host`: as the host passed it, so its kernels can end later. "
        "`kernels`: from the first to the last kernel with this `Step Id` in a CSV",
    ),
)

_OP_ID = Column("op_id", Kind.ALWAYS_INT, "Number of the row of `framework_ops`, within one profile")

FRAMEWORK_OPS = table(
    "framework_ops",
    "one PyTorch operator, Python call, or passage through the task queue",
    Evidence.REAL,
    _OP_ID,
    Column("name", Kind.TEXT, "Such as `aten::conv2d`"),
    Column("kind", Kind.TEXT, "`op`, `queue` for the task queue, `trace` for a Python call, or `mstx`"),
    THREAD_ID,
    *SPAN,
    Column("sequence_number", Kind.ID, "Shared by a forward operator and its backward operator"),
    Column(
        "forward_thread_id", Kind.ID, "In a backward operator, PyTorch's own number of the forward thread"
    ),
    Column("queue_id", Kind.ID, "Shared by an `Enqueue` and its `Dequeue`"),
    Column("input_shapes", Kind.TEXT, "Of the arguments, separated by `;`, such as `8,64;64;`"),
    Column("input_data_types", Kind.TEXT, "Of the arguments, separated by `;`, such as `float;float;Scalar`"),
    Column(
        "call_stack", Kind.TEXT, "With `with_stack`: `file(line): function`, innermost first, joined by `;`"
    ),
    note="Rows of one thread nest in time.",
)

FRAMEWORK_LAUNCHES = table(
    "framework_launches",
    "one launch call that a PyTorch operator caused",
    Evidence.REAL,
    _OP_ID,
    CONNECTION_ID._replace(meaning="As in `api_calls`, `ops` and `comm_ops`; null if those lack the call"),
    THREAD_ID._replace(meaning="Host thread of the launch call, often not the operator's"),
    START_NS._replace(meaning="Start of the launch call, since the Unix epoch"),
    note="It [joins operators with their kernels](../inputs.md#framework-files).",
)

_POOL_TOTALS = {"allocated": "Held by tensors", "reserved": "Reserved", "active": "Still in use by streams"}
_STREAM_ADDRESS = Column("stream_address", Kind.TEXT, "Of the stream object; an unsigned 64-bit number")

FRAMEWORK_MEMORY = table(
    "framework_memory",
    "the state of a memory pool after an allocation or release",
    Evidence.REAL,
    *SAMPLE,
    Column(
        "component",
        Kind.TEXT,
        "`PTA` for PyTorch's pool, `GE` for the graph engine's, `PTA+GE` for both, or `WORKSPACE`",
    ),
    *(Column(f"{total}_bytes", Kind.INT, meaning) for total, meaning in _POOL_TOTALS.items()),
    _STREAM_ADDRESS,
)

FRAMEWORK_ALLOCATIONS = table(
    "framework_allocations",
    "one block of device memory, from its allocation to its release",
    Evidence.REAL,
    DEVICE_ID,
    Column("op_name", Kind.TEXT, "Operator that allocated it"),
    Column("size_bytes", Kind.INT, "Size of the block"),
    Column("allocation_ns", Kind.INT, "Since the Unix epoch; null if it preceded the collection"),
    Column("release_ns", Kind.INT, "Since the Unix epoch; null if the block was still held at the end"),
    Column("active_release_ns", Kind.INT, "When no stream used it any more, since the Unix epoch"),
    *(
        Column(f"{event}_total_{total}_bytes", Kind.INT, f"{meaning}, in the pool at the {event}")
        for event in ("allocation", "release")
        for total, meaning in _POOL_TOTALS.items()
    ),
    _STREAM_ADDRESS,
)

GARBAGE_COLLECTIONS = table(
    "garbage_collections",
    "one run of Python's garbage collector",
    Evidence.SYNTHETIC,
    THREAD_ID._replace(meaning="The id of the process, which is that of its main thread"),
    *SPAN,
    note="Recorded only with the profiler's `gc_detect_threshold`, and only those that last as long.",
)

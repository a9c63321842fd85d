"""Compiled graphs."""

from .model import Column, Evidence, Kind, table
from .workload import MODEL_ID, STREAM_ID

MODELS = table(
    "models", "one loaded graph", Evidence.SYNTHETIC, MODEL_ID, Column("model_name", Kind.TEXT, "Its name")
)

FUSED_OPS = table(
    "fused_ops",
    "one operator that the graph compiler fused from several",
    Evidence.SYNTHETIC,
    MODEL_ID,
    Column("op_name", Kind.TEXT, "Name of the fused operator"),
    Column("original_op_names", Kind.TEXT, "The operators that it replaces, separated by `;`"),
    Column("original_op_count", Kind.INT, "How many they are"),
    Column("input_bytes", Kind.INT, "Memory of its inputs"),
    Column("output_bytes", Kind.INT, "Memory of its outputs"),
    Column("weight_bytes", Kind.INT, "Memory of its weights"),
    Column("workspace_bytes", Kind.INT, "Memory of its workspace"),
    Column("total_bytes", Kind.INT, "All of these"),
)

LOGICAL_STREAMS = table(
    "logical_streams",
    "one physical stream of a graph",
    Evidence.SYNTHETIC,
    STREAM_ID,
    Column(
        "logical_stream_id", Kind.ID, "The graph's stream that it is a part of; for display, not for joins"
    ),
)

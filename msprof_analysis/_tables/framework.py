"""What PyTorch records beside the capture."""

from .model import DEVICE_ID, SPAN, Column, Evidence, Kind, table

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

"""What `msprof op` measures within a kernel."""

from .model import Column, Evidence, Kind, table
from .workload import TASK_KEY

BLOCK_PMU = table(
    "block_pmu",
    "the hardware counters of one block of a kernel on one core",
    Evidence.REAL,
    *TASK_KEY,
    Column("block_id", Kind.ID, "Number of the block"),
)

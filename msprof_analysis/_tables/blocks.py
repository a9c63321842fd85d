"""What `msprof op` measures within a kernel."""

from dataclasses import replace

from .model import END_NS, START_NS, Column, Evidence, Kind, Table, table
from .workload import OPS, PMU, TASK_KEY

BLOCK_PMU = table(
    "block_pmu",
    "the hardware counters of one block of a kernel on one core",
    Evidence.REAL,
    *TASK_KEY,
    Column("op_name", Kind.TEXT, "That of its row in `ops`"),
    Column("block_id", Kind.ID, "Number of the block; null on chips that record none"),
    Column("sub_block_id", Kind.TEXT, "Its core, such as `cube0` or `vector1`; a MIX block has several"),
    Column("time_ns", Kind.FLOAT, "How long it ran on that core"),
    note="Only [`msprof op`](../inputs.md#msprof-op) records it. It joins `ops` on `profile_id`, "
    "`device_id` and `task_id`, which there numbers the launches. Then comes a column for each metric, "
    "as in `pmu`.",
)

_MAY_BE_NULL = {
    own: Column(own.name, Kind.INT, f"{own.meaning}; null in a result of `msprof op`")
    for own in (START_NS, END_NS)
}


def with_nullable_times(own: Table) -> Table:
    """The table for an inventory with a result of `msprof op`, in which pandas would else round times."""
    if own.name not in (OPS.name, PMU.name):
        return own
    return replace(own, own_columns=tuple(_MAY_BE_NULL.get(column, column) for column in own.own_columns))

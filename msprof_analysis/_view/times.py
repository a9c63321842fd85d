"""When a row happened, whether that can be true, and whether it lies in the selected time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._base.arrays import Ints, Mask, ints
from .._base.intervals import Intervals
from .._tables import Table

NEVER = 2**63 - 1
SECOND = 10**9
_TIME_COLUMNS = (
    ("start_ns", "end_ns"),
    ("timestamp_ns", "timestamp_ns"),
    ("start_ns", "start_ns"),
    ("launch_ns", "launch_ns"),
    ("allocation_ns", "release_ns"),
)


def time_columns(table: Table) -> tuple[str, str] | None:
    """The start and the end, which for a sample are the same. None for a table without times."""
    return next((pair for pair in _TIME_COLUMNS if set(pair) <= set(table.schema.names)), None)


def is_possible(starts: Ints, ends: Ints, first: int | None, last: int | None) -> Mask:
    """The bulk of the rows outweighs the recorded collection time, since that record can be wrong too."""
    if not len(starts):
        return np.ones(0, np.bool_)
    outliers = min(len(starts) // 100 + 1, (len(starts) - 1) // 2)
    low, high = map(int, np.partition(starts, [outliers, -1 - outliers])[[outliers, -1 - outliers]])
    unknown_slack = 86_400 * SECOND
    earliest = low - unknown_slack if first is None else min(low, first) - SECOND
    latest = high + unknown_slack if last is None else max(high, last) + SECOND
    possible: Mask = (starts <= ends) & (starts >= earliest) & (ends <= min(latest, NEVER))
    if first is None or last is None:
        possible &= ends - starts <= max(60 * SECOND, high - low)
    return possible


@dataclass(frozen=True)
class Period:
    """The selected steps and time of one profile, on its own clock. None stands for all."""

    steps: frozenset[int] | None
    window: Intervals | None

    def has_step(self, step_ids: Ints) -> Mask:
        return np.ones(len(step_ids), np.bool_) if self.steps is None else np.isin(step_ids, list(self.steps))

    def time(self, of_steps: Callable[[], Intervals]) -> Intervals:
        """The selected instants. `of_steps` gives those of the selected steps."""
        time = Intervals.between(0, NEVER) if self.steps is None else of_steps()
        return time if self.window is None else time & self.window

    def mask(
        self, table: Table, rows: pa.RecordBatch, time: Callable[[], Intervals], step_ids: Ints | None = None
    ) -> Mask:
        """Rows that belong to a step go by that, and others by reaching into the selected `time`."""
        if not (columns := time_columns(table)):
            return np.ones(len(rows), np.bool_)
        starts, ends = ints(rows[columns[0]], fill=0), ints(rows[columns[1]], fill=NEVER)
        if step_ids is None and "step_id" in rows.schema.names:
            step_ids = ints(rows["step_id"])
        if step_ids is None:
            return time().overlaps(starts, ends)
        return self.has_step(step_ids) & (self.window is None or self.window.overlaps(starts, ends))

"""`globalTaskId`, which links the task tables.

msprof gives the replays of a graph's task one id, so a join pairs each with the counters of all. Here
each execution has its own. That also serves sources in which a task's ids are unknown or not unique.
"""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import int_columns, take_ints
from ..._base.index import NO_ROW, Index
from ..._tables import Table
from ..._tables.communication import COMM_STEPS
from ..._tables.memory import MEMORY_COPIES
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from ..._view import EXECUTION_KEY, TASK_KEY, same_executions
from .draft import Draft


class Executions:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._known = self._read(TASKS)
        self._ids = draft.new_task_ids(len(self._known))
        self.ids = {TASKS.name: self._ids}
        """By table, the id of each row."""
        self.lacks_task: dict[str, arrays.Mask] = {}
        """By table, the rows that `tasks` does not have. From a CSV, that is all."""
        self.ids[MEMORY_COPIES.name] = self._link_copies()
        self._link(OPS, AUXILIARY_OPS)
        self._link(COMM_STEPS)

    def find(self, table: Table) -> arrays.Ints:
        """The id of each row; `NO_ROW` if it is of no known execution."""
        return self._ids_of(self._read(table))

    def _read(self, table: Table) -> pa.RecordBatch:
        return _without_batches(
            self._draft.profile.read(table, [n for n in EXECUTION_KEY if n != "batch_id"])
        )

    def _ids_of(self, rows: pa.RecordBatch) -> arrays.Ints:
        return (
            take_ints(self._ids, same_executions(rows, self._known)) if len(rows) else np.empty(0, np.int64)
        )

    def _link(self, *tables: Table) -> None:
        parts = [self._read(table) for table in tables]
        rows = arrays.concat(parts)
        ids = self._ids_of(rows)
        if (new := ids == NO_ROW).any():
            ids[new] = self._draft.new_task_ids(int(new.sum()))
            self._ids = np.append(self._ids, ids[new])
            self._known = arrays.concat([self._known, arrays.filter(rows, new)])
        first = 0
        for table, part in zip(tables, parts, strict=True):
            own = slice(first, first := first + len(part))
            self.ids[table.name], self.lacks_task[table.name] = ids[own], new[own]

    def _link_copies(self) -> arrays.Ints:
        """The id of each copy, which its replays share; `NO_ROW` if it did not run in the selected time."""
        profile = self._draft.profile
        copies = int_columns(profile.read(MEMORY_COPIES, TASK_KEY), TASK_KEY)
        ids = np.full(len(copies[0]), NO_ROW)
        if not len(ids):
            return ids
        # Ids can repeat, so copies and their runs are paired in turn, before any is left out.
        runs = profile.reader.read(TASKS, [*EXECUTION_KEY, "task_type"])
        runs = arrays.filter(runs, arrays.matches(runs["task_type"], "MEMCPY|DMA"))
        index, key = Index(copies), int_columns(runs, TASK_KEY)
        copy = index.claim(key, np.zeros(len(ids), np.int64))
        copy = np.where(copy == NO_ROW, index.last(key), copy)
        task = same_executions(_without_batches(runs), self._known)
        is_linked = (copy != NO_ROW) & (task != NO_ROW)
        copy, task = copy[is_linked], task[is_linked]
        linked, first_run = np.unique(copy, return_index=True)
        ids[linked] = self._ids[task[first_run]]
        self._ids[task] = ids[copy]
        if not profile.period:
            ids[ids == NO_ROW] = self._draft.new_task_ids(len(ids) - len(linked))
        return ids


def _without_batches(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows with null for the batch. Not every table knows it, and the start tells as much."""
    return arrays.with_columns(rows, batch_id=pa.nulls(len(rows), pa.int64()))

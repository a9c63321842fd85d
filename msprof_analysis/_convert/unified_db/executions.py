"""`globalTaskId`, which links the task tables.

msprof gives the replays of a graph's task one id, so a join pairs each with the counters of all. Here
each execution has its own. That also serves sources in which a task's ids are unknown or not unique.
"""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._tables.communication import COMM_STEPS
from ..._tables.memory import MEMORY_COPIES
from ..._tables.model import Table
from ..._tables.workload import AUXILIARY_OPS, OPS, TASKS
from .draft import Draft

_EXECUTION = "start_ns device_id stream_id task_id context_id"
_SUBMISSION = "device_id stream_id task_id context_id batch_id"


def _key(rows: pa.RecordBatch, names: str) -> list[arrays.Ints]:
    return [arrays.ints(rows[name]) for name in names.split()]


class _Finder:
    """Executions by their ids and start."""

    def __init__(self, rows: pa.RecordBatch) -> None:
        self._starts = np.sort(arrays.ints(rows["start_ns"]))
        self._index = Index(self._short_key(rows))

    def _short_key(self, rows: pa.RecordBatch) -> list[arrays.Ints]:
        """With the rank of the start for the start, the key fits into one integer, which is much faster."""
        starts, *ids = _key(rows, _EXECUTION)
        ranks = np.searchsorted(self._starts, starts)
        is_known = np.searchsorted(self._starts, starts, "right") > ranks
        return [np.where(is_known, ranks, NO_ROW), *ids]

    def claim(self, rows: pa.RecordBatch) -> arrays.Ints:
        """No two of the rows get the same execution."""
        return self._index.claim(self._short_key(rows), np.zeros(len(self._index), np.int64))


class Executions:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._known = draft.load(TASKS, _EXECUTION)
        self._finder = _Finder(self._known)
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
        return np.append(self._ids, NO_ROW)[self._finder.claim(self._draft.load(table, _EXECUTION))]

    def _link(self, *tables: Table) -> None:
        parts = [self._draft.load(table, _EXECUTION) for table in tables]
        rows = arrays.concat(parts)
        ids = np.append(self._ids, NO_ROW)[self._finder.claim(rows)]
        if (new := ids == NO_ROW).any():
            ids[new] = self._draft.new_task_ids(int(new.sum()))
            self._ids = np.append(self._ids, ids[new])
            self._known = arrays.concat([self._known, arrays.filter(rows, new)])
            self._finder = _Finder(self._known)
        first = 0
        for table, part in zip(tables, parts, strict=True):
            own = slice(first, first := first + len(part))
            self.ids[table.name], self.lacks_task[table.name] = ids[own], new[own]

    def _link_copies(self) -> arrays.Ints:
        """A copy is stored once however often it ran, so its replays do share an id."""
        copies = _key(self._draft.load(MEMORY_COPIES, _SUBMISSION), _SUBMISSION)
        if not len(copies[0]):
            return np.empty(0, np.int64)
        tasks = self._draft.load(TASKS, f"{_SUBMISSION} task_type")
        rows = np.flatnonzero(arrays.matches(tasks["task_type"], "MEMCPY|DMA"))
        runs = [part[rows] for part in _key(tasks, _SUBMISSION)]
        first_run = Index(runs).claim(copies, np.zeros(len(rows), np.int64))
        ids = np.append(self._ids[rows], NO_ROW)[first_run]
        ids[first_run == NO_ROW] = self._draft.new_task_ids(int((first_run == NO_ROW).sum()))
        copy = Index(copies).last(runs)
        is_replay = (copy != NO_ROW) & ~np.isin(np.arange(len(rows)), first_run)
        self._ids[rows[is_replay]] = ids[copy[is_replay]]
        return ids

"""`tasks.is_repeat`: the parent of a MIX or FFTS+ launch repeats the time of its sub-tasks.

A parent is stored next to its sub-tasks, so each of them looks for it in its own batch and the two
around that. Only if one may have its parent further away is the table read again.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._tables.conform import UNSET_U32
from .context import Context, Produce, StartOver

_SLOTS = 2**20


class _Batch:
    def __init__(self, rows: pa.RecordBatch) -> None:
        self._rows, self._is_repeat = rows, np.zeros(len(rows), np.bool_)
        context_id = arrays.ints(rows["context_id"])
        self._is_whole = (context_id == -1) | (context_id == UNSET_U32)
        # The db has no batch id, so time tells launches with the same ids apart, as it does replays.
        names = ("start_ns", "end_ns", "task_id", "stream_id", "device_id")
        self._columns = [arrays.ints(rows[name]) for name in names if name in rows.schema.names]
        self.span = self._columns[0].min(), self._columns[1].max()

    def sub_tasks(self) -> arrays.Ints:
        """Returns their starts, ends and ids, as the rows of one array."""
        rows = np.flatnonzero(~self._is_whole)
        return np.stack([column[rows] for column in self._columns])

    def mark_parents(self, sub_tasks: arrays.Ints) -> arrays.Ints:
        """Returns the sub-tasks whose parent is not here."""
        if not sub_tasks.size:
            return sub_tasks
        starts, ends, *launch = self._columns
        sub_starts, sub_ends, *sub_launch = sub_tasks
        # A hash of the ids leaves few rows to sort.
        wanted = np.zeros(_SLOTS, np.bool_)
        wanted[_slots(sub_launch)] = True
        rows = np.flatnonzero(wanted[_slots(launch)] & self._is_whole)
        rows = rows[np.argsort(starts[rows], kind="stable")]
        # The next replay can begin in the nanosecond in which a sub-task ends.
        limits = np.maximum(sub_starts, sub_ends - 1)
        found = Index([part[rows] for part in launch]).last_up_to(sub_launch, starts[rows], limits)
        parents = arrays.take_ints(rows, found)
        has_parent = (parents != NO_ROW) & (ends[parents] >= sub_starts)
        self._is_repeat[parents[has_parent]] = True
        return sub_tasks[:, ~has_parent]

    def marked(self) -> pa.RecordBatch:
        return arrays.with_columns(self._rows, is_repeat=self._is_repeat)


def _slots(launch: Sequence[arrays.Ints]) -> arrays.Ints:
    return (launch[0] + launch[1] * 65_599) & (_SLOTS - 1)


def marked_at_once(tasks: pa.RecordBatch) -> pa.RecordBatch:
    """Returns all tasks of a device with the column `is_repeat`."""
    batch = _Batch(tasks)
    batch.mark_parents(batch.sub_tasks())
    return batch.marked()


def with_repeats(produce: Produce) -> Produce:
    """Returns `produce` with the column `is_repeat` added to its tasks."""
    return partial(_marked, produce, None)


def _marked(produce: Produce, distant: arrays.Ints | None, context: Context) -> Iterator[pa.RecordBatch]:
    spans: list[tuple[int, int]] = []
    orphans: list[arrays.Ints] = []  # Of each batch, the sub-tasks that have not found their parent.
    previous = None
    for batch in map(_Batch, filter(len, produce(context))):
        spans.append(batch.span)
        orphans.append(batch.mark_parents(batch.sub_tasks()))
        if distant is not None:
            batch.mark_parents(distant)
        if previous:
            orphans[-2:] = batch.mark_parents(orphans[-2]), previous.mark_parents(orphans[-1])
            yield previous.marked()
        previous = batch
    if distant is None and _may_have_distant_parents(orphans, np.array(spans)):
        raise StartOver(partial(_marked, produce, np.hstack(orphans)))
    if previous:
        yield previous.marked()


def _may_have_distant_parents(orphans: list[arrays.Ints], spans: arrays.Ints) -> bool:
    for number, (starts, ends, *_) in enumerate(orphans):
        if len(starts):
            meanwhile = np.flatnonzero((spans[:, 0] <= ends.max()) & (spans[:, 1] >= starts.min()))
            if (np.abs(meanwhile - number) > 1).any():
                return True
    return False

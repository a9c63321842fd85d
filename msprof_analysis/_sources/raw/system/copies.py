"""The size and direction of each task that copies memory."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index, occurrence
from ...._tables import reasons
from ...._tables.conform import UNSET_U32
from ...store import Loss
from ..columns import take
from ..launches import is_type, key_of, launches
from ..slices import read
from ..table import RawTable
from ..workspace import Workspace
from . import layouts

_LAST_DIRECTION, _OTHER = 7, 65535


def _memory_copies(raw: Workspace) -> pa.RecordBatch:
    """A large copy is split over tasks with its thread and time. Each takes the most that it can."""
    # The direction is the field that the native parser reads. The Python parser reads another.
    copies, tasks = read(raw, layouts.COPIES), raw.once(launches)
    tasks = tasks.only("device stream task batch thread time")[is_type(raw, tasks, "MEMCPY_ASYNC")]
    tasks = tasks.sorted_by(tasks.batch, tasks.task)
    row = Index(key_of(copies, "thread time")).first(key_of(tasks, "thread time"))
    unused = len(copies) - len(np.unique(row[row != NO_ROW]))
    raw.lose(Loss("memory_copies", reasons.UNUSED_DESCRIPTION, unused))
    size, direction = take(copies.size, row, 0), take(copies.direction, row, _OTHER)
    most = take(np.minimum(copies.most, 2**63 - 1), row, 0)
    # No more than the full parts are taken off, so that nothing overflows.
    earlier, full_parts = occurrence(row), size // np.maximum(most, 1)
    left = np.where(earlier <= full_parts, size - np.minimum(earlier, full_parts) * most, 0)
    return arrays.batch_of(
        device_id=tasks.device,
        stream_id=tasks.stream,
        task_id=tasks.task,
        batch_id=tasks.batch,
        context_id=np.full(len(tasks), UNSET_U32),
        data_size=np.minimum(left, most),
        memcpy_direction=np.where((left > 0) & (direction <= _LAST_DIRECTION), direction, _OTHER),
    )


TABLES = [RawTable("MemcpyInfo", (layouts.COPIES.kind,), _memory_copies)]

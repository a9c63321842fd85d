"""The AI CPU's reports with the ids of their tasks."""

import numpy as np

from ..ai_cpu_reports import reports
from ..columns import Array, Columns
from ..ids import NO_STREAM, streams_of, unpacked_ids
from ..workspace import Workspace


def ids_of(raw: Workspace, s: Array, t: Array) -> tuple[Array, Array]:
    """The stream and the task in two words of a report. The second has 16 bits, or 32 in a description."""
    if not raw.folder.chip.is_950_generation:
        stream, task = unpacked_ids(raw, s, t.astype(np.uint16))
    elif t.itemsize == 4:
        stream, task = np.where((known := streams_of(raw, t)) == NO_STREAM, s, known), t
    else:
        stream = streams_of(raw, task := t.astype(np.uint32) << 16 | s)
    return stream.astype(np.int64), task.astype(np.int64)


def reported(raw: Workspace, kind: str) -> Columns:
    """Each with its `stream` and `task`."""
    records = raw.once(reports)[kind]
    stream, task = ids_of(raw, records.s, records.t)
    return records.plus(stream=stream, task=task)

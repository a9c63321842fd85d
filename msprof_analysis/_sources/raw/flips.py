"""Task ids have 16 bits. A batch is the number of times that a stream's ids have started again."""

from collections.abc import Iterator

import numpy as np

from .columns import Array, Columns

STREAM_DESTROYED = 0xFFFF


def _by_stream(records: Columns, flips: Columns) -> Iterator[tuple[Array, Columns]]:
    """For each stream that has flips: its rows and its flips, both in order of time."""
    if len(flips):
        order = np.lexsort((records.time, records.stream))
        streams, flips = records.stream[order], flips.sorted_by(flips.stream, flips.time)
        for stream in np.unique(flips.stream):
            rows = order[np.searchsorted(streams, stream) : np.searchsorted(streams, stream, "right")]
            yield (
                rows,
                flips[np.searchsorted(flips.stream, stream) : np.searchsorted(flips.stream, stream, "right")],
            )


def batches(records: Columns, flips: Columns, on_host: bool) -> Array:
    """Both have `stream`, `time` and `task`.

    Tasks can take the first ids of a batch before the flip is queued, so each flip also claims those just
    before it whose ids are below its own. The host and the device draw that line a little differently.
    """
    result = np.zeros(len(records), np.int32)
    for rows, own in _by_stream(records, flips):
        tasks = records.task[rows]
        boundaries = np.searchsorted(records.time[rows], own.time, "right")
        earliest = 0 if on_host else 1
        for number, flip_id in enumerate(own.task.tolist()):
            boundary = int(boundaries[number])
            if flip_id not in (0, STREAM_DESTROYED) and earliest < boundary < len(rows) + (not on_host):
                too_high = np.flatnonzero(tasks[earliest:boundary] > flip_id - on_host)
                boundaries[number] = earliest + (too_high[-1] + 1 if len(too_high) else 0)
            earliest = max(earliest, boundary)
        result[rows] = np.searchsorted(boundaries, np.arange(len(rows)), "right")
    return result

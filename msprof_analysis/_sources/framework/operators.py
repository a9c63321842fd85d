"""Operators, and their passages through the task queue."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.groups import Groups
from ..._base.index import NO_ROW
from ..._tables import reasons
from . import layouts
from .files import Files

# As in torch_npu's db, where they must not meet the ids of host calls.
_FIRST_QUEUE_ID = 5 * 2**28


def operators(files: Files) -> pa.RecordBatch:
    # Those called `mstx_...` are markers, as in torch_npu 6.0.0. Its later releases take them for operators.
    records = files.read(layouts.OPERATORS)
    rows, count = records.rows, len(records.rows)
    is_marker = arrays.matches(rows["name"], "^mstx_")
    return arrays.batch_of(
        name=rows["name"],
        kind=arrays.where_text(is_marker, arrays.repeated("mstx", count), arrays.repeated("op", count)),
        thread_id=rows["thread"],
        **files.span(records["start"], records["end"]),
        sequence_number=rows["sequence"],
        forward_thread_id=arrays.null_where(rows["forward_thread"], records["forward_thread"] == 0),
        input_shapes=rows["shapes"],
        input_data_types=rows["types"],
        call_stack=rows["stack"],
    )


def passages(files: Files) -> pa.RecordBatch:
    """The enqueues, and then the dequeues. An end closes the latest start of its side, thread and name."""
    marks = files.read(layouts.QUEUE_MARKS)
    times, ids, events, names = marks["time"], marks["id"], marks["event"], marks.rows["name"]
    groups = Groups(marks.rows, ["thread", "name"]).of_row * 2 + events // 2
    order = np.argsort(times, kind="stable")
    groups = groups.astype(np.min_scalar_type(groups.max(initial=0)))  # Sorts faster.
    order = order[np.argsort(groups[order], kind="stable")]
    keys = (groups[order], marks["stretch"][order])
    is_pair = (np.diff(events[order] % 2) == 1) & np.logical_and(*(own[:-1] == own[1:] for own in keys))
    starts, ends = order[:-1][is_pair], order[1:][is_pair]
    files.lose(layouts.QUEUE_MARKS, reasons.UNPAIRED_EVENT, len(order) - 2 * len(ends))
    before = np.full(len(order), NO_ROW)
    before[ends] = starts
    enqueues, dequeues = (np.flatnonzero((before != NO_ROW) & (events == event)) for event in (1, 3))
    ends = np.append(enqueues, dequeues)

    words = names.dictionary.to_pylist()
    labels = [side + at for side in ("Enqueue", "Dequeue") for at in ("", *(f"@{word}" for word in words))]
    codes = arrays.ints(names.indices)[ends] + 1
    codes[: len(enqueues)] *= np.isin(ids[enqueues], ids[dequeues])  # torch_npu names only those.
    codes[len(enqueues) :] += len(words) + 1
    return arrays.batch_of(
        name=arrays.text(arrays.strings(labels), arrays.from_numpy(codes)),
        kind=arrays.repeated("queue", len(ends)),
        thread_id=marks["thread"][ends],
        **files.span(times[before[ends]], times[ends]),
        queue_id=ids[ends] + _FIRST_QUEUE_ID,
    )


def garbage_collections(files: Files) -> pa.RecordBatch:
    records = files.read(layouts.GARBAGE_COLLECTIONS)
    return arrays.batch_of(thread_id=records["thread"], **files.span(records["time"], records["end"]))

"""The user's marks and ranges on the host: mstx, and the older interface."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import Index
from ...._base.problems import ProblemKind
from ...._base.wording import counted
from ..columns import Array, Columns, named, run_starts
from ..layouts import Stream
from ..skipped import keep_known
from ..slices import contents, read, stream_path
from ..strings import hashes, report_missing_hashes
from ..table import RawTable
from ..workspace import Workspace
from . import layouts

_OLD, _MSTX = 0, 1
_EVENTS = {0: "marker", 1: "push/pop", 2: "start/end", 3: "marker_ex"}
_MAGIC_AND_LEVEL = layouts.MARKERS.magic + (20500).to_bytes(2, "little")


def _stream(raw: Workspace) -> Stream:
    """The parser ignores the header, so an intact file need not have one.

    In a damaged file the magic number alone would mislead, since the payload repeats it.
    """
    stream, size = layouts.MARKERS, layouts.MARKERS.record.itemsize
    is_intact, has_level = True, False
    for _, data in contents(raw, stream.kind):
        heads = set(data[::size] + data[1::size])
        is_intact &= len(data) % size == 0 and heads in ({0}, set(stream.magic)) and bool(data.strip(b"\0"))
        has_level = has_level or _MAGIC_AND_LEVEL in data
    return replace(stream, magic=b"" if is_intact else _MAGIC_AND_LEVEL if has_level else stream.magic)


def _records(raw: Workspace) -> Columns:
    records = read(raw, _stream(raw))
    return keep_known(raw, layouts.MARKERS, records, records.kind <= _MSTX, records.kind, "kind")


def _messages(segments: Array, firsts: Array) -> pa.Array:
    """Each runs from a row of `firsts` to the next. Bytes are joined first: a character can be split."""
    # The parser loses the rest of a slice at a split character, and the last byte of a text that fills its
    # record. The loss of a marker's last record does not show.
    used = np.logical_and.accumulate(segments != 0, axis=1)
    offsets = np.append(0, np.cumsum(used.sum(1)))[np.append(firsts, len(segments))].astype(np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(segments[used])]
    messages = pa.Array.from_buffers(pa.large_binary(), len(firsts), buffers).dictionary_encode()
    try:
        words = messages.dictionary.cast(pa.string())
    except pa.ArrowInvalid:
        words = arrays.strings(
            [own.decode(errors="backslashreplace") for own in messages.dictionary.to_pylist()]
        )
    return arrays.text(words, messages.indices)


def _table(marks: Columns, own: str, **texts: pa.Array) -> pa.RecordBatch:
    numbers = vars(marks.only(f"pid tid start_time end_time {own}"))
    events = named(marks.event, lambda code: _EVENTS.get(code, ""))
    return arrays.batch_of(**numbers, **texts, event_type=events)


def _old_markers(raw: Workspace) -> pa.RecordBatch:
    records = raw.once(_records)
    marks = records[records.kind == _OLD]
    messages = _messages(marks.text, np.arange(len(marks)))
    return _table(marks, "category payload_type payload_value message_type", message=messages)


def _report_lost_segments(raw: Workspace, segments: Columns) -> None:
    following = np.where(run_starts(segments.mark_id), 0, np.roll(segments.segment, 1).astype(np.int64) + 1)
    if count := len(np.unique(segments.mark_id[segments.segment > following])):
        message = f"{counted(count, 'marker')} with only a part of the text, since a record of it is missing"
        raw.warn(ProblemKind.MISSING_LABELS, stream_path(raw, layouts.MARKERS.kind), message, count)


def _mstx_markers(raw: Workspace) -> pa.RecordBatch | None:
    """A long message takes several records, and marks keep the order of their first."""
    records = raw.once(_records)
    segments = records[records.kind == _MSTX]
    if not len(segments):
        return None
    segments = segments.sorted_by(Index([segments.mark_id]).first([segments.mark_id]), segments.segment)
    _report_lost_segments(raw, segments)
    report_missing_hashes(raw)
    firsts = np.flatnonzero(run_starts(segments.mark_id))
    marks, names = segments[firsts], raw.once(hashes)
    domains = named(marks.domain, lambda key: names.get(key, "invalid"))
    return _table(marks, "mark_id", message=_messages(segments.text, firsts), domain=domains)


TABLES = [
    RawTable("MsprofTx", (layouts.MARKERS.kind,), _old_markers),
    RawTable("MsprofTxEx", (layouts.MARKERS.kind,), _mstx_markers),
]

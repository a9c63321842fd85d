"""Reading streams that have no magic number. Only the sizes of slices and the values show damage."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from .columns import Array, Columns, concat
from .layouts import Stream
from .slices import (
    as_columns,
    collected_bytes,
    contents,
    has_noted_end,
    report_damage,
    slices_of,
    stream_path,
)
from .workspace import Workspace


def read_unmarked(raw: Workspace, stream: Stream) -> Columns:
    """Each record has its `stretch`, which rises from 0 with every loss, and whether it `precedes_loss`."""
    # The parser makes rows of zeros and of impossible values. In most of these streams, a record that
    # straddles two slices leaves it with garbage or no table.
    blocks, blanks, holes, count = [], [], [], 0
    for block, follows_loss in placed_blocks(raw, stream):
        blocks.append(as_columns(block))
        blanks.append(~block.view(np.uint8).reshape(-1, block.itemsize).any(1))
        holes += [count] * follows_loss
        count += len(block)
    records, is_bad = concat(blocks), np.concatenate(blanks)
    if 0 not in holes and not is_bad[1:2].any():
        is_bad[:1] = False  # The very first sample may count nothing at time 0.
    for name, most in stream.limits.items():
        values = getattr(records, name)
        is_bad |= ((values < 0) | (values > most)).any(tuple(range(1, values.ndim)))
    what, lost_bytes = "zeros or impossible values in places", int(is_bad.sum()) * stream.record.itemsize
    report_damage(raw, stream, stream_path(raw, stream.kind), what, [lost_bytes])
    at_loss = np.append(is_bad, False)
    at_loss[holes] = True
    return records.plus(stretch=np.cumsum(at_loss[:-1], dtype=np.int32), precedes_loss=at_loss[1:])[~is_bad]


def placed_blocks(raw: Workspace, stream: Stream) -> Iterator[tuple[Array, bool]]:
    """The whole records that end in each slice, and whether some may be lost before them.

    The last block is empty, and tells that of the stream's end.
    """
    parts, record = slices_of(raw, stream.kind), stream.record.itemsize
    sizes = [max(part.size, collected_bytes(part)) for part in parts]
    heads, lost_bytes = _heads(raw, stream, sizes), 0
    for first, last, data in _unbroken_runs(raw, stream, sizes):
        if (head := heads[first]) is None:
            what = "after a missing slice and before no known end, so it is unknown where its records begin"
            report_damage(raw, stream, parts[first].path, what, [len(data)])
            continue
        # After a slice that was cut, the split record has been counted with that slice.
        if not first or parts[first - 1].number + 1 != parts[first].number:
            report_damage(raw, stream, parts[first].path, "its head is missing", [head])
        count, rest = divmod(max(0, len(data) - head), record)
        lost_bytes = rest + sizes[last] - parts[last].size
        what = "cut short, and if bytes were lost or inserted before its end, its rows may be shifted"
        report_damage(raw, stream, parts[last].path, what, [lost_bytes])
        ends = [max(0, end - head) // record for end in accumulate(sizes[first:last])]
        blocks = np.split(np.frombuffer(memoryview(data)[head:], stream.record, count), ends)
        yield from ((block, not at and parts[first].number > 0) for at, block in enumerate(blocks))
    yield np.empty(0, stream.record), lost_bytes > 0 or not has_noted_end(raw, stream.kind)


def _unbroken_runs(raw: Workspace, stream: Stream, sizes: list[int]) -> Iterator[tuple[int, int, bytes]]:
    """The positions of the first and the last slice of each, and its bytes."""
    parts = slices_of(raw, stream.kind)
    pieces: list[bytes] = []
    for at, (part, data) in enumerate(contents(raw, stream.kind)):
        pieces.append(data)
        if at + 1 == len(parts) or parts[at + 1].number != part.number + 1 or part.size < sizes[at]:
            yield at + 1 - len(pieces), at, b"".join(pieces)
            pieces = []


def _heads(raw: Workspace, stream: Stream, sizes: list[int]) -> list[int | None]:
    """A closed stream begins and ends with a whole record, so a slice is placed from the end it reaches."""
    parts, record = slices_of(raw, stream.kind), stream.record.itemsize
    starts, is_closed = [0, *accumulate(sizes)], has_noted_end(raw, stream.kind)
    none_straddles = not any(size % record for size in (sizes if is_closed else sizes[:-1] or sizes))

    def head(at: int) -> int | None:
        if parts[at].number == at:
            return -starts[at] % record
        if is_closed and parts[-1].number - parts[at].number == len(parts) - 1 - at:
            return (starts[-1] - starts[at]) % record
        return 0 if none_straddles else None

    return [head(at) for at in range(len(parts))]

"""Reading streams that have no magic number, and accounting for the records that give no row."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pyarrow as pa

from ..columns import Columns, concat
from ..layouts import Stream
from ..slices import Slice, as_columns, collected_bytes, contents, report_damage, slices_of
from ..workspace import Workspace


def read_unmarked(raw: Workspace, stream: Stream) -> Columns:
    """Records straddle slices, and after a loss only the sizes of the slices tell where the next begins."""
    parts, record = slices_of(raw, stream.kind), stream.record.itemsize
    sizes = [max(part.size, collected_bytes(part)) for part in parts]
    heads = _heads(parts, sizes, record)
    blocks = [np.empty(0, stream.record)]
    for first, last, data in _unbroken_runs(raw, stream, sizes):
        if (head := heads[first]) is None:
            what = "between missing slices, so it is unknown where its records begin"
            report_damage(raw, stream, parts[first].path, what, [len(data)])
            continue
        # After a slice that was cut, the split record has been counted with that slice.
        if not first or parts[first - 1].number + 1 != parts[first].number:
            report_damage(raw, stream, parts[first].path, "its head is missing", [head])
        count, rest = divmod(max(0, len(data) - head), record)
        blocks.append(np.frombuffer(memoryview(data)[head:], stream.record, count))
        report_damage(raw, stream, parts[last].path, "cut short", [rest + sizes[last] - parts[last].size])
    return concat(map(as_columns, blocks))


def _unbroken_runs(raw: Workspace, stream: Stream, sizes: list[int]) -> Iterator[tuple[int, int, bytes]]:
    """The positions of the first and the last slice of each, and its bytes."""
    parts = slices_of(raw, stream.kind)
    pieces: list[bytes] = []
    for at, (part, data) in enumerate(contents(raw, stream.kind)):
        pieces.append(data)
        if at + 1 == len(parts) or parts[at + 1].number != part.number + 1 or part.size < sizes[at]:
            yield at + 1 - len(pieces), at, b"".join(pieces)
            pieces = []


def _heads(parts: list[Slice], sizes: list[int], record: int) -> list[int | None]:
    """A stream begins and ends with a whole record, so a slice is placed from whichever end it reaches."""
    starts = [0, *accumulate(sizes)]
    none_straddles = not any(size % record for size in sizes)

    def head(at: int) -> int | None:
        if parts[at].number == at:
            return -starts[at] % record
        if parts[-1].number - parts[at].number == len(parts) - 1 - at:
            return (starts[-1] - starts[at]) % record
        return 0 if none_straddles else None

    return [head(at) for at in range(len(parts))]


def layout_version(raw: Workspace) -> int:
    return 2 if raw.folder.info.text("version") == "2.0" else 1


def if_collected(raw: Workspace, table: str, batch: pa.RecordBatch) -> pa.RecordBatch | None:
    """For a table that shares its stream. Without rows, it exists only if it has a loss to report."""
    return batch if len(batch) or any(loss.table == table for loss in raw.findings.losses) else None

"""Writing the rows of one kind, in chunks, and in slices if they are too many for a spreadsheet."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.csv_cells import lines, text_cells
from ..._base.progress import Warn
from ..._base.threads import Threads
from ..._base.wording import counted
from ..._workers import current_threads
from .cells import Format, integer

ROWS_PER_FILE = 1_000_000
ROWS_PER_CHUNK = 2**14


class Field(NamedTuple):
    header: str
    column: str
    format: Format


DEVICE = Field("Device_id", "device_id", lambda devices: integer(devices.cast(pa.int64()).fill_null(0)))


class Sheet(NamedTuple):
    fields: Sequence[Field]
    batches: Iterable[pa.RecordBatch]


NO_SHEET = Sheet((), ())


def chunks(rows: arrays.Ints) -> Iterator[arrays.Ints]:
    return (rows[first : first + ROWS_PER_CHUNK] for first in range(0, len(rows), ROWS_PER_CHUNK))


def in_order(batch: pa.RecordBatch, *keys: arrays.Ints) -> Iterator[pa.RecordBatch]:
    """Sorted by the first key, then the next. No sorted copy of the whole is made."""
    return (arrays.take(batch, rows) for rows in chunks(np.lexsort(keys[::-1])))


class SheetWriter:
    """Without a stamp, it writes `<kind>.csv` and no slices."""

    def __init__(self, folder: Path, kind: str, stamp: str | None, warn: Warn) -> None:
        self._folder, self._kind, self._stamp, self._warn = folder, kind, stamp, warn
        self._written = 0

    def write(self, sheet: Sheet) -> Iterator[int]:
        """Yields the number of rows written so far. Without rows there is no file."""

        def formatted(chunk: pa.RecordBatch) -> tuple[int, pa.Buffer, int]:
            text = _joined([field.format(chunk[field.column]) for field in sheet.fields])
            return len(chunk), text, _cells_with_line_breaks(sheet.fields, chunk)

        line_breaks, threads = 0, Threads(current_threads())
        for rows, text, breaks in threads.read_ahead(formatted, _file_chunks(sheet.batches)):
            self._append(sheet.fields, text)
            self._written += rows
            line_breaks += breaks
            yield self._written
        if line_breaks:
            self._warn(
                rf"{self._kind}: line breaks in {counted(line_breaks, 'cell')} are written as \n or \r"
            )

    def _append(self, fields: Sequence[Field], text: pa.Buffer) -> None:
        number, in_file = divmod(self._written, ROWS_PER_FILE) if self._stamp else (0, self._written)
        if (number, in_file) == (1, 0):
            self._path(None).rename(self._path(0))
        with self._path(number or None).open("ab" if in_file else "xb") as file:
            if not in_file:
                file.write(lines([text_cells(arrays.strings([field.header])) for field in fields]))
            file.write(text)

    def _path(self, slice_number: int | None) -> Path:
        part = "" if slice_number is None else f"_slice_{slice_number}"
        return self._folder / (
            f"{self._kind}{part}_{self._stamp}.csv" if self._stamp else f"{self._kind}.csv"
        )


def _file_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rows in chunks, none of which spans two files."""
    taken = 0
    for batch in batches:
        while len(chunk := batch[: min(ROWS_PER_FILE - taken % ROWS_PER_FILE, ROWS_PER_CHUNK)]):
            taken, batch = taken + len(chunk), batch[len(chunk) :]
            yield chunk


def _joined(columns: Sequence[pa.Array]) -> pa.Buffer:
    """Like `lines`, but one lookup copies every cell straight to its place, which saves a pass."""
    count, words, first = len(columns[0]), [], 0
    codes = np.empty((len(columns), count), np.int32)
    for position, cells in enumerate(columns):
        is_coded = pa.types.is_dictionary(cells.type)
        codes[position] = first + (arrays.ints(cells.indices) if is_coded else np.arange(count))
        ending = "," if position + 1 < len(columns) else "\n"
        words.append(pc.binary_join_element_wise(cells.dictionary if is_coded else cells, "", ending))
        first += len(words[-1])
    taken = pc.take(pa.concat_arrays(words), arrays.from_numpy(codes.T.ravel()), boundscheck=False)
    _, offsets, data = taken.buffers()
    return data.slice(0, int(np.frombuffer(offsets, np.int32, len(taken) + 1)[-1]))


def _cells_with_line_breaks(fields: Sequence[Field], chunk: pa.RecordBatch) -> int:
    columns = (chunk[field.column] for field in fields)
    return sum(int(arrays.matches(text, r"[\r\n]").sum()) for text in columns if text.type == arrays.TEXT)

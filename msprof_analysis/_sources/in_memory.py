"""Tables that had to be decoded whole, served like those of a database."""

import threading
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from .._base import arrays
from .folder import Folder
from .formats import Format
from .parser_table import ParserTable, Read
from .store import Chunk, ExportStore, Findings, Tables

T = TypeVar("T")


class Decoded(NamedTuple):
    batch: pa.RecordBatch
    """Numbers may be of any width. Text is of the type `arrays.TEXT`."""
    findings: Findings


class Cache:
    """Results that the work units of a profile share. Each is computed once, by the first to ask."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
            result: T = self._results[key]
        return result

    def __reduce__(self) -> tuple[type["Cache"], tuple[()]]:
        return Cache, ()  # Another process decodes for itself.

    def clear(self) -> None:
        self._results.clear()


class BatchScan:
    """A table in batches. No range spans two of them."""

    def __init__(
        self,
        batches: Sequence[pa.RecordBatch],
        findings: Findings,
        source: ParserTable,
        derive: Callable[[pa.RecordBatch], pa.RecordBatch] | None = None,
    ) -> None:
        self._batches, self.findings, self._source, self._derive = batches, findings, source, derive
        self._starts = [0, *accumulate(map(len, batches))]
        self._chosen = [source.selects(batch) for batch in batches]
        self.rows = sum(int(np.count_nonzero(chosen)) for chosen in self._chosen)

    def ranges(self, most_rows: int) -> list[range]:
        return [
            range(start, min(start + most_rows, stop))
            for first, stop in pairwise(self._starts if self.rows else ())
            for start in range(first, stop, most_rows)
        ]

    def read(self, rows: range) -> Chunk:
        wanted, number = self._source.wanted, bisect_right(self._starts, rows.start) - 1
        start = rows.start - self._starts[number]
        part = self._batches[number].slice(start, len(rows))
        part = self._derive(part) if self._derive and wanted.keys() - part.schema.names else part
        present = [name for name in wanted if name in self._source.columns or name in part.schema.names]
        part = arrays.filter(part.select(present), self._chosen[number][start : start + len(rows)])
        columns = {
            name: _typed(part[name], read) if name in present else pa.nulls(len(part), read.value)
            for name, read in wanted.items()
        }
        return Chunk(arrays.batch_of(**columns), {})

    def check_complete(self, rows_read: int) -> None:
        assert rows_read == self.rows


class MemoryScan(BatchScan):
    def __init__(self, decoded: Decoded, source: ParserTable) -> None:
        super().__init__([decoded.batch], decoded.findings, source)


class DecodedStore(ExportStore):
    """A file of a text export."""

    states_collection = False
    decodes_whole = True

    def __init__(self, format: Format, files: Sequence[Path]) -> None:
        super().__init__(format, files)
        self._cache = Cache()

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(self)

    @abstractmethod
    def column_names(self, source: ParserTable) -> list[str]: ...

    @abstractmethod
    def _decoded(self, source: ParserTable) -> Decoded: ...

    def scan(self, source: ParserTable) -> MemoryScan | None:
        return MemoryScan(self._decoded(source), source) if self.has(source) else None

    def release(self) -> None:
        self._cache.clear()


def _typed(column: pa.Array, read: Read) -> pa.Array:
    if read is Read.TEXT and column.type != arrays.TEXT:
        return arrays.number_names(column, str)
    return arrays.compacted(column.cast(read.value, safe=False))

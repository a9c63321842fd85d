"""Reading one Parquet file of an inventory."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from .checksums import file_crc32, footer_crc32
from .entries import FileEntry

_FEW_ROWS = 20_000
"""Handing fewer to Arrow's threads takes longer than reading them."""


@dataclass(frozen=True)
class TableFile:
    """What is read has been checked against the manifest's checksums, if it has any."""

    inventory: Path
    entry: FileEntry
    archive: Path | None = None
    """What messages name in place of `inventory`, if that was unpacked from it."""
    _verified: set[tuple[int, ...]] = field(default_factory=set, compare=False)
    """The states of the file in which it was found whole."""

    @property
    def path(self) -> Path:
        path = self.inventory / self.entry.path
        if path.parent.parent != self.inventory or ".." in Path(self.entry.path).parts:
            raise InputError(
                f"{self.archive or self.inventory}: the manifest lists {self.entry.path!r}, "
                "which is outside the inventory"
            )
        return path

    def schema(self) -> pa.Schema:
        with self._opened() as file:
            return file.schema_arrow

    def batches(self, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        """Those of the columns that the file has, with dictionary-encoded text."""
        with self._opened(for_rows=True) as file:
            present = [name for name in file.schema_arrow.names if columns is None or name in columns]
            for group in range(file.num_row_groups):
                yield from file.read_row_group(
                    group, present, use_threads=self.entry.rows > _FEW_ROWS
                ).to_batches()

    def bounds(self, column: str) -> list[int]:
        """The least and the greatest value of an integer column in each row group, from the footer alone."""
        with self._opened() as file:
            position = file.schema_arrow.get_field_index(column)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            statistics = [group.column(position).statistics for group in groups]
            return [bound for own in statistics if own and own.has_min_max for bound in (own.min, own.max)]

    def value_counts(self) -> Counter[str]:
        """How many values of each column are not null, from the footer alone. Nothing but 0.0 is no value."""
        counts: Counter[str] = Counter()
        with self._opened() as file:
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                for column in map(group.column, range(group.num_columns)):
                    own = column.statistics
                    if not (own and column.physical_type == "DOUBLE" and own.min == own.max == 0):
                        counts[column.path_in_schema] += group.num_rows - (own.null_count if own else 0)
        return counts

    def verify(self, by_reading: bool = False) -> None:
        """Raises `InputError` if it is missing or damaged. Without checksums, only reading it can tell."""
        with self._opened(for_rows=True) as file:
            for group in range(file.num_row_groups) if by_reading and self.entry.crc32 is None else ():
                file.read_row_group(group).validate(full=True)

    @contextmanager
    def _opened(self, for_rows: bool = False) -> Iterator[pq.ParquetFile]:
        path, rows = self.path, self.entry.rows
        shown = self.archive / self.entry.path if self.archive else path
        try:
            status = path.stat()
            # Not a Python file: Arrow's threads abort the process if they free its buffers during exit.
            with pa.OSFile(os.fsencode(path.absolute())) as stream:
                if not self._is_intact(stream, status, for_rows):
                    raise InputError(f"{shown}: damaged (its checksum differs); restore it, or export again")
                metadata = pq.read_metadata(stream)
                if metadata.num_rows != rows:
                    raise InputError(f"{shown}: {metadata.num_rows:,} rows, but the manifest says {rows:,}")
                texts = metadata.schema.names if for_rows else None
                yield pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts, pre_buffer=False)
        except (OSError, UnicodeError, pa.ArrowException) as error:
            reason = str(error).replace(str(path), str(shown))
            raise InputError(f"{shown}: missing or damaged ({reason})") from error

    def _is_intact(self, stream: BinaryIO, status: os.stat_result, for_rows: bool) -> bool:
        state = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if self.entry.crc32 is None or state in self._verified:
            return True
        if not for_rows:
            return footer_crc32(stream) == self.entry.footer_crc32
        if is_intact := file_crc32(stream) == self.entry.crc32:
            self._verified.add(state)
        return is_intact

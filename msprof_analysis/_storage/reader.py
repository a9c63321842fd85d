"""Reading one Parquet file of an inventory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from .entries import FileEntry


@dataclass(frozen=True)
class TableFile:
    inventory: Path
    entry: FileEntry

    @property
    def path(self) -> Path:
        path = self.inventory / self.entry.path
        if path.parent.parent != self.inventory or ".." in Path(self.entry.path).parts:
            raise InputError(
                f"{self.inventory}: the manifest lists {self.entry.path!r}, which is outside the inventory"
            )
        return path

    def schema(self) -> pa.Schema:
        with self._opened() as file:
            return file.schema_arrow

    def batches(self, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        """Those of the columns that the file has, with dictionary-encoded text."""
        with self._opened(as_dictionaries=True) as file:
            present = [name for name in file.schema_arrow.names if columns is None or name in columns]
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group, present).to_batches()

    def bounds(self, column: str) -> list[int]:
        """The least and the greatest value of an integer column in each row group, from the footer alone."""
        with self._opened() as file:
            position = file.schema_arrow.get_field_index(column)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            statistics = [group.column(position).statistics for group in groups]
            return [bound for own in statistics if own and own.has_min_max for bound in (own.min, own.max)]

    @contextmanager
    def _opened(self, as_dictionaries: bool = False) -> Iterator[pq.ParquetFile]:
        path, rows = self.path, self.entry.rows
        try:
            with path.open("rb") as stream:
                metadata = pq.read_metadata(stream)
                if metadata.num_rows != rows:
                    raise InputError(f"{path}: {metadata.num_rows:,} rows, but the manifest says {rows:,}")
                texts = metadata.schema.names if as_dictionaries else None
                yield pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path}: missing or damaged ({error})") from error

"""An inventory, opened."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .._base import arrays
from .._base.wording import listed, printable
from ..errors import CaptureWarning, InputError, MsprofError, UsageError
from . import display
from .entries import FileEntry
from .manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd


class Inventory:
    """The tables of one export. Get one from `export` or `open`; rows are read when asked for."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path = path.absolute()
        self._manifest = manifest

    @property
    def path(self) -> Path:
        """The folder that holds the manifest and the tables."""
        return self._path

    @property
    def tables(self) -> dict[str, int]:
        """The number of rows in each table that was collected."""
        return {name: table.rows for name, table in self._manifest.tables.items()}

    @property
    def complete(self) -> bool:
        """False if any table, device or profile failed."""
        return not self._manifest.failures

    @property
    def warnings(self) -> list[str]:
        """Findings about the capture itself, such as an interrupted collection."""
        return list(self._manifest.warnings)

    @property
    def manifest(self) -> dict[str, Any]:
        """A copy of the content of `manifest.json`."""
        return self._manifest.as_dict()

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Read a table, or some of its columns. Warns with `CaptureWarning` if a part of it failed."""
        if name not in self._manifest.tables:
            raise self._why_absent(name)
        self._warn_of_failures(name)
        wanted = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
        parts = [self._read(name, file, wanted) for file in self._manifest.tables[name].files]
        frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
        return frame

    def sql(self, query: str) -> "pd.DataFrame":
        """Run a query in DuckDB's dialect over the tables. It can reach no other file, and no network."""
        import pandas as pd

        exact = {pa.int64(): pd.Int64Dtype()}  # With a null, pandas would make floats of them.
        result = self._sql(query)
        columns = [
            column.to_pandas(types_mapper=exact.get if column.null_count else None)
            for column in result.columns
        ]
        frame: pd.DataFrame = pd.concat(columns, axis=1).set_axis(result.column_names, axis=1)
        return frame

    def _sql(self, query: str) -> pa.Table:
        from .sql import mentioned, run_sql

        for name in {*self.tables, *(failure.table for failure in self._manifest.failures if failure.table)}:
            if mentioned(query, name):
                self._warn_of_failures(name)
        return run_sql(
            query,
            {name: list(map(self._locate, table.files)) for name, table in self._manifest.tables.items()},
        )

    def _warn_of_failures(self, name: str) -> None:
        if failures := [
            failure.message for failure in self._manifest.failures if failure.table in (name, None)
        ]:
            warnings.warn(
                printable(f"{name} is incomplete: {listed(failures)}"), CaptureWarning, stacklevel=3
            )

    @cached_property
    def _files_by_profile(self) -> dict[tuple[str, str], list[FileEntry]]:
        found: dict[tuple[str, str], list[FileEntry]] = {}
        for name, table in self._manifest.tables.items():
            for file in table.files:
                found.setdefault((name, file.profile_id), []).append(file)
        return found

    def _files(self, name: str, profile_id: str, device_id: int | None = None) -> list[FileEntry]:
        """Those that can hold rows of the profile, or of one of its devices."""
        files = self._files_by_profile.get((name, profile_id), [])
        return [file for file in files if device_id is None or file.device_id in (None, device_id)]

    def _column_names(self, name: str) -> list[str]:
        if name not in self._manifest.tables:
            return []
        with self._opened(self._manifest.tables[name].files[0]) as file:
            return list(file.schema_arrow.names)

    def _batches(
        self, name: str, columns: Sequence[str] | None, profile_id: str, device_id: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows of a profile, or of one of its devices (-1 for none), with dictionary-encoded text."""
        for entry in self._files(name, profile_id, device_id):
            with self._opened(entry, as_dictionaries=True) as file:
                wanted = [
                    column for column in file.schema_arrow.names if columns is None or column in columns
                ]
                mixed = device_id is not None and entry.device_id is None
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, list({*wanted, "device_id"}) if mixed else wanted)
                    for batch in rows.to_batches():
                        own = (
                            arrays.filter(batch, arrays.ints(batch["device_id"]) == device_id)
                            if mixed
                            else batch
                        )
                        yield own.select(wanted)

    def _columns(
        self, name: str, columns: Sequence[str], profile_id: str, device_id: int | None = None
    ) -> dict[str, pa.Array]:
        """The same at once. A column that the table lacks is null."""
        batches = list(self._batches(name, columns, profile_id, device_id))
        count = sum(map(len, batches))
        stored = (
            arrays.columns_of(arrays.concat(batches.pop(0) for _ in range(len(batches)))) if batches else {}
        )
        return {column: stored[column] if column in stored else pa.nulls(count) for column in columns}

    def _why_absent(self, name: str) -> MsprofError:
        if failures := [failure.message for failure in self._manifest.failures if failure.table == name]:
            return InputError(f"table {name} could not be exported: {listed(failures)}")
        message = f"{self._path} has no table {name!r}; it has: {', '.join(self.tables) or 'none'}"
        if name in self._manifest.not_collected and self.warnings:
            message += f". The warnings may say why: {listed(self.warnings)}"
        return UsageError(message)

    def _locate(self, entry: FileEntry) -> Path:
        path = self._path / entry.path
        if path.parent.parent != self._path or ".." in Path(entry.path).parts:
            raise InputError(
                f"{self._path}: the manifest lists {entry.path!r}, which is outside the inventory"
            )
        return path

    @contextmanager
    def _opened(self, entry: FileEntry, as_dictionaries: bool = False) -> Iterator[pq.ParquetFile]:
        path = self._locate(entry)
        try:
            with path.open("rb") as stream:
                metadata = pq.read_metadata(stream)
                if metadata.num_rows != entry.rows:
                    raise InputError(
                        f"{path}: {metadata.num_rows:,} rows, but the manifest says {entry.rows:,}"
                    )
                texts = metadata.schema.names if as_dictionaries else None
                yield pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path}: missing or damaged ({error})") from error

    def _read(self, table: str, entry: FileEntry, columns: list[str] | None) -> pa.Table:
        with self._opened(entry) as file:
            names = file.schema_arrow.names
            if unknown := [column for column in columns or () if column not in names]:
                raise UsageError(
                    f"{table} has no column {listed(map(repr, unknown))}; it has: {', '.join(names)}"
                )
            return file.read(columns)

    def __repr__(self) -> str:
        return display.as_text(self._path, self._manifest)

    def _repr_html_(self) -> str:
        return display.as_html(self._path, self._manifest)

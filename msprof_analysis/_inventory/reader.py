"""An inventory, opened."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .._wording import listed, printable
from ..errors import CaptureWarning, InputError, MsprofError, UsageError
from . import display
from .manifest import FileEntry, Manifest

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
        failures = [failure.message for failure in self._manifest.failures if failure.table in (name, None)]
        if name not in self._manifest.tables:
            raise self._why_absent(name)
        if failures:
            warnings.warn(
                printable(f"{name} is incomplete: {listed(failures)}"), CaptureWarning, stacklevel=2
            )
        wanted = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
        parts = [self._read(name, file, wanted) for file in self._manifest.tables[name].files]
        frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
        return frame

    def _why_absent(self, name: str) -> MsprofError:
        if failures := [failure.message for failure in self._manifest.failures if failure.table == name]:
            return InputError(f"table {name} could not be exported: {listed(failures)}")
        message = f"{self._path} has no table {name!r}; it has: {', '.join(self.tables) or 'none'}"
        if name in self._manifest.not_collected and self.warnings:
            message += f". The warnings may say why: {listed(self.warnings)}"
        return UsageError(message)

    def _read(self, table: str, entry: FileEntry, columns: list[str] | None) -> pa.Table:
        path = self._path / entry.path
        if path.parent.parent != self._path or ".." in Path(entry.path).parts:
            raise InputError(
                f"{self._path}: the manifest lists {entry.path!r}, which is outside the inventory"
            )
        try:
            with path.open("rb") as stream, pq.ParquetFile(stream) as file:
                if file.metadata.num_rows != entry.rows:
                    raise InputError(
                        f"{path}: {file.metadata.num_rows:,} rows, but the manifest says {entry.rows:,}"
                    )
                names = file.schema_arrow.names
                if unknown := [column for column in columns or () if column not in names]:
                    raise UsageError(
                        f"{table} has no column {listed(map(repr, unknown))}; it has: {', '.join(names)}"
                    )
                return file.read(columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path}: missing or damaged ({error})") from error

    def __repr__(self) -> str:
        return display.as_text(self._path, self._manifest)

    def _repr_html_(self) -> str:
        return display.as_html(self._path, self._manifest)

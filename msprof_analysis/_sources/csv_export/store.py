"""The slices of one export as a store with a single table."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import listed
from ..exports import slice_number
from ..folder import Folder
from ..formats import Format
from ..in_memory import Cache, Decoded, MemoryScan
from ..parser_table import ParserTable
from ..store import ExportStore, Facts, Findings, Tables
from .damage import Damage
from .headers import TIMES
from .sheet import Sheet

_ROWS_OF_A_SLICE = 1_000_000
_LINES_OF_A_WORKSHEET = 2**20
_FINGERPRINT_ROWS = 16


class CsvStore(ExportStore):
    importer = "op_csv"
    states_collection = False
    decodes_whole = True

    def __init__(self, format: Format, files: Sequence[Path]) -> None:
        super().__init__(format, files)
        self._cache = Cache()

    @cached_property
    def _sheets(self) -> list[Sheet]:
        first, *others = sheets = [Sheet(file) for file in self._files]
        for other in others:
            if other.layout.columns.keys() != first.layout.columns.keys():
                raise FileError(other.layout.path, f"has other columns than the slice {self.location.name}")
        return sheets

    def has(self, source: ParserTable) -> bool:
        return source.columns.keys() <= self._sheets[0].layout.columns.keys()

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return nullcontext(self)

    def column_names(self, source: ParserTable) -> list[str]:
        return list(self._sheets[0].layout.columns)

    def scan(self, source: ParserTable) -> MemoryScan:
        return MemoryScan(self._cache.get("rows", self._decoded), source)

    def release(self) -> None:
        self._cache.clear()

    def facts(self) -> Facts:
        rows = self._sheets[0].first_rows
        has_no_types = "op_type" in rows.schema.names and rows["op_type"].null_count == len(rows)
        return Facts(
            device_ranks=dict.fromkeys(self._devices() or [None]),
            level="level0" if has_no_types else None,
            fingerprint=str([rows[name][:_FINGERPRINT_ROWS].to_pylist() for name in TIMES]),
        )

    def gap(self) -> Problem | None:
        present = {number for file in self._files if (number := slice_number(file)) is not None}
        # A table is only sliced if it needs two. The bound keeps an absurd number in a name cheap.
        expected = range(min(max(*present, 1), len(present) + 1000) + 1) if present else ()
        missing = [f"slice_{number}" for number in expected if number not in present]
        message = f"the rows of {listed(missing)} are missing"
        return warning(ProblemKind.MISSING_SLICE, self.location, message, len(missing)) if missing else None

    def problems(self) -> list[Problem]:
        return [problem for sheet in self._sheets for problem in sheet.problems()] + self._gaps()

    def _gaps(self) -> list[Problem]:
        return [gap] if (gap := self.gap()) else []

    def _devices(self) -> list[int | None]:
        found: set[int] = set()
        for sheet in self._sheets:
            if "device_id" in sheet.layout.columns:
                # Damage is reported when the rows are read.
                for batch in sheet.batches(["device_id"], Damage(sheet.layout.path)):
                    found.update(np.unique(arrays.ints(batch["device_id"])).tolist())
        return [device for device in sorted(found) if device >= 0]

    def _decoded(self) -> Decoded:
        findings = Findings(self._gaps())

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal findings
            for sheet in self._sheets:
                damage, rows = Damage(sheet.layout.path), 0
                for batch in sheet.batches(sheet.layout.columns, damage):
                    rows += len(batch)
                    yield batch
                findings += damage.findings() + Findings(self._suspect_length(sheet, rows))

        whole = arrays.concat(batches())
        return Decoded(whole, findings)

    def _suspect_length(self, sheet: Sheet, rows: int) -> list[Problem]:
        path = sheet.layout.path
        if rows + sheet.layout.header_line == _LINES_OF_A_WORKSHEET:
            message = "as long as a worksheet can be, so a spreadsheet has probably cut it off"
            return [warning(ProblemKind.LOST_RECORDS, path, message)]
        if rows == _ROWS_OF_A_SLICE and path == self._files[-1] and slice_number(path):
            message = "the last slice is full, so a further one is probably missing"
            return [warning(ProblemKind.MISSING_SLICE, path, message)]
        return []

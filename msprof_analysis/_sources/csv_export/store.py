"""The slices of one export as a store with a single table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ..._base import arrays
from ..._base.groups import rows_by
from ..._base.problems import FileError, Problem, ProblemKind, empty_steps, warning
from ..._base.wording import listed
from ..discovery import Capture
from ..exports import slice_number
from ..folder import Folder
from ..formats import Format
from ..in_memory import Cache, Decoded, MemoryScan
from ..parser_table import ParserTable
from ..store import ExportStore, Facts, Findings, Store, Tables
from .damage import Damage
from .headers import TIMES
from .sheet import Sheet

_ROWS_OF_A_SLICE = 1_000_000
_LINES_OF_A_WORKSHEET = 2**20
_FINGERPRINT_ROWS = 16


class _Survey(NamedTuple):
    """What the ids of all rows show."""

    devices: set[int]
    problems: list[Problem]


class CsvStore(ExportStore):
    importer = "op_csv"
    states_collection = False
    decodes_whole = True

    def __init__(self, format: Format, files: Sequence[Path]) -> None:
        super().__init__(format, files)
        self._cache = Cache()

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        """In a capture, the exports that are each of other devices are one table."""
        stores = [cls(*export) for export in capture.exports if export.format == format]
        while stores:
            store = stores.pop(0)
            for other in list(stores) if len(capture.devices) > 1 else ():
                if store._lacks_devices_of(other):
                    stores.remove(other)
                    store = cls(format, [*store._files, *other._files])
            yield store

    def _lacks_devices_of(self, other: "CsvStore") -> bool:
        try:
            own, others = self._survey.devices, other._survey.devices
        except FileError:
            return False
        return bool(own and others) and own.isdisjoint(others)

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
            device_ranks=dict.fromkeys(sorted(self._survey.devices)) or {None: None},
            level="level0" if has_no_types else None,
            first_task_ns=int(arrays.ints(rows["start_ns"]).min()),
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
        of_sheets = [problem for sheet in self._sheets for problem in sheet.problems()]
        return of_sheets + self._gaps() + self._survey.problems

    def _gaps(self) -> list[Problem]:
        return [gap] if (gap := self.gap()) else []

    @cached_property
    def _survey(self) -> _Survey:
        devices: set[int] = set()
        steps: defaultdict[int, list[arrays.Ints]] = defaultdict(list)
        for sheet in self._sheets:
            names = [name for name in ("device_id", "step_id") if name in sheet.layout.columns]
            # Damage is reported when the rows are read.
            for batch in sheet.batches(names, Damage(sheet.layout.path)) if names else ():
                ids = arrays.ints(batch["device_id"]) if "device_id" in names else np.full(len(batch), -1)
                for device, rows in rows_by(ids):
                    devices.add(device)
                    if "step_id" in names:
                        steps[device].append(np.unique(arrays.ints(batch["step_id"])[rows]))
        gaps = {device: arrays.gaps(np.concatenate(ids)) for device, ids in steps.items()}
        problems = [
            replace(empty_steps(self.location, *gap), device_id=device if device >= 0 else None)
            for device, gap in gaps.items()
            if gap[0]
        ]
        return _Survey({device for device in devices if device >= 0}, problems)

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
            return [warning(ProblemKind.MISSING_SLICE, path, message, 1)]
        return []

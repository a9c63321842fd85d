"""The slices or iterations of one CSV as a store with a single table."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.groups import rows_by
from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import listed
from ..discovery import Capture
from ..exports import device_in_name, slice_number
from ..formats import Format
from ..in_memory import Decoded, DecodedStore
from ..parser_table import ParserTable
from ..store import Findings, Store
from .damage import Damage
from .form import Form
from .sheet import Sheet

_ROWS_OF_A_SLICE = 1_000_000
_LINES_OF_A_WORKSHEET = 2**20
_IDS = ("device_id", "step_id")


class Survey(NamedTuple):
    """What the ids of all rows show."""

    devices: set[int]
    steps: dict[int, arrays.Ints]
    """By device, which may be `MISSING`."""


class SheetStore(DecodedStore):
    form: ClassVar[Form]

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

    def _lacks_devices_of(self, other: "SheetStore") -> bool:
        try:
            own, others = self._survey.devices, other._survey.devices
        except FileError:
            return False
        return bool(own and others) and own.isdisjoint(others)

    @cached_property
    def _sheets(self) -> list[Sheet]:
        first, *others = sheets = [Sheet(file, self.form) for file in self._files]
        for other in others:
            # The iterations of different models have different columns.
            is_iteration = device_in_name(other.layout.path) is not None
            if other.layout.columns.keys() != first.layout.columns.keys() and not is_iteration:
                raise FileError(other.layout.path, f"has other columns than the slice {self.location.name}")
        self._check(sheets)
        return sheets

    @abstractmethod
    def _check(self, sheets: list[Sheet]) -> None:
        """Raises `FileError` if their first rows are of no use."""

    def _implied(self, sheet: Sheet) -> dict[str, int]:
        """Returns the ids that all rows of a file have, for lack of a column."""
        device = device_in_name(sheet.layout.path)
        return {} if device is None else {"device_id": device}

    def column_names(self, source: ParserTable | None = None) -> list[str]:
        names = (name for sheet in self._sheets for name in (*sheet.layout.columns, *self._implied(sheet)))
        return list(dict.fromkeys(names))

    def has(self, source: ParserTable) -> bool:
        return source.columns.keys() <= set(self.column_names())

    def gap(self) -> Problem | None:
        present = {number for file in self._files if (number := slice_number(file)) is not None}
        # A table is only sliced if it needs two. The bound keeps an absurd number in a name cheap.
        expected = range(min(max(*present, 1), len(present) + 1000) + 1) if present else ()
        missing = [f"slice_{number}" for number in expected if number not in present]
        message = f"the rows of {listed(missing)} are missing"
        return warning(ProblemKind.MISSING_SLICE, self.location, message, len(missing)) if missing else None

    def _gaps(self) -> list[Problem]:
        return [gap] if (gap := self.gap()) else []

    def _batches(self, sheet: Sheet, names: list[str], damage: Damage) -> Iterator[pa.RecordBatch]:
        """Yields the rows with all these columns, whether or not this file has them."""
        types = {field.name: field.type for own in self._sheets for field in own.first_rows.schema}
        stored, implied = [name for name in names if name in sheet.layout.columns], self._implied(sheet)
        batches = sheet.batches(stored, damage) if stored else [sheet.first_rows]
        for batch in batches:
            lacking = {
                name: arrays.repeated(implied.get(name), len(batch))
                if name in _IDS
                else pa.nulls(len(batch), types[name])
                for name in names
                if name not in stored
            }
            yield arrays.with_columns(batch, **lacking).select(names)

    @cached_property
    def _survey(self) -> Survey:
        steps: defaultdict[int, list[arrays.Ints]] = defaultdict(list)
        for sheet in self._sheets:
            # Damage is reported when the rows are read.
            for batch in self._batches(sheet, list(_IDS), Damage(sheet.layout)):
                for device, rows in rows_by(arrays.ints(batch["device_id"])):
                    steps[device].append(np.unique(arrays.ints(batch["step_id"])[rows]))
        devices = {device for device in steps if device >= 0}
        return Survey(devices, {device: np.concatenate(ids) for device, ids in steps.items()})

    def _decoded(self, source: ParserTable) -> Decoded:
        return self._cache.get("rows", self._all_rows)

    def _all_rows(self) -> Decoded:
        findings, names = Findings(self._gaps()), self.column_names()

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal findings
            for sheet in self._sheets:
                damage, rows = Damage(sheet.layout), 0
                for batch in self._batches(sheet, names, damage):
                    rows += len(batch)
                    yield batch
                findings += damage.findings() + Findings(_suspect_length(sheet, rows, self._sheets))

        whole = arrays.concat(batches())
        return Decoded(whole, findings)


def _suspect_length(sheet: Sheet, rows: int, sheets: Sequence[Sheet]) -> list[Problem]:
    path = sheet.layout.path
    if rows + sheet.layout.header_line == _LINES_OF_A_WORKSHEET:
        message = "as long as a worksheet can be, so a spreadsheet has probably cut it off"
        return [warning(ProblemKind.LOST_RECORDS, path, message)]
    if rows == _ROWS_OF_A_SLICE and sheet is sheets[-1] and slice_number(path):
        message = "the last slice is full, so a further one is probably missing"
        return [warning(ProblemKind.MISSING_SLICE, path, message, 1)]
    return []

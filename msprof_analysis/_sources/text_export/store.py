"""What the stores of the lesser CSV files share."""

import re
from collections.abc import Iterator

import pyarrow as pa

from ..._base import arrays
from ..._base.problems import Problem
from ..csv_export import Column, Damage, Holds, Sheet, SheetStore
from ..in_memory import Decoded
from ..parser_table import Origin, ParserTable, Read
from ..store import Facts, Findings

DEVICE_ID = Column(Holds.INTEGER, "Device_id")
DEVICE = Column(Holds.TEXT, "Device Type or Device")
"""Such as `NPU:0`. It stands in for `DEVICE_ID`."""

_READS = {Holds.TEXT: Read.TEXT, Holds.REAL: Read.REAL}
_FINGERPRINT_ROWS = 16


def stored(store: type[SheetStore], *needed: str) -> ParserTable:
    """Returns the rows of such a store, as a table that it has only with the `needed` columns."""
    form = store.form
    reads = {name: _READS.get(own.holds, Read.INT) for name, own in form.columns.items() if not own.repeats}
    columns = {name: reads.pop(name) for name in (*form.required, *needed)}
    return ParserTable(Origin.DEVICE, form.table, form.table, columns, {"device_id": Read.INT, **reads})


class TextStore(SheetStore):
    importer = "text_export"

    def has(self, source: ParserTable) -> bool:
        return source.name == self.form.table and super().has(source)

    def column_names(self, source: ParserTable | None = None) -> list[str]:
        names = super().column_names()
        return names + ["device_id"] * ("device" in names and "device_id" not in names)

    def _batches(self, sheet: Sheet, names: list[str], damage: Damage) -> Iterator[pa.RecordBatch]:
        if "device" not in sheet.layout.columns or "device_id" in sheet.layout.columns:
            yield from super()._batches(sheet, names, damage)
            return
        for batch in super()._batches(sheet, list(dict.fromkeys([*names, "device"])), damage):
            yield arrays.with_columns(batch, device_id=arrays.text_numbers(batch["device"], _device_number))

    def _check(self, sheets: list[Sheet]) -> None:
        if sheets[0].has_only_damage:
            raise sheets[0].as_empty("all its values")

    def facts(self) -> Facts:
        rows = self._sheets[0].first_rows[:_FINGERPRINT_ROWS]
        required = self.form.required
        instants = [name for name, column in required.items() if column.holds is Holds.INSTANT]
        return Facts(
            device_ranks=dict.fromkeys(sorted(self._survey.devices)) or {None: None},
            first_task_ns=int(arrays.ints(rows[instants[0]]).min()) if instants and len(rows) else None,
            fingerprint=str([rows[name].to_pylist() for name in required]),
        )

    def _all_rows(self) -> Decoded:
        """What is odd about a file is told with its tables, since it is seldom the main one."""
        rows, findings = super()._all_rows()
        problems: list[Problem] = [problem for sheet in self._sheets for problem in sheet.problems()]
        return Decoded(rows, findings + Findings(problems))


def _device_number(device: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"(?i)(?:npu|ascend)\W*([0-9]{1,9})", device)) else None

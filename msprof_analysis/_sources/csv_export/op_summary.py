"""`op_summary*.csv` and `kernel_details.csv`, with old or new headers."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ..._base import arrays
from ..._base.problems import Problem, empty_steps
from ..._tables.workload import OPS
from ..discovery import Capture
from ..exports import iteration_in_name
from ..formats import Format
from ..parser_table import Origin, ParserTable, Read
from ..store import Facts, Store
from .form import Column, Form, Header, Holds
from .layout import unknown_unit
from .sheet import Sheet
from .store import SheetStore

_INTEGERS = "device_id step_id model_id stream_id task_id context_id"
_TEXTS = "op_state input_shapes input_data_types input_formats output_shapes output_data_types output_formats"
_TIMES = {
    "start_ns": Column(Holds.INSTANT, "Task Start Time(us) or Start Time(us)", is_required=True, unit="ns"),
    "duration_ns": Column(Holds.DURATION, "Task Duration(us) or Duration(us)", is_required=True),
}
_COLUMNS = {
    "op_name": Column(Holds.TEXT, "Op Name or Name", is_required=True),
    **_TIMES,
    **{name: Column(Holds.INTEGER, name) for name in _INTEGERS.split()},
    **{name: Column(Holds.TEXT, name) for name in _TEXTS.split()},
    "index_id": Column(Holds.INTEGER, "Infer ID or Index ID"),
    "block_num": Column(Holds.INTEGER, "Block Num or Block Dim"),
    "mix_block_num": Column(Holds.INTEGER, "Mix Block Num or Mix Block Dim"),
    "op_type": Column(Holds.TEXT, "OP Type or Type"),
    "task_type": Column(Holds.TEXT, "Task Type or Accelerator Core"),
    "op_flag": Column(Holds.TEXT, "HF32 Eligible or Op Flag"),
}
_READS = {name: Read.TEXT if own.holds is Holds.TEXT else Read.INT for name, own in _COLUMNS.items()}
ROWS = ParserTable(
    Origin.DEVICE,
    "op_summary.csv",
    "op_summary",
    {name: read for name, read in _READS.items() if _COLUMNS[name].is_required},
    optional={name: read for name, read in _READS.items() if not _COLUMNS[name].is_required},
)
"""Any other column is a metric, with the name and the unit that it has in the parser's `MetricSummary`."""

_WAIT = "Task Wait Time(us) or Wait Time(us)"
_METRIC = re.compile(
    r"^(ai[cv]|aicore|cube)[_ ]|_(time|ratio|rate|cycles|bw|datas|fops|hit|miss|victim)(_|$)"
)
_METRIC_UNITS = ("", "us", "gb/s", "kb", "%")
_FINGERPRINT_ROWS = 16
_EPOCH_US = range(15 * 10**14, 25 * 10**14)


def _with_metrics(headers: list[Header]) -> list[Header]:
    has_core_prefix = any(re.match("ai[cv].total.cycles", header.label) for header in headers)
    renamed = {"aicore_time": f"{'aic_' * has_core_prefix}total_time", "aiv_time": "aiv_total_time"}
    found: list[Header] = []
    names: set[str] = set()
    for header in headers:
        if not header.is_known and _METRIC.search(header.label) and header.unit in _METRIC_UNITS:
            name = re.sub(r"\W+", "_", header.label)
            name = renamed.get(name, name)
            name += "_extra" * (name in names)  # The export has cut this suffix off.
            names.add(name)
            header = header.named(name, Holds.INTEGER if name.endswith("_cycles") else Holds.REAL)
        found.append(header)
    return found


_UNLIKE = "neither an op_summary nor a kernel_details file"
FORM = Form(_UNLIKE, OPS.name, _COLUMNS, f"{_WAIT} or memory_bound or Model Name", _with_metrics)
_WITH_WAITS = Form(_UNLIKE, OPS.name, {**_TIMES, "wait_ns": Column(Holds.DURATION, _WAIT, unit="us")})


class CsvStore(SheetStore):
    form = FORM
    importer = "op_csv"
    _files_are_steps = False

    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        """The iterations of one model are its steps, unless a file beside them says when each began."""
        is_timed = any(export.format.has_steps for export in capture.exports)
        for store in super().find(format, capture):
            assert isinstance(store, cls)
            store._files_are_steps = not is_timed and store._has_iterations_of_one_model()
            yield store

    def _has_iterations_of_one_model(self) -> bool:
        named = set(map(iteration_in_name, self._files))
        return len(named) > 1 and len({own and own.model for own in named}) == 1

    def _implied(self, sheet: Sheet) -> dict[str, int]:
        named = iteration_in_name(sheet.layout.path) if self._files_are_steps else None
        return super()._implied(sheet) | ({"step_id": named.number} if named else {})

    def _check(self, sheets: list[Sheet]) -> None:
        usable = [sheet for sheet in sheets if len(sheet.first_rows)]
        for sheet in sheets:
            # An iteration may be without kernels.
            if sheet not in usable and not (usable and iteration_in_name(sheet.layout.path)):
                raise sheet.as_empty("a start and a duration")
        _check_unit(usable[0])

    def facts(self) -> Facts:
        rows = next(sheet.first_rows for sheet in self._sheets if len(sheet.first_rows))
        has_no_types = "op_type" in rows.schema.names and rows["op_type"].null_count == len(rows)
        return Facts(
            device_ranks=dict.fromkeys(sorted(self._survey.devices)) or {None: None},
            level="level0" if has_no_types else None,
            first_task_ns=int(arrays.ints(rows["start_ns"]).min()),
            fingerprint=str([rows[name][:_FINGERPRINT_ROWS].to_pylist() for name in _TIMES]),
        )

    def problems(self) -> list[Problem]:
        of_sheets = [problem for sheet in self._sheets for problem in sheet.problems()]
        gaps = {device: arrays.gaps(ids) for device, ids in self._survey.steps.items()}
        empty = [
            replace(empty_steps(self.location, *gap), device_id=device if device >= 0 else None)
            for device, gap in gaps.items()
            if gap[0]
        ]
        return of_sheets + self._gaps() + empty


def _check_unit(sheet: Sheet) -> None:
    """A start without a unit is in ns. If it could be today in µs, the wait times must confirm that."""
    header = sheet.layout.columns["start_ns"]
    if "(" in header.text or header.unit != "ns" or sheet.first_rows["start_ns"][0].as_py() not in _EPOCH_US:
        return
    rows = Sheet(sheet.layout.path, _WITH_WAITS).first_rows
    if "wait_ns" in rows.schema.names and len(rows) > 1:
        starts, durations, waits = arrays.int_columns(rows, [*_TIMES, "wait_ns"])
        if np.median(np.diff(starts) / (durations[:-1] + waits[1:]).clip(min=1)) > 0.25:
            return
    raise unknown_unit(sheet.layout.path, header)

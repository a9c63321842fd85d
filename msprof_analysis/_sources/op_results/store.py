"""One result of `msprof op` as a store with two tables: its launches, and their blocks."""

from functools import cached_property
from pathlib import Path
from statistics import median_low

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, ints
from ..._base.index import occurrence
from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import counted
from ..csv_export import Holds
from ..folder import Folder
from ..in_memory import Decoded, DecodedStore
from ..op_files import counter_files, device_in_path
from ..parser_table import Origin, ParserTable, reading
from ..profile import LaunchFacts
from ..store import Facts, Findings
from .blocks import blocks_of
from .forms import BASIC_INFO
from .reading import Rows, read_all

LAUNCHES = ParserTable(
    Origin.DEVICE,
    "OpBasicInfo.csv",
    "launches",
    reading(ints="device_id task_id duration_ns block_num mix_block_num", texts="op_name core_type"),
)
BLOCKS = ParserTable(
    Origin.DEVICE, "PipeUtilization.csv", "blocks", reading(ints="launch block_id", texts="sub_block_id")
)
"""`launch` is a row of `LAUNCHES`. Any other column is a metric, with its name and unit in `pmu`."""

_TYPES = {Holds.TEXT: arrays.TEXT, Holds.REAL: pa.float64()}
_THROTTLED = 0.99


class OpResultStore(DecodedStore):
    """Its files are the `OpBasicInfo*.csv`, in the order of their launches."""

    importer = "op_results"

    def facts(self) -> Facts:
        rows = self._launches.batch
        pids, frequencies = set(rows["pid"].to_pylist()), arrays.floats(rows["frequency_mhz"])
        frequencies = frequencies[frequencies > 0]
        return LaunchFacts(
            pid=pids.pop() if len(pids) == 1 else None,
            device_ranks=dict.fromkeys(sorted(set(ints(rows["device_id"]).tolist()) - {MISSING}))
            or {None: None},
            fingerprint=str([rows[name].to_pylist() for name in ("pid", "op_name", "duration_ns")]),
            frequency_mhz=float(median_low(frequencies)) if len(frequencies) else None,
        )

    def problems(self) -> list[Problem]:
        rows = self._launches.batch
        actual, rated = (arrays.floats(rows[name]) for name in ("frequency_mhz", "rated_frequency_mhz"))
        if not len(slow := np.flatnonzero((actual > 0) & (actual < _THROTTLED * rated))):
            return []
        message = (
            f"{counted(len(slow), 'launch')} ran below the rated frequency ({actual[slow[0]]:,.0f} of "
            f"{rated[slow[0]]:,.0f} MHz), and so more slowly; msprof op --warm-up may help"
        )
        return [
            warning(ProblemKind.SUSPECT_VALUES, self._files[ints(rows["file"])[slow[0]]], message, len(slow))
        ]

    def inputs(self, folder: Folder | None) -> list[Path]:
        return [*self._files, *dict.fromkeys(path.parent for path in self._files)]

    def has(self, source: ParserTable) -> bool:
        return source.name == LAUNCHES.name or self._has_counters

    def column_names(self, source: ParserTable) -> list[str]:
        return self._block_columns if source.name == BLOCKS.name else list(LAUNCHES.columns)

    def _decoded(self, source: ParserTable) -> Decoded:
        if source.name == LAUNCHES.name:
            return self._launches
        return self._cache.get("blocks", lambda: blocks_of(self._files, self._launches.batch))

    @cached_property
    def _has_counters(self) -> bool:
        unowned: list[Problem] = []
        return any(counter_files(self._files, unowned)) or bool(unowned)

    @cached_property
    def _block_columns(self) -> list[str]:
        names: list[str] = self._decoded(BLOCKS).batch.schema.names
        return names

    @cached_property
    def _launches(self) -> Decoded:
        findings, batches, errors = Findings(), [], []
        for part in read_all(self._files, [BASIC_INFO]):
            if isinstance(part, FileError):
                errors.append(part)
            else:
                findings += part.findings
                batches.append(_with_all_columns(part))
        if not batches:
            raise errors[0]
        rows = arrays.sort_by(arrays.concat(batches), "file")
        is_launch = (ints(rows["duration_ns"]) >= 0) & ~arrays.is_null(rows["op_name"])
        flawed = np.unique(ints(rows["file"])[~is_launch])
        errors += (
            FileError(self._files[own], "a row without a name or a possible duration") for own in flawed
        )
        if not len(rows := arrays.filter(rows, is_launch)):
            raise errors[0]
        findings.problems += (
            own.as_warning(ProblemKind.LOST_RECORDS, "its launch is missing") for own in errors
        )
        by_path = np.array(
            [MISSING if (own := device_in_path(path)) is None else own for path in self._files]
        )
        devices = ints(rows["device_id"])
        devices = np.where(devices >= 0, devices, by_path[ints(rows["file"])])
        return Decoded(
            arrays.with_columns(rows, device_id=arrays.nullable(devices), task_id=occurrence(devices)),
            findings,
        )


def _with_all_columns(part: Rows) -> pa.RecordBatch:
    stored, count = arrays.columns_of(part.batch), len(part.batch)
    columns = {
        name: stored.get(name, pa.nulls(count, _TYPES.get(column.holds, pa.int64())))
        for name, column in BASIC_INFO.columns.items()
    }
    return arrays.batch_of(**columns, file=part.files)

"""The hardware counters of each kernel: the table MetricSummary."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ... import _arrays as arrays
from ..._index import NO_ROW, occurrence
from ..._tables.model import Reason
from ...errors import InputError
from ..store import Loss
from . import layouts, power
from .columns import Array, Columns, first_at_least, last_row_of, pick, run_starts
from .descriptions import kernels
from .launches import launch_parts, wide
from .layouts import NONE
from .logs import packed_key, unpacked_ids
from .matching import matched
from .metric_groups import ICACHE_REQUESTS, Form, Group, formulas
from .slices import record_blocks
from .workspace import Workspace

NO_EXECUTION = Reason("no_execution")
CUBE, VECTOR = 0, 1
_TASK_RECORD, _BLOCK_RECORD = 40, 41
_FFTS_PLUS = 4
_MIX_AIC, _MIX_AIV = 6, 7
_ASCEND_910B = 5
_COUNTERS = 8
_KEY = "task stream context batch"


class _Side(NamedTuple):
    """The cube or the vector cores, and what was measured on them."""

    prefix: str
    cores_key: str
    events: list[int]
    metrics: Group

    @property
    def names(self) -> list[str]:
        return [self.prefix + name for name in ("total_time", "total_cycles", *self.metrics)]


def is_task_based(raw: Workspace) -> bool:
    return raw.folder.settings.text("ai_core_profiling_mode") != "sample-based"


def _sides(raw: Workspace) -> list[_Side]:
    """Only the 910B measures the two kinds of cores apart."""
    settings = raw.folder.settings

    def side(prefix: str, setting: str) -> _Side:
        listed = settings.text(f"{setting}_profiling_events") or ""
        if not re.fullmatch(r"(\s*(0x)?[0-9a-f]{1,8}\s*(,|$))*", listed, re.IGNORECASE):
            raise InputError(f"{settings.path}: {setting}_profiling_events is no list of event numbers")
        events = [int(event, 16) for event in listed.split(",") if event.strip()][:_COUNTERS]
        return _Side(
            prefix, f"{setting}_num", events, formulas(settings.text(f"{setting}_metrics") or "", events)
        )

    return [side("aic_", "ai_core"), side("aiv_", "aiv")] if _has_two_sides(raw) else [side("", "ai_core")]


def _has_two_sides(raw: Workspace) -> bool:
    return raw.folder.chip.code == _ASCEND_910B


def metric_summary_columns(raw: Workspace) -> list[str]:
    return [
        "task_id",
        "stream_id",
        "subtask_id",
        "batch_id",
        *(n for side in _sides(raw) for n in side.names),
    ]


class _Tally:
    """Sums up the records, a slice at a time: those of single blocks can be most of a capture's bytes."""

    def __init__(self, raw: Workspace) -> None:
        self._raw = raw
        self.runs = runs = raw.once(matched)
        described, parts = raw.host.once(kernels), raw.host.once(launch_parts)
        row = pick(last_row_of(described.part, len(parts)), runs.part)
        self.blocks, self.mix_blocks = pick(described.blocks, row, 0), pick(described.mix_blocks, row, 0)
        self.main_side = np.full(len(runs), NO_ROW, np.int8)
        self.end = np.zeros(len(runs), np.int64)
        self.sums = np.zeros((len(_sides(raw)), len(runs), 1 + _COUNTERS), np.int64)
        """By side and execution: the cycles, and then the counters."""
        self._blocks_seen = np.zeros(len(runs), np.int64)
        self.unused = 0

    def add(self, block: Array) -> None:
        function, flags = block["header"] & 0x3F, block["flags"].copy()
        kind, sub_type = flags >> 13, block["sub_type"].copy()
        is_ffts_plus = kind == _FFTS_PLUS
        stream, task = unpacked_ids(self._raw, block["s"].copy(), block["t"].copy())
        key = packed_key(stream, task, np.where(is_ffts_plus, block["context"], np.uint32(NONE)))
        is_cube = np.where(is_ffts_plus, (sub_type == _MIX_AIC) | (sub_type == 0), kind == 0)
        side = np.where(is_cube | (len(self.sums) == 1), CUBE, VECTOR)

        rows = np.flatnonzero(function == _TASK_RECORD)
        run = self._runs_of(key[rows], block["end"][rows])
        fresh = (run != NO_ROW) & (self.main_side[run] == NO_ROW) & (occurrence(run) == 0)
        self.unused += int((~fresh).sum())
        rows, run = rows[fresh], run[fresh]
        self.main_side[run], self.end[run] = side[rows], block["end"][rows]
        self.sums[side[rows], run] = _values(block, rows)

        is_mix = is_ffts_plus & ((sub_type == _MIX_AIC) | (sub_type == _MIX_AIV)) & (len(self.sums) > 1)
        rows = np.flatnonzero((function == _BLOCK_RECORD) & is_mix & (flags & 1 != side))
        self._add_blocks(block, rows, self._runs_of(key[rows], block["end"][rows]), 1 - side[rows])

    def _add_blocks(self, block: Array, rows: Array, run: Array, side: Array) -> None:
        """The other side of a MIX kernel is the sum over its blocks there."""
        found = Columns(row=rows, run=run, side=side)[run != NO_ROW]
        found = found.sorted_by(found.run)
        earlier = np.arange(len(found)) - np.searchsorted(found.run, found.run)
        found = found[self._blocks_seen[found.run] + earlier < self.mix_blocks[found.run]]
        if len(found):
            firsts = np.flatnonzero(run_starts(found.run))
            self.sums[found.side[firsts], found.run[firsts]] += np.add.reduceat(
                _values(block, found.row), firsts
            )
            self._blocks_seen[found.run[firsts]] += np.diff(firsts, append=len(found))

    def _runs_of(self, key: Array, times: Array) -> Array:
        """The execution with that key during which the record was taken."""
        opens = run_starts(key)
        group, keys = np.cumsum(opens) - 1, key[opens]
        low, high = (np.searchsorted(self.runs.key, keys, end)[group] for end in ("left", "right"))
        run = first_at_least(self.runs.end, low, high, times)
        inside = run != NO_ROW
        inside[inside] = self.runs.start[run[inside]] <= times[inside]
        return np.where(inside, run, NO_ROW)


def _values(block: Array, rows: Array) -> Array:
    return np.column_stack([block["cycles"][rows], block["counters"][rows]])


def metric_summary(raw: Workspace) -> pa.RecordBatch:
    tally = _Tally(raw)
    for block, _ in record_blocks(raw, layouts.COUNTERS):
        if len(tally.runs):
            tally.add(block)
        else:
            tally.unused += int((block["header"] & 0x3F == _TASK_RECORD).sum())
    raw.report(None, Loss("pmu", NO_EXECUTION, tally.unused))
    rows = np.flatnonzero((tally.main_side != NO_ROW) & tally.runs.kept)
    rows = rows[np.argsort(tally.runs.start[rows], kind="stable")]
    mhz = _core_mhz(raw, tally.end[rows])
    columns = dict(zip(metric_summary_columns(raw), wide(tally.runs.only(_KEY)[rows], _KEY), strict=False))
    for number, side in enumerate(_sides(raw)):
        blocks = np.where(tally.main_side[rows] == number, tally.blocks[rows], tally.mix_blocks[rows])
        columns |= _metrics(raw, side, tally.sums[number], rows, blocks, mhz)
    return arrays.batch_of(**columns)


def _core_mhz(raw: Workspace, times: Array) -> Array:
    """As officially, the frequency log of newer drivers (`lpmInfoConv`) is not applied."""
    changes = power.changes(raw, layouts.FREQUENCY)
    changes = changes.sorted_by(changes.time)
    nominal = raw.folder.core_mhz
    mhz: Array = np.append(nominal, changes.value)[np.searchsorted(changes.time, times, "right")]
    return mhz if mhz.all() else np.full(len(times), nominal)


def _ratio(dividend: Array, divisor: Array) -> Array:
    quotient: Array = np.divide(dividend, divisor, out=np.zeros(len(dividend)), where=divisor != 0)
    return quotient


def _metrics(
    raw: Workspace, side: _Side, sums: Array, rows: Array, blocks: Array, mhz: Array
) -> dict[str, Array]:
    cycles, *counters = np.ascontiguousarray(sums[rows].T)
    by_event = dict(zip(side.events, counters, strict=False))
    cores = max(1, raw.folder.info.entry("DeviceInfo", 0).count(side.cores_key))
    total_us = _ratio(cycles / mhz, blocks) * np.ceil(blocks / cores)
    if not (_has_two_sides(raw) and raw.has_flips):  # Where Huawei's Python parser does the work.
        total_us = total_us.round(2)
    values = [total_us, cycles.copy()]
    for form, weights in side.metrics.values():
        value = sum((by_event[event] * float(weight) for event, weight in weights.items()), np.zeros(1))
        if form is not Form.COUNT:
            value = _ratio(value, by_event[ICACHE_REQUESTS] if form is Form.MISS_RATE else cycles)
        if form is Form.TIME:
            value *= total_us
        elif form is Form.BANDWIDTH:
            value *= raw.folder.core_mhz * 1e6 / 2**30
        values.append(value)
    return dict(zip(side.names, values, strict=True))

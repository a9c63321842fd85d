"""The hardware counters of each kernel: the table MetricSummary."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, occurrence
from ..._base.lookup import narrowed
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..._tables.conform import UNSET_U32
from ..store import Loss
from . import layouts, power
from .columns import Array, Columns, first_at_least, last_row_of, run_starts, spread, take
from .core_sides import CUBE, VECTOR, Side, metric_summary_columns, metrics, ratio, sides
from .descriptions import kernels
from .ids import packed_key, unpacked_ids
from .launches import launch_parts
from .matching import matched, monotonic_ns
from .pairing import numbering_gaps, stars_sequence
from .slices import blocks_with_holes, stream_path
from .workspace import Workspace

_TASK_RECORD, _BLOCK_RECORD = 40, 41
_FFTS_PLUS = 4
_MIX_AIC, _MIX_AIV = 6, 7
_ASCEND_910B = 5
_OVERFLOW = 0b100
_COUNTERS = 8
_KEY = "task stream context batch"


def is_task_based(raw: Workspace) -> bool:
    return raw.folder.settings.text("ai_core_profiling_mode") != "sample-based"


class _Tally:
    """Sums up the records, a slice at a time: those of single blocks can be most of a capture's bytes."""

    def __init__(self, raw: Workspace) -> None:
        self._raw = raw
        by_key = raw.once(matched)
        by_start = np.argsort(by_key.start, kind="stable")
        # Records come in order of time, so in that order their sums stay in the processor's cache.
        self.runs = runs = by_key.only(f"{_KEY} start end part kept")[by_start]
        self._rows_by_key, self._ends_by_key = np.empty_like(by_start), by_key.end
        self._rows_by_key[by_start] = np.arange(len(runs))
        firsts = np.flatnonzero(run_starts(by_key.key))
        self._keys, self._key_bounds = by_key.key[firsts], np.append(firsts, len(runs))
        described, parts = raw.host.once(kernels), raw.host.once(launch_parts)
        row = take(last_row_of(described.part, len(parts)), runs.part)
        self.blocks, self.mix_blocks = take(described.blocks, row, 0), take(described.mix_blocks, row, 0)
        self.main_side = np.full(len(runs), NO_ROW, np.int8)
        self.end = np.zeros(len(runs), np.int64)
        self.sums = np.zeros((len(sides(raw)), len(runs), 1 + _COUNTERS), np.int64)
        """By side and execution: the cycles, and then the counters."""
        self._blocks_seen = np.zeros(len(runs), np.int64)
        self._is_mix = np.zeros(len(runs), np.bool_)

    def lacks_blocks(self, has_holes: bool) -> Array:
        """The MIX kernels whose other side would be a sum over only some of its blocks."""
        # Without a sign of a loss, only the stream's end can be cut.
        exposed = has_holes | (self.end == self.end.max(initial=0))
        lacking: Array = self._is_mix & exposed & (self._blocks_seen < self.mix_blocks)
        return lacking

    def add(self, block: Array) -> None:
        function, flags = block["header"] & 0x3F, block["flags"].copy()
        kind, sub_type = flags >> 13, block["sub_type"].copy()
        is_ffts_plus = kind == _FFTS_PLUS
        stream, task = unpacked_ids(self._raw, block["s"].copy(), block["t"].copy())
        key = packed_key(stream, task, np.where(is_ffts_plus, block["context"], np.uint32(UNSET_U32)))
        is_cube = np.where(is_ffts_plus, (sub_type == _MIX_AIC) | (sub_type == 0), kind == 0)
        side = np.where(is_cube | (len(self.sums) == 1), CUBE, VECTOR)
        is_mix = is_ffts_plus & ((sub_type == _MIX_AIC) | (sub_type == _MIX_AIV)) & (len(self.sums) > 1)

        rows = np.flatnonzero((function == _TASK_RECORD) & ~_has_overflowed(block))
        run = self._runs_of(key[rows], block["end"][rows])
        fresh = (run != NO_ROW) & (self.main_side[run] == NO_ROW) & (occurrence(run) == 0)
        rows, run = rows[fresh], run[fresh]
        self.main_side[run], self.end[run], self._is_mix[run] = side[rows], block["end"][rows], is_mix[rows]
        self.sums[side[rows], run] = _words(block, rows)[:, layouts.COUNTER_WORDS]

        rows = np.flatnonzero((function == _BLOCK_RECORD) & is_mix & (flags & 1 != side))
        run = self._runs_of(key[rows], block["end"][rows])
        self._add_blocks(block, Columns(row=rows, run=run, side=1 - side[rows])[run != NO_ROW])

    def _add_blocks(self, block: Array, found: Columns) -> None:
        """The other side of a MIX kernel is the sum over its blocks there."""
        found = found.sorted_by(found.run)
        _, earlier = spread(np.diff(np.flatnonzero(run_starts(found.run)), append=len(found)))
        found = found[self._blocks_seen[found.run] + earlier < self.mix_blocks[found.run]]
        if len(found):
            firsts = np.flatnonzero(run_starts(found.run))
            sums = np.add.reduceat(_words(block, found.row), firsts)[:, layouts.COUNTER_WORDS]
            self.sums[found.side[firsts], found.run[firsts]] += sums
            self._blocks_seen[found.run[firsts]] += np.diff(firsts, append=len(found))

    def _runs_of(self, key: Array, times: Array) -> Array:
        """The execution with that key during which the record was taken."""
        # A kernel's block records lie side by side and nearly always share their execution.
        opens = run_starts(key)
        run: Array = self._search(key[opens], times[opens])[np.cumsum(opens) - 1]
        others = np.flatnonzero(~self._holds(run, times) & ~opens)
        run[others] = self._search(key[others], times[others])
        return run

    def _search(self, key: Array, times: Array) -> Array:
        number = np.searchsorted(self._keys, key).clip(max=len(self._keys) - 1)
        low = self._key_bounds[number]
        high = np.where(self._keys[number] == key, self._key_bounds[number + 1], low)
        run = take(self._rows_by_key, first_at_least(self._ends_by_key, low, high, times))
        return np.where(self._holds(run, times), run, NO_ROW)

    def _holds(self, run: Array, times: Array) -> Array:
        holds: Array = (run != NO_ROW) & (self.runs.start[run] <= times) & (times <= self.runs.end[run])
        return holds


def _has_overflowed(block: Array) -> Array:
    """Only a task's record has that flag. Its cycles are then invalid, and every metric rests on them."""
    found: Array = (block["header"] & 0x3F == _TASK_RECORD) & (block["status"] & _OVERFLOW != 0)
    return found


def _words(block: Array, rows: Array) -> Array:
    words: Array = block.view("<i8").reshape(len(block), block.itemsize // 8).take(rows, axis=0)
    return words


def tallied(raw: Workspace) -> pa.RecordBatch:
    """What `metric_summary` needs, in less memory than its result would take."""
    tally, sequences, records, overflowed, holes = _Tally(raw), [], 0, 0, 0
    for block, _, own_holes in blocks_with_holes(raw, layouts.COUNTERS):
        holes += len(own_holes)
        sequences.append(stars_sequence(block["header"]))
        records += int((block["header"] & 0x3F == _TASK_RECORD).sum())
        overflowed += int(_has_overflowed(block).sum())
        if len(tally.runs):
            tally.add(block)
    rows = np.flatnonzero((tally.main_side != NO_ROW) & tally.runs.kept)
    holes += len(numbering_gaps(raw, layouts.COUNTERS, np.concatenate(sequences)))
    lacks_blocks = tally.lacks_blocks(holes > 1)[rows]  # The stream's end counts as one.
    path = stream_path(raw, layouts.COUNTERS.kind)
    raw.lose(Loss("pmu", reasons.NO_EXECUTION, records - overflowed - len(rows)))
    message = f"the counters of {counted(overflowed, 'kernel')} overflowed, and are left out"
    raw.lose(Loss("pmu", reasons.COUNTER_OVERFLOW, overflowed), path, message)
    if count := int(lacks_blocks.sum()):
        message = f"blocks of {counted(count, 'MIX kernel')} are missing, so one kind of core has no counters"
        raw.warn(ProblemKind.LOST_RECORDS, path, message, count)
    columns = dict(zip(metric_summary_columns(raw), vars(tally.runs.only(_KEY)[rows]).values(), strict=False))
    columns["end_time"] = monotonic_ns(raw, tally.end[rows])
    for number, sums in enumerate(tally.sums):
        blocks = np.where(tally.main_side[rows] == number, tally.blocks[rows], tally.mix_blocks[rows])
        words = arrays.from_numpy(narrowed(sums.take(rows, axis=0).reshape(-1)))
        unknown = lacks_blocks & (tally.main_side[rows] != number)
        columns[f"blocks_{number}"] = arrays.from_numpy(narrowed(blocks), unknown)
        columns[f"sums_{number}"] = pa.FixedSizeListArray.from_arrays(words, 1 + _COUNTERS)
    return arrays.batch_of(**columns, mhz=_core_mhz(raw, tally.end[rows]))


def metric_summary(raw: Workspace, part: pa.RecordBatch) -> pa.RecordBatch:
    """For some rows of `tallied`."""
    columns: dict[str, pa.Array] = {}
    for number, side in enumerate(sides(raw)):
        sums = arrays.ints(part[f"sums_{number}"].flatten()).reshape(-1, 1 + _COUNTERS)
        blocks = part[f"blocks_{number}"]
        total_us = _total_us(raw, side, sums[:, 0], arrays.ints(blocks, 0), arrays.floats(part["mhz"]))
        values = metrics(raw, side, sums, total_us)
        unknown = arrays.is_null(blocks)
        columns |= {name: arrays.from_numpy(column, unknown) for name, column in values.items()}
    return arrays.with_columns(part, **columns)


def _core_mhz(raw: Workspace, times: Array) -> Array:
    """As officially, the frequency log of newer drivers (`lpmInfoConv`) is not applied."""
    changes = power.changes(raw, layouts.FREQUENCY)
    changes = changes.sorted_by(changes.time)
    nominal = raw.folder.core_mhz
    mhz: Array = np.append(nominal, changes.value)[np.searchsorted(changes.time, times, "right")]
    return mhz if mhz.all() else np.full(len(times), nominal)


def _total_us(raw: Workspace, side: Side, cycles: Array, blocks: Array, mhz: Array) -> Array:
    cores = max(1, raw.folder.info.entry("DeviceInfo", 0).count(side.cores_key))
    total_us: Array = ratio(cycles / mhz, blocks) * np.ceil(blocks / cores)
    is_native = raw.folder.chip.code == _ASCEND_910B and raw.has_flips
    return total_us if is_native else total_us.round(2)  # As Huawei's Python parser does.

"""The hardware counters of each kernel: the table MetricSummary."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW
from ..._base.lookup import narrowed
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..store import Loss
from . import layouts, power
from .columns import Array
from .core_sides import Side, metric_summary_columns, metrics, ratio, sides
from .matching import monotonic_ns
from .pairing import numbering_gaps, stars_sequence
from .slices import blocks_with_holes, stream_path
from .tally import WORDS, Tally
from .windows import Batches, in_batches
from .workspace import Workspace

_ASCEND_910B = 5
_KEY = "task stream context batch"


def is_task_based(raw: Workspace) -> bool:
    return raw.folder.settings.text("ai_core_profiling_mode") != "sample-based"


def tallied(raw: Workspace) -> Batches:
    """What `metric_summary` needs, in less memory than its result would take."""
    tally, sequences, holes = Tally(raw), bytearray(), 0
    for block, _, own_holes in blocks_with_holes(raw, layouts.COUNTERS):
        header = block["header"].copy()
        holes += len(own_holes)
        sequences += stars_sequence(header).data
        tally.add(block, header & 0x3F)
    is_measured = (tally.main_side != NO_ROW) & tally.runs.kept
    holes += len(numbering_gaps(raw, layouts.COUNTERS, np.frombuffer(sequences, np.uint8)))
    lacks_blocks = tally.lacks_blocks(holes > 1) & is_measured  # The stream's end counts as one.
    path = stream_path(raw, layouts.COUNTERS.kind)
    raw.lose(Loss("pmu", reasons.NO_EXECUTION, tally.valid - int(is_measured.sum())))
    message = f"the counters of {counted(tally.overflowed, 'kernel')} overflowed, and are left out"
    raw.lose(Loss("pmu", reasons.COUNTER_OVERFLOW, tally.overflowed), path, message)
    if count := int(lacks_blocks.sum()):
        message = f"blocks of {counted(count, 'MIX kernel')} are missing, so one kind of core has no counters"
        raw.warn(ProblemKind.LOST_RECORDS, path, message, count)
    names, mhz_at = metric_summary_columns(raw), _core_mhz(raw, tally.ends[is_measured])

    def batch(window: slice) -> pa.RecordBatch:
        rows = np.flatnonzero(is_measured[window])
        runs = tally.runs.only(f"{_KEY} blocks mix_blocks")
        runs = runs.plus(side=tally.main_side, end=tally.ends, lacks_blocks=lacks_blocks)[window][rows]
        columns = dict(zip(names, vars(runs.only(_KEY)).values(), strict=False))
        columns["end_time"] = monotonic_ns(raw, runs.end)
        for number, sums in enumerate(tally.sums(window)):
            blocks = np.where(runs.side == number, runs.blocks, runs.mix_blocks).astype(np.int64)
            words = arrays.from_numpy(narrowed(sums.take(rows, axis=0).reshape(-1)))
            unknown = runs.lacks_blocks & (runs.side != number)
            columns[f"blocks_{number}"] = arrays.from_numpy(narrowed(blocks), unknown)
            columns[f"sums_{number}"] = pa.FixedSizeListArray.from_arrays(words, WORDS)
        return arrays.batch_of(**columns, mhz=mhz_at(runs.end))

    return in_batches(raw, len(tally.runs), batch)


def metric_summary(raw: Workspace, part: pa.RecordBatch) -> pa.RecordBatch:
    """For some rows of `tallied`."""
    columns: dict[str, pa.Array] = {}
    for number, side in enumerate(sides(raw)):
        sums = arrays.ints(part[f"sums_{number}"].flatten()).reshape(-1, WORDS)
        blocks = part[f"blocks_{number}"]
        total_us = _total_us(raw, side, sums[:, 0], arrays.ints(blocks, 0), arrays.floats(part["mhz"]))
        values = metrics(raw, side, sums, total_us)
        unknown = arrays.is_null(blocks)
        columns |= {name: arrays.from_numpy(column, unknown) for name, column in values.items()}
    return arrays.with_columns(part, **columns)


def _core_mhz(raw: Workspace, all_times: Array) -> Callable[[Array], Array]:
    """As officially, the frequency log of newer drivers (`lpmInfoConv`) is not applied."""
    changes = power.changes(raw, layouts.FREQUENCY)
    changes = changes.sorted_by(changes.time)
    nominal = raw.folder.core_mhz
    values = np.append(nominal, changes.value)

    def logged(times: Array) -> Array:
        mhz: Array = values[np.searchsorted(changes.time, times, "right")]
        return mhz

    return logged if values.all() or logged(all_times).all() else lambda times: np.full(len(times), nominal)


def _total_us(raw: Workspace, side: Side, cycles: Array, blocks: Array, mhz: Array) -> Array:
    cores = max(1, raw.folder.info.entry("DeviceInfo", 0).count(side.cores_key))
    total_us: Array = ratio(cycles / mhz, blocks) * np.ceil(blocks / cores)
    is_native = raw.folder.chip.code == _ASCEND_910B and raw.has_flips
    return total_us if is_native else total_us.round(2)  # As Huawei's Python parser does.

"""The samples of sample-based counters, which belong to a core and not to a task."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.wording import counted
from ...._tables import reasons
from ...store import Loss
from ..columns import Array, Columns, concat
from ..layouts import Stream
from ..matching import monotonic_ns
from ..slices import as_columns, stream_path
from ..unmarked import placed_blocks
from ..workspace import Workspace

LAST_CUBE_CORE = {5: 24, 7: 0, 8: 0, 11: 0, 15: 35, 16: 35}
"""By chip, where one stream has both kinds of cores. The older chips have a stream for each."""


def _layout(kind: str, counters: int) -> Stream:
    fields = [
        ("mode", "u1"),
        ("counters", "<i8", (counters,)),
        ("cycles", "<i8"),
        ("time", "<i8"),
        ("in_use", "u1"),
        ("core", "u1"),
    ]
    return Stream(kind, "core_samples", np.dtype(fields, align=True), b"", 0, on_host=False)


CUBE, VECTOR = _layout("aicore", 8), _layout("aiVectorCore", 8)  # 96 bytes
BOTH, BOTH_ON_950 = _layout("ffts_profile", 8), _layout("ffts_profile", 10)  # 96 and 112 bytes


def samples(raw: Workspace) -> Columns:
    """Those of both kinds of cores, so that either table tells of all damage."""
    chip = raw.folder.chip
    if chip.code in LAST_CUBE_CORE:
        found = _read(raw, BOTH_ON_950 if chip.is_950_generation else BOTH)
        return found.plus(is_vector=found.core > LAST_CUBE_CORE[chip.code])
    cube, vector = _read(raw, CUBE), _read(raw, VECTOR)
    return concat([cube, vector]).plus(is_vector=np.repeat([False, True], [len(cube), len(vector)]))


def _read(raw: Workspace, stream: Stream) -> Columns:
    blocks, padding, late, impossible = [], 0, 0, 0
    for records, _ in placed_blocks(raw, stream):
        is_empty = records["mode"] == 0
        is_over = np.logical_or.accumulate(is_empty)
        is_possible = _is_possible(records)
        padding += int(is_empty.sum())
        late += int((is_over & ~is_empty).sum())
        impossible += int((~is_over & ~is_possible).sum())
        blocks.append(as_columns(records)[~is_over & is_possible])
    path = stream_path(raw, stream.kind)
    raw.lose(Loss(stream.table, reasons.NO_VALUE, padding))
    for count, what in ((late, "after the mark that ends a slice"), (impossible, "with impossible values")):
        message = f"{counted(count, 'record')} {what} left out"
        raw.lose(Loss(stream.table, reasons.DAMAGED_RECORD, count), path, message)
    return concat(blocks)


def _is_possible(records: Array) -> Array:
    """There is no magic number, so only such values show that bytes were overwritten."""
    has_room = records["in_use"] <= records["counters"].shape[1]
    possible: Array = has_room & (records["cycles"] >= 0) & (records["time"] >= 0)
    return possible


def original_data(raw: Workspace, is_vector: bool) -> pa.RecordBatch:
    found = raw.once(samples)
    own = found.only("time core cycles")[found.is_vector == is_vector]
    if raw.folder.chip.is_950_generation:
        timestamp: Array = monotonic_ns(raw, own.time)
    else:
        timestamp = own.time + (raw.folder.sample_offset_ns - raw.folder.wall_clock.offset_ns)
    return arrays.batch_of(timestamp=timestamp, coreid=own.core, task_cyc=own.cycles)

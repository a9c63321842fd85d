"""`kernel_details.csv` and `l2_cache.csv`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.index import NO_ROW, Index
from ..._base.progress import Warn
from ..._tables.bandwidth import L2_CACHE
from ..._tables.workload import OPS, PMU
from ..._view import Profile
from ..csv_files import cells
from ..csv_files.op_summary import op_summary
from ..csv_files.sheet import DEVICE, NO_SHEET, Field, Sheet
from ..release import says_block_num
from ..step_ranges import StepRanges, step_ranges

_HEADERS = {
    "Op Name": "Name",
    "OP Type": "Type",
    "Task Type": "Accelerator Core",
    "Task Start Time(us)": "Start Time(us)",
    "Task Duration(us)": "Duration(us)",
    "Task Wait Time(us)": "Wait Time(us)",
}
_BLOCK_DIMS = {"Block Num": "Block Dim", "Mix Block Num": "Mix Block Dim"}
_AT_LEVEL_0 = (DEVICE.header, *_HEADERS, "Block Num")
_PLACE_OF_OP = ("context_id", "batch_id", "model_id", "connection_id", "start_ns", "end_ns")


def kernel_details(profile: Profile, warn: Warn) -> Sheet:
    if not profile.has(OPS):  # Its collectives alone would pass for a rank that computes nothing.
        return NO_SHEET
    fields, batches = op_summary(profile, warn, "kernel_details")
    if profile.entry.level == "level0" and not profile.row_count(PMU):
        fields = [field for field in fields if field.header in _AT_LEVEL_0]
    headers = _HEADERS if says_block_num(profile.entry) else _HEADERS | _BLOCK_DIMS
    fields = [field._replace(header=headers.get(field.header, field.header)) for field in fields]
    steps = {device.device_id: step_ranges(device) for device in profile.devices()}
    if any(len(own.ids) for own in steps.values()):
        fields.insert(0, Field("Step Id", "step_id", cells.or_empty(cells.integer)))
        batches = _with_steps(batches, steps)
    return Sheet(fields, batches)


def _with_steps(batches: Iterable[pa.RecordBatch], steps: dict[int, StepRanges]) -> Iterator[pa.RecordBatch]:
    for rows in batches:  # Each is of one device.
        own, starts = steps.get(int(arrays.ints(rows["device_id"])[0])), arrays.ints(rows["start_ns"])
        ids = arrays.nullable(own.ids_at(starts)) if own else arrays.repeated(None, len(rows))
        yield arrays.with_columns(rows, step_id=ids)


def l2_cache(profile: Profile, warn: Warn) -> Sheet:
    key = ["device_id", "stream_id", "task_id"]
    fields = [
        DEVICE,
        Field("Stream Id", "stream_id", cells.integer),
        Field("Task Id", "task_id", cells.integer),
        Field("Hit Rate", "hit_ratio", cells.exact),
        Field("Victim Rate", "victim_ratio", cells.exact),
        Field("Op Name", "op_name", cells.text),
    ]
    if not len(rates := profile.read(L2_CACHE, [*key, "hit_ratio", "victim_ratio"])):
        return Sheet(fields, ())
    ops = arrays.sort_by(profile.reader.read(OPS, [*key, *_PLACE_OF_OP, "op_name"]), "start_ns")
    found = _ops_of(arrays.int_columns(rates, key), arrays.int_columns(ops, key))
    if profile.period:  # The rates have no time of their own.
        is_selected = np.append(profile.is_selected(OPS, ops), False)[found]
        rates, found = arrays.filter(rates, is_selected), found[is_selected]
    return Sheet(fields, [arrays.with_columns(rates, op_name=arrays.take_column(ops["op_name"], found))])


def _ops_of(rates: Sequence[Ints], ops: Sequence[Ints]) -> Ints:
    """Ids come again in a long run or a graph. Their second rates are those of their second kernel."""
    index = Index(ops)
    in_turn = index.claim(rates, np.zeros(len(index), np.int64))
    return np.where(in_turn == NO_ROW, index.first(rates), in_turn)

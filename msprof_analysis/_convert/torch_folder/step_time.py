"""How each step divides, for `step_trace_time.csv` and for `StepTraceTime` in `analysis.db`."""

import numpy as np
import pyarrow as pa

from ..._analysis import overlap
from ..._base import arrays
from ..._base.arrays import MISSING, Ints, ints, span
from ..._base.index import NO_ROW
from ..._base.progress import Warn
from ..._tables.framework import FRAMEWORK_OPS
from ..._view import Device, Profile, hulls
from ..csv_files import cells
from ..csv_files.sheet import DEVICE, Field, Sheet
from ..step_ranges import StepRanges, step_ranges
from ..unified_db.database import Database

_HEADERS = {
    "computing": "Computing",
    "communication_not_overlapped": "Communication(Not Overlapped)",
    "overlapped": "Overlapped",
    "communication": "Communication",
    "free": "Free",
    "stage": "Stage",
    "bubble": "Bubble",
    "communication_not_overlapped_and_exclude_receive": "Communication(Not Overlapped and Exclude Receive)",
    "preparing": "Preparing",
}


def step_trace_time(profile: Profile, warn: Warn) -> Sheet:
    fields = [DEVICE, Field("Step", "step_id", cells.or_empty(cells.integer))]
    fields += [Field(header, name, cells.or_empty(cells.SHORTEST.of_ns)) for name, header in _HEADERS.items()]
    return Sheet(fields, _of_devices(profile, until_next_work=True))


def write_step_table(database: Database, profile: Profile, names_devices: bool) -> None:
    for rows in _of_devices(profile, until_next_work=False):
        columns: dict[str, pa.Array] = {"deviceId": rows["device_id"].fill_null(0)} if names_devices else {}
        columns["step:T"] = rows["step_id"].cast(pa.string())
        columns |= {f"{name}:N": arrays.floats(rows[name]) / 1000 for name in _HEADERS}
        database.insert("StepTraceTime", arrays.batch_of(**columns))


def _of_devices(profile: Profile, until_next_work: bool) -> list[pa.RecordBatch]:
    devices = (own for own in profile.devices() if own.is_measured and own.has_timeline and len(own.busy))
    return [_step_times(device, until_next_work) for device in devices]


def _step_times(device: Device, until_next_work: bool) -> pa.RecordBatch:
    """A span counts wholly for the step in which it starts. Only the CSV has the pause at its end."""
    steps = step_ranges(device)
    steps = steps if len(steps.ids) else _one_step(device)
    compute, communication, exposed, free = overlap(device)
    free &= (compute | communication).hull
    work = [(steps.rows_at(own.starts), own.starts, own.ends) for own in (compute, communication, exposed)]
    first, last = hulls(len(steps.ids), work)
    pauses = steps.rows_at(free.starts)
    if not until_next_work:
        pauses = np.where(free.starts < arrays.take_ints(last, pauses), pauses, NO_ROW)
    starts, ends = hulls(len(steps.ids), [*work, (pauses, free.starts, free.ends)])
    receives = arrays.filter(
        device.collectives, arrays.matches(device.collectives["op_name"], "^hcom_receive")
    )
    parts = [*work, (pauses, free.starts, free.ends), (steps.rows_at(span(receives)[0]), *span(receives))]
    computing, communicating, exposed_ns, free_ns, bubble = (_sums(len(steps.ids), *part) for part in parts)
    preparing = arrays.from_numpy(first - steps.host_starts, steps.host_starts == MISSING)
    rows = arrays.batch_of(
        device_id=arrays.repeated(device.identity.device_id, len(steps.ids)),
        step_id=arrays.nullable(steps.ids),
        computing=computing,
        communication_not_overlapped=exposed_ns,
        overlapped=communicating - exposed_ns,
        communication=communicating,
        free=free_ns,
        stage=ends - starts - bubble,
        bubble=bubble,
        communication_not_overlapped_and_exclude_receive=exposed_ns - bubble,
        preparing=preparing,
    )
    return arrays.filter(rows, last != MISSING)


def _one_step(device: Device) -> StepRanges:
    """All of the time. It is prepared from the first operator on; without any, officially in no time."""
    operators = device.reader.read(FRAMEWORK_OPS, "kind start_ns")
    starts = ints(operators["start_ns"])[arrays.is_any(operators["kind"], "op")]
    prepared = starts.min(keepdims=True) if len(starts) else device.busy.starts[:1]
    return StepRanges(
        np.full(1, MISSING), np.zeros(1, np.int64), np.full(1, np.iinfo(np.int64).max), prepared
    )


def _sums(count: int, steps: Ints, starts: Ints, ends: Ints) -> Ints:
    totals = np.zeros(count + 1, np.int64)  # The last takes those of no step.
    np.add.at(totals, steps, ends - starts)
    return totals[:-1]

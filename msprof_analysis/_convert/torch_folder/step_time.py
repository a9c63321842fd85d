"""How each step divides, for `step_trace_time.csv` and for `StepTraceTime` in `analysis.db`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._analysis import overlap
from ..._base import arrays
from ..._base.arrays import MISSING, Ints, ints, span
from ..._base.index import NO_ROW
from ..._base.progress import Warn
from ..._tables.framework import FRAMEWORK_OPS
from ..._tables.totals import STEP_TIMES
from ..._view import Device, Profile, hulls
from ..csv_files import cells
from ..csv_files.sheet import DEVICE, Field, Sheet
from ..step_ranges import StepRanges, step_ranges
from ..totals import recorded_totals
from ..unified_db.database import Database

# By our name: the header in the CSV, and the column in the db.
_FIGURES = {
    "compute_ns": ("Computing", "computing"),
    "exposed_communication_ns": ("Communication(Not Overlapped)", "communication_not_overlapped"),
    "hidden_communication_ns": ("Overlapped", "overlapped"),
    "communication_ns": ("Communication", "communication"),
    "free_ns": ("Free", "free"),
    "stage_ns": ("Stage", "stage"),
    "bubble_ns": ("Bubble", "bubble"),
    "exposed_without_receive_ns": (
        "Communication(Not Overlapped and Exclude Receive)",
        "communication_not_overlapped_and_exclude_receive",
    ),
    "preparing_ns": ("Preparing", "preparing"),
}


def step_trace_time(profile: Profile, warn: Warn) -> Sheet:
    fields = [DEVICE, Field("Step", "step_id", cells.or_empty(cells.integer))]
    fields += [
        Field(header, name, cells.or_empty(cells.SHORTEST.of_ns)) for name, (header, _) in _FIGURES.items()
    ]
    return Sheet(fields, _of_devices(profile, until_next_work=True))


def write_step_table(database: Database, profile: Profile, names_devices: bool) -> None:
    for rows in _of_devices(profile, until_next_work=False):
        columns: dict[str, pa.Array] = {"deviceId": rows["device_id"].fill_null(0)} if names_devices else {}
        columns["step:T"] = rows["step_id"].cast(pa.string())
        columns |= {f"{own}:N": arrays.floats(rows[name]) / 1000 for name, (_, own) in _FIGURES.items()}
        database.insert("StepTraceTime", arrays.batch_of(**columns))


def _of_devices(profile: Profile, until_next_work: bool) -> Iterator[pa.RecordBatch]:
    """A CSV that was read stands for itself, and for the db where the device's work does not tell all."""
    for device in profile.devices_or_host():
        rows = recorded_totals(device, STEP_TIMES, f"device_id step_id {' '.join(_FIGURES)}")
        is_needed = not (until_next_work and len(rows))
        if is_needed and device.is_measured and device.has_timeline and len(device.busy):
            derived = _step_times(device, until_next_work)
            rows = rows if len(rows) and derived["preparing_ns"].null_count else derived
        yield rows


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
        compute_ns=computing,
        exposed_communication_ns=exposed_ns,
        hidden_communication_ns=communicating - exposed_ns,
        communication_ns=communicating,
        free_ns=free_ns,
        stage_ns=ends - starts - bubble,
        bubble_ns=bubble,
        exposed_without_receive_ns=exposed_ns - bubble,
        preparing_ns=preparing,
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

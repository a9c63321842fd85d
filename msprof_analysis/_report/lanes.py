"""The lanes of a device's timeline: its own work, the host's threads, and its streams."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, int_columns, ints, is_null, span
from .._base.groups import rows_by
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals
from .._view import Device, hulls
from .blocks import step_names
from .links import COMMUNICATION, COMPUTE, LAYERS, STEPS
from .subjects import DeviceSubject

LAUNCH = "launch"
"""The name of the calls that have a lane of their own."""
_COLUMNS = ["start_ns", "end_ns", "name"]
_HOST_LANES = {
    "launch": "Launches",
    "call": "CANN calls",
    "queue": "Task queue",
    "operator": "Operators",
    "python": "Python",
}


class Lane(NamedTuple):
    id: str
    group: str
    label: str
    role: str
    """A key of `ROLES` in lanes.js."""
    rows: pa.RecordBatch
    """`start_ns`, `end_ns` and `name`, sorted by start, on the device's clock."""
    thread_id: int = MISSING


def device_lanes(subject: DeviceSubject) -> list[Lane]:
    device = subject.device
    steps = device.steps[: 0 if is_one_loop(device) else None]
    lanes = (
        (STEPS, "step", steps, step_names(steps)),
        (LAYERS, "layer", *_layers(device)),
        (COMPUTE, "compute", device.kernels, subject.kernel_names),
        (COMMUNICATION, "communication", device.collectives, device.collectives["op_name"]),
    )
    return [
        Lane(own, "Device", own.capitalize(), role, arrays.with_columns(rows, name=names))
        for own, role, rows, names in lanes
        if len(rows)
    ]


def is_one_loop(device: Device) -> bool:
    """Where one kernel is repeated, the repetitions show nothing more than the kernels."""
    return not len(device.recorded_marks) and len(device.steps) > len(device.kernels) / 2


def layer_names(device: Device) -> pa.Array:
    """For each execution of a layer."""
    calls = device.layers
    passes = (", forward", ", backward") if calls.is_backward.any() else ("", "")
    codes = arrays.from_numpy(2 * calls.numbers + calls.is_backward)
    return arrays.number_names(codes, lambda code: f"layer {code // 2}{passes[code % 2]}")


def _layers(device: Device) -> tuple[pa.RecordBatch, pa.Array]:
    calls = device.layers
    starts, ends = hulls(len(calls.numbers), [(calls.of_kernel, *span(device.kernels))])
    rows = arrays.batch_of(start_ns=starts, end_ns=ends, name=layer_names(device))
    rows = arrays.sort_by(arrays.filter(rows, ends != MISSING), "start_ns")
    return rows, rows["name"]


def stream_lanes(subject: DeviceSubject) -> list[Lane]:
    """The busiest first. A task goes by the name of its kernel or collective, or else by its type."""
    work, device = subject.queues.work, subject.device.whole
    kernels = _names_in(device.kernels, work, ("start_ns", "stream_id"))
    ops = device.collectives
    # The replays of a graph share their connections.
    launched_once = ~is_null(ops["connection_id"]) & is_null(ops["model_id"])
    collectives = _names_in(arrays.filter(ops, launched_once), work, ("connection_id",))
    starts, ends = span(work)
    named = arrays.batch_of(
        start_ns=starts, end_ns=ends, name=arrays.coalesce(kernels, collectives, work["task_type"])
    )
    streams = sorted(rows_by(ints(work["stream_id"])), key=lambda own: (starts[own[1]] - ends[own[1]]).sum())
    return [
        Lane(f"stream-{stream}", "Streams", f"Stream {stream}", "stream", arrays.take(named, own))
        for stream, own in streams
        if stream != MISSING
    ]


def _names_in(ops: pa.RecordBatch, tasks: pa.RecordBatch, key: tuple[str, ...]) -> pa.Array:
    return arrays.take_column(ops["op_name"], Index(int_columns(ops, key)).first(int_columns(tasks, key)))


def host_lanes(subject: DeviceSubject) -> list[list[Lane]]:
    """For each thread its lanes. The threads that launch most come first, and then the busiest."""
    threads: dict[int, list[Lane]] = {}
    launches, skew = Counter[int](), subject.device.clock_skew.ns
    for role, rows in _host_rows(subject):
        for thread, own in rows_by(ints(rows["thread_id"])):
            starts, ends = (side[own] - skew for side in span(rows))
            names = arrays.take_column(rows["name"], own)
            spans = arrays.sort_by(arrays.batch_of(start_ns=starts, end_ns=ends, name=names), "start_ns")
            group = "Host" if thread == MISSING else f"Host thread {thread}"
            lane = Lane(f"{role}-{thread}", group, _HOST_LANES[role], role, spans, thread)
            threads.setdefault(thread, []).append(lane)
            launches[thread] += len(own) * (role == "launch")
    order = sorted(threads, key=lambda own: (-launches[own], -sum(len(lane.rows) for lane in threads[own])))
    return [threads[own] for own in order]


def _host_rows(subject: DeviceSubject) -> Iterator[tuple[str, pa.RecordBatch]]:
    reader, launches = subject.device.reader, _launches(subject)
    yield "launch", launches
    time = _host_time(subject, launches)

    def shown(rows: pa.RecordBatch, wanted: arrays.Mask) -> pa.RecordBatch:
        (starts, ends), (first, last) = span(rows), subject.run.extent
        wanted = wanted & (first <= starts) & (starts <= ends) & (ends <= last)
        wanted &= time.overlaps(starts, ends) if time else True
        return arrays.filter(rows.select([*_COLUMNS, "thread_id"]), wanted)

    yield "call", shown(reader.calls, ~arrays.is_any(reader.calls["name"], LAUNCH))
    kinds = reader.operators["kind"]
    yield "queue", shown(reader.operators, arrays.is_any(kinds, "queue"))
    yield "operator", shown(reader.operators, ~arrays.is_any(kinds, "queue", "trace"))
    yield "python", shown(reader.operators, arrays.is_any(kinds, "trace"))


def _host_time(subject: DeviceSubject, launches: pa.RecordBatch) -> Intervals | None:
    """Of a selection. It reaches back to the launches of the selected work."""
    if not subject.device.period:
        return None
    selected = subject.profile.selected_time | subject.device.window
    return (selected | Intervals.of(*span(launches))).hull


def _launches(subject: DeviceSubject) -> pa.RecordBatch:
    """Each goes by the name of what it launches. All kernels of a graph share one."""
    device, ops = subject.device, subject.device.collectives
    rows = arrays.concat(
        arrays.batch_of(start_ns=own.starts, end_ns=own.ends, thread_id=own.threads, name=names)
        for own, names in (
            (device.kernel_launches, subject.kernel_names),
            (device.launches(ops), ops["op_name"]),
        )
    )
    rows = arrays.sort_by(arrays.filter(rows, ints(rows["start_ns"]) != MISSING), "start_ns")
    starts, threads = int_columns(rows, ["start_ns", "thread_id"])
    is_first = (np.diff(starts, prepend=NO_ROW) != 0) | (np.diff(threads, prepend=NO_ROW) != 0)
    is_shared = np.append(~is_first[1:], False)[: len(rows)]
    names = arrays.where_text(is_shared, arrays.repeated("several kernels", len(rows)), rows["name"])
    return arrays.filter(arrays.with_columns(rows, name=names), is_first)

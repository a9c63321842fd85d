"""The lanes of a device's timeline: with each span if they fit, and otherwise as bins of busy time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, int_columns, ints, is_null, span
from .._base.groups import Groups, rows_by
from .._base.index import Index
from .._base.intervals import Intervals
from .blocks import Block, note, step_names, text
from .subjects import DeviceSubject

_MOST_STREAMS = 10


class Lane(NamedTuple):
    label: str
    role: str
    """Its colour: a key of `COLOURS` in plots.js."""
    rows: pa.RecordBatch
    """`start_ns`, `end_ns` and `op_name`, sorted by start."""


def timeline(subject: DeviceSubject) -> Iterator[Block]:
    device, zero = subject.device, subject.zero_ns
    if not device.is_measured or not device.has_timeline:
        return
    # Where one kernel is repeated, a lane of the repetitions would show nothing more.
    is_one_loop = not len(device.recorded_marks) and len(device.steps) > len(device.kernels) / 2
    streams, steps = _streams(subject), device.steps[: 0 if is_one_loop else None]
    lanes = [
        Lane("Steps", "step", arrays.with_columns(steps, op_name=step_names(steps))),
        Lane("Compute", "compute", device.kernels),
        Lane("Communication", "communication", device.collectives),
        *streams[:_MOST_STREAMS],
    ]
    if not (lanes := [lane for lane in lanes if len(lane.rows)]):
        return
    first = min(int(ints(lane.rows["start_ns"]).min()) for lane in lanes)
    last = max(first + 1, *(int(ints(lane.rows["end_ns"]).max()) for lane in lanes))
    if (window := device.period and device.period.window) and len(
        shown := window & Intervals.between(first, last)
    ):
        first, last = int(shown.starts[0]), int(shown.ends[0])
    fits = _fitting([len(lane.rows) for lane in lanes], subject.budget.spans)
    edges = _bin_edges(first, last, subject.budget.bins // max(fits.count(False), 1))
    yield {
        "kind": "timeline",
        "range": [first - zero, last - zero],
        "lanes": [
            {"label": lane.label, "role": lane.role}
            | (_spans(lane.rows, zero) if has_room else _bins(lane.rows, edges))
            for lane, has_room in zip(lanes, fits, strict=True)
        ],
    }
    cut = f" Only the {_MOST_STREAMS} busiest of {len(streams):,} streams are shown."
    yield note(
        f"Time 0, from which --start-ms counts too, is {zero} ns after the Unix epoch. Streams show kernels, "
        f"copies and other work, but not waits.{cut if len(streams) > _MOST_STREAMS else ''}"
    )


def _streams(subject: DeviceSubject) -> list[Lane]:
    """The busiest first. A task goes by the name of its kernel or collective, or else by its type."""
    work, device = subject.queues.work, subject.device.whole
    kernels = _names_in(device.kernels, work, ("start_ns", "stream_id"))
    ops = device.collectives
    # The replays of a graph share their connections.
    launched_once = ~is_null(ops["connection_id"]) & is_null(ops["model_id"])
    collectives = _names_in(arrays.filter(ops, launched_once), work, ("connection_id",))
    starts, ends = span(work)
    named = arrays.batch_of(
        start_ns=starts, end_ns=ends, op_name=arrays.coalesce(kernels, collectives, work["task_type"])
    )
    streams = sorted(rows_by(ints(work["stream_id"])), key=lambda own: (starts[own[1]] - ends[own[1]]).sum())
    return [
        Lane(f"Stream {stream}", "stream", arrays.take(named, own))
        for stream, own in streams
        if stream != MISSING
    ]


def _names_in(ops: pa.RecordBatch, tasks: pa.RecordBatch, key: tuple[str, ...]) -> pa.Array:
    return arrays.take_column(ops["op_name"], Index(int_columns(ops, key)).first(int_columns(tasks, key)))


def _fitting(counts: list[int], room: int) -> list[bool]:
    """The lanes on top matter most, but one that is too large leaves its room to those below."""
    fits = []
    for count in counts:
        fits.append(count <= room)
        room -= count if fits[-1] else 0
    return fits


def _spans(rows: pa.RecordBatch, zero: int) -> dict[str, Any]:
    """Each start is counted from the one before, which takes fewer digits."""
    starts, ends = span(rows)
    names = Groups(rows, ["op_name"])
    return {
        "start_deltas": np.diff(starts, prepend=zero).tolist(),
        "durations": (ends - starts).tolist(),
        "name_codes": names.of_row.tolist(),
        "names": list(map(text, names.keys[0].to_pylist())),
    }


def _bin_edges(first: int, last: int, most: int) -> Ints:
    width = -(-(last - first) // max(most, 1))
    return first + width * np.arange(-(-(last - first) // width) + 1)


def _bins(rows: pa.RecordBatch, edges: Ints) -> dict[str, Any]:
    width = int(edges[1] - edges[0])
    busy = Intervals.of(*span(rows)).covered(edges[:-1], edges[1:])
    # Rounded up, so that a lone short kernel does not vanish.
    return {"count": len(rows), "bin_ns": width, "busy_permille": (-(-1000 * busy // width)).tolist()}

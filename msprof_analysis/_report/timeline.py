"""The lanes of a device's timeline: with each span if they fit, and otherwise as bins of busy time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.arrays import Ints
from .._base.index import Index
from .._base.intervals import Intervals
from .._view.profile import NONE, filled, ints, picked_text, span, where
from .._view.steps import step_windows
from .blocks import Block, note, text
from .subjects import Device

_MOST_STREAMS = 10


class Lane(NamedTuple):
    label: str
    role: str
    """Its colour: a key of `COLOURS` in plots.js."""
    rows: pd.DataFrame
    """`start_ns`, `end_ns` and `op_name`, sorted by start."""


def timeline(device: Device) -> Iterator[Block]:
    if not device.rows.is_measured:
        return
    streams = _streams(device)
    steps = step_windows(device.rows)
    lanes = [
        Lane("Steps", "step", steps.assign(op_name="step " + steps["step_id"].astype(str))),
        Lane("Compute", "compute", device.rows.kernels),
        Lane("Communication", "communication", device.rows.collectives),
        *streams[:_MOST_STREAMS],
    ]
    if not (lanes := [lane for lane in lanes if len(lane.rows)]):
        return
    origin = device.origin_ns
    first = min(int(lane.rows["start_ns"].min()) for lane in lanes)
    last = max(first + 1, *(int(lane.rows["end_ns"].max()) for lane in lanes))
    fits = _fitting([len(lane.rows) for lane in lanes], device.budget.spans)
    edges = _bin_edges(first, last, device.budget.bins // max(fits.count(False), 1))
    yield {
        "kind": "timeline",
        "range": [first - origin, last - origin],
        "lanes": [
            {"label": lane.label, "role": lane.role}
            | (_spans(lane.rows, origin) if has_room else _bins(lane.rows, edges))
            for lane, has_room in zip(lanes, fits, strict=True)
        ],
    }
    cut = f" Only the {_MOST_STREAMS} busiest of {len(streams):,} streams are shown."
    yield note(
        f"Time 0 is {origin} ns after the Unix epoch. Streams show kernels, copies and other work, "
        f"but not waits.{cut * (len(streams) > _MOST_STREAMS)}"
    )


def _streams(device: Device) -> list[Lane]:
    """The busiest first. A task goes by the name of its kernel or collective, or else by its type."""
    work = device.work
    kernels = _names_in(device.rows.kernels, work, ("start_ns", "stream_id"))
    ops = device.rows.collectives
    # The replays of a graph share their connections.
    launched_once = (ints(ops, "connection_id") != NONE) & (ints(ops, "model_id") == NONE)
    collectives = _names_in(where(ops, launched_once), work, ("connection_id",))
    named = work[["start_ns", "end_ns"]].assign(
        op_name=filled(filled(kernels, collectives), work["task_type"])
    )
    rows_by_stream = work.groupby("stream_id").indices
    totals = (work["end_ns"] - work["start_ns"]).groupby(work["stream_id"]).sum()
    return [
        Lane(f"Stream {stream}", "stream", named.iloc[rows_by_stream[stream]])
        for stream in totals.sort_values(ascending=False, kind="stable").index
        if stream != NONE
    ]


def _names_in(ops: pd.DataFrame, tasks: pd.DataFrame, key: tuple[str, ...]) -> "pd.Series[Any]":
    rows = Index([ints(ops, name) for name in key]).first([ints(tasks, name) for name in key])
    return pd.Series(picked_text(ops["op_name"], rows))


def _fitting(counts: list[int], room: int) -> list[bool]:
    """The lanes on top matter most, but one that is too large leaves its room to those below."""
    fits = []
    for count in counts:
        fits.append(count <= room)
        room -= count * fits[-1]
    return fits


def _spans(rows: pd.DataFrame, origin: int) -> dict[str, Any]:
    """Each start is counted from the one before, which takes fewer digits."""
    starts, ends = span(rows)
    codes, names = pd.factorize(rows["op_name"], use_na_sentinel=False)
    return {
        "start_deltas": np.diff(starts, prepend=origin).tolist(),
        "durations": (ends - starts).tolist(),
        "name_codes": codes.tolist(),
        "names": list(map(text, names)),
    }


def _bin_edges(first: int, last: int, most: int) -> Ints:
    width = -(-(last - first) // max(most, 1))
    return first + width * np.arange(-(-(last - first) // width) + 1)


def _bins(rows: pd.DataFrame, edges: Ints) -> dict[str, Any]:
    width = int(edges[1] - edges[0])
    busy = Intervals.of(*span(rows)).covered(edges[:-1], edges[1:])
    # Rounded up, so that a lone short kernel does not vanish.
    return {"count": len(rows), "bin_ns": width, "busy_permille": (-(-1000 * busy // width)).tolist()}

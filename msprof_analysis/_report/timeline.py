"""A device's timeline as it is stored: each lane with all spans if they fit, and otherwise as bins."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals
from .._base.wording import duration
from .blocks import Block, note, text
from .lanes import Lane, device_lanes, host_lanes, stream_lanes
from .links import COMMUNICATION, COMPUTE, NO_LANE, Place
from .subjects import DeviceSubject
from .windows import TRAIL_CLAIM, windows

_MOST_STREAMS, _MOST_THREADS = 10, 4


def timeline(subject: DeviceSubject) -> Iterator[Block]:
    """Make it after the other sections, since it stores the spans that their links lead to."""
    if not subject.has_timeline:
        return
    on_device, streams, zero = device_lanes(subject), stream_lanes(subject), subject.zero_ns
    threads, period = host_lanes(subject), subject.device.period
    lanes = [*on_device, *(lane for own in threads[:_MOST_THREADS] for lane in own), *streams[:_MOST_STREAMS]]
    if not lanes:
        return
    shown = _hull([*on_device, *streams[:_MOST_STREAMS]] or lanes)
    if (window := period and period.window) and len(window & shown):
        shown &= window
    yield {
        "kind": "timeline",
        "is_selection": bool(period),
        "range": _edges(shown, zero),
        "extent": _edges(_hull(lanes), zero),
        "lanes": _stored(subject, lanes),
    }
    yield note(" ".join(_remarks(subject, len(threads), len(streams))))


def _remarks(subject: DeviceSubject, threads: int, streams: int) -> Iterator[str]:
    yield f"Time 0, from which --start-ms counts too, is {subject.zero_ns} ns after the Unix epoch."
    if len({reader.entry.host for reader in subject.run.readers}) > 1:
        yield "The clocks of different hosts may differ."
    if threads and (skew := subject.device.clock_skew.ns):
        yield f"The host's lanes are moved {duration(skew)} earlier, since its clock is ahead."
    if threads and len(subject.device.reader.ranks) > 1:
        yield "The host's calls are of the whole process, and its launches of this device."
    if subject.device.period:
        yield "The device's lanes have only the selected work."
    if streams:
        yield "Streams show kernels, copies and other work, but not waits."
    for count, most, noun in ((threads, _MOST_THREADS, "threads"), (streams, _MOST_STREAMS, "streams")):
        if count > most:
            yield f"Only the {most} busiest of {count:,} {noun} are shown."


def _hull(lanes: list[Lane]) -> Intervals:
    first = min(int(ints(lane.rows["start_ns"])[0]) for lane in lanes)
    return Intervals.between(first, max(first + 1, *(int(ints(own.rows["end_ns"]).max()) for own in lanes)))


def _edges(time: Intervals, zero: int) -> list[int]:
    edges: list[int] = (np.column_stack([time.starts, time.ends]).ravel() - zero).tolist()
    return edges


def _stored(subject: DeviceSubject, lanes: list[Lane]) -> list[dict[str, Any]]:
    budget, counts, zero = subject.budget, [len(lane.rows) for lane in lanes], subject.zero_ns
    for_windows = budget.spans // 3 if sum(counts) > budget.spans else 0
    fits = _fitting(counts, budget.spans - for_windows)
    large = max(fits.count(False), 1)
    claims = subject.linked | _launches_of_stops(subject)
    stored, rows = [], []
    for lane, has_room in zip(lanes, fits, strict=True):
        own: dict[str, Any] = {"id": lane.id, "group": lane.group, "label": lane.label, "role": lane.role}
        kept = np.arange(len(lane.rows))
        if not has_room:
            time = windows(lane, claims, for_windows // large)
            kept = kept[time.overlaps(*span(lane.rows))]
            own |= {"windows": _edges(time, zero)} | _bins(lane, budget.bins // large, zero)
        stored.append(own | _spans(arrays.take(lane.rows, kept), zero))
        rows.append(kept)
    for own, origins in zip(stored, _origins(subject, lanes, rows), strict=True):
        own |= origins
    return stored


def _launches_of_stops(subject: DeviceSubject) -> dict[Place, int]:
    """The host may have been far ahead, so it has windows of its own around the launch of a linked kernel."""
    device, found = subject.device, dict[Place, int]()
    starts, launches = ints(device.kernels["start_ns"]), device.kernel_launches.starts
    for place, claim in subject.linked.items():
        if claim and place.lane == COMPUTE:
            row = min(int(np.searchsorted(starts, place.start_ns)) + place.twin, len(starts) - 1)
            if launches[row] != MISSING:
                launch = int(launches[row]) - device.clock_skew.ns
                found[Place(NO_LANE, launch, launch)] = min(claim, TRAIL_CLAIM // 5)
    return found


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
    names = Groups(rows, ["name"])
    return {
        "start_deltas": np.diff(starts, prepend=zero).tolist(),
        "durations": (ends - starts).tolist(),
        "name_codes": names.of_row.tolist(),
        "names": list(map(text, names.keys[0].to_pylist())),
    }


def _bins(lane: Lane, most: int, zero: int) -> dict[str, Any]:
    hull = _hull([lane])
    width = -(-hull.length // max(most, 1))
    edges = hull.starts[0] + width * np.arange(-(-hull.length // width) + 1)
    starts, ends = span(lane.rows)
    busy = Intervals.of(starts, np.maximum(ends, starts + 1)).covered(edges[:-1], edges[1:])
    # Rounded up, so that a lone short kernel does not vanish.
    permille = (-(-1000 * busy // width)).tolist()
    return {"bins_from": int(edges[0]) - zero, "bin_ns": width, "busy_permille": permille}


def _origins(subject: DeviceSubject, lanes: list[Lane], kept: list[Ints]) -> Iterator[dict[str, list[int]]]:
    """For each lane, which stored spans launched its own. Spans are numbered through all lanes."""
    device, skew = subject.device, subject.device.clock_skew.ns
    firsts = np.cumsum([0, *map(len, kept)])

    def numbers(role: str, threads: Ints, starts: Ints, ends: Ints) -> list[int]:
        found = np.full(len(starts), NO_ROW)
        for lane, rows, first in zip(lanes, kept, firsts, strict=False):
            if lane.role == role and len(rows):
                own = Index([side[rows] + skew for side in span(lane.rows)]).first([starts, ends])
                found = np.where((threads == lane.thread_id) & (own != NO_ROW), first + own, found)
        deltas: list[int] = np.diff(found, prepend=0).tolist()
        return deltas

    for lane, rows in zip(lanes, kept, strict=True):
        origins = {}
        if lane.id in (COMPUTE, COMMUNICATION):
            starts, ends, threads = device.launches(arrays.take(lane.rows, rows))
            origins["launch_deltas"] = numbers("launch", threads, starts, ends)
        if lane.id == COMPUTE and subject.callers:
            calls, launchers = subject.launchers.of_kernel[rows], subject.launchers.rows
            columns = arrays.int_columns(launchers, ["thread_id", "start_ns", "end_ns"])
            origins["operator_deltas"] = numbers("operator", *(take_ints(own, calls) for own in columns))
        yield origins

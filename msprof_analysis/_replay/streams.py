"""What each task of a device waited for: its stream, its launch, an event, or the end of other work."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import MISSING, Ints, Mask, take_ints
from .._base.index import NO_ROW, previous_in_group
from .tasks import Tasks

_JITTER_NS = 2_000
_USUAL_GAP_NS, _LONGEST_QUEUED_GAP_NS = 1_000, 5_000
_EXPLAINED_NS = 50_000
"""A task may start this much later than expected. More is left out, so that the replay then misses."""
STREAM, LAUNCH, EVENT, OTHER_STREAM = range(4)


class Dependencies(NamedTuple):
    """The first three have a row for each kind of dependency, and a column for each task."""

    sources: Ints
    """Tasks. For a launch, the task itself; `NO_ROW` in the first row is the start of the analysed time."""
    lags: Ints
    lags_if_removed: Ints
    idle: Ints
    """The gap before a task that has no launch to explain it."""


def dependencies(tasks: Tasks, launched_at: Ints) -> Dependencies:
    has_launch, columns = tasks.launch_ends != MISSING, np.arange(len(tasks))
    sources = np.full((4, len(tasks)), NO_ROW)
    sources[STREAM], sources[EVENT] = previous_in_group(tasks.streams), _recorded_events(tasks)
    sources[LAUNCH] = np.where(has_launch, columns, NO_ROW)
    gaps = tasks.starts - np.append(tasks.ends, 0)[sources]
    gaps[LAUNCH] = tasks.starts - launched_at
    usual = np.zeros_like(gaps)
    usual[STREAM], floor = _usual_gaps(tasks, sources[STREAM], gaps, has_launch)

    def delays() -> Ints:
        exists = sources != NO_ROW
        exists[STREAM] = True
        return np.where(exists, gaps - usual, np.iinfo(np.int64).max)

    # No event has an id, and a CSV has no events. What starts just as other work ends has waited for that.
    other = _last_to_end(tasks)
    gaps[OTHER_STREAM] = tasks.starts - take_ints(tasks.ends, other)
    late = delays().min(axis=0)
    is_near = (gaps[OTHER_STREAM] < _EXPLAINED_NS + floor) | ~has_launch | tasks.is_in_graph
    is_cause = (late > _JITTER_NS) & (gaps[OTHER_STREAM] < late) & is_near
    sources[OTHER_STREAM] = np.where(is_cause & (other != sources[STREAM]), other, NO_ROW)

    last = delays().argmin(axis=0)
    late = (gaps - usual)[last, columns]
    is_blind = ~has_launch | (tasks.is_in_graph & (last != LAUNCH))
    idle = np.where(is_blind & (late > _JITTER_NS), late, 0)
    lags = np.minimum(gaps - idle, usual)
    lags[last, columns] += np.where((late > 0) & (late <= _EXPLAINED_NS) & (idle == 0), late, 0)
    # No fix is credited with the profiler's pauses, or with gaps whose cause is unknown.
    return Dependencies(
        sources, lags, np.where(has_launch, np.minimum(lags, usual if floor else 0), lags), idle
    )


def _usual_gaps(tasks: Tasks, previous: Ints, gaps: Ints, has_launch: Mask) -> tuple[Ints, int]:
    """Before each task if it is queued already; and the pause that the profiler adds after a kernel."""
    floor = tasks.device.gap_floor_ns
    follows_kernel = take_ints(tasks.kernel_rows, previous) != NO_ROW
    is_queued = follows_kernel & (gaps[STREAM] >= 0) & (~has_launch | (gaps[LAUNCH] >= gaps[STREAM]))
    seen = gaps[STREAM][is_queued & (gaps[STREAM] <= max(2 * floor, _LONGEST_QUEUED_GAP_NS))]
    usual = int(np.median(seen)) if len(seen) else floor
    # Without launches, a steady host cannot be told from the device's own pace.
    usual = usual if floor or has_launch.any() else min(usual, _USUAL_GAP_NS)
    return np.where(follows_kernel, usual, 0), floor


def _recorded_events(tasks: Tasks) -> Ints:
    """For a wait, the event that was launched last before it on another stream, unless that came too late."""
    found = np.full(len(tasks), NO_ROW)
    is_known = (tasks.launch_ends != MISSING) & ~tasks.is_in_graph
    waits, records = (np.flatnonzero(own & is_known) for own in (tasks.is_wait, tasks.is_record))
    if not len(waits) or not len(records):
        return found
    records = records[np.argsort(tasks.launch_ends[records], kind="stable")]
    streams = tasks.streams[records]
    before_run = (
        np.maximum.accumulate(np.where(np.diff(streams, prepend=streams[0]), np.arange(len(records)), 0)) - 1
    )
    last = np.searchsorted(tasks.launch_ends[records], tasks.launch_ends[waits]) - 1
    last = take_ints(
        records, np.where(streams[last] == tasks.streams[waits], take_ints(before_run, last), last)
    )
    found[waits] = np.where(last < waits, last, NO_ROW)
    return found


def _last_to_end(tasks: Tasks) -> Ints:
    """For each task, the earlier one that ended last before its turn."""
    order, own = np.argsort(tasks.ends, kind="stable"), np.arange(len(tasks))
    place = np.searchsorted(tasks.ends[order], tasks.starts, "right") - 1
    # A task of no duration has itself ended by then, and so may later ones.
    place = np.minimum(place, np.argsort(order) - 1)
    found = take_ints(order, place)
    return np.where(found < own, found, NO_ROW)

"""Keeps spans from crossing. A viewer draws a track as a stack, and drops what does not fit on it."""

import numpy as np

from ..._base.arrays import Ints
from ..._base.index import NO_ROW, previous_in_group
from ..._base.intervals import Intervals, parents


def lanes_of(starts: Ints, ends: Ints) -> Ints:
    """For each span of one track a lane, from 0, such that the spans of a lane nest or are apart.

    The spans must be in order of their start, and of those that start together the longest first.
    """
    lanes = np.zeros(len(starts), np.int64)
    if (ends[:-1] > starts[1:]).any():
        contested = np.flatnonzero(_crossings(starts, ends).covered(starts, ends))
        lanes[contested] = _first_fit(starts[contested].tolist(), ends[contested].tolist())
    return lanes


def _crossings(starts: Ints, ends: Ints) -> Intervals:
    """Holds every instant that two crossing spans share.

    Where two spans cross, the later one or one of its ancestors starts before its elder sibling has ended.
    """
    elder = previous_in_group(parents(ends))
    younger = np.flatnonzero((elder != NO_ROW) & (ends[elder] > starts))
    return Intervals.of(starts[younger], ends[elder[younger]])


def _first_fit(starts: list[int], ends: list[int]) -> list[int]:
    open_ends_by_lane: list[list[int]] = [[]]
    lanes = []
    for start, end in zip(starts, ends, strict=True):
        for lane, open_ends in enumerate(open_ends_by_lane):
            while open_ends and open_ends[-1] <= start:
                open_ends.pop()
            if not open_ends or end <= open_ends[-1]:
                open_ends.append(end)
                lanes.append(lane)
                break
        else:
            lanes.append(len(open_ends_by_lane))
            open_ends_by_lane.append([end])
    return lanes

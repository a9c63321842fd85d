"""How the AI CPU's reports find their tasks: by time, or by ids."""

import numpy as np

from ...._base.index import NO_ROW, Index, occurrence
from ..columns import Array, Columns, run_starts, take
from ..flips import STREAM_DESTROYED
from ..launches import key_of

KEY = "stream task flip"


def holders(spans: Columns, span_lanes: Array, lanes: Array, times: Array) -> Array:
    """The first span of its lane that holds each time, bounds included. Spans go by lane and start."""
    ends, rank = np.unique(spans.end, return_inverse=True)
    stride = np.int64(len(ends) + 1)
    reach = np.maximum.accumulate(span_lanes * stride + rank)
    row = np.searchsorted(reach, lanes * stride + np.searchsorted(ends, times))
    row[row == len(spans)] = NO_ROW
    return np.where((take(span_lanes, row) == lanes) & (take(spans.start, row) <= times), row, NO_ROW)


def flip_numbers(records: Columns, flips: Columns) -> Array:
    """The stream's latest flip number, and one more for each time that the stream was destroyed."""
    flips, key = flips.sorted_by(flips.time), key_of(records, "stream")
    wraps, ends = flips[flips.number != STREAM_DESTROYED], flips[flips.number == STREAM_DESTROYED]
    wrap, end = (
        Index(key_of(own, "stream")).last_up_to(key, own.time, records.time) for own in (wraps, ends)
    )
    numbers: Array = take(wraps.number, wrap, 0) + take(occurrence(*key_of(ends, "stream")) + 1, end, 0)
    return numbers


def counterparts(asking: Columns, offered: Columns) -> Array:
    """For each row the offered one with its `KEY`. Both are in order of `time`.

    Replays share their ids. They are taken in turn, or by the nearest time if their numbers differ.
    """
    # After a flip that is missing in `aicpu` or `ts_track`, the parser's later steps lose their descriptions
    # or take others.
    index, key = Index(key_of(offered, KEY)), key_of(asking, KEY)
    first, last = index.first(key), index.last(key)
    in_turn = index.claim(key, np.zeros(len(offered), np.int64))
    is_even = np.isin(last, in_turn) & ~np.isin(last, last[in_turn == NO_ROW])
    before = index.last_up_to(key, offered.time, asking.time)
    after = np.where(before == NO_ROW, first, take(_next_with_key(index, offered), before))
    since, until = (np.abs(take(offered.time, rows) - asking.time) for rows in (before, after))
    nearest = np.where((before == NO_ROW) | (after != NO_ROW) & (until < since), after, before)
    return np.where(is_even, in_turn, nearest)


def _next_with_key(index: Index, records: Columns) -> Array:
    same = index.first(key_of(records, KEY))
    order, following = np.argsort(same, kind="stable"), np.full(len(records), NO_ROW)
    following[order[:-1]] = np.where(run_starts(same[order])[1:], NO_ROW, order[1:])
    return following

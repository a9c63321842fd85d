"""The interval primitives against sets of single nanoseconds."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msprof_analysis._base.intervals import Intervals, depth, innermost

from ..support import START_NS

instants = st.integers(START_NS, START_NS + 40)
pairs = st.lists(st.tuples(instants, instants), max_size=12)  # Some are empty, and some reversed.


def columns(spans):
    return np.array(spans, np.int64).reshape(-1, 2).T


def points(spans):
    return {instant for start, end in spans for instant in range(start, end)}


def checked_points(intervals):
    bounds = np.column_stack([intervals.starts, intervals.ends])
    assert (np.diff(bounds.ravel()) > 0).all()
    assert intervals.length == len(points(bounds.tolist()))
    return points(bounds.tolist())


@pytest.mark.parametrize("combine", [operator.or_, operator.and_, operator.sub])
@given(pairs, pairs)
def test_set_operations(combine, left, right):
    result = combine(Intervals.of(*columns(left)), Intervals.of(*columns(right)))
    assert checked_points(result) == combine(points(left), points(right))


@given(pairs)
def test_gaps(spans):
    inside = points(spans)
    hull = set(range(min(inside), max(inside))) if inside else set()
    assert checked_points(Intervals.of(*columns(spans)).gaps) == hull - inside


@given(pairs, pairs)
def test_covered(spans, windows):
    expected = [len(points(spans) & points([window])) for window in windows]
    assert Intervals.of(*columns(spans)).covered(*columns(windows)).tolist() == expected


@given(pairs)
def test_depth(spans):
    changes, depths = depth(*columns(spans))
    for instant in range(START_NS, START_NS + 41):
        ours = np.append(0, depths)[np.searchsorted(changes, instant, "right")]
        assert ours == sum(start <= instant < end for start, end in spans)


@given(pairs)
def test_innermost(spans):
    asked = np.arange(START_NS - 1, START_NS + 42)
    for instant, row in zip(asked, innermost(*columns(spans), asked), strict=True):
        holding = [(start, -end) for start, end in spans if start <= instant < end]
        assert (None if row < 0 else (spans[row][0], -spans[row][1])) == max(holding, default=None)

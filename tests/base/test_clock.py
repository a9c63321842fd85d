import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msprof_analysis._base.clock import (
    CounterClock,
    WallClock,
    anchor_monotonic_ns,
    exact_counter_ns,
    exact_wall_ns,
    shifted,
)

EPOCH_NS = 1_767_225_600_123_456_000
UPTIMES = {"seconds": 5e9, "hours": 1e13, "days": 3e14, "months": 9.1e15, "years": 2e17}


def assert_follows_the_rule(clock, starts, durations):
    start, start_valid = shifted(np.array(starts, float), clock.offset_ns)
    end, end_valid = clock.ends(np.array(starts, float), np.array(durations, float))
    assert (start_valid & end_valid).all()
    assert start.tolist() == [exact_wall_ns(clock.offset_ns, t) for t in starts]
    assert end.tolist() == [
        exact_wall_ns(clock.offset_ns, t, d) for t, d in zip(starts, durations, strict=True)
    ]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ((7.9999994,), 1007),
        ((7.9999996,), 1008),
        ((7.5, 0.5), 1008),
        ((7.5, 0.499999), 1007),
        ((-7.5,), 992),
        ((-1007.5,), -7),
    ],
)
def test_the_rule_by_hand(terms, expected):
    assert exact_wall_ns(1000, *terms) == expected


@pytest.mark.parametrize("uptime", UPTIMES.values(), ids=UPTIMES)
def test_random_tasks_follow_the_rule(uptime):
    random = np.random.default_rng(1)
    starts = uptime * (1 + random.random(20_000))
    durations = 10 ** random.uniform(-3, 10, 20_000)
    assert_follows_the_rule(WallClock(EPOCH_NS, int(uptime)), starts.tolist(), durations.tolist())


@given(st.floats(-3e18, 3e18), st.floats(-1e18, 1e18), st.integers(0, 2 * 10**18))
def test_any_doubles_follow_the_rule(start, duration, offset):
    assert_follows_the_rule(WallClock(offset, 0), [start], [duration])


@pytest.mark.parametrize("whole", [0, 1, 1000, 2**20])
@pytest.mark.parametrize("sign", [1, -1])
def test_durations_around_a_rounding_tie_decide_the_carry(whole, sign):
    starts, durations = [], []
    for millionths in [*range(0, 1_000_000, 997), 7812, 23437, 999_999]:
        tie = sign * (whole + (millionths + 0.5) / 1e6)
        for duration in (math.nextafter(tie, -math.inf), tie, math.nextafter(tie, math.inf)):
            durations.append(duration)
            starts.append(50 + ((999_999 - millionths) if sign > 0 else millionths) / 1e6)
    assert_follows_the_rule(WallClock(EPOCH_NS, 0), starts, durations)


@pytest.mark.parametrize(
    ("start", "duration"),
    [
        (math.nan, 1),
        (1, math.nan),
        (math.inf, -math.inf),
        (1e19, -1e19),
        (8e18, 0),
        (4e18, 4e18),
        (1e308, 1e308),
    ],
)
def test_results_beyond_int64_are_invalid(start, duration):
    spans = WallClock(EPOCH_NS, 0).ends(np.array([start, 1.0]), np.array([duration, 1.0]))
    assert spans.valid.tolist() == [False, True]


def test_the_counter_rule_by_hand():
    assert exact_counter_ns(1000, 1, 3.0) == 1333
    assert exact_counter_ns(1000, -1, 3.0) == 666
    assert exact_counter_ns(0, 1, 1000.1) == 1  # 0.0009999 us is printed as 0.001000.


@pytest.mark.parametrize("digits", [11, 15])
@pytest.mark.parametrize("mhz", [47.999001, 49.999001, 50.0, 100.0, 2600.0])
def test_random_counters_follow_the_rule(mhz, digits):
    random = np.random.default_rng(2)
    elapsed = (10 ** random.uniform(0, digits, 10_000)).astype(np.int64) * random.choice([-1, 1], 10_000)
    ns, valid = CounterClock(EPOCH_NS, 2 * 10**15, mhz).instants(2 * 10**15 + elapsed)
    assert valid.all()
    assert ns.tolist() == [exact_counter_ns(EPOCH_NS, ticks, mhz) for ticks in elapsed.tolist()]


@pytest.mark.parametrize("mhz", [None, 100.0])
def test_impossible_counters_are_invalid(mhz):
    assert CounterClock(EPOCH_NS, 0, mhz).instants(np.array([-1, 2**63 - 1, 5])).valid.tolist() == [
        False,
        False,
        True,
    ]


def test_the_anchor_is_not_rounded_after_months_of_uptime():
    assert anchor_monotonic_ns(1000, 3, 40.0) == 1075
    assert anchor_monotonic_ns(2**54 + 1, 3, 40.0) == 2**54 + 76

"""Exact conversion of the profiler's clocks to nanoseconds since the Unix epoch.

The rule is decimal: a double is printed with six decimals, terms are added exactly, and the sum is
truncated once. The two `exact_` functions state it; everything else computes the same on int64 arrays.

With d6(x) for that printing, the epoch time of a stored value is:

    host monotonic ns t           d6(t) + O
    device monotonic ns t         d6(t) + M - Md + O
    us t since the device began   1000 * t + M + O
    counter c                     M + 1000 * d6((c - C) / F) + O

O is `collectionTimeBegin` * 1000 - `clockMonotonicRaw` of `start_info`. M, the host's monotonic time at the
anchor, is `clock_monotonic_raw` + `cntvct_diff` * 1000 / F of `host_start.log`, truncated; Md is
`clock_monotonic_raw` of `dev_start.log`. C is `cntvct` of the host's or the device's log, and F its MHz in
`info.json`: `CPU[].Frequency` or `hwts_frequency`. If `Frequency` is empty, the host's values are monotonic
ns. A table takes these from the folder that holds its database.
"""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, Mask

_MILLION = 1_000_000
# Range checks are made in doubles, so they stop short of 2**63 by more than their rounding error.
_INT64_LIMIT = 2.0**63 - 2.0**13


def exact_wall_ns(offset_ns: int, *terms_ns: float) -> int:
    """The rule, for one value: a monotonic instant, plus a duration if there is one."""
    with localcontext() as context:
        context.prec = 40
        return int(sum((Decimal(f"{term:.6f}") for term in terms_ns), Decimal(offset_ns)))


def exact_counter_ns(anchor_ns: int, ticks_since_anchor: int, mhz: float) -> int:
    """The rule for a counter, which is rounded to six decimals of a microsecond."""
    with localcontext() as context:
        context.prec = 40
        return int(anchor_ns + 1000 * Decimal(f"{float(ticks_since_anchor) / mhz:.6f}"))


class _Fixed(NamedTuple):
    """Decimals with six places: whole + millionths / 10**6. Either part may be negative."""

    whole: Ints
    millionths: Ints

    def plus(self, other: "_Fixed") -> "_Fixed":
        return _Fixed(self.whole + other.whole, self.millionths + other.millionths)

    def truncated(self, offset: int) -> Ints:
        carry = self.millionths // _MILLION
        floor = self.whole + carry + np.int64(offset)
        truncated: Ints = floor + ((floor < 0) & (self.millionths != carry * _MILLION))
        return truncated


def _six_decimals(values: Floats) -> _Fixed:
    """What `"%.6f"` prints for each value."""
    whole = np.trunc(values)
    fraction = values - whole
    scaled = fraction * _MILLION
    rounded = np.rint(scaled)
    # A product that came out as exactly n + 0.5 may have been rounded onto that tie. Both halves of
    # the fraction multiply without rounding, and so tell which side it came from.
    ties = np.flatnonzero(np.abs(scaled - rounded) == 0.5)
    high = np.trunc(fraction[ties] * 2.0**38) / 2.0**38
    error = (high * _MILLION - scaled[ties]) + (fraction[ties] - high) * _MILLION
    rounded[ties] = np.rint(scaled[ties] + np.sign(error) / 4)
    return _Fixed(whole.astype(np.int64), rounded.astype(np.int64))


def _fit_int64(*estimates: Floats) -> Mask:
    fit: Mask = np.logical_and.reduce([np.abs(estimate) < _INT64_LIMIT for estimate in estimates])
    return fit


class Instants(NamedTuple):
    """Where `valid` is false, the input was no number or the result does not fit int64."""

    ns: Ints
    valid: Mask


def shifted(values_ns: Floats, offset_ns: int) -> Instants:
    """Stored fractional nanoseconds, on a clock that is `offset_ns` behind the epoch's."""
    with np.errstate(invalid="ignore", over="ignore"):
        valid = _fit_int64(values_ns, values_ns + offset_ns)
        return Instants(_six_decimals(values_ns).truncated(offset_ns), valid)


def ticks_to_ns(ticks: Ints, mhz: float, offset_ns: int = 0) -> Instants:
    # With whole nanoseconds to a tick, and within an hour, the rule rounds nothing.
    if mhz == int(mhz) and 1000 % mhz == 0 and abs(offset_ns) < 2**62:
        most = int(mhz) * 3600 * _MILLION
        if -most < ticks.min(initial=0) and ticks.max(initial=0) < most:
            return Instants(
                ticks * np.int64(1000 // mhz) + np.int64(offset_ns), np.ones(len(ticks), np.bool_)
            )
    with np.errstate(invalid="ignore", over="ignore"):
        microseconds = ticks / mhz
        whole, millionths = _six_decimals(microseconds)
        valid = _fit_int64(microseconds * 1000, microseconds * 1000 + offset_ns)
        return Instants(_Fixed(whole * 1000, millionths * 1000).truncated(offset_ns), valid)


def anchor_monotonic_ns(monotonic_ns: int, correction_ticks: int, mhz: float) -> int:
    """The host's monotonic time at which the counters in the start logs were read."""
    correction_ns = float(correction_ticks * 1000) / mhz
    # Officially always a sum of doubles, which past 104 days of uptime rounds the time itself.
    return int(monotonic_ns + correction_ns) if monotonic_ns < 2**53 else monotonic_ns + int(correction_ns)


@dataclass(frozen=True)
class CounterClock:
    """A counter that stood at `anchor_ticks` at the epoch time `anchor_ns`."""

    anchor_ns: int
    anchor_ticks: int
    mhz: float | None
    """None if the counter's values are nanoseconds already."""

    def instants(self, ticks: Ints) -> Instants:
        elapsed = ticks - np.int64(self.anchor_ticks)
        if self.mhz is None:
            ns, valid = elapsed + np.int64(self.anchor_ns), _fit_int64(elapsed + float(self.anchor_ns))
        else:
            ns, valid = ticks_to_ns(elapsed, self.mhz, self.anchor_ns)
        return Instants(ns, valid & (ticks >= 0))


@dataclass(frozen=True)
class WallClock:
    """The time record of one host or device folder: two clocks read at the collection start."""

    start_ns: int
    monotonic_start_ns: int

    @property
    def offset_ns(self) -> int:
        return self.start_ns - self.monotonic_start_ns

    def ends(self, monotonic_ns: Floats, duration_ns: Floats) -> Instants:
        with np.errstate(invalid="ignore", over="ignore"):
            valid = _fit_int64(monotonic_ns, duration_ns, monotonic_ns + self.offset_ns + duration_ns)
            end = _six_decimals(monotonic_ns).plus(_six_decimals(duration_ns))
            return Instants(end.truncated(self.offset_ns), valid)

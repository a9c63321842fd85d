"""The part of an input that the user wants."""

import math
import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Any, TypeVar

from .._base.arguments import several
from .._base.wording import listed, ranges
from ..errors import UsageError

T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    """None stands for all. The times count from each run's time zero."""

    runs: tuple[tuple[str, ...], ...] = ()
    """A run must match one pattern of each tuple. There are several after selecting from a selection."""
    latest: bool = False
    ranks: frozenset[int] | None = None
    devices: frozenset[int] | None = None
    steps: frozenset[int] | None = None
    start_ms: float | None = None
    end_ms: float | None = None
    latest_of_each: bool = False
    """Of the runs that share a folder, only the latest."""

    @classmethod
    def of(cls, runs: Any = None, latest: Any = False, **others: Any) -> "Selection":
        """From a user's arguments, which may be anything."""
        if not isinstance(latest, bool):
            raise UsageError(f"latest takes True or False, not {latest!r}")
        checked: dict[str, Any] = {
            name: _milliseconds(name, value) if name.endswith("_ms") else _numbers(name, value)
            for name, value in others.items()
            if value is not None
        }
        patterns = () if runs is None else (several("runs", runs, str, 'a pattern such as "batch*"'),)
        return cls(patterns, latest, **checked)

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(
            self.runs + other.runs,
            self.latest or other.latest,
            _combined(operator.and_, self.ranks, other.ranks),
            _combined(operator.and_, self.devices, other.devices),
            _combined(operator.and_, self.steps, other.steps),
            _combined(max, self.start_ms, other.start_ms),
            _combined(min, self.end_ms, other.end_ms),
            self.latest_of_each or other.latest_of_each,
        )

    @property
    def has_window(self) -> bool:
        return self.start_ms is not None or self.end_ms is not None

    @property
    def is_all_time(self) -> bool:
        return self.steps is None and not self.has_window

    def wants_run(self, *names: str) -> bool:
        return all(any(matches_run(pattern, *names) for pattern in patterns) for patterns in self.runs)

    def wants_device(self, rank: int | None, device_id: int | None) -> bool:
        return (self.ranks is None or rank in self.ranks) and (
            self.devices is None or device_id in self.devices
        )

    def __str__(self) -> str:
        numbers = {"rank": self.ranks, "device": self.devices, "step": self.steps}
        parts = [f"run {listed(patterns)}" for patterns in self.runs]
        parts += ["the latest run"] if self.latest or self.latest_of_each else []
        parts += [f"{noun} {ranges(own) or 'none'}" for noun, own in numbers.items() if own is not None]
        times = {"from": self.start_ms, "to": self.end_ms}
        parts += [" ".join(f"{word} {ms:.12g} ms" for word, ms in times.items() if ms is not None)]
        return "; ".join(filter(None, parts))


def matches_run(pattern: str, *names: str) -> bool:
    """A label selects itself, even if it holds `[` or `*`."""
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def check_numbers(noun: str, asked: Collection[int] | None, present: Iterable[int | None]) -> list[str]:
    """A warning if only some of those asked for are present. Raises `UsageError` if none is."""
    if asked is None:
        return []
    known = {number for number in present if number is not None}
    there_is = f"the {noun}s are {ranges(known)}" if known else f"no {noun} is recorded"
    absent = set(asked) - known
    message = f"there is no {noun} {ranges(absent)}; {there_is}"
    if known.isdisjoint(asked):
        raise UsageError(message if asked else f"no {noun} is selected; {there_is}")
    return [message] if absent else []


def _combined(combine: Callable[[T, T], T], one: T | None, other: T | None) -> T | None:
    return other if one is None else one if other is None else combine(one, other)


def _numbers(name: str, value: Any) -> frozenset[int]:
    return frozenset(map(int, several(name, value, Integral, "a whole number")))


def _milliseconds(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or math.isnan(value):
        raise UsageError(f"{name} takes a number of milliseconds, not {value!r}")
    return float(value)

"""Which ranks, devices and times a trace shows."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._base.arrays import Ints, Mask
from ..._base.intervals import Intervals
from ..._base.wording import ranges
from ..._view.device import DeviceRows
from ..._view.profile import NONE, ints, span
from ..._view.steps import marked_steps, step_rows
from ...errors import UsageError

_NEVER = 2**63 - 1


@dataclass(frozen=True)
class Selection:
    """Empty means all. The window is in ms from the origin, which is the same for every selection."""

    steps: tuple[int, ...] = ()
    ranks: tuple[int, ...] = ()
    devices: tuple[int, ...] = ()
    start_ms: float | None = None
    end_ms: float | None = None


def check_numbers(noun: str, asked: Collection[int], present: Iterable[int | None]) -> list[str]:
    """An error if none of those asked for is present, and a warning if only some are."""
    known = {number for number in present if number is not None and number != NONE}
    if not (absent := set(asked) - known):
        return []
    there_is = f"the {noun}s are {ranges(known)}" if known else f"no {noun} is recorded"
    message = f"there is no {noun} {ranges(absent)}; {there_is}"
    if known.isdisjoint(asked):
        raise UsageError(message)
    return [message]


def time_window(selection: Selection, length_ns: int) -> tuple[int, int] | None:
    """In ns from the origin."""
    if selection.start_ms is None and selection.end_ms is None:
        return None
    start = 0 if selection.start_ms is None else selection.start_ms * 1e6
    end = math.inf if selection.end_ms is None else selection.end_ms * 1e6
    if not (start < end and start <= length_ns and end > 0):
        raise nothing_in_window(length_ns)
    return round(max(start, 0)), round(min(end, length_ns + 1))


def nothing_in_window(length_ns: int) -> UsageError:
    return UsageError(f"nothing lies in the selected time; the trace runs from 0 to {length_ns / 1e6:.3f} ms")


@dataclass(frozen=True)
class StepTimes:
    """When the selected steps ran. The host is usually ahead of the device."""

    on_host: Intervals
    on_device: Intervals
    step_ids: list[int]
    """Of all steps, selected or not."""


def step_times(device: DeviceRows, wanted: Collection[int]) -> StepTimes:
    """A step lasts on the device from the first to the last task that it launched."""
    steps = marked_steps(device)
    ids, on_host = ints(steps, "step_id"), steps["on_host"].to_numpy(np.bool_)
    chosen = np.isin(ids, list(wanted))
    host, work = _Hulls(steps, on_host), _Hulls(steps, ~on_host)
    for rows in (device.tasks, device.kernels, device.collectives) if chosen.any() else ():
        launches = device.launches(rows)
        step = step_rows(steps, rows, launches)
        work.widen(step, rows)
        if not on_host.any():
            host.widen(np.where(ints(launches, "start_ns") == NONE, NONE, step), launches)
    return StepTimes(host.of(chosen), work.of(chosen), ids.tolist())


class _Hulls:
    """An interval for each step, and a last one that takes the rows of no step."""

    def __init__(self, steps: pd.DataFrame, own_span: Mask) -> None:
        starts, ends = span(steps)
        self._starts = np.append(np.where(own_span, starts, _NEVER), _NEVER)
        self._ends = np.append(np.where(own_span, ends, NONE), NONE)

    def widen(self, step: Ints, rows: pd.DataFrame) -> None:
        starts, ends = span(rows)
        np.minimum.at(self._starts, step, starts)
        np.maximum.at(self._ends, step, np.maximum(ends, starts + 1))

    def of(self, chosen: Mask) -> Intervals:
        return Intervals.of(self._starts[:-1][chosen], self._ends[:-1][chosen])

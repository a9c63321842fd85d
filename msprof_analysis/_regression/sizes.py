"""A kernel that `msprof op` launched at several sizes, as a kernel for each size.

Nothing records a launch's size. Its blocks and its duration in the base tell it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._analysis import call_sigmas
from .._base.arrays import Floats, Ints, Mask
from .._base.wording import counted, duration
from .measurement import NAME, PART, Launch, Measurement
from .robust import relative_error
from .verdicts import ENOUGH_SAMPLES

_GAP_SIGMAS, _LEAST_GAP = 5, 0.25
_COLDEST = 3
"""Up to this many times the others, a first launch is taken for a cold one, and not for another size."""
_FEW = 3


class _Launches(NamedTuple):
    devices: Ints
    blocks: Ints
    durations: Ints
    is_first: Mask

    @classmethod
    def of(cls, launches: list[Launch]) -> "_Launches":
        """The shortest first."""
        devices, blocks, durations = np.array(launches, np.int64).T
        is_first = np.diff(devices, prepend=-1) != 0
        return cls(devices, blocks, durations.clip(min=1), is_first).part(np.argsort(durations))

    def part(self, rows: Ints | Mask) -> "_Launches":
        return _Launches(self.devices[rows], self.blocks[rows], self.durations[rows], self.is_first[rows])


def by_size(base: Measurement, new: Measurement) -> tuple[Measurement, Measurement]:
    """Returns both with a part for each size of the kernels that have several."""
    parts: dict[str, list[tuple[str, _Launches, _Launches]]] = {}
    for name in base.launches.keys() & new.launches.keys():
        if len(own := list(_sizes(_Launches.of(base.launches[name]), _Launches.of(new.launches[name])))) > 1:
            parts[name] = own
    if not parts:
        return base, new
    return (
        _with_parts(base, {name: {part: own for part, own, _ in sizes} for name, sizes in parts.items()}),
        _with_parts(new, {name: {part: own for part, _, own in sizes} for name, sizes in parts.items()}),
    )


def _sizes(base: _Launches, new: _Launches) -> Iterator[tuple[str, _Launches, _Launches]]:
    counts = np.unique(base.blocks).tolist()
    # A kernel that now takes other numbers of blocks is still the same kernel.
    if len(counts) > 1 and counts == np.unique(new.blocks).tolist():
        for count in counts:
            before, after = (own.part(own.blocks == count) for own in (base, new))
            yield from _by_duration(before, after, f"{counted(count, 'block')}, ")
    else:
        yield from _by_duration(base, new)


def _by_duration(
    base: _Launches, new: _Launches, prefix: str = ""
) -> Iterator[tuple[str, _Launches, _Launches]]:
    before, after = _size_numbers(base), _size_numbers(new)
    typical = np.array([np.median(base.durations[before == size]) for size in range(before[-1] + 1)])
    if len(before) == len(after):  # The same launches, so a size is known even if it now looks like another.
        after = before
    elif before[-1] != after[-1]:
        after = _nearest(typical, new.durations)
    for size, ns in enumerate(typical):
        yield f"{prefix}about {duration(ns)}", base.part(before == size), new.part(after == size)


def _size_numbers(launches: _Launches) -> Ints:
    """Another size begins at each gap between durations that noise cannot explain."""
    shorter, longer = launches.durations[:-1], launches.durations[1:]
    is_gap = longer > shorter * (1 + np.maximum(_GAP_SIGMAS * call_sigmas(shorter), _LEAST_GAP))
    if len(longer) > 1 and launches.is_first[-1] and longer[-1] <= _COLDEST * shorter[-1]:
        is_gap[-1] = False
    return np.append(0, np.cumsum(is_gap))


def _nearest(typical: Floats, durations: Ints) -> Ints:
    return np.searchsorted(np.sqrt(typical[:-1] * typical[1:]), durations)


def _with_parts(run: Measurement, parts: dict[str, dict[str, _Launches]]) -> Measurement:
    is_split = run.by_name[NAME].isin(list(parts))
    rows = [
        whole | {PART: part} | _figures(own, run.runs)
        for whole in run.by_name[is_split].drop_duplicates(NAME).to_dict("records")
        for part, own in parts[whole[NAME]].items()
        if len(own.durations)
    ]
    return replace(run, by_name=pd.concat([run.by_name[~is_split], pd.DataFrame(rows)], ignore_index=True))


def _figures(launches: _Launches, runs: int) -> dict[Any, float]:
    durations, devices = launches.durations, np.unique(launches.devices)
    count, median = len(durations), float(np.median(durations))
    error = relative_error(durations)
    if count < ENOUGH_SAMPLES * len(devices):
        error = max(error, float(call_sigmas(median)) / np.sqrt(count * runs))
    return {
        "samples": count * runs,
        "median_ns": median,
        "median_error": error,
        # As for any kernel, the longest call counts as much as the next.
        "mean_ns": float(durations.clip(max=durations[-1 - (count >= _FEW)]).mean()),
        "mean_error": error,
        "slowest_ns": max(float(np.median(durations[launches.devices == own])) for own in devices),
        "low_ns": float(durations[0]),
        "high_ns": float(durations[-1]),
        "max_ns": float(durations[-1]),
    }


def typical_launches(runs: list[Measurement]) -> dict[str, list[Launch]]:
    """Those of the first rerun, each with the median of the reruns that have as many."""
    found = {}
    for name, first in runs[0].launches.items():
        alike = [own for run in runs if len(own := run.launches.get(name, [])) == len(first)]
        medians = np.median(np.array(alike)[:, :, -1], axis=0)
        found[name] = [(*own[:2], round(ns)) for own, ns in zip(first, medians, strict=True)]
    return found

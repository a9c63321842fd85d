"""From an inventory to a measurement, a device at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._analysis.frames import lacks_collectives
from .._analysis.memory import memory_peaks
from .._analysis.time import split, time_by_device
from .._base.arrays import Ints
from .._base.wording import counted
from .._storage.reader import Inventory
from .._tables.workload import PMU
from .._view.device import DeviceRows, devices_of
from .._view.problems import Checklist
from .._view.profile import ints, span, where
from .._view.steps import marked_steps, step_rows, step_windows
from .measurement import DETAILS, FIGURES, NAME, Measurement, no_kernels
from .robust import kernel_figures

_MAKES_IT_PARTIAL = ("failed", "not_measured", "no_end_record", "no_device")
_DAMAGE = ("damaged_record", "malformed_line")
_LOST_KERNELS = ("no_device_record", "invalid_time")
_MISSING_SLICE = r"\bslices? .*\bmissing"
_MOST_LOST = 0.01
_MOST_HELD = 32
_WHOLE_STEP = 0.9


class _Steps(NamedTuple):
    """Those of a device that are measured."""

    kernels: pd.DataFrame
    of_kernel: Ints
    ids: list[int]


def _measured_steps(device: DeviceRows, use_steps: bool, skipped: Counter[str]) -> _Steps:
    kernels, steps = device.kernels, marked_steps(device)
    step = step_rows(steps, kernels, device.kernel_launches) if len(steps) else np.full(len(kernels), -1)
    durations = ints(kernels, "duration_ns")
    if not use_steps or 2 * durations[step >= 0].sum() <= durations.sum():
        return _Steps(kernels, step, [])
    active, counts = np.unique(step[step >= 0], return_counts=True)
    skipped["outside the steps"] += int((step < 0).sum())
    if len(active) > 1 and counts[-1] < _WHOLE_STEP * counts[:-1].min():
        skipped["of the last step, as unfinished"] += int(counts[-1])
        active = active[:-1]
    if len(active) > 1:
        skipped["of the first step, as warm-up"] += int(counts[0])
        active = active[1:]
    measured = np.isin(step, active)
    return _Steps(
        where(kernels, measured), step[measured], ints(steps, "step_id")[np.unique(step[measured])].tolist()
    )


def _totals(device: DeviceRows, step_ids: list[int]) -> dict[str, float]:
    if step_ids:
        windows = step_windows(device)
        times = pd.DataFrame(split(device, *span(windows[windows["step_id"].isin(step_ids)])))
    else:
        times = time_by_device(device)
    totals = {"communication_ns": times["communication_ns"].median(), "idle_ns": times["free_ns"].median()}
    if lacks_collectives(device.profile.inventory):
        totals.clear()
    for measure, peak, _ in memory_peaks(device).itertuples(index=False):
        totals[f"peak_{measure}_bytes"] = peak
    return totals


class _Pool:
    """Sums over the devices. Each has its own median, so that one slow rank among several still shows."""

    def __init__(self, *keys: str) -> None:
        self._keys = list(keys)
        self._parts: list[pd.DataFrame] = []

    def add(self, steps: _Steps) -> None:
        own = kernel_figures(steps.kernels, self._keys, steps.of_kernel, len(steps.ids))
        for figure in ("median", "mean"):
            own[f"{figure}_ns"] *= own["calls"]
            own[f"{figure}_error"] = (own[f"{figure}_error"] * own["calls"]) ** 2
        self._parts.append(
            own.astype(dict.fromkeys(self._keys, object)).fillna(dict.fromkeys(self._keys, ""))
        )
        if len(self._parts) > _MOST_HELD:
            self._parts = [self._sums()]

    def _sums(self) -> pd.DataFrame:
        return pd.concat(self._parts).groupby(self._keys, as_index=False).sum()

    def figures(self, devices: int) -> pd.DataFrame:
        if not self._parts:
            return no_kernels(*self._keys)
        sums = self._sums()
        for figure in ("median", "mean"):
            sums[f"{figure}_error"] = np.sqrt(sums[f"{figure}_error"]) / sums[f"{figure}_ns"].clip(lower=1)
            sums[f"{figure}_ns"] /= sums["calls"]
        return sums.assign(calls=sums["calls"] / devices, noise=0.0)[[*self._keys, *FIGURES]]


def measure(inventory: Inventory, use_steps: bool = True) -> Measurement:
    checklist, by_name, by_shape = Checklist(inventory), _Pool(NAME), _Pool(NAME, *DETAILS)
    totals, step_counts, ranks, calls = [], [], set(), []
    skipped: Counter[str] = Counter()
    for device in devices_of(inventory):
        checklist.add(device)
        if device.is_measured and device.compute.length:
            steps = _measured_steps(device, use_steps, skipped)
            by_name.add(steps)
            if steps.kernels[list(DETAILS)].notna().any(axis=None):
                by_shape.add(steps)
            totals.append(_totals(device, steps.ids))
            step_counts.append(len(steps.ids))
            ranks.add(device.identity["rank"])
            calls.append(len(device.kernels))
            skipped["with an impossible time"] += device.impossible["ops"]
    problems, kernels = checklist.frame(), sum(calls)
    flaws = [
        *problems["message"][problems["kind"].isin(_MAKES_IT_PARTIAL)],
        *_losses(inventory, kernels, skipped),
    ]
    chips = sorted({profile.chip for profile in inventory._manifest.profiles if profile.chip})
    return Measurement(
        by_name=by_name.figures(len(totals)),
        by_shape=by_shape.figures(len(totals)),
        steps=min(step_counts, default=0),
        chip=" and ".join(chips) or None,
        ranks=sorted(ranks - {None}),
        devices=len(calls),
        evenness=min(calls, default=1) / max(calls, default=1),
        setup=_setup(inventory),
        totals={str(name): float(value) for name, value in pd.DataFrame(totals).mean().dropna().items()},
        flaws=list(dict.fromkeys([*flaws, *([] if kernels else ["no kernel ran"])])),
        notes=[f"skipped {counted(count, 'kernel call')} {why}" for why, count in skipped.items() if count],
    )


def _losses(inventory: Inventory, kernels: int, skipped: Counter[str]) -> Iterator[str]:
    """Real captures lose a log now and then. A damaged or missing file hides how much is gone."""
    dropped = inventory._manifest.dropped
    if damaged := sum(count.rows for count in dropped if count.reason in _DAMAGE):
        yield f"{counted(damaged, 'record')} cut or corrupt"
    yield from (warning for warning in inventory.warnings if re.search(_MISSING_SLICE, warning))
    lost = sum(count.rows for count in dropped if count.table == "ops" and count.reason in _LOST_KERNELS)
    skipped["that the capture lost"] += lost
    if (lost := lost + skipped["with an impossible time"]) > _MOST_LOST * kernels:
        yield f"{counted(lost, 'kernel call')} lost, against {kernels:,} recorded"


def _setup(inventory: Inventory) -> dict[str, str]:
    profiles = inventory._manifest.profiles
    metrics = set(inventory._column_names(PMU.name)) - {column.name for column in PMU.columns}
    facts: dict[str, list[str | None]] = {
        **{
            f"{name} version": [p.versions.get(name.lower()) for p in profiles]
            for name in ("CANN", "driver", "torch_npu")
        },
        "profiling level": [profile.level for profile in profiles],
        "counters": [_metric_group(metrics)],
        "source": [profile.source for profile in profiles],
    }
    known = {name: sorted({value for value in values if value}) for name, values in facts.items()}
    return {name: ", ".join(values) for name, values in known.items() if values}


def _metric_group(metrics: set[str]) -> str:
    """Sources differ in the columns that they keep of a group, so it is told by a word in their names."""
    words = {
        "scalar_": "pipe",
        "_fops": "arithmetic",
        "_cflt_": "conflict",
        "_bytes": "memory",
        "_hit": "L2 cache",
    }
    groups = [group for word, group in words.items() if any(word in name for name in metrics)]
    return " and ".join(groups) or ("other" if metrics else "none")

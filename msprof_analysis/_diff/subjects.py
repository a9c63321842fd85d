"""A run as `diff` looks at it: the device that decides its step, and a row of figures."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from .._analysis import Counters, block_balance
from .._base import arrays
from .._base.arrays import ints
from .._base.index import NO_ROW
from .._base.records import Record, records
from .._comparing import Unit, chip_of, frequency_of, setup_of
from .._view import Device, DeviceCheck, Identity, Profile, Run, check_device
from .steps import Mode, Steps, may_be_a_benchmark, steps_of


class DeviceStep(NamedTuple):
    """The typical step of a device."""

    identity: Identity
    step_ns: int
    own_ns: int
    """Without communication, in which it may only wait for others."""
    compute_ns: int
    """Without the kernels that communicate."""

    @property
    def place(self) -> tuple[int | None, int | None]:
        """The same in every run of a job."""
        rank = self.identity.rank
        return (rank, None) if rank is not None else (None, self.identity.device_id)


@dataclass(frozen=True)
class Subject:
    label: str
    run: Run
    mode: Mode
    devices: list[DeviceStep]
    checks: list[DeviceCheck]
    only: Steps | None
    """Of a run's only device, so that it is not read again."""

    @classmethod
    def of(cls, label: str, run: Run, mode: Mode) -> "Subject":
        is_single = sum(map(len, run.selected.values())) == 1
        found = [own for part in run.map(partial(_of_profile, mode, is_single)) for own in part]
        devices, checks = [own.typical for own in found if own.typical], [own.check for own in found]
        return cls(label, run, mode, devices, checks, found[0].steps if found else None)

    @property
    def deciding(self) -> DeviceStep:
        """The device that the others wait for."""
        return max(self.devices, key=lambda own: own.own_ns)

    def steps(self, device: DeviceStep) -> Steps:
        return self.only or steps_of(self.run.device(device.identity), self.mode)


class _Found(NamedTuple):
    check: DeviceCheck
    typical: DeviceStep | None = None
    steps: Steps | None = None


def _of_profile(mode: Mode, keeps_steps: bool, profile: Profile) -> list[_Found]:
    found = []
    for device in profile.devices():
        steps = steps_of(device, mode) if device.is_measured else None
        if steps and ((steps.of_kernel != NO_ROW).any() or len(device.collectives)):
            found.append(_Found(check_device(device), _device_step(steps), steps if keeps_steps else None))
        else:
            found.append(_Found(check_device(device)))
    return found


def _device_step(steps: Steps) -> DeviceStep:
    whole = steps.device.whole
    in_kernels = steps.covered(whole.compute - whole.own_compute)
    own_ns = round(steps.typical(steps.times - steps.exposed_ns - in_kernels))
    compute_ns = round(steps.typical(steps.compute_ns - in_kernels))
    return DeviceStep(steps.device.identity, steps.typical_ns, own_ns, compute_ns)


@dataclass(frozen=True)
class Figures:
    """What remains of a run once its rows are dropped."""

    row: Record
    """Its entry in `runs` of the JSON."""
    unit: Unit = Unit.RUN
    counts_idle: bool = True
    may_be_a_benchmark: bool = False
    setup: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    main_kernel: str | None = None
    """Of a benchmark, the one that takes most of the kernel time, if there are others beside it."""


def figures_of(subject: Subject, steps: Steps) -> Figures:
    device, times = steps.device, steps.times
    low, high = (round(own) for own in np.quantile(times, [0.25, 0.75]))
    exposed_ns, free_ns = (round(steps.typical(ns)) for ns in (steps.exposed_ns, steps.free_ns))
    has_spread, has_pace = (
        steps.count > 1,
        steps.unit is not Unit.RUN and not steps.counts_idle and device.has_timeline,
    )
    row = {
        "label": subject.label,
        "step_ns": steps.typical_ns,
        "compute_ns": steps.typical_ns - exposed_ns - free_ns,
        "exposed_communication_ns": exposed_ns if device.has_timeline else None,
        "free_ns": free_ns if device.has_timeline else None,
        "unit": "run" if steps.unit is Unit.RUN else "step" if steps.counts_idle else "call",
        "count": steps.count,
        "low_ns": low if has_spread else None,
        "high_ns": high if has_spread else None,
        "spread": (high - low) / max(steps.typical_ns, 1) if has_spread else None,
        "mean_ns": round(times.mean()),
        "period_ns": round(np.median(steps.ends - steps.starts)) if has_pace else None,
        "kernels": steps.mean_count(steps.of_kernel),
        "collectives": steps.mean_count(steps.of_collective),
        "rank": device.identity.rank,
        "device_id": device.identity.device_id,
        "has_start_times": device.reader.entry.has_start_times,
        "balance_ratio": _balance(device),
        **_counters(steps),
    }
    setup = {"chip": chip_of(subject.run) or ""} | setup_of(
        subject.run, [frequency_of(device), device.reader.entry.frequency_mhz]
    )
    setup["profiler"] = "msprof" if device.reader.entry.has_start_times else "msprof op"
    setup |= _switches(device) | {"number of devices": str(len(subject.devices))}
    return Figures(
        row,
        steps.unit,
        steps.counts_idle,
        may_be_a_benchmark(device),
        setup,
        steps.notes,
        _main_kernel(steps),
    )


def _main_kernel(steps: Steps) -> str | None:
    names = steps.device.kernels["op_name"]
    totals = np.bincount(ints(names.indices) + 1, steps.durations * (steps.of_kernel != NO_ROW), 2)[1:]
    is_main = totals.sum() < 2 * totals.max() < 2 * totals.sum()
    return str(names.dictionary[totals.argmax()]) if is_main and may_be_a_benchmark(steps.device) else None


def _balance(device: Device) -> float | None:
    """The mean block over the longest, of the largest kernel on the kind of core that ends last."""
    rows = records(block_balance(device))
    sides = (own for own in rows if own["task_id"] == rows[0]["task_id"])
    return max(sides, key=lambda own: own["max_ns"])["balance_ratio"] if rows else None


def _counters(steps: Steps) -> Record:
    counters = Counters(steps.device, np.where(steps.of_kernel == NO_ROW, NO_ROW, 0), 1)
    means = {name: own.item() for name, own in counters.means.items()}
    [limit] = records(arrays.batch_of(**counters.limits()).select(["limit", "limit_ratio"]))
    return limit | {"counters": {name: own for name, own in means.items() if np.isfinite(own)}}


def _switches(device: Device) -> dict[str, str]:
    """Those that cost time. The level and the counters are told from the rows."""
    return {
        f"profiler's {name}": ", ".join(own) or "none" if isinstance(own, list) else str(own)
        for name, own in device.reader.entry.setup.switches.items()
        if not name.startswith(("schedule_", "export_type", "data_simplif", "profiler_level", "aic_metrics"))
    }

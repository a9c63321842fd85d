"""From a run to a measurement: a small result for each profile, and their merge."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import asdict

from .._base import arrays
from .._base.groups import Groups
from .._base.problems import Problem, ProblemKind
from .._base.wording import counted, listed
from .._comparing import Unit, chip_of, setup_of
from .._tables import reasons
from .._tables.workload import OPS
from .._view import Profile, Run, RunProblem, check_device, has_start_times, steps_without_work, worded
from .devices import WITHOUT_DURATION, DeviceFigures, Mode, device_figures
from .launches import launches_by_name, per_launch
from .measurement import AVERAGED, DETAILS, FIGURES, KERNEL, Measurement, no_kernels

_MAKES_IT_PARTIAL = (
    ProblemKind.FAILED,
    ProblemKind.NOT_MEASURED,
    ProblemKind.NO_END_RECORD,
    ProblemKind.NO_DEVICE,
    ProblemKind.MISSING_SLICE,
    ProblemKind.MISSING_DEVICE,
    ProblemKind.MISSING_COLLECTIVES,
    ProblemKind.EMPTY_STEPS,
    ProblemKind.STALE_EXPORT,
    ProblemKind.INPUT_CHANGED,
)
# These do if their size is unknown. Otherwise it is weighed.
_MAY_BE_SMALL = (ProblemKind.LOST_RECORDS, ProblemKind.MISSING_KERNELS, ProblemKind.MISSING_NAMES)
_DAMAGE = (reasons.DAMAGED_RECORD.name, reasons.MALFORMED_LINE.name)
# The kernels, what describes them, and what marks their steps. A cut file of samples changes no verdict.
_JUDGED_BY = (
    *("tasks", "ops", "pmu", "api_calls", "host_tasks", "comm_ops", "comm_steps"),
    *("core_frequency", "markers", "framework_ops", "step_trace"),
)
_MOST_LOST = 0.01


class _Found(NamedTuple):
    """Of one profile."""

    devices: list[DeviceFigures]
    problems: list[RunProblem]
    damaged_records: int
    lost_kernels: int


def measure(run: Run, problems: Iterable[RunProblem], mode: Mode) -> Measurement:
    """The figures of the run. `problems` are those of its input; one that has no run concerns it too."""
    found = run.map(partial(_of_profile, mode))
    devices = [device for own in found for device in own.devices]
    calls, skipped = sum(device.calls for device in devices), Counter[str]()
    for device in devices:
        skipped.update(device.skipped | {"with an impossible time": device.impossible})
    skipped["that the capture lost"] = sum(own.lost_kernels for own in found)
    problems = [*problems, *(problem for own in found for problem in own.problems)]
    flaws = [worded(p) for p in problems if p.run in (None, run.label) and _is_flaw(p, calls)]
    # Real captures lose a log now and then. A damaged or missing file hides how much is gone.
    if damaged := sum(own.damaged_records for own in found):
        files = dict.fromkeys(
            PurePath(own.file).name for own in problems if own.file and own.reason in _DAMAGE
        )
        flaws.append(f"{counted(damaged, 'record')} cut or corrupt" + f" ({listed(files)})" * bool(files))
    # When a kernel was lost is unknown, so all may be of the selected time.
    if (lost := skipped["that the capture lost"] + skipped["with an impossible time"]) > _MOST_LOST * calls:
        flaws.append(f"{counted(lost, 'kernel call')} lost, against {calls:,} recorded")
    notes = [f"skipped {counted(count, 'kernel call')} {why}" for why, count in skipped.items() if count]
    if has_start_times(run) and not all(device.has_timeline for device in devices):
        notes.append("its start times are unusable, so only the durations of kernels are judged")
    frequencies = [
        *(own.frequency_mhz for own in devices),
        *(own.entry.frequency_mhz for own in run.selected),
    ]
    facts = Measurement(
        no_kernels(*KERNEL),
        no_kernels(*KERNEL, *DETAILS),
        has_parts=mode.has_parts,
        calls=calls,
        lost_calls=lost + skipped[WITHOUT_DURATION],
        chip=chip_of(run),
        ranks=sorted({device.rank for device in devices if device.rank is not None}),
        devices=len(devices),
        setup=setup_of(run, frequencies),
        is_of_launches=not has_start_times(run),
        profile_ids=frozenset(own.entry.profile_id for own in run.selected),
        flaws=list(dict.fromkeys(flaws if devices else [*flaws, "no kernel ran"])),
        notes=notes,
    )
    if not devices:
        return facts
    if facts.is_of_launches:
        facts = replace(facts, launches=launches_by_name(own.launches for own in devices))
        return replace(_of_devices(facts, devices).with_kernels(per_launch), totals={}, evenness=1.0)
    # Figures for one step and for a whole run cannot be averaged.
    if mode.use_steps and len({bool(device.steps) for device in devices}) > 1:
        return measure(run, problems, mode._replace(use_steps=False))
    if not (tuned := [device for device in devices if device.after_tuning]):
        return _of_devices(facts, devices)
    rest = _of_devices(facts, [device.after_tuning or device for device in devices])
    is_alike = len({bool((device.after_tuning or device).steps) for device in devices}) == 1
    return replace(
        _of_devices(facts, devices), after_tuning=rest if is_alike else None, phases=tuned[0].phases
    )


def _of_devices(facts: Measurement, devices: list[DeviceFigures]) -> Measurement:
    calls, totals = [device.calls for device in devices], pd.DataFrame([device.totals for device in devices])
    # A step is as slow as its slowest device.
    slowest = totals.filter(regex="period|window").max()
    return replace(
        facts,
        by_name=_pooled([device.by_name for device in devices], KERNEL),
        by_shape=_pooled([device.by_shape for device in devices], [*KERNEL, *DETAILS]),
        steps=min(device.steps for device in devices),
        unit=max((device.unit for device in devices), key=list(Unit).index),
        units=min(device.units for device in devices),
        once=sorted({name for device in devices for name in device.once}),
        node_types={name: own for device in devices for name, own in device.node_types.items()},
        has_layers=any(device.has_layers for device in devices),
        knows_cores=all(device.knows_cores for device in devices),
        last_kernel=devices[-1].last_kernel,
        evenness=min(calls) / max(calls),
        totals={str(name): float(value) for name, value in (dict(totals.mean()) | dict(slowest)).items()},
        step_error=max(device.step_error for device in devices),
        start_ns=min(device.start_ns for device in devices),
        has_timeline=all(device.has_timeline for device in devices),
    )


def _is_flaw(problem: Problem, calls: int) -> bool:
    if problem.kind is ProblemKind.MISSING_NAMES and problem.count:
        return problem.count > _MOST_LOST * calls
    return problem.kind in _MAKES_IT_PARTIAL or (problem.kind in _MAY_BE_SMALL and problem.count is None)


def _of_profile(mode: Mode, profile: Profile) -> _Found:
    devices = []
    problems: list[RunProblem] = []
    for device in profile.devices():
        if not device.is_measured:
            problems += check_device(device).problems
        elif arrays.ints(device.kernels["duration_ns"]).any():
            devices.append(device_figures(device, mode))
            problems += (RunProblem(**asdict(own)) for own in steps_without_work(device))
    others = set(profile.reader.ranks) - set(profile.device_ids)
    dropped = [count for count in profile.reader.dropped if count.device_id not in others]
    of_ops = Counter[str]()
    for count in dropped:
        of_ops[count.reason] += count.rows if count.table == OPS.name else 0
    told = (own for own in profile.reader.problems if own.kind is ProblemKind.MISSING_KERNELS)
    # Both count the same launches. A db has no row to drop for them, and an older manifest no problem.
    silent = max(
        of_ops[reasons.NO_DEVICE_RECORD.name],
        sum(own.count or 0 for own in told if own.device_id not in others),
    )
    return _Found(
        devices,
        problems,
        sum(count.rows for count in dropped if count.reason in _DAMAGE and count.table in _JUDGED_BY),
        silent + of_ops[reasons.INVALID_TIME.name],
    )


def _pooled(of_devices: list[pa.RecordBatch | None], keys: list[str]) -> pd.DataFrame:
    """The mean over the devices, and the median of the slowest, so that one slow rank among many shows."""
    if not (parts := [part for part in of_devices if part is not None]):
        return no_kernels(*keys)
    rows = arrays.concat(parts)
    unknown = arrays.repeated("", len(rows))
    groups = Groups(arrays.batch_of(**{key: arrays.coalesce(rows[key], unknown) for key in keys}), keys)
    own = rows.drop_columns(keys).to_pandas().assign(noise=0.0, slowest_ns=0.0)
    slowest = own["median_ns"].groupby(groups.of_row).max()
    own[list(AVERAGED)] = own[list(AVERAGED)].mul(own["calls"], axis=0)
    own[["median_error", "mean_error"]] **= 2
    sums: pd.DataFrame = own.groupby(groups.of_row).sum()
    errors = {
        f"{figure}_error": np.sqrt(sums[f"{figure}_error"]) / sums[f"{figure}_ns"].clip(lower=1)
        for figure in ("median", "mean")
    }
    sums = sums.assign(**{name: sums[name] / sums["calls"] for name in AVERAGED} | errors)
    names = {key: groups.keys[key].dictionary_decode().to_pandas() for key in keys}
    sums = sums.assign(**names, slowest_ns=slowest, calls=sums["calls"] / len(of_devices))
    return sums[[*keys, *FIGURES]].sort_values(keys, ignore_index=True)

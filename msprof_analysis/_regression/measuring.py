"""From a run to a measurement: a small result for each profile, and their merge."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import asdict

from .._base import arrays
from .._base.groups import Groups
from .._base.problems import Problem, ProblemKind
from .._base.wording import counted
from .._tables import reasons
from .._tables.workload import OPS, PMU
from .._view import Profile, Run, RunProblem, check_device, steps_without_work, worded
from .devices import DeviceFigures, device_figures
from .measurement import DETAILS, FIGURES, NAME, Measurement, no_kernels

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
)
# These do if their size is unknown. Otherwise it is weighed.
_MAY_BE_SMALL = (ProblemKind.LOST_RECORDS, ProblemKind.MISSING_KERNELS, ProblemKind.MISSING_NAMES)
_DAMAGE = (reasons.DAMAGED_RECORD.name, reasons.MALFORMED_LINE.name)
_MOST_LOST = 0.01
# Sources differ in the columns that they keep of a group, so it is told by a word in their names.
_METRIC_GROUPS = {
    "scalar_": "pipe",
    "_fops": "arithmetic",
    "_cflt_": "conflict",
    "_bytes": "memory",
    "_hit": "L2 cache",
}


class _Found(NamedTuple):
    """Of one profile."""

    devices: list[DeviceFigures]
    problems: list[RunProblem]
    damaged_records: int
    lost_kernels: int
    metrics: set[str]


def measure(run: Run, problems: Iterable[RunProblem], use_steps: bool = True) -> Measurement:
    """The figures of the run. `problems` are those of its input; one that has no run concerns it too."""
    found = run.map(partial(_of_profile, use_steps))
    devices = [device for own in found for device in own.devices]
    calls, skipped = [device.calls for device in devices], Counter[str]()
    for device in devices:
        skipped.update(device.skipped | {"with an impossible time": device.impossible})
    skipped["that the capture lost"] = sum(own.lost_kernels for own in found)
    problems = [*problems, *(problem for own in found for problem in own.problems)]
    flaws = [worded(p) for p in problems if p.run in (None, run.label) and _is_flaw(p, sum(calls))]
    # Real captures lose a log now and then. A damaged or missing file hides how much is gone.
    if damaged := sum(own.damaged_records for own in found):
        flaws.append(f"{counted(damaged, 'record')} cut or corrupt")
    # When a kernel was lost is unknown, so all may be of the selected time.
    if (lost := skipped["that the capture lost"] + skipped["with an impossible time"]) > _MOST_LOST * sum(
        calls
    ):
        flaws.append(f"{counted(lost, 'kernel call')} lost, against {sum(calls):,} recorded")
    totals = pd.DataFrame([device.totals for device in devices]).mean()
    return Measurement(
        by_name=_pooled([device.by_name for device in devices], [NAME]),
        by_shape=_pooled([device.by_shape for device in devices], [NAME, *DETAILS]),
        steps=min((device.steps for device in devices), default=0),
        chip=" and ".join(sorted({own.entry.chip for own in run.selected if own.entry.chip})) or None,
        ranks=sorted({device.rank for device in devices if device.rank is not None}),
        devices=len(devices),
        evenness=min(calls, default=1) / max(calls, default=1),
        setup=_setup(run, {metric for own in found for metric in own.metrics}),
        totals={str(name): float(value) for name, value in totals.items()},
        flaws=list(dict.fromkeys(flaws if devices else [*flaws, "no kernel ran"])),
        notes=[f"skipped {counted(count, 'kernel call')} {why}" for why, count in skipped.items() if count],
    )


def _is_flaw(problem: Problem, calls: int) -> bool:
    if problem.kind is ProblemKind.MISSING_NAMES and problem.count:
        return problem.count > _MOST_LOST * calls
    return problem.kind in _MAKES_IT_PARTIAL or (problem.kind in _MAY_BE_SMALL and problem.count is None)


def _of_profile(use_steps: bool, profile: Profile) -> _Found:
    devices = []
    problems: list[RunProblem] = []
    for device in profile.devices():
        if not device.is_measured:
            problems += check_device(device).problems
        elif len(device.kernels) and device.compute.length:
            devices.append(device_figures(device, use_steps))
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
        sum(count.rows for count in dropped if count.reason in _DAMAGE),
        silent + of_ops[reasons.INVALID_TIME.name],
        set(profile.reader.as_stored(PMU).schema.names) - set(PMU.schema.names),
    )


def _pooled(of_devices: list[pa.RecordBatch | None], keys: list[str]) -> pd.DataFrame:
    """The mean over the devices. Each has its own median, so that one slow rank among several still shows."""
    if not (parts := [part for part in of_devices if part is not None]):
        return no_kernels(*keys)
    rows = arrays.concat(parts)
    unknown = arrays.repeated("", len(rows))
    groups = Groups(arrays.batch_of(**{key: arrays.coalesce(rows[key], unknown) for key in keys}), keys)
    own = rows.drop_columns(keys).to_pandas()
    for figure in ("median", "mean"):
        own[f"{figure}_ns"] *= own["calls"]
        own[f"{figure}_error"] = (own[f"{figure}_error"] * own["calls"]) ** 2
    sums: pd.DataFrame = own.groupby(groups.of_row).sum()
    for figure in ("median", "mean"):
        sums[f"{figure}_error"] = np.sqrt(sums[f"{figure}_error"]) / sums[f"{figure}_ns"].clip(lower=1)
        sums[f"{figure}_ns"] /= sums["calls"]
    names = {key: groups.keys[key].dictionary_decode().to_pandas() for key in keys}
    sums = sums.assign(**names, calls=sums["calls"] / len(of_devices), noise=0.0)
    return sums[[*keys, *FIGURES]].sort_values(keys, ignore_index=True)


def _setup(run: Run, metrics: set[str]) -> dict[str, str]:
    profiles = [reader.entry for reader in run.selected]
    groups = [group for word, group in _METRIC_GROUPS.items() if any(word in name for name in metrics)]
    facts: dict[str, list[str | None]] = {
        **{
            f"{name} version": [p.versions.get(name.lower()) for p in profiles]
            for name in ("CANN", "driver", "torch_npu")
        },
        "profiling level": [profile.level for profile in profiles],
        "counters": [" and ".join(groups) or ("other" if metrics else "none")],
        "source": [profile.source for profile in profiles],
    }
    known = {name: sorted({value for value in values if value}) for name, values in facts.items()}
    return {name: ", ".join(values) for name, values in known.items() if values}

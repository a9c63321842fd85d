"""Several reruns as one measurement, which then knows how much each kernel varies from run to run."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from .._base.wording import listed
from .measurement import (
    DETAILS,
    FIGURES,
    KERNEL,
    OUTSIDE_STEPS,
    PART,
    PER_UNIT,
    TUNING,
    Measurement,
    common_details,
    no_kernels,
    with_names_of,
)
from .outcome import PASS, judge
from .scaling import scale_of
from .settings import Settings
from .sizes import typical_launches
from .verdicts import GROSS_CHANGE, MOST_NOISE

_GROSS = Settings(kernel_percent=100 * GROSS_CHANGE, total_percent=100 * MOST_NOISE)
_SAME_START_NS, _SAME_TIME = 10_000, 1e-4


def misfits(runs: list[Measurement], names: list[str]) -> Iterator[str]:
    """Why these are no reruns. One odd run would teach the baseline that anything is noise."""
    named = list(zip(names, runs, strict=True))
    yield from (f"{name}: unfit for this baseline: {listed(run.flaws)}" for name, run in named if run.flaws)
    for (name, run), (other_name, other) in permutations(named, 2):
        if _is_copy(run, other):
            yield f"{other_name}: is the same capture as {name}, so it says nothing about noise"
        if (outcome := judge(run, other, _GROSS if len(runs) > 2 else Settings())).verdict != PASS:
            yield f"{other_name}: unfit for this baseline, against {name}: {listed(outcome.reasons, 2)}"
    for place, (name, run) in enumerate(named) if len(runs) > 2 else ():
        others = merged(runs[:place] + runs[place + 1 :])
        # For a run that is too fast, the others must pass with the noise that they show.
        alone = replace(run, runs=others.runs, total_noise=others.total_noise, step_noise=others.step_noise)
        for base, new in ((others, run), (_with_noise_of(others, alone), others)):
            if (outcome := judge(base, new, Settings())).verdict != PASS:
                who = "it fails against the other runs" if new is run else "the other runs fail against it"
                yield f"{name}: unfit for this baseline, since {who}: {listed(outcome.reasons, 2)}"


def _is_copy(one: Measurement, other: Measurement) -> bool:
    if one.is_of_launches or other.is_of_launches:
        return one.profile_ids == other.profile_ids  # They are digests of the processes and the durations.
    times = one.totals["run_kernel_ns"], other.totals["run_kernel_ns"]
    return (
        abs((one.start_ns or 0) - (other.start_ns or 0)) < _SAME_START_NS
        and np.ptp(times) <= _SAME_TIME * times[0]
    )


def _with_noise_of(others: Measurement, run: Measurement) -> Measurement:
    noise = others.by_name[[*KERNEL, "noise"]]
    return run.with_kernels(lambda kernels, _: kernels.drop(columns="noise").merge(noise, "left", KERNEL))


def merged(runs: list[Measurement]) -> Measurement:
    if len(runs) == 1:
        return runs[0]
    tuned = [run.after_tuning or run for run in runs] if any(run.after_tuning for run in runs) else []
    # Runs with different amounts of tuning have nothing else in common.
    if tuned and len({run.calls for run in runs}) > 1:
        return merged(tuned)
    runs = [with_names_of(runs[0], run) for run in runs]
    lengths, details = [scale_of(runs[0], run).length for run in runs], common_details(*runs)
    by_shape = _merged_kernels(runs, lengths, details) if details else no_kernels(*KERNEL)
    totals = pd.DataFrame([run.totals for run in runs])
    totals.update(totals.filter(items=PER_UNIT).div(lengths, axis=0))
    in_steps = (run.by_name[~run.by_name[PART].isin((OUTSIDE_STEPS, TUNING))] for run in runs)
    kernel_times = np.divide([(own["calls"] * own["mean_ns"]).sum() for own in in_steps], lengths)
    step_times = totals.get("period_ns", totals.get("window_ns", np.ones(len(runs))))
    return replace(
        runs[0],
        by_name=_merged_kernels(runs, lengths, []),
        by_shape=by_shape.reindex(columns=[*KERNEL, *DETAILS, *FIGURES], fill_value=""),
        runs=len(runs),
        launches=typical_launches(runs),
        has_timeline=any(run.has_timeline for run in runs),
        chip=next((run.chip for run in runs if run.chip), None),
        totals={str(name): float(value) for name, value in totals.median().items()},
        total_noise=float(np.log(np.maximum(kernel_times, 1)).std(ddof=1)),
        step_noise=float(np.nan_to_num(pd.Series(np.log(np.maximum(step_times, 1))).std())),
        after_tuning=merged(tuned) if tuned else None,
    )


def _merged_kernels(runs: list[Measurement], lengths: list[float], details: list[str]) -> pd.DataFrame:
    frames = [run.kernels(details) for run in runs]
    rows = pd.concat(
        frame.assign(calls=frame["calls"] / length) for frame, length in zip(frames, lengths, strict=True)
    )
    by_kernel = rows.assign(noise=np.log(rows["median_ns"].clip(lower=1))).groupby([*KERNEL, *details])
    kernels = by_kernel.median().assign(
        samples=by_kernel["samples"].sum(),
        calls=by_kernel["calls"].sum() / len(runs),
        noise=by_kernel["noise"].std().fillna(0),
    )
    return kernels.reset_index()

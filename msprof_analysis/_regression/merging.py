"""Several runs as one measurement, which then knows how much each kernel varies from run to run."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .measurement import DETAILS, FIGURES, NAME, Measurement, common_details, length_ratio, no_kernels


def merged(runs: list[Measurement]) -> Measurement:
    if len(runs) == 1:
        return runs[0]
    lengths = [length_ratio(runs[0], run) for run in runs]
    details = common_details(*runs)
    by_shape = _merged_kernels(runs, lengths, details) if details else no_kernels(NAME)
    compute = [
        (run.by_name["calls"] * run.by_name["mean_ns"]).sum() / length
        for run, length in zip(runs, lengths, strict=True)
    ]
    totals = pd.DataFrame([run.totals for run in runs])
    totals.update(totals.filter(like="_ns").div(lengths, axis=0))
    return replace(
        runs[0],
        by_name=_merged_kernels(runs, lengths, []),
        by_shape=by_shape.reindex(columns=[NAME, *DETAILS, *FIGURES], fill_value=""),
        runs=len(runs),
        chip=next((run.chip for run in runs if run.chip), None),
        totals={str(name): float(value) for name, value in totals.median().items()},
        total_noise=float(np.log(np.maximum(compute, 1)).std(ddof=1)),
    )


def _merged_kernels(runs: list[Measurement], lengths: list[float], details: list[str]) -> pd.DataFrame:
    frames = [run.kernels(details) for run in runs]
    rows = pd.concat(
        frame.assign(calls=frame["calls"] / length) for frame, length in zip(frames, lengths, strict=True)
    )
    by_kernel = rows.assign(noise=np.log(rows["median_ns"].clip(lower=1))).groupby([NAME, *details])
    kernels = by_kernel.median().assign(
        samples=by_kernel["samples"].sum(),
        calls=by_kernel["calls"].sum() / len(runs),
        noise=by_kernel["noise"].std().fillna(0),
    )
    return kernels.reset_index()

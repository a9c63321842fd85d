"""How results of `msprof op` are judged: launch against launch, with the noise that a few do not show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from .._analysis import call_sigmas
from .._base.records import records
from .._base.wording import duration, listed
from .measurement import NAME, PART, Launch, Measurement
from .verdicts import ENOUGH_SAMPLES

_REMEDY = f"profile {2 * ENOUGH_SAMPLES} or more with msprof op --launch-count"
_STRAY_RATIO, _STRAY_NS = 2, 10_000
"""A launch that exceeds the base's longest by both may be another size that got slower, and no spike."""


def launches_by_name(devices: Iterable[pa.RecordBatch | None]) -> dict[str, list[Launch]]:
    found = defaultdict(list)
    for place, launches in enumerate(devices):
        for own in records(launches) if launches else ():
            found[own[NAME] or ""].append((place, max(own["block_num"] or 0, 0), own["duration_ns"]))
    return dict(found)


def per_launch(kernels: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    """The number of launches is an option of the profiler, and says nothing of the program."""
    assumed = call_sigmas(kernels["median_ns"]) / np.sqrt(kernels["samples"])
    assumed = np.where(kernels["calls"] < ENOUGH_SAMPLES, assumed, 0)
    errors = {name: np.maximum(kernels[name], assumed) for name in ("median_error", "mean_error")}
    return kernels.assign(calls=1.0, **errors)


def _of_few(new: Measurement, kernels: pd.DataFrame) -> pd.DataFrame:
    samples = kernels[["before_samples", "after_samples"]].min(axis=1)
    return kernels[samples.between(1, ENOUGH_SAMPLES * new.devices - 1) & ~kernels["ignored"]]


def launch_doubts(new: Measurement, kernels: pd.DataFrame) -> Iterator[str]:
    """Why finding no regression is no pass."""
    few = _of_few(new, kernels)
    if len(suspects := few[few["status"] == "suspect"]):
        names, change = listed(suspects[NAME], most=2), suspects["change"].max()
        yield f"{names}: {change:.0%} slower, which may be the noise of so few launches; {_REMEDY}"
    before, after = kernels["before_max_ns"], kernels["after_max_ns"]
    is_stray = (after > _STRAY_RATIO * before) & (after > before + _STRAY_NS) & ~kernels["ignored"]
    for own in kernels[is_stray][:1].to_dict("records"):
        yield (
            f"{listed([own[NAME]])}: a launch takes {duration(own['after_max_ns'])}, against "
            f"{duration(own['before_max_ns'])} at most in the base; profile again to see whether that repeats"
        )
    gone = kernels[kernels["status"] == "removed"]
    if len(gone) and not (kernels["status"] == "added").any():
        lacking = gone[NAME] + gone[PART].map(lambda part: part and f" ({part})")
        yield f"new: lacks {listed(lacking, most=2)}, which msprof op may not have been asked to profile"


def launch_notes(base: Measurement, new: Measurement, kernels: pd.DataFrame) -> Iterator[str]:
    if base.is_of_launches and new.is_of_launches and len(few := _of_few(new, kernels)):
        noise = few["chance"].max()
        yield f"with so few launches, a change of {noise:.0%} may be noise; {_REMEDY}"

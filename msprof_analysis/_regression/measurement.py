"""What the gate knows of a run, or of several. A baseline file is one of these."""

import sys
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np
import pandas as pd

NAME = "op_name"
DETAILS = ("input_shapes", "input_data_types", "input_formats")
FIGURES = ("samples", "calls", "median_ns", "median_error", "mean_ns", "mean_error", "noise")
"""For each kernel. Errors and noise are relative; `calls` are those of one device in one step, or run."""
Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
"""The bounds also refuse NaN, which compares as never too slow."""

_FREQUENT = 0.1


@dataclass(frozen=True)
class Measurement:
    by_name: pd.DataFrame
    by_shape: pd.DataFrame
    """With the `DETAILS` too, which are "" where they are unknown. It has no rows if all are."""
    runs: int = 1
    steps: int = 0
    """How many steps of each device were measured; 0 if none were marked."""
    chip: str | None = None
    ranks: list[int] = field(default_factory=list)
    devices: int = 1
    evenness: float = 1.0
    """The calls of the device with the fewest, over those of the one with the most."""
    setup: dict[str, str] = field(default_factory=dict)
    """Versions and settings, whose differences are reported."""
    totals: dict[str, float] = field(default_factory=dict)
    """Of one device: `communication_ns` and `idle_ns` in one step, or run; and `peak_<measure>_bytes`."""
    total_noise: float = 0.0
    flaws: list[str] = field(default_factory=list)
    """Why it cannot be judged. A baseline has none."""
    notes: list[str] = field(default_factory=list)

    @property
    def details(self) -> list[str]:
        return [name for name in DETAILS if (self.by_shape[name] != "").any()]

    def kernels(self, details: list[str]) -> pd.DataFrame:
        """Indexed by the name and these details."""
        keys = [NAME, *details]
        if not details or details == self.details:
            return (self.by_shape if details else self.by_name).set_index(keys)[list(FIGURES)]
        # Kernels of one shape rarely differ in type or format, so a weighted mean serves for their median.
        frame, averaged = self.by_shape, list(FIGURES[2:])
        weighted = frame.assign(**{name: frame[name] * frame["calls"] for name in averaged})
        sums = weighted.groupby(keys)[list(FIGURES)].sum()
        return sums.assign(**{name: sums[name] / sums["calls"] for name in averaged})


def no_kernels(*keys: str) -> pd.DataFrame:
    return pd.DataFrame({key: pd.Series(dtype=str) for key in keys} | {name: np.empty(0) for name in FIGURES})


def common_details(*measurements: Measurement) -> list[str]:
    shared = [name for name in DETAILS if all(name in side.details for side in measurements)]
    return shared if DETAILS[0] in shared else []


def length_ratio(base: Measurement, new: Measurement) -> float:
    """How many times as long the new run is, by the calls of the frequent kernels. Steps make it 1."""
    before, after = (side.kernels([])["calls"] for side in (base, new))
    before, after = before.align(after, join="inner")
    if (base.steps and new.steps) or not len(before):
        return 1.0
    ratios = np.sort((after / before)[before >= _FREQUENT * before.max()].to_numpy())
    middle = ratios[(len(ratios) - 1) // 2], ratios[len(ratios) // 2]
    return float(min(middle, key=lambda ratio: abs(np.log(ratio))))

"""The figures that a summary rests on."""

from dataclasses import dataclass

import pandas as pd

from .._analysis.ranks.stragglers import Verdict


@dataclass(frozen=True)
class Details:
    """Of one device. The frames are those of `analysis`, without the columns that name the device."""

    identity: dict[str, object]
    kernels: pd.DataFrame
    """By name, with what limits each."""
    collectives: pd.DataFrame
    gaps: pd.DataFrame
    operators: pd.DataFrame
    ranges: pd.DataFrame
    memory_peaks: pd.DataFrame
    memory_holders: pd.DataFrame


@dataclass(frozen=True)
class Evidence:
    devices: pd.DataFrame
    """`time_by_device`, with the causes of `idle_time` as `free_<cause>_ns`."""
    steps: pd.DataFrame
    problems: pd.DataFrame
    details: Details | None
    """Of the device that computes longest. None if no device could be measured."""
    verdict: Verdict
    outliers: pd.DataFrame
    slow_links: pd.DataFrame

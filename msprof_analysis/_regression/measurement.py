"""What the gate knows of a run, or of several reruns. A baseline file has one of these for each run."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated

import msgspec
import numpy as np
import pandas as pd

from .._comparing import Unit, renamed

NAME, PART = "op_name", "part"
"""The part tells calls of one name apart that are not comparable. It is "" for nearly all."""
ON_AI_CPU, IN_PREFILL, OUTSIDE_STEPS, TUNING = "AI CPU", "prefill", "outside the steps", "tuning"
KERNEL = [NAME, PART]
DETAILS = ("input_shapes", "input_data_types", "input_formats")
AVERAGED = (
    "median_ns",
    "median_error",
    "mean_ns",
    "mean_error",
    "slowest_ns",
    "noise",
    "low_ns",
    "high_ns",
    "max_ns",
    "burst",
    "overlap",
    "order",
)
FIGURES = ("samples", "calls", *AVERAGED)
"""For each kernel. docs/compare.md#baseline-format explains them."""
PER_UNIT = ("communication_ns", "idle_ns", "window_ns")
"""The totals that are of one step, or without steps of the run."""
Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
"""The bounds also refuse NaN, which compares as never too slow."""
Launch = tuple[int, int, int]
"""The place of its device among those of the run, its blocks (0 if unknown), and its duration."""


@dataclass(frozen=True)
class Measurement:
    by_name: pd.DataFrame
    by_shape: pd.DataFrame
    """With the `DETAILS` too, which are "" where they are unknown. It has no rows if all are."""
    runs: int = 1
    steps: int = 0
    """How many steps of each device were measured; 0 if the figures are of the whole run."""
    unit: Unit = Unit.RUN
    units: int = 1
    """How many of those the run has, measured or not."""
    once: list[str] = field(default_factory=list)
    """The kernels that run least often in a step, so that their calls count the steps."""
    node_types: dict[str, str] = field(default_factory=dict)
    """Of the kernels that are nodes of a graph."""
    has_layers: bool = False
    knows_cores: bool = True
    has_parts: bool = True
    """False for a baseline of format 1. It has no parts, and no kernels between steps."""
    last_kernel: str | None = None
    calls: int = 0
    lost_calls: int = 0
    """Both are of the whole run, on all devices."""
    chip: str | None = None
    ranks: list[int] = field(default_factory=list)
    devices: int = 1
    evenness: float = 1.0
    """The calls of the device with the fewest, over those of the one with the most."""
    setup: dict[str, str] = field(default_factory=dict)
    """Versions and settings, whose differences are reported."""
    totals: dict[str, float] = field(default_factory=dict)
    """Of one device. `checks` names them."""
    total_noise: float = 0.0
    step_noise: float = 0.0
    step_error: float = 0.0
    after_tuning: "Measurement | None" = None
    """The same, with the slower calls with which a benchmark begins as a part, if there are such."""
    phases: str = ""
    """Those calls and the rest, in words."""
    has_timeline: bool = True
    is_of_launches: bool = False
    """Whether it is a result of `msprof op`. Each kernel then counts as one call."""
    launches: dict[str, list[Launch]] = field(default_factory=dict)
    """Of such a result, by the kernel's name. They are in order of device and time."""
    # A baseline has none of the rest.
    start_ns: int | None = None
    profile_ids: frozenset[str] = frozenset()
    flaws: list[str] = field(default_factory=list)
    """Why it cannot be judged."""
    notes: list[str] = field(default_factory=list)

    @property
    def details(self) -> list[str]:
        return [name for name in DETAILS if (self.by_shape[name] != "").any()]

    def kernels(self, details: list[str]) -> pd.DataFrame:
        """Indexed by the name, the part and these details."""
        keys = [*KERNEL, *details]
        if not details or details == self.details:
            return (self.by_shape if details else self.by_name).set_index(keys)[list(FIGURES)]
        # Kernels of one shape rarely differ in type or format, so a weighted mean serves for their median.
        return _pooled(self.by_shape, keys)

    def with_kernels(self, change: Callable[[pd.DataFrame, list[str]], pd.DataFrame]) -> "Measurement":
        """`change` is given each table of kernels that has rows, and its keys."""
        tables = {"by_name": (self.by_name, KERNEL), "by_shape": (self.by_shape, [*KERNEL, *DETAILS])}
        by_name, by_shape = (change(*own) if len(own[0]) else own[0] for own in tables.values())
        return replace(self, by_name=by_name, by_shape=by_shape)


def _pooled(kernels: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    weighted = kernels.assign(**{name: kernels[name] * kernels["calls"] for name in AVERAGED})
    sums = weighted.groupby(keys)[list(FIGURES)].sum()
    return sums.assign(**{name: sums[name] / sums["calls"] for name in AVERAGED})


def with_names_of(new: Measurement, base: Measurement) -> Measurement:
    """The base, with its kernels called as the new run calls them."""
    has_shapes = bool(common_details(base, new))
    if not (names := renamed(_first_calls(base, has_shapes), _first_calls(new, has_shapes))):
        return base

    def with_names(kernels: pd.DataFrame, _: list[str]) -> pd.DataFrame:
        return kernels.assign(**{NAME: [names.get(name, name) for name in kernels[NAME]]})

    return replace(
        base.with_kernels(with_names),
        once=[names.get(name, name) for name in base.once],
        last_kernel=base.last_kernel and names.get(base.last_kernel, base.last_kernel),
    )


def _first_calls(run: Measurement, has_shapes: bool) -> pd.DataFrame:
    shapes = run.by_shape.groupby(NAME)[DETAILS[0]].min().to_dict() if has_shapes else {}
    rows = run.by_name.sort_values("order", kind="stable").drop_duplicates(NAME)
    return rows.assign(**{DETAILS[0]: [shapes.get(name, "") for name in rows[NAME]]})


def with_cores_alike(base: Measurement, new: Measurement) -> tuple[Measurement, Measurement]:
    """A CSV of level 0 does not say where a kernel ran, so beside one, nothing may go by that."""
    if base.knows_cores == new.knows_cores:
        return base, new
    tables = (run.by_name for run in (base, new))
    split = {name for own in tables for name in own[NAME][own[PART].astype(str).str.endswith(ON_AI_CPU)]}

    def joined(kernels: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        parts = kernels[PART].str.removesuffix(ON_AI_CPU).str.removesuffix(", ")
        rows = _pooled(kernels.assign(**{PART: parts}), keys).reset_index()
        return rows.assign(median_ns=rows["median_ns"].mask(rows[NAME].isin(split), rows["mean_ns"]))

    return base.with_kernels(joined), new.with_kernels(joined)


def no_kernels(*keys: str) -> pd.DataFrame:
    return pd.DataFrame({key: pd.Series(dtype=str) for key in keys} | {name: np.empty(0) for name in FIGURES})


def common_details(*measurements: Measurement) -> list[str]:
    shared = [name for name in DETAILS if all(name in side.details for side in measurements)]
    return shared if DETAILS[0] in shared else []

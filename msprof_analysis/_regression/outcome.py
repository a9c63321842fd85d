"""A judgement, before it is put into any form."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._base.wording import counted, shared_notes, shortened
from .._comparing import Unit
from .checks import Check, kernel_checks, other_checks, step_checks
from .doubts import blind_spots, notes, obstacles
from .kernels import side_by_side
from .measurement import DETAILS, NAME, PART, TUNING, Measurement, with_cores_alike, with_names_of
from .scaling import scale_of
from .settings import Settings
from .sizes import by_size
from .verdicts import STATUSES, excused_by_overlap

PASS, REGRESSION, CANNOT_JUDGE = "pass", "regression", "cannot_judge"
_FIGURES = ("before_ns", "after_ns", "change", "share", "before_calls", "after_calls", "statistic")
_MOST_CALLS = 0.75
_COLUMNS = [NAME, *DETAILS, "status", *_FIGURES, PART]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    reasons: list[str]
    """For a regression, or for not judging."""
    kernels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unit: str = Unit.RUN.value
    """What the figures are of: a step, a repetition or a run."""
    names: frozenset[str] = frozenset()
    """Of the kernels of both sides."""
    runs: dict[str, "Outcome"] = field(default_factory=dict)
    """Of an `overall` one, those of the pairs by their labels."""

    @property
    def per_step(self) -> bool:
        return self.unit != Unit.RUN.value

    @property
    def is_suite(self) -> bool:
        return len(self.runs) > 1


def overall(runs: dict[str, Outcome], remarks: list[str]) -> Outcome:
    """The worst verdict, with the reasons, kernels and notes of all pairs. Totals stay with their pair."""
    ranked = sorted(runs.items(), key=lambda own: (REGRESSION, CANNOT_JUDGE, PASS).index(own[1].verdict))
    worst = ranked[0][1]
    if len(runs) == 1:
        return replace(worst, notes=[*worst.notes, *remarks], runs=runs)
    shared = shared_notes({label: own.notes for label, own in runs.items()})
    frames = [own.kernels.assign(run=label) for label, own in runs.items() if len(own.kernels)]
    return Outcome(
        worst.verdict,
        [f"{label}: {reason}" for label, own in ranked for reason in own.reasons],
        _worst_first(pd.concat(frames), [*_COLUMNS, "run"]) if frames else worst.kernels.assign(run=""),
        notes=[*remarks, *shared],
        unit=Unit.RUN.value if any(not own.per_step for own in runs.values()) else worst.unit,
        runs=runs,
    )


def judge(base: Measurement, new: Measurement, settings: Settings) -> Outcome:
    base, new, phases = _without_tuning(*by_size(base, new))
    base, new = with_cores_alike(with_names_of(new, base), new)
    scale = scale_of(base, new, settings.scale_counts)
    rows = side_by_side(base, new, scale, settings)
    steps = list(step_checks(base, new, scale, rows, settings))
    if steps and _is_faster(base, steps[0], settings):
        rows = excused_by_overlap(rows)
    kernels, remarks = _worst_first(rows, _COLUMNS), [*phases, *notes(base, new, scale, rows)]
    unit = base.unit.value.rpartition(" ")[2] if base.steps else Unit.RUN.value
    names = frozenset(rows[NAME])
    if reasons := list(obstacles(base, new, scale, rows, settings)):
        # Verdicts on single kernels would look like a judgement. Those that do not match explain its lack.
        unmatched = kernels[kernels["status"].isin(("added", "removed")) & (not base.flaws and not new.flaws)]
        return Outcome(CANNOT_JUDGE, reasons, unmatched, [], remarks, unit, names)
    totals = [*kernel_checks(base, rows, settings), *steps, *other_checks(base, new, scale, settings)]
    reasons = [*_slower_kernels(rows), *(_reason(check) for check in totals if check.regressed)]
    if not reasons and (doubts := list(blind_spots(base, new, rows, steps, settings))):
        return Outcome(CANNOT_JUDGE, doubts, kernels, totals, remarks, unit, names)
    return Outcome(REGRESSION if reasons else PASS, reasons, kernels, totals, remarks, unit, names)


def _is_faster(base: Measurement, step: Check, settings: Settings) -> bool:
    """The gain is held against the step's work, since a long pause between steps dwarfs any."""
    work_ns = min(step.before, base.totals.get("window_ns", np.inf))
    return bool(step.before - step.after > work_ns * settings.total_percent / 100)


def _without_tuning(base: Measurement, new: Measurement) -> tuple[Measurement, Measurement, list[str]]:
    """If the calls are equally many, the slower ones are the same in both runs, and may be another size."""
    if base.calls == new.calls and base.after_tuning and new.after_tuning:
        base, new = (run.with_kernels(_without_spread) for run in (base, new))
    if base.calls in (0, new.calls):
        return base, new, []
    # Tuning that is new comes on top of the benchmark's calls. In their place, it is a slowdown.
    if (
        new.after_tuning
        and not base.after_tuning
        and _steady_calls(new.after_tuning) < _MOST_CALLS * base.calls
    ):
        return base, new, []
    sides = (("base", base), ("new", new))
    phases = [
        f"{side}: {run.phases}; the first are taken for tuning, and left out"
        for side, run in sides
        if run.after_tuning
    ]
    return base.after_tuning or base, new.after_tuning or new, phases


def _steady_calls(run: Measurement) -> float:
    return float(run.by_name["samples"][run.by_name[PART] != TUNING].sum() / run.runs)


def _without_spread(kernels: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    """That between two phases is no noise."""
    return kernels.assign(median_error=0.0, mean_error=0.0)


def _slower_kernels(rows: pd.DataFrame) -> Iterator[str]:
    if not len(slower := rows[rows["status"] == "regressed"]):
        return
    family = slower[slower["family"] == slower.groupby("family")["share"].sum().idxmax()]
    worst = family.sort_values("share").iloc[-1].to_dict()
    if (nodes := family[NAME].nunique()) > 1:
        change = np.average(family["change"].astype(float), weights=family["before_time"].clip(lower=1))
        reason, rest = (
            f"{shortened(worst['family'], 80)} is {change:.0%} slower in {nodes:,} nodes",
            len(slower) - len(family),
        )
    else:
        # Where calls came or went, a median may be that of another size now.
        is_bound = round(worst["least"], 2) < round(worst["change"], 2)
        slowdown = f"at least {worst['least']:.0%}" if is_bound else f"{worst['change']:.0%}"
        where = " on the slowest device" if worst["statistic"] == "slowest" else ""
        reason, rest = f"{kernel_label(worst, 80)} is {slowdown} slower{where}", len(slower) - 1
    yield reason + (f", and {counted(rest, 'more kernel')} regressed" if rest else "")


def kernel_label(kernel: Mapping[Any, Any], width: int) -> str:
    return shortened(kernel[NAME], width) + (
        f" ({part})" if isinstance(part := kernel[PART], str) and part else ""
    )


def _reason(check: Check) -> str:
    if check.change is None:
        return f"{check.title} rose from nothing"
    return f"{check.title}: {check.change:+.1%}, where {check.allowed:+.1%} is allowed"


def _worst_first(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    order = rows.assign(place=rows["status"].map(STATUSES.index), size=-rows["share"].abs())
    kernels = order.sort_values(["place", "size", NAME], ignore_index=True).reindex(columns=columns)
    return kernels.assign(
        **{name: kernels[name].astype("string").mask(kernels[name] == "") for name in (*DETAILS, PART)}
    )

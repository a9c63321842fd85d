"""A judgement, before it is put into any form."""

from dataclasses import dataclass, field

import pandas as pd

from .._base.wording import counted, shortened
from .checks import Check, checks, notes, obstacles
from .kernels import STATUSES, side_by_side
from .measurement import DETAILS, NAME, Measurement
from .settings import Settings

PASS, REGRESSION, CANNOT_JUDGE = "pass", "regression", "cannot_judge"
_FIGURES = ("before_ns", "after_ns", "change", "share", "before_calls", "after_calls", "statistic")
_COLUMNS = [NAME, *DETAILS, "status", *_FIGURES]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    reasons: list[str]
    """For a regression, or for not judging."""
    kernels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    per_step: bool = False


def judge(base: Measurement, new: Measurement, settings: Settings) -> Outcome:
    rows, remarks = side_by_side(base, new, settings), list(notes(base, new, settings))
    kernels, per_step = _worst_first(rows), bool(base.steps)
    if reasons := list(obstacles(base, new, rows, settings)):
        # Verdicts on single kernels would look like a judgement. Those that do not match explain its lack.
        unmatched = kernels[kernels["status"].isin(("added", "removed")) & (not base.flaws and not new.flaws)]
        return Outcome(CANNOT_JUDGE, reasons, unmatched, [], remarks, per_step)
    totals = checks(base, new, rows, settings)
    slower = kernels[kernels["status"] == "regressed"]
    for name, change in slower[[NAME, "change"]].head(1).to_numpy():
        more = f", and {counted(len(slower) - 1, 'more kernel')} regressed" if len(slower) > 1 else ""
        reasons.append(f"{shortened(name, 80)} is {change:.0%} slower{more}")
    reasons += [_reason(check) for check in totals if check.regressed]
    return Outcome(REGRESSION if reasons else PASS, reasons, kernels, totals, remarks, per_step)


def _reason(check: Check) -> str:
    if check.change is None:
        return f"{check.name} rose from nothing"
    return f"{check.name}: {check.change:+.1%}, where {check.allowed:+.1%} is allowed"


def _worst_first(rows: pd.DataFrame) -> pd.DataFrame:
    order = rows.assign(place=rows["status"].map(STATUSES.index), size=-rows["share"].abs())
    kernels = order.sort_values(["place", "size", NAME], ignore_index=True).reindex(columns=_COLUMNS)
    return kernels.assign(
        **{name: kernels[name].astype("string").mask(kernels[name] == "") for name in DETAILS}
    )

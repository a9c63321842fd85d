"""A judgement, before it is put into any form."""

from dataclasses import dataclass, field, replace

import pandas as pd

from .._base.wording import counted, listed, shortened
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
    runs: dict[str, "Outcome"] = field(default_factory=dict)
    """Of an `overall` one, those of the pairs by their labels."""

    @property
    def is_suite(self) -> bool:
        return len(self.runs) > 1


def overall(runs: dict[str, Outcome], remarks: list[str]) -> Outcome:
    """The worst verdict, with the reasons, kernels and notes of all pairs. Totals stay with their pair."""
    ranked = sorted(runs.items(), key=lambda own: (REGRESSION, CANNOT_JUDGE, PASS).index(own[1].verdict))
    worst = ranked[0][1]
    if len(runs) == 1:
        return replace(worst, notes=[*worst.notes, *remarks], runs=runs)
    noted: dict[str, list[str]] = {}
    for label, own in runs.items():
        for note in own.notes:
            noted.setdefault(note, []).append(label)
    shared = [note if len(of) == len(runs) else f"{listed(of)}: {note}" for note, of in noted.items()]
    frames = [own.kernels.assign(run=label) for label, own in runs.items() if len(own.kernels)]
    return Outcome(
        worst.verdict,
        [f"{label}: {reason}" for label, own in ranked for reason in own.reasons],
        _worst_first(pd.concat(frames), [*_COLUMNS, "run"]) if frames else worst.kernels.assign(run=""),
        notes=[*remarks, *shared],
        per_step=all(own.per_step for own in runs.values()),
        runs=runs,
    )


def judge(base: Measurement, new: Measurement, settings: Settings) -> Outcome:
    rows, remarks = side_by_side(base, new, settings), list(notes(base, new, settings))
    kernels, per_step = _worst_first(rows, _COLUMNS), bool(base.steps)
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


def _worst_first(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    order = rows.assign(place=rows["status"].map(STATUSES.index), size=-rows["share"].abs())
    kernels = order.sort_values(["place", "size", NAME], ignore_index=True).reindex(columns=columns)
    return kernels.assign(
        **{name: kernels[name].astype("string").mask(kernels[name] == "") for name in DETAILS}
    )

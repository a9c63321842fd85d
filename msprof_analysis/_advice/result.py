"""`advise`, and what it returns."""

import html
from functools import partial
from typing import Any

from .._analysis import check_chip
from .._api import Source, opened
from .._base.arguments import check_top
from .._base.records import records
from .._view import View, all_problems, map_runs, problem_rows
from .._workers import working
from .of_run import advice_of
from .screen import screen

_MOST_SHAPES = 200


def advise(
    source: Source,
    *,
    chip: str | None = None,
    top: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> "Advice":
    """Say what to change, and estimate what that would save. Print the result, or use `to_dict`.

    Args:
        source: An inventory or a selection of one, its path, or anything that `export` takes. Of several
            runs, each gets a row.
        chip: The variant, such as "910B4". It gives the memory's bandwidth, and what the capture lacks.
        top: How many pieces of advice are printed in full; by default, those that fit one screen.
        jobs, scheduler: As in `export`.
    """
    check_chip(chip)
    check_top(top)
    with working(jobs, scheduler):
        return Advice(opened(source), chip, top)  # It names what is missing itself, so it does not warn.


class Advice:
    """The fixes for a run, the largest gain first. Printed, it is the screen that the command shows."""

    def __init__(self, view: View, chip: str | None = None, top: int | None = None) -> None:
        self._view, self._top = view, top
        self._runs = map_runs(partial(advice_of, chip=chip), view.runs)
        self._problems = all_problems(view, [check for own in self._runs for check in own.checks])

    def to_dict(self) -> dict[str, Any]:
        """The data of `advise --json`."""
        runs = self._runs
        advice = [row for own in runs for row in own.advice]
        return {
            "devices": [row for own in runs for row in own.devices],
            "advice": advice if len(runs) == 1 else sorted(advice, key=lambda row: -(row["gain_ns"] or 0)),
            "together": runs[0].together if len(runs) == 1 else dict.fromkeys(runs[0].together),
            "hints": [row for own in runs for row in own.hints],
            "runs": [
                {
                    "label": own.run.label,
                    "together": own.together,
                    "hidden": own.hidden,
                    "not_run": own.not_run,
                    "notes": own.notes,
                    "shapes": records(own.shapes[:_MOST_SHAPES]) if own.shapes is not None else [],
                }
                for own in runs
            ],
            "complete": self._view.is_complete,
            "problems": records(problem_rows(self._problems)),
        }

    def __repr__(self) -> str:
        return screen(self._runs, self._problems, self._top)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

"""`summary`, and what it returns."""

import html
from typing import Any

from .._analysis import overall
from .._api import Source, opened
from .._base.records import Record, records
from .._view import View, problem_rows
from .findings import findings
from .gather import Details, gather
from .screen import screen

_MOST_ROWS = 20


def summary(source: Source) -> "Summary":
    """Say why a run takes as long as it does. Print the result, or take its data with `to_dict`.

    Args:
        source: An inventory or a selection of one, its path, or anything that `export` takes. Of several
            runs, each gets a row.
    """
    return Summary(opened(source))  # It names what is missing itself, so there is no warning.


class Summary:
    """The findings about a run and their evidence. Printed, it is the screen that the command shows."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._runs, self._problems = gather(view)
        self._findings = {evidence.run.label: findings(evidence) for evidence in self._runs}

    @property
    def finding(self) -> str:
        """The main finding, as a sentence."""
        if len(self._runs) > 1:
            return f"There are {len(self._runs):,} runs, each with its own figures"
        return self._findings[self._runs[0].run.label][0].text

    def to_dict(self) -> dict[str, Any]:
        """The data of `summary --json`."""
        runs = self._runs
        of_runs = [
            {
                "label": own.run.label,
                "finding": self._findings[own.run.label][0].text,
                "straggler_verdict": overall({own.run.label: own.verdict}),
                "details": own.details and _details(own.details),
            }
            for own in runs
        ]
        return {
            "finding": self.finding,
            "findings": [
                own._asdict() | {"run": run} for run, found in self._findings.items() for own in found
            ],
            "complete": self._view.is_complete,
            "problems": records(problem_rows(self._problems)),
            "devices": [row for own in runs for row in records(own.devices)],
            "steps": [row for own in runs for row in records(own.steps)],
            "stragglers": [row for own in runs for row in records(own.verdict.stragglers)],
            "straggler_verdict": overall({own.run.label: own.verdict for own in runs}),
            "outliers": [row for own in runs for row in records(own.outliers)],
            "slow_links": [row for own in runs for row in records(own.slow_links)],
            "details": of_runs[0].pop("details") if len(runs) == 1 else None,
            "runs": of_runs,
        }

    def __repr__(self) -> str:
        return screen(self._view, self._runs, self._findings, self._problems)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _details(details: Details) -> Record:
    tables = zip(details._fields[1:], details[1:], strict=True)
    return details.identity._asdict() | {name: records(rows[:_MOST_ROWS]) for name, rows in tables}

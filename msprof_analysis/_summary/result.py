"""`summary`, and what it returns."""

import html
from typing import Any

import pyarrow as pa

from .._analysis import overall
from .._api import Source, opened
from .._base import arrays
from .._base.arguments import check_top
from .._base.groups import Groups
from .._base.index import occurrence
from .._base.records import Record, records
from .._view import REPETITION, Identity, View, problem_rows
from .._workers import working
from ..errors import UsageError
from .details import GROUPINGS, Details
from .findings import findings
from .gather import gather
from .screen import screen
from .sentences import Finding

_ROWS_ON_SCREEN, _MOST_ROWS, _MOST_REPETITIONS = 5, 20, 10_000
_IN_ORDER = ("modules", "layers", "layer_kernels")
"""These tables do not begin with their largest rows, so they are not cut."""


def summary(
    source: Source,
    *,
    top: int | None = None,
    by: str = "kernel",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> "Summary":
    """Say why a run takes as long as it does. Print the result, or take its data with `to_dict`.

    Args:
        source: An inventory or a selection of one, its path, or anything that `export` takes. Of several
            runs, each gets a row.
        top: The rows of the table of kernel time: 5 on the screen and 20 in the data, unless this is given.
        by: How that table is grouped: "kernel", "name", "type", "shape", "operator", "module" or "layer".
        jobs, scheduler: As in `export`.
    """
    if by not in list(GROUPINGS):
        raise UsageError(f"cannot group by {by!r}; the choices are: {', '.join(GROUPINGS)}")
    check_top(top)
    with working(jobs, scheduler):
        return Summary(opened(source), top, by)  # It names what is missing itself, so it does not warn.


class Summary:
    """The findings about a run and their evidence. Printed, it is the screen that the command shows."""

    def __init__(self, view: View, top: int | None = None, by: str = "kernel") -> None:
        self._view, self._top, self._by = view, top and min(int(top), 2**31 - 1), by
        self._runs, self._problems = gather(view, by)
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
                "details": own.details and _details(own.details, self._top),
            }
            for own in runs
        ]
        return {
            "finding": self.finding,
            "findings": [_finding(run, own) for run, found in self._findings.items() for own in found],
            "complete": self._view.is_complete,
            "problems": records(problem_rows(self._problems)),
            "devices": [row for own in runs for row in records(own.devices)],
            "steps": [row for own in runs for row in _listed_steps(own.steps)],
            "stragglers": [row for own in runs for row in records(own.verdict.stragglers)],
            "straggler_verdict": overall({own.run.label: own.verdict for own in runs}),
            "pipeline": [row for own in runs for row in own.stages],
            "outliers": [row for own in runs for row in records(own.outliers)],
            "slow_links": [row for own in runs for row in records(own.slow_links)],
            "details": of_runs[0].pop("details") if len(runs) == 1 else None,
            "runs": of_runs,
        }

    def __repr__(self) -> str:
        return screen(
            self._view, self._runs, self._findings, self._problems, self._by, self._top or _ROWS_ON_SCREEN
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _finding(run: str, finding: Finding) -> Record:
    device = finding.device._asdict() if finding.device else dict.fromkeys(Identity._fields)
    said = {key: own for key, own in finding._asdict().items() if key not in ("device", "kernel")}
    return said | device | {"run": run}


def _listed_steps(steps: pa.RecordBatch) -> list[Record]:
    """Each call of a benchmark is a repetition, and there can be millions."""
    if len(steps) <= _MOST_REPETITIONS:
        return records(steps)
    places = occurrence(Groups(steps, ["profile_id", "device_id"]).of_row)
    return records(
        arrays.filter(steps, (places < _MOST_REPETITIONS) | ~arrays.is_any(steps["kind"], REPETITION))
    )


def _details(details: Details, top: int | None) -> Record:
    tables = {name: own for name, own in details._asdict().items() if isinstance(own, pa.RecordBatch)}
    most = dict.fromkeys(tables, top or _MOST_ROWS) | dict.fromkeys(_IN_ORDER)
    return details.identity._asdict() | {name: records(rows[: most[name]]) for name, rows in tables.items()}

"""What `compare` returns."""

import html
from typing import Any

import pandas as pd
import pyarrow as pa

from .._base.records import records
from . import forms
from .outcome import PASS, Outcome


class Comparison:
    """The verdict on the new runs. It is true only if all passed, and prints as the command's output."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @property
    def verdict(self) -> str:
        """One of "pass", "regression" and "cannot_judge"."""
        return self._outcome.verdict

    @property
    def kernels(self) -> pd.DataFrame:
        """Every kernel with its `status` and its `run`, the worst first."""
        outcome = self._outcome
        return (
            outcome.kernels.copy()
            if outcome.is_suite
            else outcome.kernels.assign(run=next(iter(outcome.runs)))
        )

    def __bool__(self) -> bool:
        return self.verdict == PASS

    def assert_passed(self) -> None:
        """Raise `AssertionError` with the whole output, unless every run passed."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(repr(self))

    def to_dict(self) -> dict[str, Any]:
        """The data of `compare --json`."""
        runs = [{"label": label, **_facts(own)} for label, own in self._outcome.runs.items()]
        kernels = records(pa.Table.from_pandas(self._outcome.kernels, preserve_index=False))
        return _facts(self._outcome) | {"kernels": kernels, "runs": runs}

    def to_markdown(self) -> str:
        """The text of `compare --markdown`, for a pull request."""
        return forms.as_markdown(self._outcome)

    def to_junit(self) -> str:
        """The XML of `compare --junit`, for a CI's test view."""
        return forms.as_junit(self._outcome)

    def __repr__(self) -> str:
        return forms.as_text(self._outcome)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _facts(outcome: Outcome) -> dict[str, Any]:
    return {
        "verdict": outcome.verdict,
        "reasons": list(outcome.reasons),
        "notes": list(outcome.notes),
        "per_step": outcome.per_step,
        "unit": outcome.unit,
        "totals": [check._asdict() for check in outcome.checks],
    }

"""What `compare` returns."""

import html
from typing import Any

import pandas as pd

from .._base.records import records
from . import forms
from .outcome import PASS, Outcome


class Comparison:
    """The verdict on a new run. It is true only if the run passed, and prints as the command's output."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @property
    def verdict(self) -> str:
        """One of "pass", "regression" and "cannot_judge"."""
        return self._outcome.verdict

    @property
    def kernels(self) -> pd.DataFrame:
        """Every kernel with its `status`, the worst first."""
        return self._outcome.kernels.copy()

    def __bool__(self) -> bool:
        return self.verdict == PASS

    def assert_passed(self) -> None:
        """Raise `AssertionError` with the whole output, unless the run passed."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(repr(self))

    def to_dict(self) -> dict[str, Any]:
        """The data of `compare --json`."""
        outcome = self._outcome
        return {
            "verdict": outcome.verdict,
            "reasons": list(outcome.reasons),
            "notes": list(outcome.notes),
            "per_step": outcome.per_step,
            "totals": [check._asdict() for check in outcome.checks],
            "kernels": records(outcome.kernels),
        }

    def to_markdown(self) -> str:
        return forms.as_markdown(self._outcome)

    def to_junit(self) -> str:
        return forms.as_junit(self._outcome)

    def __repr__(self) -> str:
        return forms.as_text(self._outcome)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

"""What `diff` returns."""

import html
from copy import deepcopy
from dataclasses import fields
from typing import Any

import pandas as pd

from .change import Change
from .content import Content
from .explanation import Explanation
from .forms import as_markdown, as_text


class Diff:
    """Runs side by side, and for two what changed. Printed, it is the screen that the command shows."""

    def __init__(self, content: Content) -> None:
        self._content = content

    @property
    def finding(self) -> str:
        """The conclusion, in a few sentences."""
        return " ".join(self._content.findings)

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run, in the order given, with a column for each counter."""
        rows = [{**own, **own["counters"]} for own in self._content.runs]
        whole = [name for name in rows[0] if name.endswith(("_ns", "_id")) or name in ("count", "rank")]
        return pd.DataFrame(rows).drop(columns="counters").astype(dict.fromkeys(whole, "Int64"))

    @property
    def changes(self) -> pd.DataFrame:
        """Of two runs, the parts of the difference, the largest first. Of more, it has no rows."""
        columns = dict.fromkeys(
            ["kind", "text", "delta_ns", "is_noise", *(own.name for own in fields(Change))]
        )
        del columns["least_ns"]
        return pd.DataFrame(self._changes(self._content.explanation), columns=list(columns))

    def _changes(self, explanation: Explanation | None) -> list[dict[str, Any]]:
        return [own.to_dict(self._content.noun) for own in explanation.changes] if explanation else []

    def to_dict(self) -> dict[str, Any]:
        """The data of `diff --json`."""
        content = self._content
        sums = content.explanation.roll_ups if content.explanation else {}
        data = {
            "finding": self.finding,
            "complete": content.is_complete,
            "runs": content.runs,
            "changes": self._changes(content.explanation),
            "mean_changes": self._changes(content.of_means),
            **{f"by_{by}": sums.get(by, []) for by in ("operator", "module", "layer")},
            "devices": content.devices,
            "warnings": content.warnings,
            "notes": content.notes,
        }
        return deepcopy(data)

    def to_markdown(self) -> str:
        """The text of `diff --format markdown`."""
        return as_markdown(self._content)

    def __repr__(self) -> str:
        return as_text(self._content)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

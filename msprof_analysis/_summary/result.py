"""What `summary` returns."""

import html
from typing import Any

from .._base.records import records
from .._storage.manifest import Manifest
from .evidence import Evidence
from .findings import findings
from .screen import screen

_MOST_ROWS = 20


class Summary:
    """The findings about a run and their evidence. Printed, it is the screen that the command shows."""

    def __init__(self, manifest: Manifest, evidence: Evidence) -> None:
        self._manifest = manifest
        self._evidence = evidence
        self._findings = findings(evidence)

    @property
    def finding(self) -> str:
        """The main finding, as a sentence."""
        return self._findings[0].text

    def to_dict(self) -> dict[str, Any]:
        """The data of `summary --json`."""
        evidence, details = self._evidence, self._evidence.details
        frames = (
            {name: value for name, value in vars(details).items() if name != "identity"} if details else {}
        )
        return {
            "finding": self.finding,
            "findings": [finding._asdict() for finding in self._findings],
            "complete": not self._manifest.failures,
            "problems": records(evidence.problems),
            "devices": records(evidence.devices),
            "steps": records(evidence.steps),
            "stragglers": records(evidence.verdict.stragglers),
            "straggler_verdict": {"verdict": evidence.verdict.outcome, "reason": evidence.verdict.reason},
            "outliers": records(evidence.outliers),
            "slow_links": records(evidence.slow_links),
            "details": details
            and details.identity | {name: records(frame.head(_MOST_ROWS)) for name, frame in frames.items()},
        }

    def __repr__(self) -> str:
        return screen(self._manifest, self._evidence, self._findings)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

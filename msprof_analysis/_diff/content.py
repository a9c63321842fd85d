"""Everything that `diff` has found, from which each of its forms is made."""

from dataclasses import dataclass

from .._base.records import Record
from .explanation import Explanation
from .findings import findings, losses
from .labels import variants_and_sizes
from .notes import notes
from .ranking import ranking
from .study import Study

COLUMNS = (
    *("label", "step_ns", "compute_ns", "exposed_communication_ns", "free_ns", "unit", "count", "low_ns"),
    *("high_ns", "spread", "mean_ns", "period_ns", "ratio", "variant", "size", "ratio_at_size", "kernels"),
    *("collectives", "rank", "device_id", "limit", "limit_ratio", "counters"),
)


@dataclass(frozen=True)
class Content:
    findings: list[str]
    runs: list[Record]
    explanation: Explanation | None
    of_means: Explanation | None
    devices: list[Record]
    warnings: list[str]
    notes: list[str]
    is_complete: bool

    @property
    def noun(self) -> str:
        """What a step of the two runs is called."""
        return str(self.runs[-1]["unit"])

    @property
    def is_grid(self) -> bool:
        return self.runs[0]["size"] is not None


def content_of(
    study: Study, warnings: list[str], remarks: list[str], is_complete: bool, lossy: list[str]
) -> Content:
    runs: list[Record] = [dict.fromkeys(COLUMNS) | {"counters": {}} | own.row for own in study.figures]
    cells = variants_and_sizes([own["label"] for own in runs])
    firsts: dict[tuple[str, str], Record] = {}
    for run, (variant, size) in zip(runs, cells or [], strict=False):
        run.update(
            variant=variant, size=size, ratio_at_size=_ratio(run, firsts.setdefault((size, run["unit"]), run))
        )
    for run in runs:
        run["ratio"] = _ratio(run, runs[0], is_pair=len(runs) == 2)
    explanation = study.explanation
    sentences = (
        findings(explanation, study.of_means, runs, study.where) if explanation else list(ranking(runs))
    )
    return Content(
        [*losses(lossy), *sentences],
        runs,
        explanation,
        study.of_means,
        study.devices,
        warnings,
        [*notes(study), *remarks],
        is_complete,
    )


def _ratio(run: Record, first: Record, is_pair: bool = False) -> float | None:
    """A whole run cannot be held against a step."""
    is_alike = is_pair or run["unit"] == first["unit"]
    return (
        run["step_ns"] / first["step_ns"]
        if is_alike and first["step_ns"] and run["step_ns"] is not None
        else None
    )

"""Which run of the base goes with which new one. Each pair is judged alone."""

from collections.abc import Callable, Iterator
from functools import partial

from .._view import Run, worded
from .measurement import Measurement
from .measuring import measure
from .outcome import CANNOT_JUDGE, Outcome, judge
from .selecting import SelectedRuns, labels
from .settings import Settings

WHOLE_INPUT = "."
"""The label of a run that has no folder of its own."""

_Measure = Callable[[bool], Measurement]
"""It is told whether to use steps."""


def judge_runs(
    base: Measurement | SelectedRuns, new: Measurement | SelectedRuns, settings: Settings
) -> tuple[dict[str, Outcome], list[str]]:
    """The outcome of each pair by its label, and notes on the runs that have no pair."""
    if isinstance(base, Measurement) or isinstance(new, Measurement) or _is_one_pair(base, new):
        label = WHOLE_INPUT if isinstance(new, Measurement) else new.only_run().folder
        return {label: _judge_alike(_only(base), _only(new), settings)}, []
    outcomes = {}
    # By folder, since the label of the latest of several runs also has its time.
    for folder, before in base.by_folder.items():
        after = new.by_folder.get(folder, [])
        if len(before) == len(after) == 1:
            pair = partial(measure, before[0], base.problems), partial(measure, after[0], new.problems)
            outcomes[folder] = _judge_alike(*pair, settings)
        elif before or after:
            reasons = [*_unpaired(base, folder, before), *_unpaired(new, folder, after)]
            outcomes[folder] = Outcome(CANNOT_JUDGE, reasons)
    for side in (base, new):
        for failure in side.unreadable:
            outcomes[str(failure.run)] = Outcome(CANNOT_JUDGE, [f"{side.name}: {worded(failure)}"])
    added = [run for run in new.runs if run.folder not in base.by_folder]
    return outcomes, [f"not judged, since the base lacks it: the new run {labels(added)}"] if added else []


def _is_one_pair(base: SelectedRuns, new: SelectedRuns) -> bool:
    """False for two suites of which a step or a rank leaves one run each: those may be different ones."""
    return len(base.runs) == len(new.runs) == 1 and 1 in (len(base.by_folder), len(new.by_folder))


def _only(side: Measurement | SelectedRuns) -> _Measure:
    if isinstance(side, Measurement):
        return lambda _: side
    return side.measure_only_run


def _unpaired(side: SelectedRuns, folder: str, runs: list[Run]) -> Iterator[str]:
    if len(runs) > 1:
        yield f"{side.name}: the runs {labels(runs)} share a folder; choose one with --latest or --run"
    elif folder not in side.by_folder:
        yield f"{side.name}: lacks the run {folder}; it has {labels(side.runs)}"
    elif not runs:
        yield f"{side.name}: the selection matches nothing in {folder}"


def _judge_alike(measure_base: _Measure, measure_new: _Measure, settings: Settings) -> Outcome:
    """Steps leave out some kernels, so they are used on both sides or, as far as possible, on neither."""
    base, new = measure_base(True), measure_new(True)
    if base.steps and not new.steps:
        base = measure_base(False)
    elif new.steps and not base.steps:
        new = measure_new(False)
    return judge(base, new, settings)

"""Which run of the base goes with which new one. Each pair is judged alone."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import pandas as pd

from .._base.wording import listed
from .._comparing import SelectedRuns
from .._view import Run, Selection, side_by_side, worded
from ..errors import UsageError
from .devices import Mode
from .kernels import matching
from .measurement import Measurement
from .measuring import measure
from .outcome import CANNOT_JUDGE, Outcome, judge
from .settings import Settings

WHOLE_INPUT = "."
"""The label of a run that has no folder of its own."""

Measure = Callable[[Mode], Measurement]
"""That of a baseline file gives the same in any mode."""


class Side(NamedTuple):
    """An input or a baseline file."""

    name: str
    by_folder: dict[str, dict[str, Measure]]
    """Its runs by their labels. The label of the latest of several runs also has its time."""
    unreadable: dict[str, str]
    """Why, by the folder of which nothing could be read."""
    runs: Mapping[str, Sequence[Run]]
    """By folder, what the measures read."""

    @classmethod
    def of_input(cls, runs: SelectedRuns, folders: Container[str] = ()) -> "Side":
        """What could not be read may be a part of the only run, unless it is among the `folders` of runs."""
        is_alone = len(runs.by_folder) == 1 and not any(str(own.run) in folders for own in runs.unreadable)
        problems = [
            msgspec.structs.replace(own, run=None) if is_alone and own in runs.unreadable else own
            for own in runs.problems
        ]
        by_folder: dict[str, dict[str, Measure]] = {
            folder: {run.label: partial(measure, run, problems) for run in own}
            for folder, own in runs.by_folder.items()
        }
        unreadable = {} if is_alone else {str(own.run): worded(own) for own in runs.unreadable}
        return cls(runs.name, by_folder, unreadable, runs.by_folder)

    @classmethod
    def of_file(cls, name: str, runs: Mapping[str, Measurement], selection: Selection) -> "Side":
        """Of a suite, the runs can be selected. All else in a file counts as it is."""
        if not (labels := [label for label in runs if len(runs) == 1 or selection.wants_run(label)]):
            raise UsageError(
                f"{name}: no run matches {listed(sum(selection.runs, ()))}; the runs are {listed(runs, 20)}"
            )
        return cls(name, {label: {label: partial(_as_stored, runs[label])} for label in labels}, {}, {})

    @property
    def labels(self) -> str:
        return listed((label for runs in self.by_folder.values() for label in runs), most=20)

    def only_run(self, folder: str) -> Measure | None:
        runs = self.by_folder.get(folder, {})
        return next(iter(runs.values())) if len(runs) == 1 else None

    def why_none(self, folder: str) -> Iterator[str]:
        """Why `only_run` has none."""
        if folder in self.unreadable:
            yield f"{self.name}: {self.unreadable[folder]}"
        elif folder not in self.by_folder:
            yield f"{self.name}: lacks the run {folder}; it has {self.labels}"
        elif not (runs := self.by_folder[folder]):
            yield f"{self.name}: the selection matches nothing in {folder}"
        elif len(runs) > 1:
            labels = listed(runs, most=20)
            yield f"{self.name}: the runs {labels} share a folder; choose one with --latest or --run"


def _as_stored(run: Measurement, _: Mode) -> Measurement:
    return run


def paired_folders(base: Side, new: Side) -> dict[str, str]:
    """For each folder of the base, that of the new side. One run on each side is always a pair."""
    before, after = ([folder for folder, runs in side.by_folder.items() if runs] for side in (base, new))
    # Not two suites of which a step or a rank leaves one run each: those may be different ones.
    if len(before) == len(after) == 1 and 1 in (len(base.by_folder), len(new.by_folder)):
        return {before[0]: after[0]}
    return {own: own for own in base.by_folder if own in before or own in after}


def judge_runs(base: Side, new: Side, settings: Settings) -> tuple[dict[str, Outcome], list[str]]:
    """The outcome of each pair by its label, and notes about them all."""
    pairs, outcomes = paired_folders(base, new), {}
    # A suite may raise a false alarm as often as a single run.
    for_each = msgspec.structs.replace(
        settings, false_alarm_percent=settings.false_alarm_percent / len(pairs)
    )
    calls, judged = [], []
    for before, after in pairs.items():
        outcomes[after] = Outcome(CANNOT_JUDGE, [*base.why_none(before), *new.why_none(after)])
        if (measure_base := base.only_run(before)) and (measure_new := new.only_run(after)):
            runs = [*base.runs.get(before, ()), *new.runs.get(after, ())]
            calls.append((partial(_judged, [measure_base, measure_new], for_each), runs))
            judged.append(after)
    outcomes.update(zip(judged, side_by_side(calls), strict=True))
    for side in (base, new):
        outcomes |= {folder: Outcome(CANNOT_JUDGE, [*side.why_none(folder)]) for folder in side.unreadable}
    added = [label for folder, runs in new.by_folder.items() if folder not in outcomes for label in runs]
    notes = [f"not judged, since the base lacks it: the new run {listed(added, 20)}"] if added else []
    return outcomes, [*_unused_patterns(outcomes, settings), *notes]


def _judged(sides: list[Measure], settings: Settings) -> Outcome:
    base_run, new_run = measured_alike(sides)
    return judge(base_run, new_run, settings)


def measured_alike(runs: list[Measure]) -> list[Measurement]:
    """Steps leave out some kernels, so they are used in all runs or, as far as possible, in none."""
    found = [own(Mode()) for own in runs]
    mode = Mode(all(own.steps for own in found), all(own.has_parts for own in found))
    is_alike = (mode == (bool(own.steps), own.has_parts) for own in found)
    return [own if alike else again(mode) for own, alike, again in zip(found, is_alike, runs, strict=True)]


def _unused_patterns(outcomes: Mapping[str, Outcome], settings: Settings) -> Iterator[str]:
    names = pd.Series(list(frozenset().union(*(own.names for own in outcomes.values()))), dtype=str)
    for setting, patterns in (("ignore", settings.ignore), ("kernels", settings.kernels)):
        for pattern in patterns if len(names) else ():
            if not matching(names, [pattern]).any():
                yield f"the pattern {pattern!r} of the setting {setting} matches no kernel"

"""One selection for all inputs, and the runs that it leaves of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.arrays import MISSING
from .._base.problems import ProblemKind
from .._base.wording import listed, ranges
from .._view import Run, RunProblem, Selection, View, all_problems, worded
from ..errors import InputError, UsageError

_NOTED = (ProblemKind.NOT_FOUND, ProblemKind.DUPLICATE_PROFILE)


@dataclass(frozen=True)
class SelectedRuns:
    name: str
    """What messages call the input."""
    view: View
    by_folder: dict[str, list[Run]]
    """The runs. A folder has none if its runs lack the selected ranks, devices, steps or time."""
    problems: list[RunProblem]
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        return self.view.runs

    @property
    def unreadable(self) -> list[RunProblem]:
        """The failures of runs of which nothing could be read."""
        known = (None, *self.view.contents.runs)
        return [own for own in self.problems if own.kind is ProblemKind.FAILED and own.run not in known]


def labels(runs: list[Run]) -> str:
    return listed((run.label for run in runs), most=20)


def select_all(inputs: Sequence[tuple[str, View]], selection: Selection) -> list[SelectedRuns]:
    """The runs of each named input. One that numbers no devices goes by the ranks that the others give."""
    if not inputs and selection != Selection(selection.runs):
        raise UsageError("nothing but runs can be selected from a baseline file")
    found = {
        index: _select(name, view, selection)
        for index, (name, view) in enumerate(inputs)
        if selection.devices is None or not _has_only_ranks(view)
    }
    notes: list[str] = []
    if len(found) < len(inputs) and (ranks := _ranks([run for own in found.values() for run in own.runs])):
        notes = [f"no device number is recorded, so rank {ranges(ranks)} was taken, as in the other input"]
        selection = replace(selection, devices=None, ranks=ranks)
    return [found.get(index) or _select(*own, selection, notes) for index, own in enumerate(inputs)]


def _has_only_ranks(view: View) -> bool:
    return all(own.entry.rank is not None and set(own.ranks) <= {MISSING} for own in view.contents.readers)


def _ranks(runs: list[Run]) -> frozenset[int]:
    """The ranks of the selected devices, if all have one and all runs agree; otherwise none."""
    found = {frozenset(r.ranks[own] for r, ids in run.selected.items() for own in ids) for run in runs}
    ranks = frozenset(rank for own in found for rank in own if rank is not None)
    return ranks if found == {ranks} else frozenset()


def _select(name: str, view: View, selection: Selection, notes: Sequence[str] = ()) -> SelectedRuns:
    selection &= view.selection
    # The latest of all runs would reduce a suite to one benchmark, and pass the others unseen.
    latest = selection.latest or selection.latest_of_each
    view = View(view.contents, replace(selection, latest=False, latest_of_each=latest))
    try:
        runs = view.runs
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from error
    if not runs:
        raise InputError(f"{name}: holds no run")
    named = View(view.contents, Selection(selection.runs, latest_of_each=latest)).runs
    by_folder: dict[str, list[Run]] = {run.folder: [] for run in named}
    kept = {run.label for run in named}
    for run in runs:
        by_folder[run.folder].append(run)
    problems = all_problems(view, ())
    notes = [*notes, *(worded(problem) for problem in problems if problem.kind in _NOTED)]
    if older := [run for run in View(view.contents, Selection(selection.runs)).runs if run.label not in kept]:
        notes.append(f"--latest leaves out {labels(older)}")
    return SelectedRuns(name, view, by_folder, problems, [f"{name}: {note}" for note in notes])

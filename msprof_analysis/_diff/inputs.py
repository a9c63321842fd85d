"""From the user's inputs to labelled runs, and what is wrong with them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from .._api import Inventory, exported_ahead, opened, place_of
from .._base.paths import FilePath, user_path
from .._base.problems import Problem, ProblemKind, Severity
from .._base.progress import Progress
from .._base.wording import counted, listed, shared_notes
from .._comparing import SelectedRuns, select_all
from .._regression import looks_like_baseline
from .._view import DeviceCheck, Run, RunProblem, Selection, View, all_problems, worded
from ..errors import InputError, UsageError
from .labels import labels_of

Input = Inventory | FilePath
_TABLES = [
    *("ops", "pmu", "comm_ops", "comm_steps", "tasks", "host_tasks", "api_calls", "core_frequency"),
    *("steps", "markers", "step_trace", "framework_ops", "framework_launches"),
]
"""All that it reads. The others would only cost time."""
_LOSSES = (
    ProblemKind.FAILED,
    ProblemKind.LOST_RECORDS,
    ProblemKind.MISSING_SLICE,
    ProblemKind.MISSING_KERNELS,
    ProblemKind.MISSING_COLLECTIVES,
    ProblemKind.MISSING_DEVICE,
    ProblemKind.EMPTY_STEPS,
    ProblemKind.IMPOSSIBLE_TIMES,
    ProblemKind.NOT_MEASURED,
)


class InputProblems(NamedTuple):
    part: SelectedRuns
    labels: dict[str, str]
    """Those of `diff`, by the labels that the runs have in their input."""
    problems: list[RunProblem]


class Inputs(NamedTuple):
    runs: dict[str, Run | None]
    """By label. None stands for an input that could not be read."""
    parts: list[SelectedRuns]
    failures: list[str]

    @property
    def is_complete(self) -> bool:
        return not self.failures and all(part.view.is_complete for part in self.parts)

    def warnings(self, found: list[InputProblems]) -> Iterator[str]:
        """Of each kind, one for a run."""
        yield from self.failures
        by_run: dict[str, list[str]] = {label: [] for label in self.runs}
        for part, labels, problems in found:
            alike = defaultdict(list)
            for problem in problems:
                alike[problem.run, problem.kind].append(worded(problem))
            for (label, _), (message, *more) in alike.items():
                message += f" (and {len(more):,} more like it)" if more else ""
                if label in labels:
                    by_run[labels[label]].append(message)
                else:
                    yield f"{part.name}: {message}"
        yield from shared_notes(by_run, most=3)

    def lossy(self, found: list[InputProblems]) -> list[str]:
        """The labels of the runs that have lost kernels or records."""
        lossy = {
            labels.get(problem.run or "")
            for _, labels, problems in found
            for problem in problems
            if problem.kind in _LOSSES and not set(problem.tables or _TABLES).isdisjoint(_TABLES)
        }
        return [label for label in self.runs if label in lossy]

    def problems(self, checks: list[list[DeviceCheck]]) -> Iterator[InputProblems]:
        """`checks` are those of each run."""
        found = dict(zip(self.runs.values(), zip(self.runs, checks, strict=True), strict=True))
        for part in self.parts:
            problems = all_problems(part.view, (check for run in part.runs for check in found[run][1]))
            labels = {run.label: found[run][0] for run in part.runs}
            yield InputProblems(part, labels, list(filter(_matters, problems)))


def open_inputs(
    sources: Sequence[Input], selection: Selection, labels: list[str] | None, progress: Progress | None
) -> Inputs:
    views, failures = _opened_all(sources, selection, progress)
    named = [(_name(sources[place]), view) for place, view in views.items()]
    parts = dict(zip(views, select_all(named, selection) if named else [], strict=True))
    found: list[tuple[PurePath, Run | None]] = []
    for place, source in enumerate(sources):
        if part := parts.get(place):
            found += [(_place(part), run) for run in part.runs]
        else:
            found.append((PurePath(os.path.abspath(_name(source))), None))
    if len(found) < 2:
        causes = [worded(own) for part in parts.values() for own in part.unreadable][:2]
        notes = [note for part in parts.values() for note in part.notes]
        message = "; ".join([f"diff needs two runs, and has {counted(len(found), 'run')}", *causes, *notes])
        raise (InputError if causes else UsageError)(message)
    labels = _checked(labels, labels_of([(path, run.label if run else ".") for path, run in found]))
    # A folder may be named in GBK.
    labels = [own.encode(errors="backslashreplace").decode() for own in labels]
    runs = {label: run for label, (_, run) in zip(labels, found, strict=True)}
    return Inputs(runs, [*parts.values()], failures)


def _opened_all(
    sources: Sequence[Input], selection: Selection, progress: Progress | None
) -> tuple[dict[int, View], list[str]]:
    """The views by their place, and the failures. Of many, one that cannot be read does not stop the rest."""
    tables = None if selection.has_window else _TABLES  # Any table may hold a run's time zero.
    views, failures = {}, []
    for place, source in enumerate(exported_ahead(sources, progress, tables)):
        own_progress = progress and partial(_of_all, progress, place, len(sources))
        try:
            views[place] = _opened(source, tables, own_progress)
        except InputError as error:
            failures.append(str(error))
            if len(sources) - len(failures) < 2:
                raise
    return views, failures


def _of_all(progress: Progress, done: int, count: int, share: float) -> None:
    progress((done + share) / count)


def _opened(source: Input, tables: list[str] | None, progress: Progress | None) -> View:
    if not isinstance(source, Inventory) and looks_like_baseline(user_path(source)):
        raise InputError(f"{source}: a baseline file has no timeline; give the capture that it was made from")
    return opened(source, progress, tables)


def _name(source: Input) -> str:
    return str(place_of(source)) if isinstance(source, Inventory) else os.fspath(source)


def _place(part: SelectedRuns) -> PurePath:
    return PurePath(os.path.commonpath([os.path.abspath(own.place) for own in part.view.inventories]))


def _checked(given: list[str] | None, found: list[str]) -> list[str]:
    if given is None:
        return found
    if len(given) != len(found):
        raise UsageError(f"{counted(len(given), 'label')} for {len(found):,} runs: {listed(found, 20)}")
    if repeated := [label for label, uses in Counter(given).items() if uses > 1 or not label.strip()]:
        raise UsageError(f"each run needs a label of its own, unlike {repeated[0]!r}")
    return given


def _matters(problem: Problem) -> bool:
    # Skew is allowed for, and what the selection does not match is among the notes.
    is_told = problem.kind in (ProblemKind.CLOCK_SKEW, ProblemKind.NOT_FOUND)
    return problem.severity is not Severity.NOTE and not is_told

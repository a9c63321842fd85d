"""`baseline` and `compare`. The commands call the forms that also take a selection for all inputs."""

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from .._api import Inventory, Source, exported_ahead, opened, place_of
from .._base.arguments import several
from .._base.output import OutputFile
from .._base.paths import FilePath, user_path, without_folder
from .._base.problems import ProblemKind, Severity
from .._base.wording import listed, printable
from .._comparing import SelectedRuns, select_all
from .._view import Selection, worded
from .._workers import working
from ..errors import CaptureWarning, InputError, UsageError
from . import baseline_file
from .measurement import Measurement
from .merging import merged, misfits
from .outcome import CANNOT_JUDGE, Outcome, overall
from .pairing import WHOLE_INPUT, Side, judge_runs, measured_alike, paired_folders
from .result import Comparison
from .settings import Settings, load_settings

Reruns = Inventory | FilePath | Iterable[Inventory | FilePath]


def baseline(
    sources: Reruns,
    output: FilePath,
    *,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Write a baseline file to commit. From several reruns it learns how much each kernel varies.

    Args:
        sources: A run or a suite of runs, or a list of reruns of that. Each is an inventory, a selection of
            one, its path, or anything that `export` takes.
        output: The JSON file to write. An earlier baseline there is replaced.
        force: Replace the file whatever it holds.
        jobs, scheduler: As in `export`.

    Raises:
        InputError: A run is empty or partial, several runs share a folder, or reruns are copies or fail
            against each other.
    """
    with working(jobs, scheduler):
        path, _, notes = write_baseline(sources, output, force, Selection())
    for note in notes:
        warnings.warn(printable(note), CaptureWarning, stacklevel=2)
    return path


class Written(NamedTuple):
    path: Path
    runs: int
    notes: list[str]
    """What the user should know of the selection and the inputs."""


def write_baseline(sources: Reruns, output: FilePath, force: bool, selection: Selection) -> Written:
    if not (given := several("sources", sources, Inventory | str | os.PathLike, "an Inventory or a path")):
        raise UsageError("a baseline needs at least one run")
    target = OutputFile(user_path(output), "a baseline", baseline_file.is_baseline, force)
    target.check()
    names = [str(place_of(own)) if isinstance(own, Inventory) else os.fspath(own) for own in given]
    parts = select_all(list(zip(names, map(opened, exported_ahead(given)), strict=True)), selection)
    runs = _merged_reruns(list(map(Side.of_input, parts)))
    with target.publishing() as draft:
        draft.write_text(baseline_file.as_json(runs), encoding="utf-8")
    return Written(target.path, len(runs), list(_notes(parts)))


def _notes(parts: list[SelectedRuns]) -> Iterator[str]:
    """With what was not read and belongs to no profile, since that may be a whole rank or run."""
    for part in parts:
        yield from part.notes
        unread = (own for own in part.problems if own.kind is ProblemKind.NOT_READ and not own.profile_id)
        if warned := [worded(own) for own in unread if own.severity is Severity.WARNING]:
            yield f"{part.name}: {listed(warned)}"


def _merged_reruns(sides: list[Side]) -> dict[str, Measurement]:
    """By label. Every side must have every run once."""
    first, found = sides[0], {}
    pairs = [paired_folders(first, side) for side in sides]
    for side, own in zip(sides, pairs, strict=True):
        lacking = [*side.unreadable, *own.values()]
        reasons = [reason for folder in lacking for reason in side.why_none(folder)]
        extra = [folder for folder, runs in side.by_folder.items() if runs and folder not in own.values()]
        if reasons := reasons + [reason for folder in extra for reason in first.why_none(folder)]:
            raise InputError(listed(reasons, 2))
    for folder in pairs[0]:
        measures = [side.only_run(own[folder]) for side, own in zip(sides, pairs, strict=True)]
        runs = measured_alike(list(filter(None, measures)))
        names = [f"{side.name}, run {folder}" if len(pairs[0]) > 1 else side.name for side in sides]
        if reason := next(misfits(runs, names), None):
            raise InputError(reason)
        found[folder] = merged(runs)
    return found


def compare(
    base: Source,
    new: Source,
    *,
    config: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Comparison:
    """Judge whether the kernels or steps of `new` are slower than those of `base`, for each pair of runs.

    In a test: `compare("baseline.json", "PROF_...").assert_passed()`. An input that cannot be read gives the
    verdict "cannot_judge".

    Args:
        base: A baseline file, or anything that `open` takes, such as a selection of an inventory.
        new: The same.
        config: A TOML file of settings.
        jobs, scheduler: As in `export`.
        settings: Settings that override the file's, such as `kernel_percent=5`.

    Raises:
        UsageError: A setting is unknown or wrong, or a selection matches nothing.
    """
    with working(jobs, scheduler):
        return compare_selected(base, new, load_settings(config, settings), Selection())


def compare_selected(base: Source, new: Source, settings: Settings, selection: Selection) -> Comparison:
    """The verdict on the selected part of each side. A baseline file counts as it is."""
    sources = {"base": base, "new": new}
    try:
        files = {
            name: Side.of_file(name, baseline_file.read_baseline(path), selection)
            for name, own in sources.items()
            if isinstance(own, str | os.PathLike)
            and baseline_file.looks_like_baseline(path := user_path(own))
        }
        parts = select_all(
            [(name, opened(own)) for name, own in sources.items() if name not in files], selection
        )
        folders = {folder for side in files.values() for folder in side.by_folder}
        folders.update(*(part.by_folder for part in parts))
        sides = files | {part.name: Side.of_input(part, folders) for part in parts}
        outcomes, notes = judge_runs(sides["base"], sides["new"], settings)
        notes += _notes(parts)
    except InputError as error:
        return unjudged(str(error), base, new)
    return Comparison(overall(outcomes, notes))


def unjudged(reason: str, *sources: Source) -> Comparison:
    """A verdict is shared, so it must not tell where the inputs lie."""
    reason = reduce(without_folder, sorted(_places(*sources), key=len, reverse=True), reason)
    return Comparison(overall({WHOLE_INPUT: Outcome(CANNOT_JUDGE, [reason])}, []))


def _places(*sources: Source) -> Iterator[str]:
    for source in sources:
        for own in [source] if isinstance(source, Inventory | str | os.PathLike) else source:
            yield str((place_of(own) if isinstance(own, Inventory) else user_path(own)).absolute())

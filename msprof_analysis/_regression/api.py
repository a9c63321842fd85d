"""`baseline` and `compare`. The commands call the forms that also take a selection for all inputs."""

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from .._api import Inventory, Source, opened
from .._base.arguments import several
from .._base.output import OutputFile
from .._base.paths import FilePath, user_path, without_folder
from .._base.wording import listed, printable
from .._view import Selection
from ..errors import CaptureWarning, InputError, UsageError
from . import baseline_file
from .merging import merged
from .outcome import CANNOT_JUDGE, Outcome, judge, overall
from .pairing import WHOLE_INPUT, judge_runs
from .result import Comparison
from .selecting import select_all
from .settings import Settings, load_settings

Reruns = Inventory | FilePath | Iterable[Inventory | FilePath]


def baseline(sources: Reruns, output: FilePath, *, force: bool = False) -> Path:
    """Write a baseline file to commit. From several reruns it learns how much each kernel varies.

    Args:
        sources: One run or a list of reruns, each an inventory, a selection of one, its path, or anything
            that `export` takes.
        output: The JSON file to write. An earlier baseline there is replaced.
        force: Replace the file whatever it holds.

    Raises:
        InputError: A run is empty or partial, a source holds several runs, or the runs are not of one
            workload on one chip.
    """
    path, notes = write_baseline(sources, output, force, Selection())
    for note in notes:
        warnings.warn(printable(note), CaptureWarning, stacklevel=2)
    return path


def write_baseline(
    sources: Reruns, output: FilePath, force: bool, selection: Selection
) -> tuple[Path, list[str]]:
    """The file that was written, and what the user should know of the selection."""
    if not (given := several("sources", sources, Inventory | str | os.PathLike, "an Inventory or a path")):
        raise UsageError("a baseline needs at least one run")
    target = OutputFile(user_path(output), "a baseline", baseline_file.is_baseline, force)
    target.check()
    inputs = [(str(own.path) if isinstance(own, Inventory) else os.fspath(own), opened(own)) for own in given]
    parts, runs = select_all(inputs, selection), []
    for part in parts:
        runs.append(run := part.measure_only_run())
        # What could not be judged against the first run cannot be pooled with it either.
        outcome = judge(runs[0], run, Settings())
        if outcome.verdict == CANNOT_JUDGE:
            raise InputError(f"{part.name}: unfit for this baseline: {listed(run.flaws or outcome.reasons)}")
    with target.publishing() as draft:
        draft.write_text(baseline_file.as_json(merged(runs)), encoding="utf-8")
    return target.path, [note for part in parts for note in part.notes]


def compare(base: Source, new: Source, *, config: FilePath | None = None, **settings: Any) -> Comparison:
    """Judge whether the kernels of `new` are slower than those of `base`, for each pair of runs.

    In a test: `compare("baseline.json", "PROF_...").assert_passed()`. An input that cannot be read gives the
    verdict "cannot_judge".

    Args:
        base: A baseline file, or anything that `open` takes, such as a selection of an inventory.
        new: The same.
        config: A TOML file of settings.
        settings: Settings that override the file's, such as `kernel_percent=5`.

    Raises:
        UsageError: A setting is unknown or wrong, or a selection matches nothing.
    """
    return compare_selected(base, new, load_settings(config, settings), Selection())


def compare_selected(base: Source, new: Source, settings: Settings, selection: Selection) -> Comparison:
    """The verdict on the selected part of each side. A baseline file counts as it is."""
    sources = {"base": base, "new": new}
    try:
        files = {
            name: baseline_file.read_baseline(path)
            for name, own in sources.items()
            if isinstance(own, str | os.PathLike)
            and baseline_file.looks_like_baseline(path := user_path(own))
        }
        parts = select_all(
            [(name, opened(own)) for name, own in sources.items() if name not in files], selection
        )
        sides = files | {part.name: part for part in parts}
        outcomes, notes = judge_runs(sides["base"], sides["new"], settings)
        notes += (note for part in parts for note in part.notes)
    except InputError as error:
        # A verdict is shared, so it must not tell where the inputs lie.
        reason = reduce(without_folder, sorted(_places(base, new), key=len, reverse=True), str(error))
        outcomes, notes = {WHOLE_INPUT: Outcome(CANNOT_JUDGE, [reason])}, []
    return Comparison(overall(outcomes, notes))


def _places(*sources: Source) -> Iterator[str]:
    for source in sources:
        for own in [source] if isinstance(source, Inventory | str | os.PathLike) else source:
            yield str(own.path if isinstance(own, Inventory) else user_path(own).absolute())

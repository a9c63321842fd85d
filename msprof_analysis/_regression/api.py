"""`baseline` and `compare`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._api import Inventory, Source, opened
from .._base.output import OutputFile
from .._base.paths import user_path
from .._base.wording import listed
from ..errors import InputError, UsageError
from . import baseline_file
from .measurement import Measurement
from .measuring import measure
from .merging import merged
from .outcome import CANNOT_JUDGE, Outcome, judge
from .result import Comparison
from .settings import Settings, load_settings


def baseline(
    sources: Source | Iterable[Source], output: str | os.PathLike[str], *, force: bool = False
) -> Path:
    """Write a baseline file to commit. From several runs it learns how much each kernel varies.

    Args:
        sources: One run or several, each an inventory, its path, or anything that `export` takes.
        output: The JSON file to write. An earlier baseline there is replaced.
        force: Replace the file whatever it holds.

    Raises:
        InputError: A run is empty or partial, or the runs are not of one workload on one chip.
    """
    target = OutputFile(user_path(output), "a baseline", baseline_file.is_baseline, force)
    target.check()
    runs: list[Measurement] = []
    for source in [sources] if isinstance(sources, Inventory | str | os.PathLike) else sources:
        runs.append(run := measure(opened(source)))
        # What could not be judged against the first run cannot be pooled with it either.
        outcome = judge(runs[0], run, Settings())
        if outcome.verdict == CANNOT_JUDGE:
            place = source.path if isinstance(source, Inventory) else os.fspath(source)
            raise InputError(f"{place}: unfit for this baseline: {listed(run.flaws or outcome.reasons)}")
    if not runs:
        raise UsageError("a baseline needs at least one run")
    with target.publishing() as draft:
        draft.write_text(baseline_file.as_json(merged(runs)), encoding="utf-8")
    return target.path


def compare(
    base: Source, new: Source, *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> Comparison:
    """Judge whether the kernels of `new` are slower than those of `base`.

    In a test: `compare("baseline.json", "PROF_...").assert_passed()`. An input that cannot be read gives the
    verdict "cannot_judge".

    Args:
        base: A baseline file, an inventory, its path, or anything that `export` takes.
        new: The same.
        config: A TOML file of settings.
        settings: Settings that override the file's, such as `kernel_percent=5`.

    Raises:
        UsageError: A setting is unknown or wrong.
    """
    chosen = load_settings(None if config is None else user_path(config), settings)
    try:
        return Comparison(judge(*_alike([_opened(base), _opened(new)]), chosen))
    except InputError as error:
        return Comparison(Outcome(CANNOT_JUDGE, [str(error)]))


def _opened(source: Source) -> Measurement | Inventory:
    if not isinstance(source, Inventory) and baseline_file.looks_like_baseline(path := user_path(source)):
        return baseline_file.read_baseline(path)
    return opened(source)


def _alike(sides: list[Measurement | Inventory]) -> tuple[Measurement, Measurement]:
    """Steps leave out some kernels, so they are used on both sides or, as far as possible, on neither."""
    base, new = (measure(side) if isinstance(side, Inventory) else side for side in sides)
    if bool(base.steps) != bool(new.steps):
        base, new = (
            measure(side, use_steps=False) if run.steps and isinstance(side, Inventory) else run
            for side, run in zip(sides, (base, new), strict=True)
        )
    return base, new

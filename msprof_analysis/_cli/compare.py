"""`msprof-analyze compare`."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from .._base.output import OutputFile
from .._base.paths import user_path
from ..errors import MsprofError
from .boundary import ExitCode
from .selection import with_selection
from .streams import emit
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._regression import Comparison
    from .._view import Selection

_Files = list[tuple[OutputFile, Callable[["Comparison"], str]]]
_EXIT_CODES = {"pass": 0, "regression": ExitCode.REGRESSION, "cannot_judge": ExitCode.NOTHING_DONE}


def _percent(help: str) -> Any:
    return typer.Option(metavar="P", help=help)


def _verdict_files(paths: Mapping[str, str | None], force: bool = False) -> _Files:
    from .. import _regression

    forms = {
        "--markdown": (_regression.is_markdown, _regression.Comparison.to_markdown),
        "--junit": (_regression.is_junit, _regression.Comparison.to_junit),
    }
    return [
        (OutputFile(user_path(path), "a verdict of compare", is_own, force), form)
        for option, (is_own, form) in forms.items()
        if (path := paths.get(option)) is not None
    ]


def _write(files: _Files, result: "Comparison") -> None:
    for file, form in files:
        with file.publishing() as draft:
            draft.write_text(form(result), encoding="utf-8")


class CompareCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Withdraws earlier verdicts first, so that no wrong option and no kill leaves a pass behind."""
        words = [part for own in args for part in (own.split("=", 1) if own.startswith("--") else [own])]
        if {"--markdown", "--junit"} & set(words) and not {"--help", "-h"} & set(words):
            from .. import _regression

            for option, path in pairwise(words):
                with suppress(MsprofError):  # The command itself says what is wrong with a file.
                    earlier = [own for own in _verdict_files({option: path}) if os.path.isfile(own[0].path)]
                    _write(earlier, _regression.unjudged("compare ended with an error, or has not finished"))
        return super().parse_args(ctx, args)


@with_selection
def compare(
    selection: "Selection",
    base: Annotated[
        str,
        typer.Argument(metavar="BASE", help="A baseline file, an inventory, or anything that export takes."),
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The runs to judge.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the data as JSON.")] = False,
    markdown: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write Markdown for a pull request.")
    ] = None,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace those files, whatever they hold.")] = False,
    config: Annotated[
        str | None, typer.Option(metavar="FILE.toml", help="Settings, which the flags override.")
    ] = None,
    kernel_percent: Annotated[
        float | None, _percent("How much slower a kernel may get.  [default: 10]")
    ] = None,
    min_share_percent: Annotated[
        float | None, _percent("The least effect on the total that counts.  [default: 0.35]")
    ] = None,
    total_percent: Annotated[
        float | None, _percent("How much kernel time may always grow.  [default: 2]")
    ] = None,
    step_percent: Annotated[float | None, _percent("How much slower a step may get.  [default: 10]")] = None,
    communication_percent: Annotated[
        float | None, _percent("Also fail if communication grows by more.")
    ] = None,
    idle_percent: Annotated[float | None, _percent("Also fail if idle time grows by more.")] = None,
    memory_percent: Annotated[float | None, _percent("Also fail if peak memory grows by more.")] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Skip kernels with such a name. Can be repeated."),
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Fail if kernels or steps got slower.

    Several runs are paired by their labels, and each pair is judged alone. Of a baseline file only runs
    can be selected, and --latest takes the latest run of each folder. Without --force, --markdown and --junit
    replace only a file that holds an earlier verdict and nothing else.

    \b
    Exit codes:
      0  pass
      1  regression
      2  wrong usage, or a selection that matches nothing
      3  cannot judge: an empty, partial, missing or unreadable run, another chip, or too little in common
    """
    from .. import _regression

    files = _verdict_files({"--markdown": markdown, "--junit": junit}, force)
    for file, _ in files:
        file.check()
    flags = {
        "kernel_percent": kernel_percent,
        "min_share_percent": min_share_percent,
        "total_percent": total_percent,
        "step_percent": step_percent,
        "communication_percent": communication_percent,
        "idle_percent": idle_percent,
        "memory_percent": memory_percent,
        "ignore": ignore or None,
    }
    try:
        settings = _regression.load_settings(config, flags)
        with workers_for(jobs, scheduler):
            result = _regression.compare_selected(base, new, settings, selection)
    except MsprofError as error:
        _write(files, _regression.unjudged(str(error), base, new, *filter(None, [config])))
        raise
    _write(files, result)
    emit([(json.dumps(result.to_dict(), indent=2) if as_json else repr(result)) + "\n"])
    sys.exit(_EXIT_CODES[result.verdict])

"""`msprof-analyze compare`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._base.output import OutputFile
from .._base.paths import user_path
from .boundary import ExitCode
from .selection import with_selection
from .streams import emit

if TYPE_CHECKING:
    from .._view import Selection

_EXIT_CODES = {"pass": 0, "regression": ExitCode.REGRESSION, "cannot_judge": ExitCode.NOTHING_DONE}


def _percent(help: str) -> Any:
    return typer.Option(metavar="P", help=help)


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
        float | None, _percent("How much compute may always grow.  [default: 2]")
    ] = None,
    communication_percent: Annotated[
        float | None, _percent("Also fail if communication grows by more.")
    ] = None,
    idle_percent: Annotated[float | None, _percent("Also fail if idle time grows by more.")] = None,
    memory_percent: Annotated[float | None, _percent("Also fail if peak memory grows by more.")] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Skip kernels with such a name. Can be repeated."),
    ] = None,
) -> None:
    """Fail if kernels got slower.

    Several runs are paired by their labels, and each pair is judged alone. The selection applies to each side
    that is no baseline file, and --latest takes the latest run of each folder.

    \b
    Exit codes:
      0  pass
      1  regression
      2  wrong usage, or a selection that matches nothing
      3  cannot judge: an empty, partial, missing or unreadable run, another chip, or too little in common
    """
    from .. import _regression

    forms = (
        (markdown, _regression.is_markdown, _regression.Comparison.to_markdown),
        (junit, _regression.is_junit, _regression.Comparison.to_junit),
    )
    files = [
        (OutputFile(user_path(path), "a verdict of compare", is_own, force), form)
        for path, is_own, form in forms
        if path is not None
    ]
    for file, _ in files:
        file.check()
    flags = {
        "kernel_percent": kernel_percent,
        "min_share_percent": min_share_percent,
        "total_percent": total_percent,
        "communication_percent": communication_percent,
        "idle_percent": idle_percent,
        "memory_percent": memory_percent,
        "ignore": ignore or None,
    }
    result = _regression.compare_selected(base, new, _regression.load_settings(config, flags), selection)
    for file, form in files:
        with file.publishing() as draft:
            draft.write_text(form(result), encoding="utf-8")
    emit([(json.dumps(result.to_dict(), indent=2) if as_json else repr(result)) + "\n"])
    sys.exit(_EXIT_CODES[result.verdict])

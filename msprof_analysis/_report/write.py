"""From an inventory to the file."""

import os
from functools import partial
from pathlib import Path

from .._advice import advice_of
from .._analysis import check_chip
from .._api import Source, opened, with_warning
from .._base.output import OutputFile
from .._base.paths import user_path
from .._summary import gather
from .._view import View, map_runs
from .._workers import working
from .budget import Budget
from .contents import contents
from .page import is_report, page

MOST_BYTES = 15_000_000
# The budget counts rows, so very many long names can still make the page too large.
_DIVISORS = (1, 4, 32)


def report(
    source: Source,
    output: str | os.PathLike[str],
    *,
    force: bool = False,
    chip: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Write one HTML page that works offline, with advice, findings, tables and plots. Returns its path.

    Args:
        source: An inventory or a selection of one, its path, or anything that `export` takes. If it is
            incomplete, the page says so and a `CaptureWarning` is issued.
        output: The file to write. An earlier report or an empty file there is replaced.
        force: Replace any other file too.
        chip: The variant, such as "910B4", for the roofline.
        jobs, scheduler: As in `export`.

    Raises:
        InputError: Nothing could be read.
        OutputError: The output is another file, or cannot be written.
    """
    check_chip(chip)
    file = report_file(output, force)
    file.check()
    with working(jobs, scheduler):
        html = _fitting_page(with_warning(opened(source)), chip)
    with file.publishing() as draft:
        draft.write_bytes(html)
    return file.path


def report_file(output: str | os.PathLike[str], force: bool) -> OutputFile:
    return OutputFile(user_path(output), "a report of msprof-analysis", is_report, force)


def _fitting_page(view: View, chip: str | None) -> bytes:
    evidence, problems = gather(view)
    advice = map_runs(partial(advice_of, chip=chip), view.runs)
    for divisor in _DIVISORS:
        html = page(contents(view, evidence, advice, problems, Budget().divided(divisor)))
        if len(html) <= MOST_BYTES:
            break
    return html

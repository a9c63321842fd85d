"""From an inventory to the file."""

import os
from pathlib import Path

from .._api import Source, opened_for_analysis
from .._base.output import OutputFile
from .._base.paths import user_path
from .._storage.reader import Inventory
from .._summary.gather import gather
from .budget import Budget
from .contents import contents
from .page import is_report, page

MOST_BYTES = 15_000_000
# The budget counts rows, so very many long names can still make the page too large.
_DIVISORS = (1, 4, 32)


def report(source: Source, output: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Write one HTML page that works offline: the findings, a timeline, tables and plots. Returns its path.

    Args:
        source: An inventory, its path, or anything that `export` takes. If it is incomplete, the page says
            so and a `CaptureWarning` is issued.
        output: The file to write. An earlier report or an empty file there is replaced.
        force: Replace any other file too.

    Raises:
        InputError: Nothing could be read.
        OutputError: The output is another file, or cannot be written.
    """
    file = report_file(output, force)
    file.check()
    html = _fitting_page(opened_for_analysis(source))
    with file.publishing() as draft:
        draft.write_bytes(html)
    return file.path


def report_file(output: str | os.PathLike[str], force: bool) -> OutputFile:
    return OutputFile(user_path(output), "a report of msprof-analysis", is_report, force)


def _fitting_page(inventory: Inventory) -> bytes:
    evidence = gather(inventory)
    for divisor in _DIVISORS:
        html = page(contents(inventory, evidence, Budget().divided(divisor)))
        if len(html) <= MOST_BYTES:
            break
    return html

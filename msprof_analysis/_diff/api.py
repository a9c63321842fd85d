"""`diff`. The command calls the form that also takes one selection for all inputs."""

import os
import warnings
from collections.abc import Iterable, Sequence

from .._api import Inventory
from .._base.arguments import several
from .._base.paths import FilePath
from .._base.progress import Progress
from .._base.wording import listed, printable
from .._report import report_file
from .._view import Selection
from .._workers import working
from ..errors import CaptureWarning
from .content import content_of
from .drawing import as_html
from .inputs import Input, open_inputs
from .result import Diff
from .study import study


def diff(
    *sources: Input | Iterable[Input],
    labels: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    output: FilePath | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Diff:
    """Explain why one run is faster than another, or put many side by side.

    Args:
        sources: Each is an inventory or a selection of one, its path, or anything that `export` takes; or a
            list of those. Together they must hold two runs or more.
        labels: One for each run. By default, the parts of the paths that differ.
        ignore: Shell patterns of the names of kernels to leave out, such as a benchmark's cache flush.
        output: An HTML file to draw the result in. An earlier report there is replaced.
        force: Replace any other file too.
        jobs, scheduler: As in `export`.

    Raises:
        UsageError: There is only one run, or the labels do not fit.
        InputError: Fewer than two runs can be read, or one of only two did nothing.
        OutputError: The output is another file, or cannot be written.
    """
    kinds, what = Inventory | str | os.PathLike, "an Inventory or a path"
    inputs = [own for source in sources for own in several("a source", source, kinds, what)]
    names = None if labels is None else list(several("labels", labels, str, "text"))
    patterns = several("ignore", ignore, str, "a pattern")
    with working(jobs, scheduler):
        result = diff_selected(inputs, Selection(), names, patterns, output, force)
    if not (data := result.to_dict())["complete"]:
        warnings.warn(
            printable(f"an input is incomplete: {listed(data['warnings'])}"), CaptureWarning, stacklevel=2
        )
    return result


def diff_selected(
    inputs: Sequence[Input],
    selection: Selection,
    labels: list[str] | None,
    ignore: Iterable[str],
    output: FilePath | None,
    force: bool,
    progress: Progress | None = None,
) -> Diff:
    file = None if output is None else report_file(output, force)
    if file:
        file.check()  # Reading can take minutes.
    found = open_inputs(inputs, selection, labels, progress)
    result = study(found.runs, tuple(ignore))
    notes = [note for part in found.parts for note in part.notes]
    problems = list(found.problems(result.checks))
    warnings = list(found.warnings(problems))
    content = content_of(result, warnings, notes, found.is_complete, found.lossy(problems))
    if file:
        html = as_html(content)
        with file.publishing() as draft:
            draft.write_bytes(html)
    return Diff(content)

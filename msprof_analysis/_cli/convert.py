"""`msprof-analyze convert`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.paths import user_path
from .._base.wording import printable
from .opening import PathArgument, exit_if_partial, open_path
from .progress import progress_bar
from .selection import with_selection
from .streams import report
from .workers import JobsOption, SchedulerOption, workers_for

if TYPE_CHECKING:
    from .._view import Selection


@with_selection
def convert(
    selection: "Selection",
    path: PathArgument,
    to: Annotated[str, typer.Option(metavar="csv|trace|db|torch", help="The format.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="The file or folder to write.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace what is there.")] = False,
    align_clocks: Annotated[
        bool, typer.Option("--align-clocks", help="In a trace, shift each host by its clock offset.")
    ] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write msprof's CSV files, a trace for Perfetto, the unified db, or torch_npu's folders.

    The result appears whole or not at all. With several profiles, csv and db give each a PROF_* folder with
    device_N/info.json.N, from which Huawei's cluster analysis takes the rank. Several runs each get a folder
    named by their label.

    Without --force, only an empty output is replaced. A folder that holds other kinds of files never is, nor
    is anything that the input held when it was read.

    \b
    Formats:
      csv    A folder of msprof's CSV files
      trace  One Chrome trace of all ranks, gzipped if the name ends in .gz
      db     The unified db, if the name ends in .db and there is one profile; else a folder
      torch  A folder of *_ascend_pt folders, as torch_npu's analyse() leaves them

    \b
    Examples:
      msprof-analyze convert run.inventory --to csv -o csv_folder
      msprof-analyze convert run.inventory --to trace -o run.json.gz --rank 0 --step 12
      msprof-analyze convert run.inventory --to db -o run.db
      msprof-analyze convert run.inventory --to torch -o ranks
    """
    from .._convert import Conversion

    job = Conversion(to, user_path(output), force, align_clocks)
    job.check()
    with workers_for(jobs, scheduler, with_bar=False):
        view = open_path(path, selection)
        with progress_bar("Converting") as progress:
            warnings = job.run(view, progress)
    report([printable(f"warning: {warning}") for warning in warnings], sys.stderr)
    report([printable(f"Wrote {output}")], sys.stdout)
    exit_if_partial(view)

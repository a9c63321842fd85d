"""The commands, and the options that come before them."""

import sys
from typing import Annotated

import typer

from .._base.version import __version__
from ..errors import UsageError
from .advise import advise
from .baseline import baseline
from .boundary import error_boundary, wants_json
from .compare import CompareCommand, compare
from .convert import convert
from .diff import diff
from .export import export
from .query import query
from .report import report
from .summary import summary

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (export, summary, advise, diff, query, report, baseline, compare, convert):
    # SQL that begins with a comment looks like an option.
    settings = {"ignore_unknown_options": command is query}
    app.command(cls=CompareCommand if command is compare else None, context_settings=settings)(
        error_boundary()(command)
    )


def run() -> None:
    try:
        app(standalone_mode=not wants_json())
    except typer.BadParameter.__base__ as error:  # type: ignore[misc]  # Typer has no name for its class.
        raise UsageError(error.format_message()) from error


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"msprof-analysis {__version__}")
        sys.exit(0)


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn Ascend NPU profiler captures into an exact Parquet inventory, without CANN.

    Also installed as msprof-analysis. This is not Huawei's tool of the same name.

    A PATH is an inventory, or anything that export takes, which is then exported to a temporary folder first.
    Export once if you will ask several questions. Results go to standard output; errors, warnings and the
    progress bar go to standard error.

    With --json, an error is also printed as {"error": {"kind": ..., "message": ...}}, where the kind is
    usage, input, output, cluster, interrupted or internal.

    \b
    Exit codes:
      0              Done. Findings about the capture, such as lost records, are warnings
      1              A regression; only compare ends with it
      2              Wrong usage, or a selection that matches nothing
      3              Nothing could be done: unusable input, output or cluster, a damaged
                     inventory, no verdict from compare, or a bug. An inventory stays as it was
      4              Partial: something failed, and the rest is written or shown.
                     The manifest names what is missing
      129, 130, 143  SIGHUP, Ctrl-C, SIGTERM. Temporary files are removed; an export can resume

    \b
    Environment variables:
      MSPROF_ANALYSIS_JOBS   The default of --jobs, also in Python
      MSPROF_ANALYSIS_DEBUG  If 1, print the traceback of an unexpected error, and workers' logs
      TMPDIR                 Where archives are unpacked, and temporary inventories are written
    """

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
    """

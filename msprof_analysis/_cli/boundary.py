"""Where errors become messages and exit codes."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

from .._base.wording import printable
from ..errors import MsprofError, UsageError
from .streams import report

_DEBUG_VARIABLE = "MSPROF_ANALYSIS_DEBUG"


class ExitCode(IntEnum):
    REGRESSION = 1  # Nothing else may end with it.
    USAGE = 2
    NOTHING_DONE = 3
    PARTIAL = 4
    INTERRUPTED = 130


@contextmanager
def error_boundary() -> Iterator[None]:
    """Also decorates each command, since Typer would turn some of these into exit code 1."""
    try:
        yield
    except UsageError as error:
        _exit(ExitCode.USAGE, str(error))
    except MsprofError as error:
        _exit(ExitCode.NOTHING_DONE, str(error))
    except KeyboardInterrupt:
        _exit(ExitCode.INTERRUPTED, "interrupted")
    except Exception as error:
        if os.environ.get(_DEBUG_VARIABLE):
            traceback.print_exc()
        hint = f"set {_DEBUG_VARIABLE}=1 for a traceback"
        _exit(ExitCode.NOTHING_DONE, f"unexpected {type(error).__name__}: {error} ({hint})")


def silence_logs() -> None:
    """Dask logs tracebacks for what then becomes an error message here."""
    if not os.environ.get(_DEBUG_VARIABLE):
        import logging

        logging.disable()


def _exit(code: ExitCode, message: str) -> NoReturn:
    report([f"error: {printable(message)}"], sys.stderr)
    sys.exit(code)

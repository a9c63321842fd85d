"""Where errors become messages and exit codes."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

from .._wording import printable
from ..errors import MsprofError, UsageError

_DEBUG_VARIABLE = "MSPROF_ANALYSIS_DEBUG"


class ExitCode(IntEnum):
    # 1 is reserved for a regression, so nothing else may end with it.
    USAGE = 2
    NOTHING_DONE = 3
    PARTIAL = 4
    INTERRUPTED = 130
    BROKEN_PIPE = 141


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
    except BrokenPipeError:
        _discard_stdout()
        sys.exit(ExitCode.BROKEN_PIPE)
    except Exception as error:
        if os.environ.get(_DEBUG_VARIABLE):
            traceback.print_exc()
        hint = f"set {_DEBUG_VARIABLE}=1 for a traceback"
        _exit(ExitCode.NOTHING_DONE, f"unexpected {type(error).__name__}: {error} ({hint})")


def _discard_stdout() -> None:
    """Otherwise the interpreter fails again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit(code: ExitCode, message: str) -> NoReturn:
    try:
        print(f"error: {printable(message)}", file=sys.stderr)
    finally:
        sys.exit(code)

"""Where errors become messages and exit codes."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from itertools import takewhile
from typing import NoReturn

from .._base.wording import printable
from ..errors import ClusterError, InputError, MsprofError, OutputError, UsageError
from .streams import report

_DEBUG_VARIABLE = "MSPROF_ANALYSIS_DEBUG"


class ExitCode(IntEnum):
    REGRESSION = 1  # Nothing else may end with it.
    USAGE = 2
    NOTHING_DONE = 3
    PARTIAL = 4


_KINDS = {UsageError: "usage", InputError: "input", OutputError: "output", ClusterError: "cluster"}


class Stopped(KeyboardInterrupt):
    """A signal asks the command to end. It cleans up as after Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # Schedulers repeat it, which would cut the cleaning short.
        raise Stopped(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores one.
            signal.signal(number, stop)


def wants_json() -> bool:
    return "--json" in takewhile("--".__ne__, sys.argv[1:])


@contextmanager
def error_boundary() -> Iterator[None]:
    """Also decorates each command, since Typer would turn some of these into exit code 1."""
    try:
        yield
    except MsprofError as error:
        kind = next((name for own, name in _KINDS.items() if isinstance(error, own)), "internal")
        _exit(ExitCode.USAGE if kind == "usage" else ExitCode.NOTHING_DONE, kind, str(error))
    except KeyboardInterrupt as error:
        number = error.number if isinstance(error, Stopped) else signal.SIGINT
        _exit(128 + number, "interrupted", "interrupted")
    except Exception as error:
        if os.environ.get(_DEBUG_VARIABLE):
            traceback.print_exc()
        hint = f"set {_DEBUG_VARIABLE}=1 for a traceback"
        _exit(ExitCode.NOTHING_DONE, "internal", f"unexpected {type(error).__name__}: {error} ({hint})")


def silence_logs() -> None:
    """Dask logs tracebacks for what then becomes an error message here."""
    if not os.environ.get(_DEBUG_VARIABLE):
        import logging

        logging.disable()


def _exit(code: int, kind: str, message: str) -> NoReturn:
    report([f"error: {printable(message)}"], sys.stderr)
    if wants_json():
        report([json.dumps({"error": {"kind": kind, "message": message}}, indent=2)], sys.stdout)
    sys.exit(code)

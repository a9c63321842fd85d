"""Standard output and standard error, which may be closed, full, or unable to show a name."""

import io
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from .._base.wording import cause
from ..errors import OutputError


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def report(lines: Iterable[str], stream: TextIO) -> None:
    """Print what has happened. If nobody can be told, the exit code must still say it."""
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except OSError:
        # Otherwise the interpreter fails again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def emit(pieces: Iterable[str]) -> None:
    """Print a result. Unlike a message, it must arrive, unless its reader has seen enough."""
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise OutputError(f"standard output: {cause(error)}") from error

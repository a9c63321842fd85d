"""The `msprof-analyze` command: a module for each subcommand, inside one error boundary."""

import gc
import io
import os
import sys

from .boundary import error_boundary


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Nothing here multiplies matrices, and starting a BLAS thread for each core delays NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports create many objects and no garbage; collecting less often saves a tenth of a short run.
    gc.set_threshold(200_000)
    try:
        with error_boundary():
            from .app import app

            app()
    finally:
        gc.freeze()  # Spares the interpreter a last collection at exit.

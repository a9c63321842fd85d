"""The `msprof-analyze` command: a module for each subcommand, inside one error boundary."""

import gc
import os

from .boundary import error_boundary, stop_on_signals
from .streams import prepare_streams

__all__ = ["main"]


def main() -> None:
    prepare_streams()
    # Nothing here multiplies matrices, and starting a BLAS thread for each core delays NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator returns each batch to the kernel, which then has to zero the pages again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports create many objects and no garbage; collecting less often saves a tenth of a short run.
    gc.set_threshold(200_000)
    try:
        with error_boundary():
            stop_on_signals()
            from .app import run

            run()
    finally:
        gc.freeze()  # Spares the interpreter a last collection at exit.

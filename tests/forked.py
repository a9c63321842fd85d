"""The command in a process of its own, forked from one that has done the imports. That spares it a second."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_LAYERS = ("_cli.app", "_export", "_diff", "_convert", "_api.query", "_storage.sql")
_SERVER.set_forkserver_preload([__name__, "pytest", *(f"msprof_analysis.{name}" for name in _LAYERS)])


def run(arguments, cwd=None, timeout=120):
    """Like `subprocess.run` with captured text."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _SERVER.Process(target=_command, args=(arguments, cwd, dict(os.environ), outputs))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(own.read_text() for own in outputs))


def _command(arguments, cwd, environment, outputs):
    from msprof_analysis._cli import main

    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["msprof-analyze", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # They remove temporary inventories, and a fork would skip them.

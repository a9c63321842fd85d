"""The command in a process of its own, forked from one that has done the imports. That spares it a second."""

import atexit
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_LAYERS = ("_cli.app", "_export", "_diff", "_convert", "_api.query", "_storage.sql")
_SERVER.set_forkserver_preload([__name__, "pytest", *(f"msprof_analysis.{name}" for name in _LAYERS)])


def run(arguments, cwd=None, prepare=None, timeout=120):
    """Like `subprocess.run` with captured text. `prepare` is called in the process first."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _SERVER.Process(target=_command, args=(arguments, cwd, prepare, dict(os.environ), outputs))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(own.read_text() for own in outputs))


def run_until_signal(number, moment, *arguments):
    """The command gets the signal as it is about to change the file system for the `moment`-th time."""
    return run([*map(str, arguments)], prepare=partial(_signal_at, number, moment))


def _signal_at(number, moment):
    changes, sys.dont_write_bytecode = itertools.count(), True
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        writes = writes or event in ("os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir")
        if writes and next(changes) == moment:
            os.kill(os.getpid(), number)

    sys.addaudithook(hook)


def _command(arguments, cwd, prepare, environment, outputs):
    from msprof_analysis._cli import main

    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["msprof-analyze", *arguments]
    if prepare:
        prepare()
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # They remove temporary inventories, and a fork would skip them.

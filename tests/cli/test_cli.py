import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from ..support import COMMAND, TASK_DB, run, snapshot

pytestmark = pytest.mark.slow


def test_a_log_gets_the_closing_table_and_no_bar(capture, out):
    result = run("export", capture, "-o", out, "--tables", "tasks", "--strict")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        f"Wrote {out}: 1 profile, 2 devices, Ascend 910B",
        "table  rows  dropped  notes",
        "tasks   282        4  dropped 2 before_collection_start, 2 no_device_record",
    ]


def test_a_terminal_gets_a_progress_bar(capture, out):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [*COMMAND, "export", capture, "-o", out]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"Exporting" in shown
    assert b"100%" in shown


@pytest.mark.parametrize(
    ("cwd", "source", "expected"),
    [
        (".", "input/PROF_sample/", "PROF_sample.inventory"),
        ("input/PROF_sample", ".", "input/PROF_sample.inventory"),
        ("input/PROF_sample/host", "../..", "input.inventory"),
    ],
)
def test_the_default_output_is_never_inside_the_input(capture, tmp_path, cwd, source, expected):
    before = snapshot(capture)
    assert run("export", source, cwd=tmp_path / cwd).returncode == 0
    assert (tmp_path / expected / "manifest.json").exists()
    assert snapshot(capture) == before


def test_a_warning_fails_only_with_strict(capture, out):
    (capture / "host/end_info").unlink()
    assert run("export", capture, "-o", out).returncode == 0
    result = run("export", capture, "-o", out, "--strict")
    assert result.returncode == 4
    assert result.stderr.startswith(f"warning: {capture}/host/end_info: missing")


def test_a_failed_device_is_partial(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    result = run("export", capture, "-o", out)
    assert result.returncode == 4
    [message] = result.stderr.splitlines()
    assert message.startswith(f"error: {capture}/device_1/{TASK_DB}: not a SQLite database")
    assert "INCOMPLETE" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tables", "taks"], "the tables are: tasks"),
        (["--tables", ","], "no table is named"),
        (["--jobs", "0"], "at least 1"),
        (["--source", "tape"], "the sources are"),
        (["--nope"], "--nope"),
        (["-o", ""], "empty"),
    ],
)
def test_wrong_usage(capture, out, options, message):
    result = run("export", capture, "-o", out, *options)
    assert result.returncode == 2
    assert message in result.stderr
    assert not out.exists()


def test_text_from_the_input_cannot_drive_the_terminal(capture, out):
    (capture / "host/end_info").unlink()
    result = run("export", capture.rename(capture.with_name("\x1b[2J[red]\n")), "-o", out)
    assert "\\x1b[2J[red]\\n" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_crash_is_not_exit_code_1():
    script = "from msprof_analysis import _api, _cli; _api.export = lambda *a, **k: 1 / 0; _cli.main()"
    result = subprocess.run([sys.executable, "-c", script, "export", "x"], capture_output=True, text=True)
    assert result.returncode == 3
    assert result.stderr.startswith("error: unexpected ZeroDivisionError")


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "| true", ">/dev/full 2>&1"])
def test_an_unusable_log_does_not_change_the_exit_code(capture, out, redirection):
    (capture / "host/end_info").unlink()
    command = shlex.join([*COMMAND, "export", str(capture), "-o", str(out)])
    assert subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} {redirection}"]).returncode == 0
    assert (out / "manifest.json").exists()


def test_version_and_help():
    assert run("--version").stdout == f"msprof-analysis {version('msprof-analysis')}\n"
    assert "export" in run("--help").stdout
    assert "Exit codes" in run("export", "--help").stdout

"""What the commands must not destroy, reveal or leave behind, and how they speak to scripts."""

import json
import os
import signal
import subprocess
import time

import pytest

import msprof_analysis as ma
from msprof_analysis._regression import baseline_file, settings
from msprof_analysis.errors import UsageError

from ..inventories import inventory_of, kernel
from ..support import COMMAND, ROOT, TASK_DB, copy_writable, edit_json, run

pytestmark = pytest.mark.slow

ENDLESS = "SELECT sum(a.range * b.range) FROM range(1000000) a, range(1000000) b"


@pytest.fixture
def inventory(out):
    return inventory_of(out, ops=[kernel(0, 1000), kernel(2000, 2500, "x`|y")]).path


OUTPUTS = {
    "markdown": lambda path, to: ["compare", path, path, "--markdown", to],
    "junit": lambda path, to: ["compare", path, path, "--junit", to],
    "baseline": lambda path, to: ["baseline", path, "-o", to],
    "report": lambda path, to: ["report", path, "-o", to],
}
USERS_FILES = [
    ("markdown", "# Notes\n\n{ours}"),
    ("markdown", "{ours}\nWhat I tried next.\n"),
    ("markdown", "### Kernel performance\n\n- `mine`\n"),
    ("junit", '<testsuites><testsuite name="mine"/><testsuite name="msprof-analyze compare" /></testsuites>'),
    ("baseline", "#!/bin/sh\nmsprof-analysis baseline PROF -o baseline.json\n"),
    ("baseline", '{{"command": "msprof-analysis baseline"}}'),
    ("report", '<!doctype html><p>Look for <meta name="generator" content="msprof-analysis report">'),
]


@pytest.mark.parametrize(("kind", "content"), USERS_FILES)
def test_a_file_that_only_quotes_ours_is_not_replaced(inventory, tmp_path, kind, content):
    command = OUTPUTS[kind](inventory, file := tmp_path / "file")
    assert [run(*command).returncode for _ in range(2)] == [0, 0]
    file.write_text(mine := content.format(ours=file.read_text()))
    assert (run(*command).returncode, file.read_text()) == (3, mine)


def test_nothing_that_people_share_tells_where_the_input_lies(capture, tmp_path):
    (home := tmp_path / "alice").mkdir()
    copy_writable(capture, home / "job/PROF_a")
    (home / "job/PROF_empty").mkdir()
    (home / "job/PROF_a/device_1" / TASK_DB).write_text("junk")
    (home / "job/PROF_a/host/end_info").unlink()
    (home / "junk.db").write_text("junk")
    commands = [
        ["export", "job"],
        ["report", "job", "-o", "out/report.html"],
        ["baseline", capture, "-o", "out/baseline.json"],
        ["compare", "job", home / "job.inventory", "--markdown", "out/a.md", "--junit", "out/a.xml"],
        ["compare", "job", "junk.db", "--markdown", "out/b.md"],
        ["compare", home / "junk.db", "job", "--junit", "out/b.xml"],
        *(["convert", "job", "--to", to, "-o", f"out/{to}"] for to in ("csv", "db", "trace")),
    ]
    assert [run(*command, cwd=home).returncode for command in commands] == [4, 4, 0, 3, 3, 3, 4, 4, 4]
    (home / "out/summary.json").write_text(run("summary", "job", "--json", cwd=home).stdout)
    shared = [path for folder in ("out", "job.inventory") for path in (home / folder).rglob("*.*")]
    assert [path.name for path in shared if tmp_path.name.encode() in path.read_bytes()] == []
    assert "host/end_info" in (home / "out/report.html").read_text()
    assert "junk.db: not a SQLite database" in (home / "out/b.md").read_text()


def test_a_report_of_an_earlier_inventory_does_not_either(out, tmp_path):
    copy_writable(ROOT / "fixtures/inventories/format-1", out)
    sentence = "/home/alice/in/host/x: missing; create it with: msprof --output=/home/alice/in"
    edit_json(out / "manifest.json", input="/home/alice/in", warnings=[sentence])
    page = ma.report(out, tmp_path / "report.html").read_text()
    assert "host/x: missing; create it with: msprof --output=in" in page
    assert "/home/alice" not in page


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_long_query_and_leaves_nothing(capture, tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [*COMMAND, "query", capture, ENDLESS],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        try:
            while not any(scratch.glob("*/0/0.parquet")) and process.poll() is None:
                time.sleep(0.05)
            time.sleep(1)
            process.send_signal(number)
            assert (process.communicate(timeout=60)[1], process.returncode) == (
                "error: interrupted\n",
                128 + number,
            )
        finally:
            process.kill()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "code", "kind", "words"),
    [
        (["export", "absent"], 3, "input", "absent"),
        (["export", ".", "--tables", "x"], 2, "usage", "unknown table"),
        (["summary", "absent"], 3, "input", "absent"),
        (["summary", "out.inventory", "--rank", "7"], 2, "usage", "no rank 7"),
        (["summary"], 2, "usage", "PATH"),
        (["summary", "out.inventory", "--ranks"], 2, "usage", "--ranks"),
        (["compare", "out.inventory", "out.inventory", "--junit", "."], 3, "output", "not a regular file"),
    ],
)
def test_under_json_an_error_is_json(inventory, arguments, code, kind, words):
    result = run(*arguments, "--json", cwd=inventory.parent)
    error = json.loads(result.stdout)["error"]
    assert (result.returncode, error["kind"], words in error["message"]) == (code, kind, True)


def test_export_speaks_json(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    result = run("export", capture, "-o", out, "--json")
    data = json.loads(result.stdout)
    assert (result.returncode, data["complete"], data["inventory"]) == (4, False, str(out))
    assert data["tables"]["tasks"] == 141
    assert [(own["kind"], own["file"]) for own in data["problems"]] == [("failed", f"device_1/{TASK_DB}")]


def test_a_selection_past_the_limit_is_refused(inventory):
    ranges = ",".join(f"{n}000000-{n}999999" for n in range(1, 900))
    result = run("summary", inventory, "--rank", ranges)
    assert (result.returncode, "limit of 1,048,576 numbers" in result.stderr) == (2, True)
    with pytest.raises(UsageError, match="at most 1,048,576"):
        ma.open(inventory).select(steps=range(10**15))


def test_files_past_their_limits_are_refused(inventory, tmp_path):
    for name, limit in (
        ("b.json", baseline_file.MAX_BASELINE_BYTES),
        ("s.toml", settings.MAX_SETTINGS_BYTES),
    ):
        with (tmp_path / name).open("wb") as file:
            file.truncate(limit + 1)
    assert "b.json: larger than the limit of 128 MiB" in repr(ma.compare(tmp_path / "b.json", inventory))
    with pytest.raises(UsageError, match=r"s\.toml: larger than the limit of 1 MiB"):
        ma.compare(inventory, inventory, config=tmp_path / "s.toml")

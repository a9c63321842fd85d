"""Every command gives the same from several processes as from one, and survives their death."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress

import pandas as pd
import psutil
import pytest

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.generate import write_capture
from fixtures.samples import capture_path
from fixtures.spec import Spec
from msprof_analysis._advice import job as advice_job
from msprof_analysis._cli.progress import TimeLeft
from msprof_analysis._workers import processes, working
from msprof_analysis.errors import CaptureWarning, UsageError

from ..support import COMMAND, ROOT, content, export, run, snapshot, sql
from .test_cluster import FATAL_FILE, cluster_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    return ma.export(write_job(folder / "job", Job(ranks=3, tasks=200)), folder / "inventory", jobs=1)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    for seed, name in enumerate("abc"):
        write_capture(folder / "suite" / name / "PROF_1", Spec(seed=seed, tasks=200))
    return ma.export(folder / "suite", folder / "inventory", jobs=1)


@pytest.fixture(scope="module")
def expected(ranks, tmp_path_factory):
    return content(ma.export(ranks, tmp_path_factory.mktemp("expected") / "inventory", jobs=1))


@pytest.fixture
def sent(eager, monkeypatch):
    """The tasks that went to other processes."""
    tasks, send = [], processes.Processes.run
    monkeypatch.setattr(
        processes.Processes, "run", lambda own, *rest: tasks.extend(rest[0]) or send(own, *rest)
    )
    return tasks


def fatal(tmp_path, file, once):
    """The environment in which a worker process is killed as it opens the file."""
    (folder := tmp_path / "site").mkdir()
    code = FATAL_FILE.format(file=file, mark=tmp_path / "killed", once=once)
    (folder / "sitecustomize.py").write_text(f"import sys\nif '-c' in sys.argv: exec({code!r})")
    return os.environ | {"PYTHONPATH": str(folder)}


def converted(inventory, form, target, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CaptureWarning)
        ma.convert(inventory, form, target, **options)
    files = snapshot(target) if target.is_dir() else {"": gzip.decompress(target.read_bytes())}
    return {re.sub(r"\d{14}", "", name): own for name, own in files.items()}, [str(w.message) for w in caught]


def sides_of(inventory):
    return [inventory] if len(inventory.runs) > 1 else [inventory, inventory.select(steps=1)]


ANALYSES = {
    "summary": lambda own, _, **where: ma.summary(own, **where).to_dict(),
    "advise": lambda own, _, **where: ma.advise(own, **where).to_dict(),
    "report": lambda own, path, **where: ma.report(own, path, **where).read_bytes(),
    "baseline": lambda own, path, **where: ma.baseline(own, path, **where).read_bytes(),
    "compare": lambda own, _, **where: ma.compare(own, own, **where).to_dict(),
    "diff": lambda own, _, **where: ma.diff(*sides_of(own), **where).to_dict(),
    "csv": lambda own, path, **where: converted(own, "csv", path, **where),
    "db": lambda own, path, **where: converted(own, "db", path, **where),
    "torch": lambda own, path, **where: converted(own, "torch", path, **where),
    "trace": lambda own, path, **where: converted(own, "trace", path.with_suffix(".json.gz"), **where),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_the_result_is_that_of_one_process(name, inventory, tmp_path, sent, monkeypatch):
    monkeypatch.setattr(advice_job, "fits_in_memory", lambda _: False)
    alone = ANALYSES[name](inventory, tmp_path / "alone", jobs=1)
    assert not sent
    assert ANALYSES[name](inventory, tmp_path / "spread", jobs=2) == alone
    assert len(sent) >= 3
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["summary", "advise", "report", "compare", "diff"])
def test_the_runs_of_a_suite_go_side_by_side(name, suite, tmp_path, sent):
    alone = ANALYSES[name](suite, tmp_path / "alone", jobs=1)
    assert ANALYSES[name](suite, tmp_path / "spread", jobs=2) == alone
    assert {"run a", "run a and run a"} & {task.name for task in sent}


def test_the_losses_of_other_tables_are_looked_for_side_by_side(tmp_path, sent):
    job = write_job(tmp_path / "job", Job(ranks=2, tasks=100))
    (job / "rank_0001/host/sqlite/ge_info.db").unlink()
    alone, spread = (export(job, tmp_path / str(jobs), jobs=jobs, tables=["markers"]) for jobs in (1, 2))
    assert "ops have no descriptions" in spread.warnings[0]
    assert content(spread) == content(alone)
    assert len(sent) == 4  # For each rank, its table and its checks.


def test_the_environment_limits_what_has_no_option(inventory, sent, monkeypatch):
    monkeypatch.setenv("MSPROF_ANALYSIS_JOBS", "1")
    assert len(ma.analysis.time_by_device(inventory)) == 3
    assert not sent
    monkeypatch.setenv("MSPROF_ANALYSIS_JOBS", "many")
    with pytest.raises(UsageError, match="MSPROF_ANALYSIS_JOBS must be at least 1"):
        ma.analysis.time_by_device(inventory)


def test_the_results_on_dask_are_the_local_ones(inventory, tmp_path, monkeypatch):
    monkeypatch.setattr(advice_job, "fits_in_memory", lambda _: False)
    preload = FATAL_FILE.format(
        file="/info.json.1", mark=tmp_path / "killed", once=True
    )  # In the first conversion.
    with cluster_of(2, tmp_path, preload) as (address, workers):
        for name, analyse in ANALYSES.items():
            local = analyse(inventory, tmp_path / f"{name}-local", jobs=1)
            assert analyse(inventory, tmp_path / f"{name}-dask", scheduler=address) == local, name
        assert sorted(str(own.poll()) for own in workers) == ["-9", "None"]
        capture = inventory.path.parent / "job"
        assert run("summary", capture, "--scheduler", address).stdout == run("summary", capture).stdout != ""


def test_an_analysis_is_refused_by_workers_that_cannot_see_the_inventory(inventory, tmp_path):
    blind = (
        f"import os\nos.access = lambda p, mode, real=os.access: p != '{inventory.path}' and real(p, mode)"
    )
    with cluster_of(1, tmp_path, blind) as (address, _):
        result = run("summary", inventory.path, "--scheduler", address)
    assert (result.returncode, result.stdout) == (3, "")
    assert f"cannot read {inventory.path}" in result.stderr


def test_the_tables_of_a_notebook_are_the_same(inventory, sent):
    with working(1):
        alone = ma.analysis.kernel_stats(inventory)
    with working(2):
        pd.testing.assert_frame_equal(ma.analysis.kernel_stats(inventory), alone)
    assert len(sent) == 3


def test_the_ranks_of_a_trace_share_no_id(inventory, tmp_path):
    events = json.loads(ma.convert(inventory, "trace", tmp_path / "trace.json").read_text())
    pids = [own["pid"] for own in events if own["name"] == "process_name"]
    arrows = [own["id"] for own in events if own["ph"] == "s"]
    assert len(set(pids)) == len(pids) > 6
    assert len(set(arrows)) == len(arrows) > 300


def test_many_small_inputs_are_exported_side_by_side(tmp_path, sent):
    inputs = [shutil.copytree(capture_path("synthetic-910b-training"), tmp_path / name) for name in "abc"]
    (broken := tmp_path / "broken").mkdir()
    (broken / "notes.txt").write_text("no capture")
    with pytest.warns(CaptureWarning, match="broken: no profile found"):
        alone, spread = (ma.diff(*inputs, broken, jobs=jobs).to_dict() for jobs in (1, 2))
    assert spread == alone
    assert [task.name for task in sent[:4]] == ["a", "b", "c", "broken"]


def test_a_failed_table_is_named_as_in_one_process(tmp_path, sent):
    job = write_job(tmp_path / "job", Job(ranks=2, tasks=100))
    sql(job / "rank_0001/host/sqlite/api_event.db", "DROP TABLE ApiData; CREATE TABLE other (a)")
    alone, spread = (export(job, tmp_path / str(jobs), jobs=jobs) for jobs in (1, 2))
    assert not spread.complete
    assert content(spread) == content(alone)
    assert len(sent) == 2


def test_an_export_survives_a_killed_worker(ranks, expected, tmp_path, out):
    result = run(
        "export", ranks, "-o", out, "-j", 2, env=fatal(tmp_path, "0005/host/sqlite/api_event.db", True)
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "killed").exists()
    assert content(out) == expected


def test_a_unit_that_kills_every_worker_costs_only_its_table(ranks, expected, tmp_path, out):
    result = run(
        "export", ranks, "-o", out, "-j", 2, env=fatal(tmp_path, "0005/host/sqlite/msproftx.db", False)
    )
    assert result.returncode == 4
    [failure] = ma.open(out).manifest["failures"]
    assert failure["table"] == "markers"
    assert (
        "rank_0005/host/sqlite/msproftx.db: each worker process that took it was killed" in failure["message"]
    )
    assert len(content(out)) == len(expected) - 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_export_leaves_no_process_and_resumes(number, ranks, expected, tmp_path, out):
    (scratch := tmp_path / "scratch").mkdir()
    command = psutil.Popen(
        [*COMMAND, "export", ranks, "-o", out, "-j", "2"],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
    )
    while command.poll() is None and not list(tmp_path.glob(".*/units/journal.jsonl")):
        time.sleep(0.005)
    children = command.children()
    (os.killpg if number == signal.SIGINT else os.kill)(command.pid, number)  # Ctrl-C reaches them all.
    assert command.communicate()[1] == (b"" if number == signal.SIGKILL else b"error: interrupted\n")
    assert len(children) == 2
    deadline = time.monotonic() + 60
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)
    assert not list(scratch.iterdir())
    assert ma.export(ranks, out, jobs=1).manifest["changes"]["kept"]
    assert content(out) == expected


SCRIPT = """
import multiprocessing, os, sys
import msprof_analysis as ma

def work():
    started = []
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
    ma.export(*sys.argv[1:], jobs=2)
    print(len(started), flush=True)

print("begun", flush=True)
{}
"""
IN_A_DAEMON = (
    'own = multiprocessing.get_context("fork").Process(target=work, daemon=True); own.start(); own.join()'
)


@pytest.mark.parametrize("start", ["work()", IN_A_DAEMON], ids=["without a main guard", "in a daemon"])
def test_processes_are_started_from_anywhere(start, ranks, expected, tmp_path, out):
    (tmp_path / "numpy.py").write_text("raise SystemExit")  # In the working directory.
    (folder := tmp_path / "scripts").mkdir()
    (script := folder / "script.py").write_text(SCRIPT.format(start))
    command = [sys.executable, script, ranks, out]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=120, cwd=tmp_path, env=environment
    )
    assert (result.stdout, result.stderr) == ("begun\n2\n", "")
    assert content(out) == expected


@pytest.mark.parametrize("command", ["summary", "advise", "report", "baseline", "convert", "compare", "diff"])
def test_a_wrong_number_of_jobs_is_refused(command, tmp_path):
    more = {
        "compare": ["b"],
        "diff": ["b"],
        "convert": ["--to", "csv", "-o", "o"],
        "summary": [],
        "advise": [],
    }
    result = run(command, "a", *more.get(command, ["-o", "o"]), "-j", 0, cwd=tmp_path)
    assert result.returncode == 2
    assert "jobs must be at least 1" in result.stderr


def test_the_time_left_follows_the_mean_speed_since_the_first_report():
    estimate = TimeLeft()
    assert [estimate.at(*own) for own in [(100, 0.1), (100.1, 0.11), (160, 0.2), (400, 0.2), (500, 1)]] == [
        "",
        "",
        "0:08:00 left",
        "0:40:00 left",
        "0:00:00 left",
    ]

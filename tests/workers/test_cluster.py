"""Export on a real Dask scheduler and worker processes, which the tests start on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis._workers import cluster as product
from msprof_analysis.errors import ClusterError

from ..support import ROOT, TASK_DB, content, export, run

pytestmark = pytest.mark.slow

# Kills its worker as that opens a certain file: once, or every time.
FATAL_FILE = """
import os, signal, sys

def hook(event, arguments):
    if event == "open" and "{file}" in str(arguments[0]) and not os.path.exists("{mark}"):
        if {once}:
            os.mkdir("{mark}")
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(hook)
"""


@contextmanager
def cluster_of(workers, tmp_path, preload="", retries=3, **environment):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"allowed_failures": retries},
    }
    with LocalCluster(n_workers=0, silence_logs=50, **options) as scheduler:
        address = scheduler.scheduler_address
        (script := tmp_path / "preload.py").write_text(preload)
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--preload", script]
        command += ["--local-directory", tmp_path / "scratch"]
        processes = [
            subprocess.Popen(command, stderr=subprocess.DEVNULL, **environment) for _ in range(workers)
        ]
        try:
            with Client(address, set_as_default=False) as client:
                if workers:
                    client.wait_for_workers(workers, 120)
            yield address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


@pytest.fixture
def job(tmp_path):
    """Ranks from the parser's databases, from raw files and from a CSV."""
    job = tmp_path / "job"
    for rank in range(4):
        write_capture(job / f"PROF_{rank}", Spec(seed=rank, rank=rank, tasks=60, raw=rank == 3))
    # Its sqlite/ is passed over, and still gives the tables that raw files do not.
    (write_capture(job / "PROF_4", Spec(seed=4, rank=4, tasks=60, raw=True)) / "device_0" / TASK_DB).unlink()
    for parsed in job.glob("PROF_3/*/sqlite"):
        shutil.rmtree(parsed)
    (job / "loose").mkdir()
    (job / "loose/kernel_details.csv").write_text(
        "Step Id,Name,Start Time(us),Duration(us)\n1,a,1700000000000000.125,1\n"
    )
    return job


def test_the_inventory_equals_the_local_one_although_a_worker_is_killed(job, tmp_path, out):
    (job / "PROF_1/device_0/sqlite/metric_summary.db").write_text("junk")
    preload = FATAL_FILE.format(file="PROF_2/host/sqlite/api_event.db", mark=tmp_path / "killed", once=True)
    with cluster_of(2, tmp_path, preload) as (address, processes):
        result = run("export", "job", "-o", out.name, "--scheduler", address, cwd=tmp_path)
        assert sorted(str(process.poll()) for process in processes) == ["-9", "None"]
        assert result.returncode == 4
        assert "PROF_1/device_0/sqlite/metric_summary.db" in result.stderr
        assert content(out) == content(export(job, tmp_path / "local"))
        assert "rank 0" in export(job, out, scheduler=address).manifest["changes"]["kept"]


def test_a_unit_that_kills_its_workers_is_named_and_the_rest_completes(job, tmp_path, out):
    preload = FATAL_FILE.format(file="PROF_0/host/sqlite/msproftx.db", mark=tmp_path / "never", once=False)
    with cluster_of(3, tmp_path, preload, retries=0) as (address, _):
        inventory = export(job, out, scheduler=address, tables=["tasks", "markers"])
    [failure] = inventory.manifest["failures"]
    assert failure["table"] == "markers"
    assert "each worker that took it died" in failure["message"]
    assert inventory.tables["tasks"] == export(job, tmp_path / "local").tables["tasks"]


def test_workers_of_another_version_or_without_the_files_are_refused_at_the_start(job, tmp_path, out):
    other = shutil.copytree(ROOT / "msprof_analysis", tmp_path / "other/msprof_analysis")
    (other / "_base/version.py").write_text('__version__ = "9.9"')
    blind = f"import os\nos.access = lambda path, mode, real=os.access: path != '{job}' and real(path, mode)"
    environment = os.environ | {"PYTHONPATH": str(other.parent)}
    with cluster_of(1, tmp_path, blind, cwd=other.parent, env=environment) as (address, _):
        result = run("export", job, "-o", out, "--scheduler", address)
    assert result.returncode == 3
    assert f"cannot read {job}" in result.stderr
    assert "has msprof-analysis 9.9+" in result.stderr
    assert not list(tmp_path.glob(f"*{out.name}*"))


def test_a_scheduler_without_workers(job, tmp_path, out, monkeypatch):
    monkeypatch.setattr(product, "FIRST_WORKER_SECONDS", 0.2)
    with cluster_of(0, tmp_path) as (address, _), pytest.raises(ClusterError, match="no worker"):
        ma.export(job, out, scheduler=address)


def test_when_every_worker_is_gone_the_export_ends_and_can_be_resumed(job, tmp_path, out, monkeypatch):
    monkeypatch.setattr(product, "NO_WORKER_SECONDS", 0)
    with cluster_of(1, tmp_path) as (address, [worker]), pytest.raises(ClusterError, match="to resume"):
        ma.export(job, out, scheduler=address, progress=lambda share: share > 0.5 and worker.kill())
    assert list(tmp_path.glob(f".{out.name}.building/units/*.parquet"))
    assert content(export(job, out)) == content(export(job, tmp_path / "local"))


def test_an_address_at_which_nothing_answers(job, out, monkeypatch):
    monkeypatch.setattr(product, "CONNECT_SECONDS", 0.5)
    with socket.socket() as own:  # Bound, so that nothing else can be there, but not listening.
        own.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="no Dask scheduler answers"):
            ma.export(job, out, scheduler=f"tcp://127.0.0.1:{own.getsockname()[1]}")


# Pauses its worker, as Dask does for memory, once that has made a file.
PAUSING = """
import sys
from distributed.core import Status

def dask_setup(worker):
    def hook(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith(".parquet"):
            worker.memory_manager.memory_pause_fraction = 1e-9
            worker.loop.add_callback(setattr, worker, "status", Status.paused)

    sys.addaudithook(hook)
"""


def test_when_every_worker_is_paused_the_export_ends(job, tmp_path, out, monkeypatch):
    monkeypatch.setattr(product, "PAUSED_SECONDS", 0)
    with cluster_of(1, tmp_path, PAUSING) as (address, _), pytest.raises(ClusterError, match="paused every"):
        ma.export(job, out, scheduler=address)
    assert list(tmp_path.glob(f".{out.name}.building/units/*.parquet"))

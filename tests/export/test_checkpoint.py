"""Exporting again does only what has changed, and gives what a first export would."""

import os
import random
import shutil
import signal

import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis._export import fingerprints
from msprof_analysis.errors import InputError, OutputError, UsageError

from ..forked import run_until_signal
from ..support import ROOT, TASK_DB, content, edit_json, export, rows, run, sql

pytestmark = pytest.mark.slow


def add_rank(job, rank, **spec):
    return write_capture(job / f"PROF_{rank}", Spec(seed=rank, rank=rank, tasks=30, **spec))


@pytest.fixture
def job(tmp_path):
    for rank in range(3):
        add_rank(tmp_path / "job", rank)
    return tmp_path / "job"


def inodes(inventory):
    return {str(path.relative_to(inventory.path)): path.stat().st_ino for path in inventory.path.glob("*/*")}


def again(job, out, **options):
    """The changes of another export, which must equal a fresh one, and the files that it wrote."""
    shutil.copytree(out, out.with_name("held"), copy_function=os.link)  # So that no inode is used again.
    before = inodes(ma.open(out))
    inventory = export(job, out, **options)
    assert content(inventory) == content(export(job, out.with_name("fresh"), **options))
    for name in ("held", "fresh"):
        shutil.rmtree(out.with_name(name))
    changes = {kind: labels for kind, labels in inventory.manifest["changes"].items() if labels}
    return changes, {name for name, inode in inodes(inventory).items() if before.get(name) != inode}


def test_ranks_are_kept_added_redone_and_dropped(job, out):
    (job / "PROF_0/host/end_info").unlink()
    assert export(job, out).warnings
    assert again(job, out) == ({"kept": ["rank 0", "rank 1", "rank 2"]}, set())
    shutil.rmtree(job / "PROF_2")
    add_rank(job, 7)
    sql(job / "PROF_1/device_0" / TASK_DB, "UPDATE AscendTask SET duration = duration + 1")
    changes, written = again(job, out, force=True)
    assert changes == {"kept": ["rank 0"], "added": ["rank 7"], "redone": ["rank 1"], "dropped": ["rank 2"]}
    assert sum(name.startswith("tasks/") for name in written) == 2
    assert sum(name.startswith("api_calls/") for name in written) == 1
    shutil.rmtree(job / "PROF_7")
    assert "kept ranks 0-1; dropped rank 7" in run("export", job, "-o", out, "--force").stdout


def test_a_change_that_keeps_size_and_time_is_seen(job, out):
    export(job, out)
    path = job / "PROF_1/device_0" / TASK_DB
    before = path.stat()
    sql(path, "UPDATE AscendTask SET duration = duration + 1")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert again(job, out)[0]["redone"] == ["rank 1"]


def test_other_options_labels_and_versions_are_seen(job, out, monkeypatch):
    export(job, out, tables=["tasks"])
    assert {name.split("/")[0] for name in again(job, out, tables=["tasks", "ops"])[1]} == {"ops"}
    edit_json(job / "PROF_2/device_0/info.json.0", rank_id=9)
    assert again(job, out, tables=["tasks"], force=True)[0]["redone"] == ["rank 9"]
    monkeypatch.setattr(fingerprints, "code_version", lambda *_: "another")
    assert len(again(job, out, tables=["tasks"])[1]) == 3


def test_a_new_rank_with_other_counters_widens_the_kept_ones(job, out):
    export(job, out)
    sql(add_rank(job, 3) / "device_0/sqlite/metric_summary.db", "ALTER TABLE MetricSummary ADD aic_cube_fops")
    assert sum(name.startswith("pmu/") for name in again(job, out)[1]) == 4


def test_a_failed_unit_is_tried_again(job, out):
    path = job / "PROF_1/device_0" / TASK_DB
    whole = path.read_bytes()
    path.write_bytes(whole[:5000])
    assert not export(job, out).complete
    assert again(job, out)[0]["redone"] == ["rank 1"]
    path.write_bytes(whole)
    again(job, out)
    assert ma.open(out).complete


def flip_a_bit(path):
    before, data = path.stat(), bytearray(path.read_bytes())
    data[40] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("spoil", [os.unlink, flip_a_bit])
def test_a_file_that_was_spoiled_in_the_inventory_is_made_again(job, out, spoil):
    export(job, out)
    spoil(path := next(out.glob("ops/*")))
    assert again(job, out)[1] == {f"ops/{path.name}"}


def test_a_file_system_without_hard_links(job, out, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    first = content(export(job, out))
    assert content(inventory := export(job, out)) == first
    assert len(inventory.manifest["changes"]["kept"]) == 3


def test_an_inventory_of_the_first_release_is_replaced(job, out):
    shutil.copytree(ROOT / "fixtures/inventories/format-1", out)
    assert "kept" not in again(job, out, force=True)[0]


@pytest.mark.parametrize("seed", range(2))
def test_an_export_that_is_killed_again_and_again_resumes(job, out, tmp_path, seed):
    add_rank(job, 3, raw=True).joinpath("device_0", TASK_DB).write_text("junk")
    chance, kills = random.Random(seed), 0
    while True:
        moment = chance.randrange(20, 30 + 25 * kills)
        if (code := run_until_signal(signal.SIGKILL, moment, "export", job, "-o", out).returncode) == 0:
            break
        assert code == -signal.SIGKILL
        kills += 1
    assert kills >= 2
    assert content(out) == content(export(job, tmp_path / "uninterrupted"))
    assert "rank 0" in ma.open(out).manifest["changes"]["kept"]
    assert not list(tmp_path.glob(".*"))


def test_a_capture_that_grows_during_the_export_is_flagged_and_redone(job, out):
    late = iter([lambda: (job / "PROF_2/device_0/sqlite/late.db").touch()])
    inventory = export(job, out, jobs=1, progress=lambda _: next(late, int)())
    assert inventory.warnings == [
        "PROF_2: changed during the export, so it is still being written; export it again"
    ]
    assert again(job, out)[0]["redone"] == ["rank 2"]


def test_the_phases_are_timed(job, out):
    assert export(job, out).manifest["phase_seconds"].keys() == {"plan", "work", "assemble"}


def test_ranks_can_be_selected(job, out):
    result = run("export", job, "-o", out, "--rank", "0,2-3")
    assert (result.returncode, result.stderr) == (0, "warning: rank 3: selected, but not found\n")
    assert set(rows(out, "api_calls", "rank")) == {(0,), (2,)}
    assert ma.open(out).manifest["selected_ranks"] == [0, 2, 3]
    with pytest.raises(UsageError, match="the ranks are: 0-2; the devices are: 0"):
        export(job, out, ranks=[5])
    assert run("export", job, "-o", out, "--rank", "one").returncode == 2


def test_a_device_can_be_selected_in_a_capture_and_in_an_export(capture, out, tmp_path):
    csv = tmp_path / "op_summary.csv"
    lines = "".join(f"{device},Add,1700000000000000.125,1\n" for device in (0, 1))
    csv.write_text(f"Device_id,Op Name,Task Start Time(us),Task Duration(us)\n{lines}")
    for source, tables in ((capture, ("tasks", "host_tasks")), (csv, ("ops",))):
        whole = export(source, out, force=True)
        expected = {table: [row for row in rows(whole, table) if row["device_id"] == 1] for table in tables}
        assert all(expected.values())
        inventory = export(source, out, devices=[1], force=True)
        assert {table: rows(inventory, table) for table in tables} == expected
        assert inventory.manifest["profiles"][0]["devices"] == [1]


def test_a_damaged_rank_matters_only_if_it_is_selected(job, out):
    (job / "dbs").mkdir()
    (job / "dbs/ascend_pytorch_profiler_5.db").write_text("junk")
    assert export(job, out, ranks=[0]).complete
    with pytest.raises(InputError, match=r"profiler_5\.db"):
        export(job, out, ranks=[5])


def test_a_parquet_file_of_the_users_is_not_deleted(job, out):
    export(job, out)
    (out / "ops/mine.parquet").touch()
    with pytest.raises(OutputError, match=r"mine\.parquet"):
        export(job, out)

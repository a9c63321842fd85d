"""Which profiles are one run, and what the runs are called."""

import json
import shutil

import pytest

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning, UsageError

from ..inventories import at, cells, inventory_of, kernel
from ..support import START_NS, run

MINUTE = 60 * 10**9


def profile(path, minute=0, rank=None, device=0, host="h", length=10, talks=False):
    """A capture of one second, with one kernel. Minute 0 is 22:13:20."""
    start = minute * MINUTE
    entry = {"path": path, "rank": rank, "devices": [device], "host": host}
    entry |= {"start_ns": START_NS + start, "end_ns": START_NS + start + 10**9}
    return {
        "profile": entry,
        "ops": [kernel(start, start + length, device_id=device)],
        "comm_ops": [at(start + 100, start + 200, device_id=device)] if talks else [],
    }


def runs(path, *profiles):
    """By label, the positions of its profiles."""
    rows = inventory_of(path, *profiles).table("profiles")
    return {
        label: [int(own[1:]) for own in ids] for label, ids in rows.groupby("run", sort=False)["profile_id"]
    }


CASES = {
    "a suite": (
        [profile("b16/PROF_1"), profile("b2/x_ascend_pt/PROF_2", 1), profile("torch/b2/PROF_3", 2)],
        {"b2": [1], "b16": [0], "torch/b2": [2]},
    ),
    "a suite run side by side": ([profile("a"), profile("b", device=1)], {"a": [0], "b": [1]}),
    "a suite in which every capture is rank 0": (
        [profile("a", rank=0), profile("b", rank=0, device=1)],
        {"a": [0], "b": [1]},
    ),
    "yesterday beside today": (
        [profile("PROF_2", 1440), profile("PROF_1")],
        {"2023-11-14T22:13:20Z": [1], "2023-11-15T22:13:20Z": [0]},
    ),
    "another device on another day": (
        [profile("ci/PROF_1"), profile("ci/PROF_2", 1440, device=3)],
        {"ci@2023-11-14T22:13:20Z": [0], "ci@2023-11-15T22:13:20Z": [1]},
    ),
    "two of one device that claim one time": (
        [profile("PROF_1"), profile("PROF_2", length=99)],
        {"2023-11-14T22:13:20Z": [0], "2023-11-14T22:13:20Z#2": [1]},
    ),
    "processes without ranks": ([profile("PROF_1"), profile("PROF_2", device=1)], {".": [0, 1]}),
    "processes without ranks that communicate, in folders of their own": (
        [profile("job/a", talks=True), profile("job/b", device=1, talks=True)],
        {"job": [0, 1]},
    ),
    "ranks whose clocks are hours apart": (
        [profile("job/n0/PROF_1", rank=0), profile("job/n1/PROF_2", 300, rank=1, host="other")],
        {"job": [0, 1]},
    ),
    "one rank of each of two jobs": (
        [profile("before", rank=0), profile("after", 300, rank=1)],
        {"after": [1], "before": [0]},
    ),
    "a suite of jobs on two hosts": (
        [
            profile(f"{name}/node{rank}/x_ascend_pt", minute, rank, host=f"h{rank}")
            for rank in (0, 1)
            for minute, name in enumerate("ab")
        ],
        {"a": [0, 2], "b": [1, 3]},
    ),
    "jobs of different sizes, collected host by host": (
        [profile("n0/small", 0, 0, host=None), profile("n1/small", 0, 1, host=None)]
        + [profile(f"n{rank // 2}/big/r{rank}_ascend_pt", 10, rank, rank, host=None) for rank in range(4)],
        {"big": [2, 3, 4, 5], "small": [0, 1]},
    ),
    "two jobs at one time": (
        [profile(f"{name}/rank{rank}", 0, rank, host=name) for rank in (0, 1) for name in "ab"],
        {"a": [0, 2], "b": [1, 3]},
    ),
    "one rank of each of two jobs, without hosts": (
        [profile("before", 0, 0, host=None), profile("after", 30, 1, host=None)],
        {"after": [1], "before": [0]},
    ),
    "loose files": (
        [profile("op_summary_b1_20260101000000.csv"), profile("b16.db", 1)],
        {"b16": [1], "op_summary_b1": [0]},
    ),
    "a job profiled twice, with one clock far ahead": (
        [
            profile(f"node{rank}/PROF_{turn}", turn + 100 * rank, rank, host=f"h{rank}")
            for rank in (0, 1)
            for turn in (0, 1)
        ],
        {"2023-11-14T22:13:20Z": [0, 2], "2023-11-14T22:14:20Z": [1, 3]},
    ),
    "a job profiled twice, and a rank that missed the first time": (
        [profile("PROF_1", 0, 0), profile("PROF_2", 1, 1, 1), profile("PROF_3", 1, 0)],
        {"2023-11-14T22:13:20Z": [0], "2023-11-14T22:14:20Z": [1, 2]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_runs_are_told_apart_and_labelled(out, case):
    profiles, expected = CASES[case]
    assert list(runs(out, *profiles).items()) == list(expected.items())


@pytest.fixture
def suite(out):
    lengths = {"b1": 10, "b16": 30, "other": 20}
    return inventory_of(out, *(profile(name, ns, length=ns) for name, ns in lengths.items()))


def test_each_run_has_its_own_row_and_no_figure_is_mixed(suite):
    summary = ma.summary(suite)
    rows = [line.split()[:3] for line in repr(summary).splitlines() if line.startswith(("b1", "other"))]
    assert rows == [["b1", "10", "ns"], ["b16", "30", "ns"], ["other", "20", "ns"]]
    data = summary.to_dict()
    assert [(own["run"], own["compute_ns"]) for own in data["devices"]] == [
        ("b1", 10),
        ("b16", 30),
        ("other", 20),
    ]
    assert [own["details"]["kernels"][0]["total_ns"] for own in data["runs"]] == [10, 30, 20]
    assert (data["outliers"], [own["run"] for own in data["findings"]]) == ([], suite.runs)
    assert cells(ma.analysis.kernel_stats(suite), "run share") == [("b1", 1), ("b16", 1), ("other", 1)]


def test_runs_are_selected_by_pattern_or_as_the_latest(suite):
    assert suite.select(runs="b*").runs == ["b1", "b16"]
    assert suite.select(runs=["other", "b1"]).runs == ["b1", "other"]
    assert suite.select(latest=True).runs == ["b16"]
    assert suite.select(runs=["b1", "other"]).select(latest=True).runs == ["other"]
    with pytest.raises(UsageError, match=r"no run matches 'c\*'; the runs are b1, b16, other"):
        suite.select(runs="c*")
    with pytest.raises(UsageError, match="no run matches"):
        suite.select(latest=True).select(runs="b1")
    shown = json.loads(run("summary", suite.path, "--run", "b1", "--json").stdout)
    assert [own["run"] for own in shown["devices"]] == ["b1"]


def test_each_run_has_its_own_time_zero(suite):
    assert cells(suite.select(end_ms=5e-6).table("kernels"), "duration_ns") == [(10,), (30,), (20,)]
    with pytest.warns(CaptureWarning, match="matches nothing of run b1, other"):
        assert cells(suite.select(start_ms=25e-6).table("kernels"), "run") == [("b16",)]


def test_a_list_is_opened_as_one(tmp_path):
    before = write_capture(tmp_path / "before/PROF_1", Spec(tasks=30))
    after = write_capture(tmp_path / "PROF_2", Spec(tasks=60, seed=1))
    exported = ma.export(after, tmp_path / "after.inventory")
    both = ma.open([before, exported.path])
    assert both.runs == ma.open([ma.open(before), exported]).runs == ["after", "before"]
    counts = both.sql("SELECT count(*) n FROM kernels GROUP BY run ORDER BY run")["n"].tolist()
    assert counts == [len(exported.table("kernels")), len(ma.open(before).table("kernels"))]
    assert both.tables["tasks"] == len(both.table("tasks")) > exported.tables["tasks"]


def test_the_ranks_of_a_list_are_one_run(tmp_path):
    job = write_job(tmp_path / "job", Job(ranks=2, tensor_ranks=2, tasks=100, slow_compute=1))
    assert cells(ma.analysis.stragglers(sorted(job.iterdir())), "run rank") == [(".", 1)]


def test_a_copy_counts_once(tmp_path):
    job = write_job(tmp_path / "job", Job(ranks=2, tensor_ranks=2, tasks=100, slow_compute=1))
    once = ma.summary(job).to_dict()
    shutil.copytree(job, tmp_path / "backup")
    (tmp_path / "backup").rename(job / "backup")
    inventory = ma.open(job)
    twice = ma.summary(inventory).to_dict()
    for key in ("devices", "stragglers"):
        assert [own | {"profile_id": ""} for own in twice[key]] == [
            own | {"profile_id": ""} for own in once[key]
        ]
    assert [own["count"] for own in twice["problems"] if own["kind"] == "duplicate_profile"] == [2]
    assert 2 * len(inventory.table("kernels")) == len(inventory.table("ops"))


def write_csv(path, count, us=5, first=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [f"0,{n},2,k,k,AI_CORE,{1790000000000000 + 100 * n}.013,{us}" for n in range(first, first + count)]
    header = "Device_id,Task ID,Stream ID,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us)"
    path.write_text("\n".join([header, *rows, ""]))


@pytest.mark.filterwarnings("ignore:task_time")
@pytest.mark.parametrize(("to", "part"), [("db", {}), ("db", {"end_ms": 3}), ("csv", {"start_ms": 2})])
def test_a_conversion_never_displaces_its_original(tmp_path, to, part):
    write_csv(tmp_path / "in/original/op_summary_1.csv", 40)
    ma.convert(tmp_path / "in", to, tmp_path / "in/converted", **part)
    assert cells(ma.open(tmp_path / "in").table("kernels"), "run") == [("original",)] * 40
    assert "note: a capture that is there twice" in run("query", tmp_path / "in", "SELECT 1").stderr


def test_a_conversion_does_not_hide_a_lost_slice(tmp_path):
    write_csv(tmp_path / "base/op_summary_1.csv", 60)
    for number in (0, 2):
        write_csv(tmp_path / f"new/op_summary_slice_{number}_20260101000000.csv", 20, first=20 * number)
    ma.convert(tmp_path / "new", "db", tmp_path / "new/db")
    assert ma.compare(tmp_path / "base", tmp_path / "new").verdict == "cannot_judge"


def test_a_run_that_cannot_be_read_spoils_no_other(tmp_path):
    for side, name, count, us in (
        ("base", "a", 40, 5),
        ("base", "b", 40, 9),
        ("new", "a", 40, 10),
        ("new", "b", 0, 9),
    ):
        write_csv(tmp_path / side / name / "op_summary_1.csv", count, us)
    verdicts = ma.compare(tmp_path / "base", tmp_path / "new").to_dict()["runs"]
    assert [(own["label"], own["verdict"]) for own in verdicts] == [
        ("a", "regression"),
        ("b", "cannot_judge"),
    ]
    assert ma.compare(tmp_path / "new", tmp_path / "new").verdict == "cannot_judge"
    assert [run("summary", tmp_path / "new", *own).returncode for own in ([], ["--run", "a"])] == [4, 0]


def test_one_kernel_that_differs_makes_another_run(out):
    same = [kernel(start, start + 10) for start in range(0, 10**6, 100)]
    ranks = [
        {"ops": [*same, kernel(10**6, 10**6 + ns)], "profile": {"rank": 0, "path": f"x{ns}"}}
        for ns in (5, 50)
    ]
    assert inventory_of(out, *ranks).runs == ["x5", "x50"]

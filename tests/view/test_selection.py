"""Selecting ranks, devices, steps and times. The expected values are worked out by hand."""

import gc
import json
import pickle

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.samples import capture_path
from msprof_analysis import analysis
from msprof_analysis._api import opened
from msprof_analysis.errors import CaptureWarning, UsageError

from ..inventories import at, cells, inventory_of, kernel
from ..report.test_report import blocks, read
from ..support import START_NS, TASK_DB, export, run

MS = 10**6


def rank(first_call):
    """Two steps. The device is behind the host, and b of step 1 runs beside c of step 2."""
    calls = {1: first_call, 2: 8, 3: 12, 4: 18}
    kernels = {"a": (1, 5, 9), "b": (2, 11, 16), "c": (3, 14, 17), "d": (4, 22, 26)}
    return {
        "steps": [
            at(2 * MS, 10 * MS, step_id=1, origin="host"),
            at(10 * MS, 20 * MS, step_id=2, origin="host"),
        ],
        "api_calls": [
            at(ms * MS, ms * MS + 9, connection_id=own, name=f"call{own}") for own, ms in calls.items()
        ],
        "ops": [
            kernel(start * MS, end * MS, name, connection_id=own, stream_id=own)
            for name, (own, start, end) in kernels.items()
        ],
        "pmu": [
            {"start_ns": start * MS, "stream_id": own, "x": float(own)} for own, start, _ in kernels.values()
        ],
        "hbm": [{"timestamp_ns": ms * MS} for ms in (6, 15, 23, 30)],
        "models": [{"model_id": 7}],
    }


@pytest.fixture
def job(out):
    """Time zero is at 1 ms, and only rank 0 says so."""
    first = rank(first_call=3)
    first["api_calls"].append(at(MS, MS + 9, name="early"))
    return inventory_of(out, first, rank(first_call=4))


def values(inventory, table, column):
    in_sql = inventory.sql(f"SELECT {column} FROM {table}")[column].tolist()
    assert inventory.table(table)[column].tolist() == in_sql
    return in_sql


def test_a_step_has_the_work_that_it_launched(job):
    part = job.select(ranks=1, steps=[2])
    assert values(part, "ops", "op_name") == values(part, "kernels", "op_name") == ["c", "d"]
    assert values(part, "pmu", "x") == [3, 4]
    assert values(part, "api_calls", "name") == ["call3", "call4"]
    assert values(part, "steps", "step_id") == [2]
    assert values(part, "hbm", "timestamp_ns") == [START_NS + 23 * MS]
    assert part.tables == {"ops": 2, "steps": 1, "api_calls": 2, "pmu": 2, "hbm": 1, "models": 1}
    assert cells(analysis.time_by_device(part), "window_ns compute_ns free_ns") == [(10 * MS, 5 * MS, 5 * MS)]


def test_a_time_counts_from_a_zero_that_no_selection_moves(job):
    part = job.select(ranks=[1], start_ms=7, end_ms=12)
    assert values(part, "kernels", "op_name") == ["a", "b"]
    assert values(part, "pmu", "x") == [1, 2]
    assert cells(analysis.time_by_device(part), "start_ns end_ns compute_ns") == [(8 * MS, 13 * MS, 3 * MS)]
    assert cells(analysis.longest_gaps(part), "duration_ns before after") == [(2 * MS, "a", "b")]


def test_the_report_shows_that_zero(job, tmp_path):
    path = tmp_path / "page.html"
    assert run("report", job.path, "-o", path, "--rank", 1, "--start-ms", 7, "--end-ms", 12).returncode == 0
    [device] = read(path)["devices"]
    timeline, note = blocks(device, "Timeline")
    assert (timeline["range"], timeline["lanes"][1]["names"]) == ([7 * MS, 12 * MS], ["a", "b"])
    assert str(START_NS + MS) in note["text"]


def test_selections_combine(job):
    part = job.select(steps=[1, 2], start_ms=9).select(ranks=0).select(steps=1, start_ms=0)
    assert cells(part.table("kernels"), "rank op_name") == [(0, "b")]
    assert repr(part).startswith("Selected: rank 0; step 1; from 9 ms")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rank", "5"], "there is no rank 5; the ranks are 0-1"),
        (["--device", "1-2"], "there is no device 1-2; the devices are 0"),
        (["--step", "9"], "there is no step 9; the steps are 1-2"),
        (["--run", "x"], "no run matches 'x'; the runs are ."),
        (["--start-ms", "30"], "the run lasts from 0 to 29.000 ms"),
        (["--start-ms", "5", "--end-ms", "5"], "the run lasts from 0 to 29.000 ms"),
    ],
)
@pytest.mark.parametrize(
    "command", [["summary"], ["advise"], ["query", "SELECT 1"], ["report", "-o", "page.html"]]
)
def test_a_selection_that_matches_nothing_says_what_there_is(job, tmp_path, command, options, message):
    result = run(command[0], job.path, *command[1:], *options, cwd=tmp_path)
    assert (result.returncode, result.stdout, message in result.stderr) == (2, "", True)
    assert not (tmp_path / "page.html").exists()


def test_a_part_that_matches_nothing_is_named(job):
    with pytest.warns(CaptureWarning, match="there is no rank 2-3"):
        assert cells(job.select(ranks=[1, 2, 3]).table("profiles"), "rank") == [(1,)]
    assert "warning: there is no step 3" in repr(ma.summary(job.select(steps=[2, 3])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ranks": "0-3"}, "ranks takes a whole number, or a list of them, not '0-3'"),
        ({"steps": [1.5]}, "steps takes a whole number"),
        ({"devices": True}, "devices takes a whole number"),
        ({"ranks": []}, "no rank is selected; the ranks are 0-1"),
        ({"runs": 3}, "runs takes a pattern"),
        ({"start_ms": "5"}, "start_ms takes a number of milliseconds"),
        ({"end_ms": float("nan")}, "end_ms takes a number of milliseconds"),
    ],
)
def test_a_wrong_argument_says_what_is_taken(job, arguments, message):
    with pytest.raises(UsageError, match=message):
        job.select(**arguments)


def test_the_files_of_other_ranks_are_not_read(job):
    for path in job.path.glob("*/p0.*"):
        path.write_text("junk")
    part = ma.open(job.path).select(ranks=1, steps=1)
    assert values(part, "kernels", "op_name") == ["a", "b"]
    assert [own["rank"] for own in ma.summary(part).to_dict()["devices"]] == [1]


def test_the_failure_of_another_device_does_not_count(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    inventory = export(capture, out)
    assert [inventory.select(devices=device).complete for device in (0, 1)] == [True, False]
    assert run("summary", out, "--device", 0).returncode == 0


def test_who_is_late_is_judged_against_all_ranks(tmp_path, out):
    ma.export(write_job(tmp_path / "job", Job(ranks=4, tasks=200, slow_compute=3)), out)
    whole, part = (json.loads(run("summary", out, "--json", *own).stdout) for own in ([], ["--rank", "1"]))
    assert [own["rank"] for own in whole["stragglers"]] == [3]
    assert (part["stragglers"], part["devices"]) == (whole["stragglers"], whole["devices"][1:2])
    assert "missing_ranks" not in [own["kind"] for own in part["problems"]]
    waits = analysis.collective_waits(out).query("rank == 1").reset_index(drop=True)
    pd.testing.assert_frame_equal(analysis.collective_waits(ma.open(out).select(ranks=1)), waits)


@pytest.fixture(scope="module")
def demo():
    return ma.open(capture_path("synthetic-910b-training"))


@pytest.mark.parametrize(
    "name", sorted(set(analysis.__all__) - {"completeness", "clock_offsets", "host_call_stats"})
)
def test_a_selected_device_keeps_its_figures(demo, name):
    whole, part = (getattr(analysis, name)(own) for own in (demo, demo.select(devices=1)))
    assert cells(part, " ".join(part)) == cells(whole[whole["device_id"] == 1], " ".join(whole))


def test_a_selected_step_keeps_its_figures(demo):
    columns = "device_id start_ns end_ns compute_ns exposed_communication_ns free_ns"
    expected = cells(analysis.time_by_step(demo).query("step_id == 1"), columns)
    assert len(expected) == 2
    for by in (analysis.time_by_device, analysis.time_by_step):
        assert cells(by(demo.select(steps=1)), columns) == expected


@settings(max_examples=10)
@given(st.floats(3, 18))
def test_the_two_sides_of_an_instant_add_up(demo, ms):
    for analyse, column in ((analysis.time_by_device, "compute_ns"), (analysis.idle_time, "host_ns")):
        before, after = (analyse(demo.select(**{side: ms}))[column] for side in ("end_ms", "start_ms"))
        assert (before + after).tolist() == analyse(demo)[column].tolist()


def test_a_temporary_inventory_lasts_as_long_as_any_part_of_it(capture):
    [whole_run] = opened(capture).runs
    gc.collect()
    assert len(next(next(whole_run.profiles()).devices()).tasks) == 141


def test_a_profile_can_go_to_another_process(job):
    [whole_run] = opened(job.select(steps=2, start_ms=20)).runs
    sent = pickle.loads(pickle.dumps(next(whole_run.profiles())))
    assert next(sent.devices()).kernels["op_name"].to_pylist() == ["d"]

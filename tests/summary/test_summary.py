import json
import re

import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.samples import capture_path
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning

from ..inventories import at, inventory_of, kernel
from ..support import ROOT, TASK_DB, run, snapshot

DEMO = capture_path("synthetic-910b-training")


@pytest.mark.parametrize(
    ("spec", "cause", "words"),
    [
        (Spec(host_us=900), "host_bound", "the host launches work too late"),
        (
            Spec(devices=(0, 1), link_bytes_per_us=2000),
            "exposed_communication",
            "communication that compute does not hide",
        ),
        (
            Spec(optimizer_slowdown=30),
            "memory_bound",
            "aclnnApplyAdamW_ApplyAdamW takes 7.% of it and is bound by memory",
        ),
        (Spec(), "cube_bound", "MatMulV2"),
    ],
)
def test_a_planted_cause_is_the_finding(tmp_path, spec, cause, words):
    summary = ma.summary(write_capture(tmp_path / "PROF", spec))
    assert summary.to_dict()["findings"][0]["cause"] == cause
    assert re.search(words, summary.finding)
    assert repr(summary).startswith(summary.finding[:60])


def test_the_json_adds_up_and_the_input_is_untouched(capture):
    before = snapshot(capture)
    result = run("summary", capture, "--json", cwd=capture)
    assert (result.returncode, result.stderr, snapshot(capture)) == (0, "", before)
    data = json.loads(result.stdout)
    assert [(device["rank"], device["device_id"]) for device in data["devices"]] == [(None, 0), (None, 1)]
    assert len(data["steps"]) == 6
    for row in data["devices"] + data["steps"]:
        assert row["compute_ns"] + row["exposed_communication_ns"] + row["free_ns"] == row["window_ns"]
        assert row["window_ns"] == row["end_ns"] - row["start_ns"]
    for device in data["devices"]:
        assert device["compute_ns"] == sum(
            s["compute_ns"] for s in data["steps"] if s["device_id"] == device["device_id"]
        )


def test_the_readme_shows_the_real_output():
    [shown] = re.findall(
        r"^```\n(On device \d, \d+% of the step.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S
    )
    assert run("summary", DEMO).stdout == shown


def test_a_partial_capture_says_so_and_exits_4(capture):
    (capture / "device_1" / TASK_DB).write_text("junk")
    result = run("summary", capture)
    assert result.returncode == 4
    assert "error: tasks, ops" in result.stdout
    assert "device 1  " not in result.stdout


def test_text_from_a_capture_stays_text(out):
    summary = ma.summary(inventory_of(out, ops=[kernel(0, 10, "\x1b[2J<script>\nwarning: fake")]))
    assert "\x1b" not in repr(summary)
    assert "\nwarning: fake" not in repr(summary)
    assert "<script>" not in summary._repr_html_()


def test_many_devices_fit_one_screen(out):
    ranks = [
        {"ops": [kernel(0, 10 + rank)], "comm_ops": [at(50, 100)], "profile": {"end_ns": None}}
        for rank in range(40)
    ]
    lines = repr(ma.summary(inventory_of(out, *ranks))).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert any(line.startswith("mean of 40") for line in lines)


def test_a_capture_without_kernels_has_no_finding(out):
    data = ma.summary(inventory_of(out)).to_dict()
    assert (data["findings"][0]["cause"], data["devices"][0]["window_ns"]) == ("no_work", 0)


def test_collectives_that_were_not_exported_do_not_pass_for_idle_time(capture, out):
    inventory = ma.export(capture, out, tables=["ops"])
    assert "is communication or idle time" in ma.summary(inventory).finding
    with pytest.warns(CaptureWarning, match="comm_ops was not exported"):
        ma.analysis.time_by_device(inventory)


def test_ranks_that_were_not_selected_are_only_a_note(tmp_path, out):
    for rank in range(3):
        write_capture(tmp_path / f"job/PROF_{rank}", Spec(seed=rank, rank=rank, tasks=30))
    assert "note: rank 1 is not in the input" in repr(
        ma.summary(ma.export(tmp_path / "job", out, ranks=[0, 2]))
    )

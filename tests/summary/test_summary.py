import json
import re

import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.samples import capture_path
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning

from ..inventories import at, inventory_of, kernel
from ..support import TASK_DB, run, snapshot

DEMO = capture_path("synthetic-910b-training")
DEMO_SCREEN = """\
On device 0, 28% of the step is communication that compute does not hide.
    hcom_allReduce_: 6 calls, 8.24 ms: 88.4 us of waiting and 8.15 ms of transfer; 144 MiB at 18.5
      GB/s, each link at 18.5 GB/s
On device 0, 66% of the step is compute; aclnnMatMulV2_MatMulV2 takes 34% of it and is bound by the
  cube unit.
    its pipes are busy for: mac 89%, mte2 25%, mte1 25%, fixpipe 25%, scalar 25%
    98% of the kernel time has counters; by busiest pipe: vector 43%, cube 35%, memory 22%
Device 1 is idle for 7% of the step, mostly because the host launches work too late.
    of the idle time: late launches 93%, copies and other tasks 2%, unknown 4%
    longest gap: 629 us before MEMCPY_ASYNC, host mostly outside CANN

1 profile, 2 devices, Ascend 910B
                    window       compute  exposed comm          free  hidden comm  host's steps
device 0           19.2 ms  12.6 ms  66%  5.39 ms  28%  1.20 ms   6%      2.85 ms       19.7 ms
device 1           19.2 ms  12.6 ms  66%  5.29 ms  28%  1.30 ms   7%      2.86 ms       19.5 ms
median of 3 steps  6.24 ms  4.02 ms  64%  1.80 ms  29%   425 us   7%       914 us       6.42 ms
the host's step begins 385 us before the first kernel on device 0

stragglers: none; the 2 ranks wait for each other about equally

kernels on device 0                           count    total  share  median  busiest pipe
aclnnMatMulV2_MatMulV2                           30  4.30 ms    34%  147 us  cube 89%
...FlashAttentionScoreGrad                        6  3.22 ms    25%  516 us  vector 89%
aclnnFlashAttentionScore_FlashAttentionScore      6  1.45 ms    12%  233 us  vector 90%
aclnnApplyAdamW_ApplyAdamW                        6  1.10 ms     9%  177 us  memory 90%
aclnnLogSoftmaxV2_LogSoftmaxV2                    3  1.03 ms     8%  326 us  memory 93%

by mstx range (100% attributed): step 0 37%, step 1 32%, step 2 32%

What to change, and what it would save: msprof-analyze advise
"""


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


def test_the_screen_of_the_demo():
    assert run("summary", DEMO).stdout == DEMO_SCREEN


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

"""What `summary` concludes from real captures, and from cases that stand for a kind of fault."""

import json

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from ..inventories import cells
from .captures import reference

PASSES = [
    (1780496172764284270, 1780496172789457850),
    (1780496172789789210, 1780496172814440870),
    (1780496172814658150, 1780496172839228770),
]


@pytest.fixture(scope="module")
def qwen():
    return ma.open(reference("captures/torch-qwen/capture"))


@pytest.fixture(scope="module")
def training():
    return ma.open(reference("captures/training-2rank/capture"))


def problems(data):
    return {problem["kind"]: problem for problem in data["problems"]}


@pytest.mark.parametrize("source", ["capture", "official/op_summary.csv"])
def test_three_forward_passes_have_their_steps_and_layers(source):
    inventory = ma.open(reference(f"captures/torch-qwen/{source}"))
    steps = ma.summary(inventory).to_dict()["steps"]
    assert [(own["step_id"], own["origin"]) for own in steps] == [(step, "inferred") for step in range(3)]
    assert [(own["start_ns"], own["end_ns"]) for own in steps] == PASSES
    layers = [None] * 14 + [layer for layer in range(24) for _ in range(54)] + [None] * 9
    assert cells(inventory.table("kernels"), "step_id layer") == [(s, n) for s in range(3) for n in layers]


def test_disagreeing_clocks_are_reported_and_allowed_for(qwen, tmp_path):
    assert problems(ma.summary(qwen).to_dict())["clock_skew"]["count"] == 3927
    assert analysis.launch_latency(qwen)["median_ns"][0] > 0
    ma.convert(qwen, to="trace", output=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())
    starts, ends = ({own["id"]: own["ts"] for own in events if own["ph"] == phase} for phase in "sf")
    assert len(starts) == 4173
    assert sum(starts[arrow] <= ends[arrow] for arrow in starts) > 4100
    assert min(own.get("ts", 0) for own in events) >= 0


@pytest.mark.parametrize("folder", ["", "rank0_ascend_pt", "rank1_ascend_pt"])
def test_the_absent_rank_is_the_straggler(folder):
    data = ma.summary(reference(f"captures/training-2rank/capture/{folder}")).to_dict()
    [straggler] = data["stragglers"]
    assert (straggler["rank"], straggler["in_input"]) == (4, False)
    assert 89e6 < straggler["late_ns"] < 97e6
    assert data["finding"].startswith("Rank 4, which is not in the input")


def test_without_steps_neither_of_two_waiting_ranks_is_blamed():
    data = ma.summary(reference("captures/training-2rank-rerun/capture")).to_dict()
    assert (data["stragglers"], data["straggler_verdict"]["verdict"]) == ([], "inconclusive")


def test_a_training_step_has_its_transfer_its_modules_and_no_layers(training):
    rank = training.select(ranks=0)
    assert cells(analysis.collective_stats(rank), "total_ns transfer_ns") == [(94_107_521, 4_332_546)]
    assert analysis.collective_stats(rank)["link_bytes_per_s"][0] == pytest.approx(14.5e9, rel=0.05)
    modules = analysis.time_by_module(rank).set_index("name")
    assert cells(modules.loc[["Conv2d_0", "Conv2d_1", "Linear_0"]], "forward_ns backward_ns source_line") == [
        (399_628, 472_170, "main.py(375): train"),
        (219_826, 413_087, "main.py(375): train"),
        (372_927, 397_329, "main.py(375): train"),
    ]
    assert modules["total_ns"][modules["depth"] == 0].sum() == 8_900_456
    assert training.table("kernels")["layer"].isna().all()
    data = ma.summary(rank).to_dict()
    assert "87." in problems(data)["profiler_overhead"]["message"]
    assert [(own["host_window_ns"], own["window_ns"]) for own in data["steps"]] == [
        (143_741_870, 124_219_742)
    ]


@pytest.mark.parametrize(
    ("case", "cause", "words", "problem"),
    [
        ("faults/aicpu-not-named", "ai_cpu", "AI CPU while the AI Cores are idle; Greater", None),
        ("faults/float-start-2023", "compute", "MatMul", None),
        ("faults/graph-node-names/base", "compute", "MatMulV2 takes 56%", None),
        ("faults/idle-evidence-wrong-device", "straggler", "Rank 2 is idle for 88%", None),
        ("faults/impossible-counters", "compute", "mte2 56%", "impossible_counters"),
        (
            "faults/moe-dispatch-wait/late",
            "straggler",
            "Rank 2 holds the others up: it is 20.0 ms late",
            None,
        ),
        ("faults/moe-dispatch-wait/healthy", "cube_bound", "stragglers: none", None),
        ("faults/overlap-share", "compute", "scheduler (AI CPU) 100%, worker 98%", None),
        ("faults/overlong-kernel/bad", "idle", "3.28 ms  1.90 ms", "impossible_times"),
        ("faults/placeholder-rows", "compute", "48.0 us", None),
        ("faults/profiler-start-skew", "start_skew", "stragglers: none", None),
        ("faults/unused-devices", "cube_bound", "1 profile, 1 device", None),
        ("real/moe-excerpt", "waiting_kernels", "MoeDistributeDispatchV2", "impossible_counters"),
        ("real/training-2023", "exposed_communication", "MatMul takes 28%", None),
    ],
)
def test_each_case_has_its_conclusion(case, cause, words, problem):
    summary = ma.summary(reference(f"cases/{case}"))
    data = summary.to_dict()
    assert data["findings"][0]["cause"] == cause
    assert words in repr(summary)
    assert "bound by memory" not in repr(summary)
    assert {own["kind"] for own in data["problems"] if own["severity"] != "note"} == {problem} - {None}


def test_the_steps_of_a_csv_are_the_official_ones():
    steps = analysis.time_by_step(reference("cases/real/triton-steps")).set_index("step_id")
    assert (steps["window_ns"][2], steps["free_ns"][2]) == (pytest.approx(381_500, abs=250), 293_086)

"""What `advise` says, and what it keeps to itself."""

import json
from dataclasses import replace

import pytest

import msprof_analysis as ma
from fixtures.faults import FAULTS, write_run
from fixtures.transformer import write_transformer_job
from fixtures.transformer_job import TransformerJob
from msprof_analysis._advice import RULES, choice

from ..inventories import inventory_of, kernel
from ..support import run
from .runs import US, distinct, eager, ids

NORM = ["Pows", "ReduceMean", "Add", "Rsqrt", "Mul", "Mul"]


def named(*types):
    return [f"aclnn{own}_{own}AiCore_{own}" if "_" not in own else own for own in types]


def advice_of(path, names, **options):
    rows = eager(names, **{"host_us": 2, "kernel_us": 50} | options)
    return {own["id"]: own for own in ma.advise(inventory_of(path / "in", **rows)).to_dict()["advice"]}


def test_every_rule_has_a_synthetic_fault():
    assert {rule.id for rule in RULES} == {fault.partition(":")[0] for fault in FAULTS}


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (NORM, {"fuse_rms_norm": 5}),
        (["Cast", *NORM[:-1], "Cast", "Mul"], {"fuse_rms_norm": 7}),
        (["Square", "ReduceMean", "Add", "Sqrt", "RealDiv", "Mul"], {"fuse_rms_norm": 5}),
        (["ReduceMean", "Sub", *NORM, "Add"], {}),  # A LayerNorm.
        (["Mul", "aclnnNeg_AsStridedAiCore_AsStrided", "Neg", "ConcatD", "Mul", "Add"], {"fuse_rope": 5}),
        (["Swish", "MatMulV2", "Mul"], {"fuse_swiglu": 1}),
        (["RmsNorm", "RotaryPositionEmbedding", "FlashAttentionScore", "SwiGlu", "ApplyAdamWV2"], {}),
        (["ReduceMax", "Sub", "Exp", "ReduceSum", "RealDiv", "BatchMatMul"], {}),  # A softmax of scores.
        (["ForeachNorm", "ForeachNorm", "ForeachMulScalar"], {}),  # Clipping the gradients.
    ],
)
def test_a_sequence_gains_all_but_one_of_its_kernels(tmp_path, types, expected):
    advice = advice_of(tmp_path, [*distinct(3), *named(*types), *distinct(6)[3:]])
    assert {key: own["gain_ns"] / (50 * US) for key, own in advice.items()} == expected


def test_neighbours_that_do_not_feed_each_other_are_no_sequence(tmp_path):
    shapes = {"input_shapes": ["8,64", "4,4;4,4"], "output_shapes": ["8,64", "4,4"]}
    assert advice_of(tmp_path, named("Swish", "Mul"), **shapes) == {}


@pytest.mark.parametrize(("others", "is_advised"), [(150, True), (250, False)])
def test_a_gain_under_half_a_percent_is_not_advised(tmp_path, others, is_advised):
    assert bool(advice_of(tmp_path, [*named("Swish", "Mul"), *distinct(others)])) == is_advised


def test_a_server_that_waits_for_requests_is_not_bound_by_its_host(tmp_path):
    rows = eager(distinct(200), lambda number: 2 if number % 40 else 50_000, kernel_us=50)
    result = ma.advise(inventory_of(tmp_path / "in", **rows))
    assert ids(result) == []
    assert "in gaps that no rule explains" in repr(result)


def test_a_call_that_ends_each_pass_of_a_benchmark_is_left_alone(tmp_path):
    assert advice_of(tmp_path, 10 * distinct(8), host_us=40, sync_after=range(7, 80, 8)) == {}


def test_the_cpu_side_of_an_operator_is_no_fallback(tmp_path):
    ops = [kernel(0, 90 * US, "custom", task_type="AI_CPU", stream_id=2), kernel(10 * US, 20 * US, "custom")]
    assert ids(ma.advise(inventory_of(tmp_path / "in", ops=ops))) == []


def test_without_host_calls_gains_are_bounds_and_rules_say_what_they_need(tmp_path):
    result = ma.advise(inventory_of(tmp_path / "in", ops=eager(named(*NORM), host_us=2)["ops"]))
    data = result.to_dict()
    [device], [advice] = data["devices"], data["advice"]
    assert device["replayed_ns"] is device["host_floor_ns"] is None
    assert advice["text"].endswith("The estimated gain is up to 83% (50.0 us).")
    lacking = {own["lack"]: own for own in data["runs"][0]["not_run"]}
    assert "host_sync" in lacking["host calls"]["rules"]
    assert lacking["shapes"]["remedy"] == "profiler_level=Level1"


def test_a_graph_and_the_second_level_of_the_queue_are_never_both_advised(tmp_path, monkeypatch):
    job = replace(FAULTS["host_settings"](True), workspace_share=0.15)
    monkeypatch.setitem(FAULTS, "both", lambda _: job)
    write_run(tmp_path / "run", "both", fixed=False)
    result = ma.advise(tmp_path / "run")
    assert ids(result) == ["host_bound"]
    assert "task_queue is left out" in repr(result)


def test_gains_do_not_add(tmp_path):
    rows = eager([*distinct(30), *named(*NORM) * 5], host_us=20, kernel_us=10)
    data = ma.advise(inventory_of(tmp_path / "in", **rows).select(start_ms=0)).to_dict()
    [device], gains = data["devices"], {own["id"]: own["gain_ns"] for own in data["advice"]}
    assert set(gains) == {"host_bound", "fuse_rms_norm"}
    assert max(gains.values()) < data["together"]["gain_ns"] < sum(gains.values())
    assert data["together"]["gain_ns"] < device["measured_ns"]


def test_a_fault_behind_a_late_rank_is_not_advised(tmp_path, monkeypatch):
    slow, unfused = FAULTS["late_rank"](False), FAULTS["fuse_optimizer"](False).ranks[0]
    [(*_, update)] = unfused.steps[:1]
    early = replace(slow.ranks[0], steps=[[update, *step] for step in slow.ranks[0].steps])
    ranks = [early, slow.ranks[1], replace(slow.ranks[2], kernel_slowdown=2), slow.ranks[3]]
    monkeypatch.setitem(FAULTS, "hidden", lambda _: replace(slow, ranks=ranks))
    write_run(tmp_path / "job", "hidden", fixed=False)
    job = ma.export(tmp_path / "job", tmp_path / "in")
    for source in (job, job.select(ranks=0)):
        data = ma.advise(source).to_dict()
        assert [(own["id"], own["rank"]) for own in data["advice"]] == [("late_rank", 2)]
        assert data["runs"][0]["hidden"] == ["fuse_optimizer"]


@pytest.mark.parametrize("is_absent", [False, True])
def test_of_a_large_job_the_few_that_decide_are_replayed(tmp_path, monkeypatch, is_absent):
    monkeypatch.setattr(choice, "MOST_DEVICES", 4)
    job = TransformerJob(2, 1, 4, late_rank=5, absent_rank=5 if is_absent else None, slowdown=2, jitter=0)
    data = ma.advise(write_transformer_job(tmp_path / "job", job)).to_dict()
    healthy = ma.summary(write_transformer_job(tmp_path / "healthy", replace(job, slowdown=1))).to_dict()
    [advice], devices = data["advice"], data["devices"]
    assert (advice["id"], advice["rank"], len(devices)) == ("late_rank", 5, 8 - is_absent)
    assert 0 < sum(own["replayed_ns"] is not None for own in devices) <= 4
    cost = devices[0]["measured_ns"] - healthy["devices"][0]["window_ns"]
    assert advice["gain_ns"] == pytest.approx(cost, rel=0.05)


def test_warm_up_and_what_exceeds_the_limit_are_left_out_and_named(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "_MOST_KERNELS", 35)
    monkeypatch.setattr(choice, "_FEWEST_KERNELS", 35)
    rows = eager(distinct(10) * 6, host_us=100, kernel_us=10)
    steps = [{"step_id": n, "origin": "host", "start_ns": (150 + 1000 * n) * US} for n in range(6)]
    steps = [own | {"end_ns": own["start_ns"] + 1000 * US, "device_id": None} for own in steps]
    rows["ops"][0] = rows["ops"][0] | {"start_ns": -900 * US}
    rows["api_calls"][0] |= {"start_ns": -906 * US, "end_ns": -905 * US}
    steps[0]["start_ns"] = -1000 * US
    data = ma.advise(inventory_of(tmp_path / "in", steps=steps, **rows)).to_dict()
    assert data["devices"][0]["steps"] == 3
    assert data["runs"][0]["notes"][:2] == [
        "The first step, of 2.02 ms, is left out as warm-up.",
        "The last 20 kernels are left out, for speed; select them with --step or --start-ms.",
    ]


def test_a_kernel_is_of_the_step_that_queued_it(tmp_path):
    write_run(tmp_path / "run", "aclop_path", fixed=False)
    write_run(tmp_path / "free", "float_matmul", fixed=False)
    for path in ("run", "free"):
        counts = ma.open(tmp_path / path).table("kernels")["step_id"].value_counts(dropna=False)
        assert (len(counts), counts.nunique()) == (4, 1)


def test_the_command_prints_one_screen_or_json(tmp_path):
    write_run(tmp_path / "run", "fuse_rms_norm:host", fixed=False)
    screen = run("advise", tmp_path / "run", "--step", "1-2", "--top", "1", "--chip", "ascend 910b4").stdout
    assert screen.startswith("2 fixes together would save about")
    assert "of 2 steps" in screen
    assert "NPUGraph" in screen
    assert "npu_rms_norm" not in screen
    assert "Gains are estimates" in screen
    assert max(map(len, screen.splitlines())) <= 100
    data = json.loads(run("advise", tmp_path / "run", "--json").stdout)
    assert data == ma.advise(tmp_path / "run").to_dict()
    assert data["advice"][1]["place"]["operator"].startswith("aten::")
    refused = run("advise", tmp_path / "run", "--chip", "H100")
    assert (refused.returncode, "910B4" in refused.stderr) == (2, True)
    assert run("summary", tmp_path / "run").stdout.endswith("msprof-analyze advise\n")


def test_runs_are_advised_apart(tmp_path):
    write_run(tmp_path / "suite/slow", "fuse_swiglu", fixed=False)
    write_run(tmp_path / "suite/fast", "fuse_swiglu", fixed=True, seed=1)
    result = ma.advise([tmp_path / "suite/slow", tmp_path / "suite/fast"])
    assert [(own["run"], own["id"]) for own in result.to_dict()["advice"]] == [("slow", "fuse_swiglu")]
    assert result.to_dict()["together"]["gain_ns"] is None
    assert repr(result).startswith("2 runs.")


def test_a_name_cannot_drive_the_terminal(tmp_path):
    ops = [kernel(0, 90 * US, "evil\x1b[2J\nname", task_type="AI_CPU")]
    screen = repr(ma.advise(inventory_of(tmp_path / "in", ops=ops)))
    assert "evil" in screen
    assert "\x1b" not in screen

"""What `advise` says, and what it keeps to itself."""

import json
from dataclasses import replace

import pytest

import msprof_analysis as ma
from fixtures.faults import FAULTS, parts, write_run
from fixtures.faults.model import Model
from fixtures.transformer import write_transformer_job
from fixtures.transformer_job import TransformerJob
from msprof_analysis._advice import RULES, choice

from ..inventories import at, inventory_of, kernel
from ..support import run
from .runs import US, distinct, eager, ids

pytestmark = pytest.mark.slow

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
        (["ReduceMean", "Sub", "Cast", *NORM, "Add"], {}),
        (["Cast", *NORM[:-1], "Cast", "Add", "Mul", "Cast"], {"fuse_rms_norm": 9}),  # Gemma's.
        (["Sigmoid", "Mul", "Mul"], {}),  # The gates of an LSTM.
        (["Swish", "MatMulV2", "aclnnMuls_MulAiCore_Mul"], {}),
        (["ForeachAddList", "ForeachMulScalar"], {"fuse_optimizer": 0.8}),  # Three of five passes stay.
        (["ReluGrad", *["Mul"] * 30], {}),
        (["ReluGrad", *["Mul", "Add"] * 10, "ApplyAdamWV2"], {}),  # An average of the weights.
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


def test_a_pause_is_not_saved_with_the_kernel_after_it(tmp_path):
    names = [*distinct(10), *named(*NORM)]
    advice = advice_of(
        tmp_path, names, host_us=lambda number: 20_000 if number in (11, 12) else 60, kernel_us=10
    )
    assert advice["fuse_rms_norm"]["gain_ns"] == (4 * 60 + 10) * US  # Four launches, and the last kernel.


def test_a_few_pauses_do_not_make_a_run_host_bound(tmp_path):
    assert advice_of(tmp_path, distinct(400), host_us=lambda number: 2 if number % 14 else 1500) == {}


@pytest.mark.parametrize(("width", "expected"), [(64, []), (32_000, ["fuse_cross_entropy"])])
def test_a_routers_softmax_is_no_loss(tmp_path, width, expected):
    softmax = named("ReduceMax", "Sub", "Exp", "ReduceSum", "RealDiv")
    names = [own for number in range(6) for own in (*softmax, *distinct(number + 1))]
    rows = eager(names, host_us=2, kernel_us=50, input_shapes=[f"4096,{width}"] * len(names))
    steps = [{"step_id": 0, "origin": "host", "start_ns": 0, "end_ns": 10**8, "device_id": None}]
    assert ids(ma.advise(inventory_of(tmp_path / "in", steps=steps, **rows))) == expected


@pytest.mark.parametrize(("every", "rule"), [(1, "launch_blocking"), (5, "host_sync")])
def test_synchronising_calls_count_without_steps_too(tmp_path, every, rule):
    advice = advice_of(tmp_path, distinct(60), host_us=10, sync_after=range(0, 60, every))
    assert advice[rule]["gain_ns"] == len(range(0, 59, every)) * 15 * US
    assert "NPUGraph" not in advice.get("host_bound", {"fix": ""})["fix"]


def test_ranks_that_are_equally_slow_are_advised_together(tmp_path):
    def rank(factor):
        ops, collectives = [], []
        for step in range(6):
            start = step * 1600 * US
            ops += [
                kernel(start + 25 * factor * US * n, start + 25 * factor * US * (n + 1), f"k{n}x")
                for n in range(20)
            ]
            name = f"hcom_allReduce__1_{step}_1"
            collectives.append(
                at(ops[-1]["end_ns"], start + 1600 * US, op_name=name, group_name="g", rank_size=4)
            )
        return {"ops": ops, "comm_ops": collectives}

    [advice] = ma.advise(inventory_of(tmp_path / "in", *map(rank, (2, 3, 2, 3)))).to_dict()["advice"]
    assert (advice["id"], advice["gain_ns"], advice["found_on"]) == (
        "late_rank",
        6 * 500 * US,
        ["rank 1", "rank 3"],
    )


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
    slow, norms = FAULTS["late_rank"](False), 2 * parts.norm_by_parts(Model().state)
    early = replace(slow.ranks[0], steps=[[*norms, *step] for step in slow.ranks[0].steps])
    ranks = [early, slow.ranks[1], replace(slow.ranks[2], kernel_slowdown=2), slow.ranks[3]]
    monkeypatch.setitem(FAULTS, "hidden", lambda _: replace(slow, ranks=ranks))
    write_run(tmp_path / "job", "hidden", fixed=False)
    job = ma.export(tmp_path / "job", tmp_path / "in")
    for source in (job, job.select(ranks=0)):
        data = ma.advise(source).to_dict()
        assert [(own["id"], own["rank"]) for own in data["advice"]] == [("late_rank", 2)]
        assert data["runs"][0]["hidden"] == ["fuse_rms_norm"]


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


def test_a_pipeline_is_told_how_to_split_its_layers(tmp_path):
    job = TransformerJob(1, 4, 1, layers=6, micro_batches=32, steps=1, heavy_stage=1, slowdown=1.7, jitter=0)
    [advice] = ma.advise(write_transformer_job(tmp_path / "job", job)).to_dict()["advice"]
    layers = [int(own) for own in advice["fix"].rpartition(" ")[2].split(",")]
    assert (advice["id"], advice["rank"], sum(layers), layers[1]) == ("pipeline_imbalance", 1, 24, 4)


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

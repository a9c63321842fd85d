"""Advice on real captures, against replays that were worked out independently."""

import pytest

import msprof_analysis as ma

from .captures import reference

# The matches, their kernel time in us, and the gain in percent.
QWEN = {
    "fuse_rms_norm": (147, 9_790, 17.0),
    "fuse_rope": (144, 11_608, 14.2),
    "share_kv_heads": (72, 1_346, 9.2),
    "cache_causal_mask": (72, 3_323, 3.0),
    "fuse_swiglu": (72, 1_402, 0.9),
}


@pytest.fixture(scope="module")
def qwen():
    return ma.open(reference("captures/torch-qwen/capture"))


def test_a_model_that_waits_for_its_host(qwen):
    result = ma.advise(qwen)
    data = result.to_dict()
    [device], advice = data["devices"], {own["id"]: own for own in data["advice"]}
    assert round(device["measured_ns"] / 1000) == 74_396
    times = [device[f"{own}_ns"] / 1000 for own in ("replayed", "host_floor", "device_floor")]
    assert times == pytest.approx([74_396, 72_508, 44_955], rel=0.01)
    assert set(advice) == {*QWEN, "host_bound", "conversions"}
    for rule, (matches, kernel_us, percent) in QWEN.items():
        assert (advice[rule]["matches"], round(advice[rule]["kernel_ns"] / 1000)) == (matches, kernel_us)
        assert 100 * advice[rule]["gain_share"] == pytest.approx(percent, abs=0.2)
    assert 100 * advice["host_bound"]["gain_share"] == pytest.approx(39.6, abs=1)
    # The five and a graph give 69.3, and the other copies 3 more.
    assert 100 * data["together"]["gain_share"] == pytest.approx(72.3, abs=1)
    assert len(repr(result).splitlines()) <= 42


@pytest.mark.parametrize(
    ("edit", "percent"), [({"kernels": 0.5}, 1.3), ({"kernels": 0}, 2.6), ({"host": 0.5}, 38.6)]
)
def test_what_if(qwen, edit, percent):
    assert 100 * ma.what_if(qwen, **edit)["gain_share"].item() == pytest.approx(percent, abs=0.5)


@pytest.mark.parametrize("ranks", [None, 0, 1])
def test_ranks_that_wait_for_an_absent_one_gain_only_after_the_wait(ranks):
    data = ma.advise(ma.open(reference("captures/training-2rank/capture")).select(ranks=ranks)).to_dict()
    late, optimizer = data["advice"]
    assert (late["id"], late["rank"], late["is_bound"]) == ("late_rank", 4, True)
    assert 70e6 < late["gain_ns"] < 90e6
    # Of 44 bytes for each parameter, 20 stay.
    assert optimizer["gain_ns"] == pytest.approx(2_257_000 * 24 / 44, rel=0.02)
    assert optimizer["place"]["source_line"] == "main.py(375): train"
    assert {"host_bound", "conversions", "aclop_path"} <= set(data["runs"][0]["hidden"])
    assert [own["id"] for own in data["hints"]] == ["profiler_overhead"]
    for device in data["devices"]:
        assert device["flops"] == 147_618_856_960
        assert device["mfu"] == pytest.approx(147.6e9 / 353.9e12 / (device["measured_ns"] / 1e9), rel=0.001)


@pytest.mark.parametrize(
    "name",
    ["910b-level1", "910b-matmul", "910b-mix-aicpu", "910b-mul-batch1", "torch-qwen", "training-2rank"],
)
def test_the_unchanged_replay_is_the_measured_time(name):
    data = ma.advise(reference(f"captures/{name}/capture")).to_dict()
    assert all(own["replayed_ns"] == pytest.approx(own["measured_ns"], rel=0.001) for own in data["devices"])
    assert "ai_cpu" not in [own["id"] for own in data["advice"]]

"""The gate's rules, on runs written by hand."""

import itertools
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import msprof_analysis as ma
from benchmarks import gate
from fixtures import reruns
from fixtures.generate import write_capture
from fixtures.samples import SAMPLES, capture_path
from msprof_analysis.errors import InputError, OutputError, UsageError

from ..inventories import at, inventory_of, kernel
from ..support import ROOT, TASK_DB, export, run

DEMO = "synthetic-910b-training"
MODEL = {f"op{number}": [10_000] for number in range(100)}


def rows_of(*steps, **columns):
    """Each step has the durations of its calls, by the kernel's name, or by its name and shape."""
    ops, marks, now = [], [], 0
    for number, step in enumerate(steps):
        begin = now
        for key, durations in step.items():
            name, shape = key if isinstance(key, tuple) else (key, None)
            for duration in durations:
                ops.append(kernel(now, now := now + int(duration), name, input_shapes=shape, **columns))
        marks.append(at(begin, now, step_id=number, origin="kernels"))
    return {"ops": ops, "steps": marks}


@pytest.fixture
def make(tmp_path):
    numbers = itertools.count()

    def inventory(*steps, marked=True, columns=None, **tables):
        rows = rows_of(*steps, **columns or {})
        return inventory_of(
            tmp_path / f"run{next(numbers)}", **(rows if marked else {"ops": rows["ops"]}) | tables
        )

    return inventory


def without(step, name):
    return {key: durations for key, durations in step.items() if key != name}


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (MODEL | {"op7": [20_000]}, "op7 is 100% slower"),
        (MODEL | {"op7": [13_000]}, None),  # Too little of the total.
        ({name: [10_300] for name in MODEL}, "compute: +3.0%"),
        ({name: [10_100] for name in MODEL}, None),
        (MODEL | {"extra": [8_000]}, "added and removed calls: +0.8%"),
        (MODEL | {"op7": [10_000, 10_000]}, "added and removed calls: +1.0%"),
        (without(MODEL, "op7") | {"renamed": [20_000]}, "added and removed calls: +1.0%"),
        (without(MODEL, "op7") | {"renamed": [10_500]}, None),
        (without(MODEL, "op7") | {"half1": [9_000], "half2": [9_000]}, "added and removed calls"),
        ({name: [9_000] for name in MODEL} | {"extra": [8_000]}, None),  # The others pay for it.
    ],
)
def test_what_cannot_hide(make, new, reason):
    result = ma.compare(make(MODEL), make(new))
    assert result.verdict == ("regression" if reason else "pass")
    assert bool(result) is (reason is None)
    assert (reason or "") in " ".join(result.to_dict()["reasons"])


def test_runs_of_different_length_compare_and_warm_up_does_not_count(make):
    cold = {name: [40_000] for name in MODEL}
    assert ma.compare(make(MODEL), make(cold, *[MODEL] * 4))
    assert ma.compare(make(cold, MODEL), make(MODEL, MODEL, MODEL))
    short = make({"setup": [50_000], "gemm": [9_000, 3_000, 3_000, *[3_000] * 100]}, marked=False)
    long = make({"setup": [65_000], "gemm": [15_000, *[3_000] * 999]}, marked=False)
    assert ma.compare(short, long)
    assert ma.compare(long, short)
    assert ma.compare(
        make({"gemm": [3_000] * 2}, marked=False), make({"gemm": [15_000, 3_000]}, marked=False)
    )


def test_a_change_within_the_noise_of_the_calls_is_only_a_suspect(make):
    spread = np.linspace(5_000, 15_000, 8)
    result = ma.compare(make(MODEL | {"noisy": spread}), make(MODEL | {"noisy": spread * 1.15}))
    assert (result.verdict, result.kernels["status"][0]) == ("pass", "suspect")


def test_a_slow_tail_is_caught_and_a_single_spike_is_not(make):
    base = make({"gemm": [3_000] * 100}, marked=False)
    tail = ma.compare(base, make({"gemm": [3_000, 3_000, 9_000] * 33}, marked=False))
    assert tail.kernels[["status", "statistic"]].to_numpy().tolist() == [["regressed", "mean"]]
    assert ma.compare(base, make({"gemm": [3_000] * 99 + [300_000]}, marked=False))


def test_kernels_match_by_what_both_sides_have(make):
    step = {("gemm", "8"): [1_000] * 3, ("gemm", "64"): [50_000]}
    base = make(step, columns={"input_formats": "ND"})
    slower = ma.compare(base, make(step | {("gemm", "64"): [60_000]})).kernels
    assert slower[["input_shapes", "status"]].to_numpy().tolist() == [["64", "regressed"], ["8", "unchanged"]]
    shapeless = ma.compare(base, make({"gemm": [1_000] * 3 + [50_000]}))
    assert (shapeless.verdict, len(shapeless.kernels)) == ("pass", 1)


def test_one_slow_rank_is_enough(tmp_path):
    base = inventory_of(tmp_path / "base", *[rows_of(MODEL)] * 2)
    new = inventory_of(tmp_path / "new", rows_of(MODEL), rows_of(MODEL | {"op7": [20_000]}))
    assert "op7 is 50% slower" in repr(ma.compare(base, new))
    assert "lacks rank 1" in repr(ma.compare(base, inventory_of(tmp_path / "alone", rows_of(MODEL))))


@pytest.mark.parametrize(
    ("new", "profile", "reason"),
    [
        ({}, {}, "no kernel ran"),
        (MODEL, {"end_ns": None}, "no end record"),
        (MODEL, {"chip": "Ascend 310B"}, "the chips differ"),
        (dict(list(MODEL.items())[:40]), {}, "too little in common"),
    ],
)
def test_what_never_passes(make, new, profile, reason):
    result = ma.compare(make(MODEL), make(new, profile=profile))
    assert result.verdict == "cannot_judge"
    with pytest.raises(AssertionError, match=reason):
        result.assert_passed()


def test_a_partial_inventory_cannot_be_judged_or_become_a_baseline(capture, out, tmp_path):
    (capture / "host/sqlite/api_event.db").write_text("junk")
    (capture / "device_1" / TASK_DB).write_text("junk")
    export(capture, out)
    assert [
        run("compare", *pair).returncode for pair in itertools.permutations([out, capture_path(DEMO)])
    ] == [3, 3]
    with pytest.raises(InputError, match="unfit"):
        ma.baseline(out, tmp_path / "baseline.json")
    assert not (tmp_path / "baseline.json").exists()


def test_differences_in_the_setup_are_reported(make):
    base = make(MODEL, profile={"versions": {"cann": "8.0"}}, pmu=[{"start_ns": 0, "aic_scalar_ratio": 0.1}])
    result = ma.compare(base, make(MODEL, profile={"versions": {"cann": "8.1"}, "level": "level0"}))
    assert result.to_dict()["notes"] == [
        "CANN version changed from 8.0 to 8.1",
        "profiling level changed from level1 to level0",
        "counters changed from pipe to none",
    ]


def test_communication_idle_time_and_memory_gate_on_request(make):
    def with_load(factor):
        memory = [{"timestamp_ns": 0, "component": "PTA", "allocated_bytes": 1000 * factor}]
        return make(
            MODEL,
            marked=False,
            comm_ops=[at(10**6 + 100 * factor, 10**6 + 300 * factor)],
            framework_memory=memory,
        )

    base, new = with_load(1), with_load(2)
    assert ma.compare(base, new)
    for setting in ("communication_percent", "idle_percent", "memory_percent"):
        assert [bool(ma.compare(base, new, **{setting: limit})) for limit in (0, 99, 101)] == [
            False,
            False,
            True,
        ]
    assert ma.compare(make(MODEL), make(MODEL), memory_percent=5).verdict == "cannot_judge"


def test_settings_from_a_file_and_from_flags(make, tmp_path):
    base, new = make({"gemm": [1000], "copy": [1000]}), make({"gemm": [1300], "copy": [3000]})
    config = tmp_path / "gate.toml"
    config.write_text('kernel_percent = 5\nignore = ["co*"]\n')
    assert run("compare", base.path, new.path, "--config", config).returncode == 1
    assert run("compare", base.path, new.path, "--config", config, "--kernel-percent", "40").returncode == 0
    config.write_text('ignore = ["co*"]\n[kernels."ge*"]\nkernel_percent = 40\n')
    assert ma.compare(base, new, config=config).kernels["status"].tolist() == ["unchanged", "ignored"]
    assert ma.compare(base, new, ignore=["*"]).verdict == "cannot_judge"


@pytest.mark.parametrize(
    "text",
    [
        "kernel_precent = 5",
        "kernel_percent = '5'",
        "kernel_percent = nan",
        "ignore = 'a'",
        "[kernels.a]\ntotal_percent = 1",
        "= 1",
    ],
)
def test_a_wrong_setting_is_an_error(tmp_path, text):
    (tmp_path / "gate.toml").write_text(text)
    with pytest.raises(UsageError, match=r"gate\.toml"):
        ma.compare("base", "new", config=tmp_path / "gate.toml")


def test_a_baseline_of_several_runs_learns_the_noise(make, tmp_path):
    runs = [make(MODEL | {"moody": [duration]}) for duration in (40_000, 60_000, 50_000)]
    path = ma.baseline(runs, tmp_path / "baseline.json")
    new = make(MODEL | {"moody": [65_000]})
    assert (bool(ma.compare(runs[2], new)), bool(ma.compare(path, new))) == (False, True)
    assert "op7 is 100% slower" in repr(ma.compare(path, make(MODEL | {"moody": [50_000], "op7": [20_000]})))
    assert sum("op_name" in line for line in path.read_text().splitlines()) == 101
    with pytest.raises(InputError, match="too little in common"):
        ma.baseline([runs[0], make({"other": [1]})], path)


def test_a_baseline_replaces_only_a_baseline_and_is_the_same_each_time(tmp_path):
    path = tmp_path / "baseline.json"
    texts = {ma.baseline(capture_path(DEMO), path).read_text() for _ in range(2)}
    assert len(texts) == 1
    path.write_text("mine")
    with pytest.raises(OutputError):
        ma.baseline(capture_path(DEMO), path)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format_version": 1', '"format_version": 2', "upgrade"),
        ('"noise": 0.0', '"noise": NaN', "damaged"),
        ("{", "", "not valid JSON"),
    ],
)
def test_a_baseline_that_cannot_be_read_is_named(make, tmp_path, old, new, reason):
    base = make(MODEL)
    path = ma.baseline(base, tmp_path / "baseline.json")
    path.write_text(path.read_text().replace(old, new))
    result = ma.compare(path, base)
    assert result.verdict == "cannot_judge"
    assert "baseline.json" in repr(result)
    assert reason in repr(result)


def test_baseline_format_1_still_judges(tmp_path):
    path = ROOT / "fixtures/baselines/format-1.json"
    result = ma.compare(path, capture_path(DEMO))
    assert (result.verdict, len(result.kernels)) == ("pass", len(json.loads(path.read_text())["by_shape"]))
    slower = write_capture(tmp_path / "PROF", replace(SAMPLES[DEMO], seed=9, optimizer_slowdown=1.3))
    assert ma.compare(path, slower).kernels["op_name"][0] == "aclnnApplyAdamW_ApplyAdamW"


def test_every_form_has_the_worst_first_and_keeps_text_as_text(make, tmp_path):
    odd = "<b>|`@x`\x1b\n"
    base, new = make(MODEL | {odd: [10_000]}), make(MODEL | {odd: [50_000], "op7": [20_000], "op8": [100]})
    result = run(
        "compare",
        base.path,
        new.path,
        "--json",
        "--markdown",
        tmp_path / "a.md",
        "--junit",
        tmp_path / "a.xml",
    )
    assert result.returncode == 1
    worst = json.loads(result.stdout)["kernels"][:3]
    assert [(k["op_name"], k["status"], k["before_ns"], k["after_ns"]) for k in worst] == [
        (odd, "regressed", 10_000, 50_000),
        ("op7", "regressed", 10_000, 20_000),
        ("op8", "improved", 10_000, 100),
    ]
    assert worst[0]["share"] == pytest.approx(4 / 101)
    assert (
        "| `` <b>\\|`@x`\\x1b\\n `` | 10.0 us | 50.0 us | +400.0% | +3.96% | 1 |"
        in (tmp_path / "a.md").read_text()
    )
    suite = ElementTree.parse(tmp_path / "a.xml").find("testsuite")
    failed = [case.get("name") for case in suite.findall("testcase[failure]")]
    assert (failed, suite.get("failures")) == (["compute", "<b>|`@x`\\x1b\\n", "op7"], "3")
    assert "\x1b" not in repr(ma.compare(base, new))


@pytest.mark.parametrize("workload", [reruns.benchmark(), reruns.training()], ids=["benchmark", "training"])
def test_a_short_simulation(workload):
    unchanged = gate.measured_runs(workload, 11, seed=7)
    assert gate.alarm_rate(list(itertools.permutations(unchanged, 2))) <= 0.01
    slower = gate.measured_runs(workload, 3, seed=8, slowdown=1.25)
    assert gate.alarm_rate(list(itertools.product(unchanged[:3], slower))) == 1


def test_the_large_calls_under_one_name_count(make):
    def passes(large):
        return make({"gemm": [*[3_000] * 96, large] * 3}, marked=False)

    assert not ma.compare(passes(70_000), passes(140_000))
    assert not ma.compare(
        make(MODEL | {"add": [30_000] * 3}), make(MODEL | {"add": [60_000, 30_000, 30_000]})
    )


def test_many_slow_steps_count_and_one_does_not(make):
    slow = {name: [50_000] for name in MODEL}
    assert not ma.compare(make(*[MODEL] * 20), make(*[MODEL] * 12, *[slow] * 8))
    assert ma.compare(make(*[MODEL] * 20), make(*[MODEL] * 19, slow))


def test_the_noise_of_the_only_kernel_does_not_fail_the_total(make):
    spread = np.linspace(5_000, 15_000, 20)
    assert ma.compare(make({"gemm": spread}, marked=False), make({"gemm": spread * 1.13}, marked=False))


def test_an_unfinished_last_step_is_skipped(make):
    assert ma.compare(make(MODEL, MODEL, MODEL, {"op0": [10_000]}), make(MODEL, MODEL))


def test_a_rank_that_is_cut_short_a_missing_device_and_zero_durations_cannot_be_judged(make, tmp_path):
    base = inventory_of(tmp_path / "base", *[rows_of(MODEL)] * 2)
    cut = inventory_of(tmp_path / "cut", rows_of(MODEL), rows_of({"op0": [10_000]}))
    assert "may be cut short" in repr(ma.compare(base, cut))
    assert "has 1 of the base's 2 devices" in repr(ma.compare(base, make(MODEL, profile={"rank": None})))
    assert "op7 are zero" in repr(ma.compare(make(MODEL), make(MODEL | {"op7": [0]})))


def test_steps_on_one_side_only(make, tmp_path):
    steps = [{"setup": [90_000]} | MODEL, *[MODEL] * 9]
    marked, unmarked = make(*steps), make(*steps, marked=False)
    for base, new in (
        (marked, unmarked),
        (unmarked, marked),
        (ma.baseline(marked, tmp_path / "b.json"), unmarked),
    ):
        ma.compare(base, new).assert_passed()


def test_scaling_the_counts_makes_no_regression_and_can_be_switched_off(make):
    base = make({"small": [1_000] * 100, "large": [100_000] * 4}, marked=False)
    assert ma.compare(base, make({"small": [1_000] * 50, "large": [100_000] * 3}, marked=False))
    whole, split = (make({"gemm": calls}, marked=False) for calls in ([1_000] * 50, [700] * 100))
    assert (bool(ma.compare(whole, split)), bool(ma.compare(whole, split, scale_counts=False))) == (
        True,
        False,
    )


def test_communication_that_was_not_exported_is_unknown(capture, out):
    only_ops = ma.export(capture, out, tables=["ops"])
    assert ma.compare(capture, only_ops)
    assert ma.compare(capture, only_ops, communication_percent=5).verdict == "cannot_judge"

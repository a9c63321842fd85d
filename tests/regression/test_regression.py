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
from fixtures.spec import Spec
from msprof_analysis.errors import InputError, OutputError, UsageError

from ..inventories import at, inventory_of
from ..support import ROOT, TASK_DB, export, run
from .runs import DEMO, MODEL, reasons, rows_of

pytestmark = pytest.mark.slow


def without(step, name):
    return {key: durations for key, durations in step.items() if key != name}


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (MODEL | {"op7": [20_000]}, "op7 is 100% slower"),
        (MODEL | {"op7": [13_000]}, None),  # Too little of the total.
        ({name: [10_300] for name in MODEL}, "kernel time: +3.0%"),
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
    alone = inventory_of(tmp_path / "alone", rows_of(MODEL))
    assert reasons(ma.compare(base, alone)) == ["cannot_judge", "new: lacks rank 1 of the base"]


@pytest.mark.parametrize(
    ("new", "profile", "reason"),
    [
        ({}, {}, "no kernel ran"),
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
    for side, pair in {"base": (out, capture_path(DEMO)), "new": (capture_path(DEMO), out)}.items():
        result = run("compare", *pair)
        assert result.returncode == 3
        assert result.stdout.startswith(f"CANNOT JUDGE: {side}: ")
        assert "api_event.db" in result.stdout
    with pytest.raises(InputError, match="unfit"):
        ma.baseline(out, tmp_path / "baseline.json")
    assert not (tmp_path / "baseline.json").exists()


def test_an_interrupted_capture_cannot_be_judged(capture):
    for path in list(capture.rglob("end_info*")):
        path.unlink()
    verdict, reason = reasons(ma.compare(capture_path(DEMO), capture))
    assert verdict == "cannot_judge"
    assert "may have been interrupted" in reason


def test_an_inventory_with_only_sentences_that_lost_a_slice_cannot_be_judged(make):
    base, new = make(MODEL), make(MODEL).path
    manifest = json.loads((new / "manifest.json").read_text())
    manifest.pop("problems", None)
    manifest.pop("checksums", None)
    manifest["warnings"] = [f"{new}/device_0/data/stars_soc.data.0.slice_2: 1 slice before it missing"]
    (new / "manifest.json").write_text(json.dumps(manifest))
    assert reasons(ma.compare(base, new)) == [
        "cannot_judge",
        "new: device_0/data/stars_soc.data.0.slice_2: 1 slice before it missing",
    ]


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
        verdicts = [ma.compare(base, new, **{setting: limit}).verdict for limit in (0, 99, 101)]
        assert verdicts == ["regression", "regression", "pass"]
    assert ma.compare(make(MODEL), make(MODEL), memory_percent=5).verdict == "cannot_judge"


def test_settings_from_a_file_and_from_flags(make, tmp_path):
    base, new = make({"gemm": [1000], "copy": [1000]}), make({"gemm": [1300], "copy": [3000]})
    config = tmp_path / "gate.toml"
    config.write_text('kernel_percent = 5\nignore = ["co*"]\n')
    result = run("compare", base.path, new.path, "--config", config)
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "REGRESSION: gemm is 30% slower")
    assert run("compare", base.path, new.path, "--config", config, "--kernel-percent", "40").returncode == 0
    config.write_text('ignore = ["co*"]\n[kernels."ge*"]\nkernel_percent = 40\n', "utf-8-sig")
    assert ma.compare(base, new, config=config).kernels["status"].tolist() == ["unchanged", "ignored"]
    assert ma.compare(base, new, ignore=["*"]).verdict == "cannot_judge"


def test_settings_may_be_numpy_values(make):
    base, new = make({"gemm": [1000], "copy": [1000]}), make({"gemm": [1300], "copy": [3000]})
    for limit, verdict in ((np.float32(29), "regression"), (np.int64(31), "pass")):
        for settings in ({"kernel_percent": limit}, {"kernels": {"gemm": {"kernel_percent": limit}}}):
            assert ma.compare(base, new, ignore=np.array(["copy"]), **settings).verdict == verdict


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kernel_precent = 5", "kernel_precent.*the settings are: kernel_percent, .*, ignore, kernels$"),
        ("kernel_percent = '5'", "Expected `float`, got `str`.*kernel_percent"),
        ("kernel_percent = true", "got `bool`.*kernel_percent"),
        ("kernel_percent = nan", "kernel_percent"),
        ("idle_percent = inf", "idle_percent"),
        ("total_percent = -1", ">= 0.*total_percent"),
        ("false_alarm_percent = 0", "false_alarm_percent"),
        ("false_alarm_percent = 51", "<= 50.*false_alarm_percent"),
        ("ignore = 'a'", "Expected `array`.*ignore"),
        ("[kernels.a]\nkernel_percent = nan", "kernels.'a'.*kernel_percent"),
        ("[kernels.a]\ntotal_percent = 1", "total_percent.*are: kernel_percent, min_share_percent$"),
        ("= 1", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_an_error(tmp_path, text, message):
    (tmp_path / "gate.toml").write_text(text)
    with pytest.raises(UsageError, match=rf"gate\.toml: .*{message}"):
        ma.compare("base", "new", config=tmp_path / "gate.toml")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.compare(5, "new"), "takes an Inventory or a path"),
        (lambda: ma.compare("base", "new", config={}), "expected a path"),
        (lambda: ma.compare("base", "new", ranks=[0]), "ranks.*the settings are: kernel_percent"),
        (lambda: ma.compare("base", "new", total_percent=object()), "Expected `float`.*total_percent"),
        (lambda: ma.baseline(None, "baseline.json"), "sources takes an Inventory or a path, or a list"),
        (lambda: ma.baseline([], "baseline.json"), "at least one run"),
    ],
)
def test_a_wrong_argument_says_what_is_taken(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_a_baseline_of_several_runs_learns_the_noise(make, tmp_path):
    runs = [make(MODEL | {"moody": [duration]}) for duration in (40_000, 60_000, 50_000)]
    path = ma.baseline(runs, tmp_path / "baseline.json")
    new = make(MODEL | {"moody": [65_000]})
    assert (ma.compare(runs[2], new).verdict, ma.compare(path, new).verdict) == ("regression", "pass")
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
        ('"format_version": 2', '"format_version": 3', "upgrade"),
        ('"noise": 0.0', '"noise": NaN', "by_name[0].noise"),
        ('"calls": 1.0', '"calls": 0', "by_name[0].calls"),
        ('"steps": 1', '"steps": "1"', "Expected `int`, got `str` - at `$.steps`"),
        ('"evenness"', '"oddness"', "missing required field `evenness`"),
        ('"op1"', '"op2"', "listed twice"),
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
    worst = ma.compare(path, slower).kernels.iloc[0]
    assert (worst["op_name"], worst["status"]) == ("aclnnApplyAdamW_ApplyAdamW", "regressed")


def test_baseline_format_2_still_judges(tmp_path):
    for batch, slowdown in ((1, 1.0), (16, 1.3)):
        write_capture(
            tmp_path / f"batch{batch}/PROF_1", Spec(seed=50 + batch, tasks=200, optimizer_slowdown=slowdown)
        )
    runs = ma.compare(ROOT / "fixtures/baselines/format-2.json", tmp_path).to_dict()["runs"]
    assert [(own["label"], own["verdict"]) for own in runs] == [("batch1", "pass"), ("batch16", "regression")]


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

    assert ma.compare(passes(70_000), passes(140_000)).verdict == "regression"
    base, new = make(MODEL | {"add": [30_000] * 3}), make(MODEL | {"add": [60_000, 30_000, 30_000]})
    assert reasons(ma.compare(base, new))[:2] == ["regression", "add is 33% slower"]


def test_many_slow_steps_count_and_one_does_not(make):
    slow = {name: [50_000] for name in MODEL}
    assert ma.compare(make(*[MODEL] * 20), make(*[MODEL] * 12, *[slow] * 8)).verdict == "regression"
    assert ma.compare(make(*[MODEL] * 20), make(*[MODEL] * 19, slow))


def test_the_noise_of_the_only_kernel_does_not_fail_the_total(make):
    spread = np.random.default_rng(0).permutation(np.linspace(5_000, 15_000, 20))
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
    assert [ma.compare(whole, split, scale_counts=own).verdict for own in (True, False)] == [
        "pass",
        "regression",
    ]


def test_communication_that_was_not_exported_is_unknown(capture, out):
    only_ops = ma.export(capture, out, tables=["ops"])
    assert ma.compare(capture, only_ops)
    assert ma.compare(capture, only_ops, communication_percent=5).verdict == "cannot_judge"

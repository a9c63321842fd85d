"""What the gate must not pass, and what it must not fail."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import msprof_analysis as ma
from benchmarks import gate
from fixtures import reruns
from msprof_analysis.errors import InputError

from ..inventories import at, inventory_of, kernel
from ..support import run
from ..view.test_structure import forward, ops_of
from .runs import MODEL, reasons, rows_of

pytestmark = pytest.mark.slow


def totals(comparison):
    return {own["name"]: (own["before"], own["after"]) for own in comparison.to_dict()["totals"]}


def paced(path, pauses, origin="kernels"):
    """Steps of one kernel of 100 us, each followed by its pause."""
    starts = np.cumsum([0, *(100_000 + pause for pause in pauses[:-1])]).tolist()
    steps = [at(start, start + 100_000, step_id=number, origin=origin) for number, start in enumerate(starts)]
    return inventory_of(
        path, ops=[kernel(start, start + 100_000) for start in starts], steps=steps if origin else []
    )


@pytest.mark.parametrize("count", [2, 5])
def test_a_slower_step_fails_though_no_kernel_changed(tmp_path, count):
    base, new = (paced(tmp_path / name, [pause] * count) for name, pause in (("a", 300_000), ("b", 380_000)))
    result = ma.compare(base, new)
    assert reasons(result) == ["regression", "step time: +20.0%, where +10.0% is allowed"]
    assert totals(result)["step time"] == (400_000, 480_000)
    assert ma.compare(new, base)
    assert run("compare", base.path, new.path, "--step-percent", 21).returncode == 0


def test_some_very_slow_steps_fail_and_one_does_not(tmp_path):
    base = paced(tmp_path / "base", [10_000] * 20)
    assert ma.compare(base, paced(tmp_path / "one", [10_000] * 10 + [10**7] + [10_000] * 9))
    assert (
        "mean step time"
        in reasons(ma.compare(base, paced(tmp_path / "some", [10_000, 10_000, 10**6] * 7)))[1]
    )


def test_the_pace_of_a_benchmark_is_shown_and_gates_on_request(tmp_path):
    base, new = (paced(tmp_path / name, [pause] * 9, None) for name, pause in (("a", 0), ("b", 100_000)))
    assert totals(result := ma.compare(base, new))["time of a repetition"] == (100_000, 200_000)
    assert (result.verdict, ma.compare(base, new, step_percent=50).verdict) == ("pass", "regression")


def test_a_run_that_lost_its_steps_and_takes_longer_does_not_pass(tmp_path):
    base, new = paced(tmp_path / "a", [0] * 9), paced(tmp_path / "b", [100_000] * 9, None)
    assert ma.compare(base, new).verdict == "cannot_judge"


@pytest.mark.parametrize("count", [1, 4])
def test_kernels_between_steps_count(tmp_path, count):
    def with_optimizer(ns):
        rows = rows_of(*[MODEL, {"adam": [ns]}] * count)
        steps = [own | {"step_id": number} for number, own in enumerate(rows["steps"][::2])]
        return inventory_of(tmp_path / str(ns), ops=rows["ops"], steps=steps)

    assert reasons(ma.compare(with_optimizer(50_000), with_optimizer(60_000)))[1] == "adam is 20% slower"


def test_a_benchmarks_kernel_counts_beside_a_cache_flush(make):
    base, new = (make(*[{"flush": [200_000], "mine": [ns]}] * 30, marked=False) for ns in (2_000, 2_600))
    assert reasons(ma.compare(base, new)) == ["regression", "mine is 30% slower"]


def test_the_nodes_of_one_type_count_together(tmp_path):
    def graph(ns):
        rows = rows_of(MODEL | {f"/block.{number}/act": [ns] for number in range(12)})
        ops = [own | {"op_type": "Gelu" if "/" in own["op_name"] else None} for own in rows["ops"]]
        return inventory_of(tmp_path / str(ns), ops=ops, steps=rows["steps"])

    assert reasons(ma.compare(graph(2_000), graph(3_000))) == ["regression", "Gelu is 50% slower in 12 nodes"]


def test_calls_on_the_ai_cpu_do_not_hide_those_on_the_cores(tmp_path):
    def fused(ns):
        ops = [kernel(n * 10**6, n * 10**6 + ns, "fused") for n in range(30)]
        ops += [
            kernel(n * 500_000, n * 500_000 + 400_000, "fused", task_type="AI_CPU", stream_id=2)
            for n in range(60)
        ]
        return inventory_of(tmp_path / str(ns), ops=ops)

    kernels = ma.compare(fused(50_000), fused(60_000)).kernels.fillna({"part": ""})
    assert kernels[["part", "status"]].to_numpy().tolist() == [["", "regressed"], ["AI CPU", "unchanged"]]


@pytest.mark.parametrize(("lost", "verdict"), [("long", "cannot_judge"), ("short", "pass")])
def test_a_lost_call_weighs_as_its_time_in_the_base(tmp_path, lost, verdict):
    rows = rows_of({"long": [1_000] * 50 + [100_000], "short": [1_000] * 400})
    row = max(number for number, own in enumerate(rows["ops"]) if own["op_name"] == lost)
    base = inventory_of(tmp_path / "base", **rows)
    rows["ops"][row] |= {"end_ns": 0}
    new = inventory_of(tmp_path / "new", **rows)
    assert [ma.compare(base, new).verdict, ma.compare(new, base).verdict] == [verdict] * 2
    assert "1 kernel call" in repr(ma.compare(base, new))


def write_csv(path, starts, durations):
    rows = (
        f"{n // 2},op{n % 2}x,{start},{us}\n"
        for n, (start, us) in enumerate(zip(starts, durations, strict=True))
    )
    path.write_text("Step Id,Name,Start Time(us),Duration(us)\n" + "".join(rows))
    return path


def test_without_start_times_only_durations_are_judged(tmp_path):
    base = write_csv(tmp_path / "base.csv", [f"17000000000{n}0000.125" for n in range(8)], [500] * 8)
    same, slower = (write_csv(tmp_path / f"{us}.csv", ["1.7E+15"] * 8, [us] * 8) for us in (500, 700))
    assert reasons(ma.compare(base, same)) == [
        "cannot_judge",
        "the step time cannot be judged, since start times are unusable",
    ]
    assert ma.compare(base, slower).verdict == "regression"
    assert set(totals(ma.compare(same, same))) == {
        "compute",
        "added and removed calls",
        "kernel time of the whole run",
    }


@pytest.mark.parametrize("passes", [(3, 3), (1, 1), (3, 1), (1, 4)])
@pytest.mark.parametrize("through_a_file", [False, True])
def test_more_layers_are_more_work_and_more_passes_are_not(tmp_path, passes, through_a_file):
    def model(name, layers, count):
        return inventory_of(tmp_path / name, ops=ops_of(forward(layers) * count))

    base = model("base", 24, passes[0])
    base = ma.baseline(base, tmp_path / "baseline.json") if through_a_file else base
    ma.compare(base, model("same", 24, passes[1])).assert_passed()
    result = ma.compare(base, model("deeper", 32, passes[1]))
    assert result.verdict == "regression"
    measured = len(forward(24)) * passes[0] * 10_000, len(forward(32)) * passes[1] * 10_000
    assert totals(result)["kernel time of the whole run"] == measured


def test_the_mix_of_prefill_and_decode_does_not_matter(tmp_path):
    def served(name, decodes, prefill_ns=40_000):
        names = forward() + forward(attention="PagedAttention") * decodes
        durations = [prefill_ns] * len(forward()) + [10_000] * len(forward()) * decodes
        return inventory_of(tmp_path / name, ops=ops_of(names, durations=durations))

    base = served("base", 4)
    ma.compare(base, served("longer", 9)).assert_passed()
    assert "(prefill) is 25% slower" in reasons(ma.compare(base, served("slower", 9, 50_000)))[1]


def test_a_fusion_that_removes_short_calls_slows_nothing_down(make):
    base = make(MODEL | {"add": [2_000] * 20 + [8_000] * 20})
    assert ma.compare(base, make(MODEL | {"add": [8_000] * 20, "fused": [1_000] * 20}))
    assert "add is" in reasons(ma.compare(base, make(MODEL | {"add": [9_900] * 20})))[1]
    assert ma.compare(make(MODEL | {"add": [2_000] * 20}), base).verdict == "regression"


def test_a_kernel_may_be_slower_beside_a_collective_only_in_a_faster_step(tmp_path):
    def job(name, kernel_ns, begins, step_ns):
        starts = range(0, 4 * step_ns, step_ns)
        return inventory_of(
            tmp_path / name,
            ops=[kernel(start, start + kernel_ns, "gemm") for start in starts],
            comm_ops=[at(start + begins, start + begins + 900) for start in starts],
            steps=[at(start, start + step_ns, step_id=n, origin="kernels") for n, start in enumerate(starts)],
        )

    serial, overlapped = job("serial", 1000, 1000, 1900), job("overlapped", 1200, 0, 1200)
    assert (result := ma.compare(serial, overlapped)).kernels["status"].tolist() == ["overlapped"]
    assert result.verdict == "pass"
    assert reasons(ma.compare(overlapped, serial))[1].startswith("step time")
    assert ma.compare(serial, job("no gain", 1200, 0, 1900)).verdict == "regression"


@pytest.mark.parametrize(
    "name", [lambda n: f"MatMul{n}", lambda n: f"exec_{n * 7919**4:016x}", lambda n: f"norm_{n}_d0__kernel"]
)
def test_serial_numbers_and_hashes_may_change(make, name):
    def model(first, *durations):
        return make(MODEL | {name(first + n): [ns] for n, ns in enumerate(durations)})

    base = model(29, 40_000, 90_000, 200_000)
    assert set(ma.compare(base, model(30, 40_000, 90_000, 200_000)).kernels["status"]) == {"unchanged"}
    assert reasons(ma.compare(base, model(30, 40_000, 110_000, 200_000)))[1] == f"{name(31)} is 22% slower"
    fused = ma.compare(base, model(29, 40_000, 200_000))
    assert (fused.verdict, list(fused.kernels.query("status == 'removed'")["before_ns"])) == (
        "pass",
        [90_000],
    )


def test_another_version_of_a_kernel_is_another_kernel(make):
    result = ma.compare(make(MODEL | {"MatMulV2": [9_000]}), make(MODEL | {"MatMulV3": [9_000]}))
    assert {"added", "removed"} < set(result.kernels["status"])


def test_tuning_calls_are_left_out_and_a_first_size_is_not(make):
    def benchmark(first, first_ns, then_ns=100_000):
        return make({"gemm": [first_ns] * first + [then_ns] * 130}, marked=False)

    base = benchmark(100, 300_000)
    assert "100 calls of 300 us and then 130 calls of 100 us" in repr(
        result := ma.compare(base, benchmark(130, 310_000))
    )
    assert result.verdict == ma.compare(benchmark(0, 0), base).verdict == "pass"
    assert ma.compare(base, benchmark(130, 300_000, 120_000)).verdict == "regression"
    assert ma.compare(base, benchmark(100, 400_000)).verdict == "regression"


def test_a_folder_may_be_called_like_a_loss(tmp_path):
    (folder := tmp_path / "time slice 2").mkdir()
    path = write_csv(folder / "kernel_details.csv", range(10**15, 10**15 + 8000, 1000), [500] * 8)
    assert ma.compare(path, folder)


def test_another_core_frequency_is_noted(make):
    base, new = (
        make(MODEL, core_frequency=[{"timestamp_ns": 0, "frequency_mhz": own}]) for own in (1800, 1650)
    )
    assert ma.compare(base, new).to_dict()["notes"] == ["core frequency changed from 1800 MHz to 1650 MHz"]


def test_a_pattern_that_matches_nothing_is_named(make):
    result = ma.compare(
        make(MODEL), make(MODEL), ignore=["op1", "po*"], kernels={"gem*": {"kernel_percent": 1}}
    )
    assert [note.split()[2] for note in result.to_dict()["notes"]] == ["'po*'", "'gem*'"]


@pytest.mark.parametrize(
    "mistake", [("--rank", "9"), ("--config", "absent.toml"), ("--typo",), ("--step", "x")]
)
def test_an_error_leaves_no_earlier_pass_behind(make, tmp_path, mistake):
    path = make(MODEL).path
    command = "compare", path, path, "--markdown", tmp_path / "a.md", f"--junit={tmp_path / 'a.xml'}"
    assert run(*command).returncode == 0
    assert run(*command, *mistake).returncode == 2
    assert "CANNOT JUDGE" in (tmp_path / "a.md").read_text()
    [error] = ElementTree.parse(tmp_path / "a.xml").findall("*/testcase/error")
    assert error.text == error.get("message")


@pytest.mark.parametrize(
    "durations", [(2_000, 2_600), (2_000, 2_020, 11_000), (2_000, 1_500, 2_010), (2_000, 2_010, 5_000, 5_010)]
)
def test_a_baseline_refuses_reruns_that_fail_against_each_other(make, tmp_path, durations):
    with pytest.raises(InputError, match="unfit for this baseline"):
        ma.baseline([make({"gemm": [ns] * 30}, marked=False) for ns in durations], tmp_path / "baseline.json")


def test_a_baseline_refuses_a_copy(make, tmp_path):
    with pytest.raises(InputError, match="is the same capture as"):
        ma.baseline([make(MODEL), make(MODEL)], tmp_path / "baseline.json")


def test_a_baseline_keeps_both_phases_of_a_tuned_benchmark(make, tmp_path):
    base, new = (make({"gemm": [300] * count + [100] * 30}, marked=False) for count in (20, 50))
    path = ma.baseline(base, tmp_path / "baseline.json")
    assert [own["samples"] for own in json.loads(path.read_text())["after_tuning"]["by_name"]] == [30, 20]
    assert ma.compare(path, new)


def test_a_suite_of_unchanged_benchmarks_passes():
    runs = gate.measured_runs(reruns.benchmark(100, us=2), 21, seed=3)
    assert gate.suite_alarm_rate([(runs[:20], runs[1:]), (runs[1:], runs[:20])]) == 0

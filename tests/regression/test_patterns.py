"""Runs that are not the same in every call, step or device."""

import pytest

import msprof_analysis as ma
from msprof_analysis.errors import InputError

from ..inventories import at, inventory_of, kernel
from ..view.test_structure import forward, ops_of
from .runs import MODEL, reasons, rows_of
from .test_model import paced, totals, write_csv

pytestmark = pytest.mark.slow


def loop(make, step, count=30, set_up=()):
    return make(*set_up, *[step] * count, marked=False)


def with_marks_on(path, steps, is_marked):
    rows = rows_of(*steps)
    marks = [own for own, wanted in zip(rows["steps"], is_marked, strict=True) if wanted]
    return inventory_of(path, ops=rows["ops"], steps=[own | {"step_id": n} for n, own in enumerate(marks)])


@pytest.mark.parametrize("sizes", [lambda ns: [100] * 60 + [ns] * 40, lambda ns: [100, 100, ns] * 40])
def test_a_regular_mix_of_sizes_is_no_noise(make, sizes):
    base, new = (make({"gemm": [1000 * us for us in sizes(ns)]}, marked=False) for ns in (1000, 1300))
    assert ma.compare(base, new).verdict == "regression"


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ([0, 200_000] * 7, [60_000, 260_000] * 7, "step time over a cycle: +30.0%"),
        ([0] * 14, [0, 0, 120_000] * 5, "step time over a cycle: +40.0%"),
        ([0] * 7, [0, 0, 20_000, 90_000, 45_000, 70_000, 0], "step time: +45.0%"),
    ],
)
def test_uneven_steps_do_not_excuse_themselves(tmp_path, before, after, reason):
    assert reason in reasons(ma.compare(paced(tmp_path / "a", before), paced(tmp_path / "b", after)))[1]


def test_alternating_steps_pass_at_any_length(tmp_path):
    short, long = paced(tmp_path / "a", [0, 200_000] * 5), paced(tmp_path / "b", [0, 200_000] * 9 + [0])
    assert [ma.compare(short, long).verdict, ma.compare(long, short).verdict] == ["pass"] * 2


def test_an_optimizer_in_every_fourth_step_passes_at_any_length(make):
    def job(count, calls=10):
        return make(*(MODEL | {"adam": [10_000] * calls * (n % 4 == 3)} for n in range(count)))

    assert [ma.compare(job(10), job(16)).verdict, ma.compare(job(16), job(10)).verdict] == ["pass"] * 2
    assert ma.compare(job(10), job(16, calls=20)).verdict == "regression"


def test_a_kernel_that_runs_only_between_steps_counts_once_in_each(tmp_path):
    def job(count, ns=500_000):
        steps = ([MODEL, {"adam": [ns]}] * count)[:-1]
        return with_marks_on(tmp_path / f"{count} {ns}", steps, [own is MODEL for own in steps])

    assert totals(ma.compare(job(4), job(12)))["compute"] == (1_500_000, 1_500_000)
    assert reasons(ma.compare(job(2), job(2, 10**6)))[1] == "adam is 100% slower"


def test_beside_marks_set_up_is_skipped_and_later_work_counts(tmp_path):
    def job(name, steps, is_marked):
        return with_marks_on(tmp_path / name, steps, [is_marked] * len(steps))

    extra = {"other": [2_000_000]}
    base = job("base", [MODEL] * 8, True)
    assert ma.compare(base, job("set-up", [extra, *[MODEL] * 8], False), step_percent=10)
    assert ma.compare(base, job("saving", [*[MODEL] * 8, extra], False)).verdict == "regression"


def test_a_prefill_that_the_base_lacks_does_not_excuse_slower_steps(tmp_path):
    decode, prefill = forward(attention="PagedAttention"), forward()
    base = inventory_of(tmp_path / "base", ops=ops_of(decode * 6))
    ops = ops_of(prefill + decode * 6, durations=[100_000] * len(prefill) + [10_000] * len(decode) * 6)
    for number, own in enumerate(ops):
        pauses = max(number - len(prefill), 0) // len(decode) * len(decode) * 10_000
        own |= {"start_ns": own["start_ns"] + pauses, "end_ns": own["end_ns"] + pauses}
    assert reasons(ma.compare(base, inventory_of(tmp_path / "new", ops=ops)))[1].startswith("step time")


def test_one_slow_device_among_eight_fails(tmp_path):
    def job(ns):
        ranks = (rows_of({"gemm": [ns if rank == 3 else 100_000] * 30}) for rank in range(8))
        return inventory_of(tmp_path / str(ns), *({"ops": own["ops"]} for own in ranks))

    assert reasons(ma.compare(job(100_000), job(150_000)))[1] == "gemm is 50% slower on the slowest device"


@pytest.mark.parametrize(
    ("mine", "verdict"),
    [
        ({"renamed": [2_100]}, "pass"),
        ({"renamed": [3_000]}, "regression"),
        ({"mine": [2_000], "epilogue": [1_000]}, "regression"),
        ({"mine": [2_000] * 2}, "regression"),
    ],
)
def test_new_calls_count_beside_a_cache_flush(make, mine, verdict):
    set_up = [{f"fill{letter}": [3_000] for letter in "abcdefgh"}] * 2
    base, new = (loop(make, {"flush": [10**6]} | own, set_up=set_up) for own in ({"mine": [2_000]}, mine))
    assert ma.compare(base, new).verdict == verdict


def test_a_kernel_in_every_third_repetition_adds_a_third_of_its_time(make):
    pair = {"a": [100_000], "b": [50_000]}
    new = make(*[pair, pair, pair | {"sort": [300_000]}] * 20, marked=False)
    assert totals(ma.compare(loop(make, pair, 60), new))["compute"] == (150_000, 250_000)


def test_what_may_be_tuning_does_not_pass_if_it_is_slower(make):
    def benchmark(*phases):
        return make(*({name: [1000 * us] * calls} for name, us, calls in phases), marked=False)

    sweep = benchmark(("gemm", 1000, 50), ("gemm", 100, 50))
    assert (
        "gemm are 100% slower"
        in reasons(ma.compare(sweep, benchmark(("gemm", 2000, 50), ("gemm", 100, 51))))[1]
    )
    steady = benchmark(("gemm", 100, 200))
    assert ma.compare(steady, benchmark(("gemm", 300, 190), ("gemm", 100, 11))).verdict == "regression"
    base, new = (
        benchmark(("gemm", 300, 20), ("other", us, 50), ("gemm", 300, calls), ("gemm", 100, 50))
        for us, calls in ((500, 20), (1500, 21))
    )
    assert "other are 200% slower" in reasons(ma.compare(base, new))[1]


def test_a_call_without_a_duration_is_lost(make):
    base, new = (make(MODEL | {"long": [1_000] * 50 + [ns]}) for ns in (100_000, 0))
    assert "1 kernel call lost" in reasons(ma.compare(base, new))[1]


def test_a_median_of_other_calls_is_not_called_the_slowdown(make):
    base, new = make(MODEL | {"add": [2_000] * 24 + [20_000] * 12}), make(MODEL | {"add": [30_000] * 12})
    assert reasons(ma.compare(base, new))[1] == "add is at least 50% slower"


def test_numbered_names_match_by_shape_and_hashed_ones_by_duration(make):
    def numbered(first):
        return make({(f"fused_{first + n}", shape): [100_000] for n, shape in enumerate(("8", "4,2", "2,4"))})

    assert set(ma.compare(numbered(0), numbered(1)).kernels["status"]) == {"unchanged"}
    base = make({"run_1F0C77AA52E9": [100_000], "run_2F0C77AA52E1": [300_000]})
    new = make({"run_3F0C77AA52E9": [300_000], "run_4F0C77AA52E1": [100_000]})
    assert set(ma.compare(base, new).kernels["status"]) == {"unchanged"}


def test_a_base_without_start_times_passes_no_run_with_steps(tmp_path):
    base = write_csv(tmp_path / "base.csv", ["1.7E+15"] * 8, [500] * 8)
    new = write_csv(tmp_path / "new.csv", [f"17000000000{n}0000.125" for n in range(8)], [500] * 8)
    for own in (base, ma.baseline(base, tmp_path / "baseline.json")):
        assert ma.compare(own, new).verdict == "cannot_judge"


def test_two_odd_reruns_do_not_cover_for_each_other(make, tmp_path):
    runs = [loop(make, {"gemm": [ns]}) for ns in (100_000, 101_000, 145_000, 146_000)]
    with pytest.raises(InputError, match="unfit for this baseline"):
        ma.baseline(runs, tmp_path / "baseline.json")


def test_a_rerun_of_one_step_does_not_switch_the_step_time_off(tmp_path):
    runs = [paced(tmp_path / "many", [50_000] * 8), paced(tmp_path / "one", [0])]
    path = ma.baseline(runs, tmp_path / "baseline.json")
    assert ma.compare(path, paced(tmp_path / "slow", [500_000] * 8)).verdict == "regression"


def test_overlap_excuses_a_kernel_beside_a_long_pause(tmp_path):
    def job(name, kernel_ns, begins):
        period = 100_000 + max(kernel_ns, begins + 900)
        starts = range(0, 4 * period, period)
        return inventory_of(
            tmp_path / name,
            ops=[kernel(start, start + kernel_ns, "gemm") for start in starts],
            comm_ops=[at(start + begins, start + begins + 900) for start in starts],
            steps=[at(start, start + 1900, step_id=n, origin="kernels") for n, start in enumerate(starts)],
        )

    assert ma.compare(job("serial", 1000, 1000), job("overlapped", 1200, 0))

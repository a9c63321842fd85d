"""What the commands make of results of `msprof op`."""

import itertools

import pytest

import msprof_analysis as ma
from fixtures.op_results import Launch, write_result
from msprof_analysis import analysis
from msprof_analysis._report import write
from msprof_analysis.errors import InputError

from ..csv_samples import SUMMARY
from ..inventories import inventory_of, kernel

pytestmark = pytest.mark.slow

UNEVEN = Launch(vector_us=(99.0, 99.0, 99.0, 3.0), busy={"vec": 0.9})


@pytest.fixture
def result(tmp_path):
    pids = itertools.count(1)

    def make(*launches, **options):
        pid = next(pids)
        return ma.open(
            write_result(tmp_path / f"v{pid}/OPPROF_2026010100000{pid}_A", launches, pid, **options)
        )

    return make


def of(us, **changes):
    return Launch(vector_us=(us, us), overhead_us=0, **changes)


def causes(inventory):
    return [own["cause"] for own in ma.summary(inventory).to_dict()["findings"]]


def test_unequal_blocks_lead_and_no_figure_rests_on_a_start(result):
    inventory = result(UNEVEN)
    data = ma.summary(inventory).to_dict()
    first, second = data["findings"]
    assert (first["cause"], first["share"], second["cause"]) == ("unequal_blocks", 0.24, "vector_bound")
    assert "1 of 4 has next to nothing to do" in first["text"]
    assert "76.0 us at best" in first["evidence"][0]
    assert not any(own is not None for name, own in data["devices"][0].items() if name.endswith("_ns"))
    assert data["steps"] == []
    assert [(own["severity"], own["kind"]) for own in data["problems"]] == [("note", "unusable_start_times")]
    [row] = analysis.block_balance(inventory).to_dict("records")
    assert (row["blocks"], row["min_ns"], row["mean_ns"], row["max_ns"]) == (4, 3000, 75_000, 99_000)


@pytest.mark.parametrize(
    "launch",
    [
        Launch(vector_us=(100.0, 95.0, 90.0)),
        Launch(vector_us=(1.5, 0.5)),
        Launch(vector_us=(10.0, 1.0) * 50, overhead_us=30),  # More blocks than cores.
        Launch(vector_us=(90.0, 1.0, 1.0, 1.0), cube_us=(100.0, 100.0)),  # The cube cores decide.
    ],
)
def test_blocks_whose_difference_costs_little_are_no_finding(result, launch):
    assert causes(result(launch)) == ["memory_bound"]


def test_of_many_launches_the_median_is_shown_and_nothing_is_inferred(result):
    launches = [of(us, name=name) for us in (900, 10, 20, 30, 40) for name in ("a", "b")]
    inventory = result(*launches)
    assert analysis.block_balance(inventory)["max_ns"].tolist() == [30_000, 30_000]
    assert inventory.table("kernels")[["step_id", "layer", "start_ns"]].isna().all(axis=None)


def test_without_counters(result):
    summary = ma.summary(result(of(5), counters=False))
    assert summary.finding == "add_custom takes 5.00 us"
    assert "--aic-metrics=PipeUtilization" in repr(summary)


@pytest.mark.parametrize(
    ("launch", "hints"),
    [
        (Launch(), []),
        (UNEVEN, ["unequal_blocks"]),
        (Launch(vector_us=(100.0,), busy={"vec": 0.4, "mte2": 0.5}), ["one_block", "overlap_pipes"]),
        (Launch(vector_us=(2.0,), busy={"vec": 0.4, "mte2": 0.5}), []),
        (Launch(busy={"scalar": 0.9}), ["scalar_work"]),
    ],
)
def test_advice_is_hints_without_gains(result, launch, hints):
    data = ma.advise(result(launch)).to_dict()
    assert [(own["id"], own["gain_ns"]) for own in data["hints"]] == [(own, None) for own in hints]
    assert (data["advice"], data["together"]["gain_ns"]) == ([], None)


def test_the_report_has_blocks_and_no_timeline(result, tmp_path):
    seen = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(write, "contents", lambda *own, real=write.contents: seen.append(real(*own)) or seen[0])
        ma.report(result(UNEVEN), tmp_path / "report.html")
    titles = [own["title"] for own in (*seen[0]["sections"], *seen[0]["devices"][0]["sections"])]
    assert titles == ["Findings", "Advice", "Problems", "Kernels", "Blocks"]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([of(2)], [of(2.1)], "pass"),
        ([of(2)], [of(2.4)], "cannot_judge"),
        ([of(2)], [of(3)], "regression"),
        ([of(200)], [of(230)], "regression"),
        ([of(2)] * 10, [of(2.4)] * 10, "regression"),
        ([of(2)] * 10, [of(2)] * 25, "pass"),
        ([of(200)] * 10, [of(260)], "regression"),
        ([of(200), of(9000, name="b")], [of(200), of(9000, name="b")] * 3, "pass"),
        ([of(20), of(90_000, name="b")], [of(40), of(90_000, name="b")], "regression"),
        ([of(200), of(20, name="b")], [of(200)], "cannot_judge"),
        ([of(200, device=1)], [of(200, device=4)], "pass"),
        (
            [of(200, device=n) for n in range(8)],
            [of(200 if n else 280, device=n) for n in range(8)],
            "regression",
        ),
        (
            [of(2, device=n) for n in range(8)],
            [of(2 if n else 2.4, device=n) for n in range(8)],
            "cannot_judge",
        ),
    ],
)
def test_launches_are_judged_one_against_one(result, tmp_path, before, after, verdict):
    base, new = result(*before), result(*after)
    assert ma.compare(base, new).verdict == verdict
    assert ma.compare(ma.baseline(base, tmp_path / "base.json"), new).verdict == verdict


def sized(*launches):
    return [Launch(vector_us=(us,) * blocks, overhead_us=0) for us, blocks in launches]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([(100, 8)] * 9 + [(1000, 40)], [(100, 8)] * 9 + [(9000, 40)], "regression"),
        ([(100, 8)] * 9 + [(1000, 8)], [(100, 8)] * 9 + [(1400, 8)], "regression"),
        ([(10, 1), (1000, 40), (100, 8)], [(10, 1), (5000, 40), (100, 8)], "regression"),
        ([(10, 1)] * 7 + [(1000, 40)] * 3, [(10, 1)] * 7 + [(1400, 40)] * 3, "regression"),
        ([(10, 1)] * 7 + [(1000, 1)] * 3, [(10, 1)] * 2 + [(1400, 1)] * 2, "regression"),
        ([(1000, 2), (10, 2), (10, 2)], [(1400, 2), (10, 2), (10, 2)], "regression"),
        ([(10, 2), (100, 2), (1000, 2)], [(10, 2), (1000, 2), (1000, 2)], "regression"),
        ([(100, 8)] * 9 + [(100, 40)], [(100, 8)] * 9 + [(150, 40)], "regression"),
        ([(10, 1), (1000, 40)], [(10, 1), (1400, 20)], "regression"),
        ([(100, 8)], [(150, 4)], "regression"),
        ([(100, 2)] * 10, [(100, 2)] * 9 + [(900, 2)], "cannot_judge"),
        ([(10, 2), (1000, 2)], [(10, 2)], "cannot_judge"),
        ([(10, 1), (1000, 40), (100, 8)], [(10.4, 1), (1010, 40), (102, 8)], "pass"),
        ([(10, 1), (1000, 40)], [(10, 1), (900, 20)], "pass"),
        ([(10, 2)] * 7 + [(1000, 2)], [(10, 2), (1000, 2)] * 3, "pass"),
        ([(3, 2)] + [(2, 2)] * 9, [(5, 2)] + [(2, 2)] * 9, "pass"),  # A cold first launch.
        ([(2, 2)] * 9 + [(5, 2)], [(2, 2), (6, 2)] + [(2, 2)] * 8, "cannot_judge"),
    ],
)
def test_each_size_of_a_kernel_is_judged(result, tmp_path, before, after, verdict):
    base, new = result(*sized(*before)), result(*sized(*after))
    assert ma.compare(base, new).verdict == verdict
    reruns = ma.baseline([base, result(*sized(*before))], tmp_path / "base.json")
    assert ma.compare(reruns, new).verdict == verdict


def test_the_side_of_a_mix_kernel_that_ends_early_does_not_bound_it(result):
    launch = Launch(vector_us=(10.0,) * 4, cube_us=(100.0,) * 2, busy={"cube": 0.85, "vec": 0.95})
    [row] = analysis.kernel_limits(inventory := result(launch)).to_dict("records")
    assert (row["mac_ratio"], row["vec_ratio"]) == pytest.approx((0.85, 0.095), abs=1e-3)
    assert causes(inventory) == ["cube_bound"]


def test_what_cannot_be_judged(result, tmp_path):
    base = result(of(200), of(200))
    (tmp_path / "op_summary.csv").write_text(SUMMARY)
    assert "times a kernel alone" in repr(ma.compare(base, tmp_path / "op_summary.csv"))
    next(tmp_path.glob("v1/*/*/1/OpBasicInfo*")).write_text("")
    assert ma.compare(base, tmp_path / "v1").verdict == "cannot_judge"


def test_reruns_may_take_equally_long_but_a_copy_is_none(result, tmp_path):
    first = result(of(200))
    ma.baseline([first, result(of(200))], tmp_path / "base.json")
    with pytest.raises(InputError, match="the same capture"):
        ma.baseline([first, first], tmp_path / "base.json")


def test_diff_is_of_one_launch_of_each_kernel(result):
    even = Launch(vector_us=(75.0,) * 4, mhz=1700)
    found = ma.diff(result(UNEVEN, UNEVEN, of(7, name="b")), result(*[even, of(7, name="b")] * 6))
    data = found.to_dict()
    assert [(own["step_ns"], own["free_ns"], own["period_ns"]) for own in data["runs"]] == [
        (107_000, None, None),
        (83_000, None, None),
    ]
    assert [(own["kind"], own["delta_ns"]) for own in data["changes"]] == [("faster", -24_000)]
    assert "more even" in repr(found)
    assert "1700 MHz" in repr(found)


def test_diff_does_not_call_one_slower_launch_unchanged(result):
    text = repr(ma.diff(result(of(2)), result(of(2.4))))
    assert "did not change" not in text
    assert "So few launches cannot tell" in text


@pytest.mark.parametrize("to", ["csv", "trace", "db"])
def test_convert_makes_up_no_times(result, tmp_path, to):
    with pytest.raises(InputError, match="no start times"):
        ma.convert(result(UNEVEN), to=to, output=tmp_path / "converted")
    assert not (tmp_path / "converted").exists()


@pytest.mark.parametrize(
    ("cube_ns", "vector_ns", "vec_ratio"), [(100, 10, 0.095), (100, 85, 0.95), (196, 98, 0.95), (0, 10, 0.95)]
)
def test_the_sides_of_a_mix_kernel_are_weighed_in_a_capture_too(tmp_path, cube_ns, vector_ns, vec_ratio):
    counters = {"aic_total_time_ns": cube_ns, "aiv_total_time_ns": vector_ns, "aiv_vec_ratio": 0.95}
    ids = {"stream_id": 1, "task_id": 1}
    inventory = inventory_of(
        tmp_path / "i", ops=[kernel(0, 100, **ids)], pmu=[{"start_ns": 0} | ids | counters]
    )
    assert analysis.kernel_limits(inventory)["vec_ratio"].tolist() == pytest.approx([vec_ratio])

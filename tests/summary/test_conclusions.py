"""Each sentence is true: rows written out by hand, which once led to a wrong one."""

import json

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis
from msprof_analysis._base.wording import shortened
from msprof_analysis.errors import UsageError

from ..inventories import at, cells, inventory_of, kernel
from ..support import run

US = 1000


def kinds(data):
    return [problem["kind"] for problem in data["problems"] if problem["severity"] != "note"]


def loop(count=30, every=100 * US, lasting=10 * US, **columns):
    return [
        kernel(10**6 + n * every, 10**6 + n * every + lasting, task_id=n, connection_id=n, **columns)
        for n in range(count)
    ]


def launches(ops, lead):
    return [
        at(op["start_ns"] - lead, op["start_ns"] - lead + US, connection_id=n) for n, op in enumerate(ops)
    ]


def counters(ops, **metrics):
    return [{key: op[key] for key in ("stream_id", "task_id", "start_ns")} | metrics for op in ops]


def test_kernels_that_start_before_their_launch_show_the_clocks_to_disagree(out):
    calls = launches(ops := loop(), -40 * US)
    calls[5] = launches(ops, -30 * US)[5]
    inventory = inventory_of(out, ops=ops, api_calls=calls)
    assert kinds(ma.summary(inventory).to_dict()) == ["clock_skew"]
    assert cells(analysis.launch_latency(inventory), "min_ns max_ns") == [(0, 10 * US)]


def test_one_wrong_link_is_no_clock_skew(out):
    calls = launches(ops := loop(), 5 * US)
    calls[5] = launches(ops, -(10**6))[5]
    assert kinds(ma.summary(inventory_of(out, ops=ops, api_calls=calls)).to_dict()) == []


@pytest.mark.parametrize(("lead", "cause"), [(500 * US, "profiler_overhead"), (5 * US, "host_bound")])
def test_a_floor_under_the_gaps_of_queued_kernels_is_not_the_hosts_fault(out, lead, cause):
    data = ma.summary(inventory_of(out, ops=loop(), api_calls=launches(loop(), lead))).to_dict()
    is_floor = cause == "profiler_overhead"
    assert (data["findings"][0]["cause"], kinds(data)) == (cause, [cause] * is_floor)
    assert data["devices"][0]["free_profiler_ns"] == 29 * 90 * US * is_floor


def test_a_kernel_that_outlasts_its_stream_is_left_out_of_every_figure(out):
    ops = loop(10)
    ops[3] |= {"end_ns": ops[3]["start_ns"] + 10**8, "duration_ns": 10**8}
    inventory = inventory_of(out, ops=ops, tasks=ops)
    data = ma.summary(inventory).to_dict()
    [device] = data["devices"]
    assert (device["window_ns"], device["compute_ns"], device["free_other_tasks_ns"]) == (
        910 * US,
        90 * US,
        0,
    )
    assert (kinds(data), len(inventory.table("kernels"))) == (["impossible_times"], 9)


def test_a_long_kernel_on_another_stream_stays(out):
    inventory = inventory_of(out, ops=[*loop(10), kernel(0, 10**7, "Long", stream_id=2)])
    assert cells(analysis.time_by_device(inventory), "compute_ns") == [(10**7,)]


def test_destroyed_start_times_leave_only_durations(tmp_path):
    (csv := tmp_path / "kernel_details.csv").write_text(
        "Name,Start Time(us),Duration(us)\n" + "MatMul,1.69512E+15,600\n" * 3
    )
    data = ma.summary(csv).to_dict()
    assert "unusable_start_times" in kinds(data)
    assert {data["devices"][0][key] for key in ("window_ns", "compute_ns", "free_ns", "free_host_ns")} == {
        None
    }
    assert (data["steps"], data["details"]["kernels"][0]["total_ns"]) == ([], 1800 * US)
    assert run("report", csv, "-o", tmp_path / "out" / "report.html").returncode == 0


def test_a_placeholder_is_no_kernel(out):
    ops = [*loop(2), kernel(10**7, 10**7 + 20, None, task_type="PLACE_HOLDER_SQE")]
    assert cells(analysis.time_by_device(inventory_of(out, ops=ops)), "window_ns") == [(110 * US,)]


def test_impossible_counters_are_left_out(out):
    ops = loop(2, op_name="Gelu")
    pmu = counters(ops[:1], aiv_total_time_ns=3e6, aiv_vec_ratio=0.001)
    pmu += counters(ops[1:], aiv_total_time_ns=9e3, aiv_vec_ratio=0.9)
    data = ma.summary(inventory_of(out, ops=ops, pmu=pmu)).to_dict()
    assert (kinds(data), data["details"]["kernels"][0]["vec_ratio"]) == (
        ["impossible_counters"],
        pytest.approx(0.9),
    )


@pytest.mark.parametrize(
    ("name", "mac", "cause"),
    [("MatMul", 0.88, "cube_bound"), ("MatMul", 0.1, "compute"), ("Add", 0.0, "memory_bound")],
)
def test_busy_loads_do_not_make_a_matmul_bound_by_memory(out, name, mac, cause):
    ops = loop(every=10 * US, op_name=name)
    inventory = inventory_of(out, ops=ops, pmu=counters(ops, aic_mac_ratio=mac, aic_mte2_ratio=0.95))
    assert ma.summary(inventory).to_dict()["findings"][0]["cause"] == cause


def test_a_share_of_pipes_says_how_much_has_counters(out):
    ops = [kernel(0, 60, "Gelu", task_id=1), kernel(60, 100, "Mask", task_id=2)]
    summary = ma.summary(inventory_of(out, ops=ops, pmu=counters(ops[:1], aiv_vec_ratio=0.9)))
    assert "60% of the kernel time has counters; by busiest pipe: vector 100%" in repr(summary)


@pytest.mark.parametrize(("beside", "cause"), [(False, "ai_cpu"), (True, "compute")])
def test_the_ai_cpu_is_a_cause_only_where_it_works_alone(out, beside, cause):
    on_cores = loop(lasting=88 * US, op_name="Sort", stream_id=2) if beside else []
    inventory = inventory_of(out, ops=loop(lasting=90 * US, op_name="Sort", task_type="AI_CPU") + on_cores)
    assert ma.summary(inventory).to_dict()["findings"][0]["cause"] == cause
    assert (
        cells(analysis.kernel_stats(inventory), "op_name on_ai_cpu")
        == [("Sort", True), ("Sort", False)][: 1 + beside]
    )


def test_the_nodes_of_a_graph_go_by_type(out):
    ops = [kernel(n * 10, n * 10 + 10, f"/block.{n}/Gelu", op_type="Gelu") for n in range(9)]
    inventory = inventory_of(out, ops=[*ops, kernel(90, 120, "Proj7", op_type="MatMul")])
    assert "Gelu takes 75% of it" in ma.summary(inventory).finding
    assert ma.summary(inventory, by="name").to_dict()["details"]["top"][0]["op_name"] == "Proj7"


def test_a_finding_and_its_evidence_are_of_the_device_that_it_names(out):
    ranks = [{"ops": loop(every=1000 * US, lasting=lasting * US)} for lasting in (999, 100, 999)]
    [idle] = [
        own for own in ma.summary(inventory_of(out, *ranks)).to_dict()["findings"] if own["cause"] == "idle"
    ]
    assert (idle["rank"], idle["evidence"]) == (1, ["longest gap: 900 us before Add"])
    assert idle["text"].startswith("Rank 1 is idle for 90%")


def test_two_chips_never_share_a_label(out):
    tables = {"comm_ops": [at(10**7, 2 * 10**7, op_name="hcom_allReduce__1_0_1")]}
    hosts = [
        tables | {"ops": loop(n), "profile": {"rank": None, "host": host}} for n, host in enumerate("ab", 5)
    ]
    screen = repr(ma.summary(inventory_of(out, *hosts)))
    assert "\ndevice 0 on a " in screen
    assert "kernels on device 0 on b" in screen


def test_the_hosts_step_is_shown_beside_the_window(out):
    loader = at(100, 400 * US + 100, op_id=1, name="enumerate(DataLoader)#_Iter.__next__")
    steps = [at(0, 1500 * US, step_id=7, origin="host", device_id=None)]
    summary = ma.summary(inventory_of(out, ops=loop(5), steps=steps, framework_ops=[loader]))
    assert [(own["host_window_ns"], own["window_ns"]) for own in summary.to_dict()["devices"]] == [
        (1500 * US, 410 * US)
    ]
    assert "begins 1.00 ms before the first kernel (data loader: 400 us)" in repr(summary)


@pytest.mark.parametrize(
    ("name", "width", "short"),
    [
        ("aclnnEmbedding_GatherV2AiCore_GatherV2", 30, "aclnnEmbedding_...GatherV2"),
        ("aclnnFlashAttentionScore_FlashAttentionScore", 26, "...FlashAttentionScore"),
        ("StatelessDropOutGenerateBitMask", 20, "Stateless...BitMask"),
        ("x" * 30, 10, "xxx...xxxx"),
    ],
)
def test_names_are_shortened_at_their_parts(name, width, short):
    assert shortened(name, width) == short


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("type", "types"),
        ("shape", "no shapes"),
        ("operator", "ProfilerActivity.CPU"),
        ("module", "with_modules"),
        ("layer", "no layers"),
    ],
)
def test_a_grouping_says_which_option_it_lacks(out, by, words):
    inventory_of(out, ops=loop())
    assert words in run("summary", out, "--by", by).stdout


def test_top_gives_the_number_of_rows(out):
    inventory = inventory_of(out, ops=[kernel(n * 100, n * 101 + 1, f"op{n}x") for n in range(30)])
    assert len(json.loads(run("summary", out, "--top", "25", "--json").stdout)["details"]["top"]) == 25
    assert ["op28x" in (screen := run("summary", out, "--top", "2").stdout), "op27x" in screen] == [
        True,
        False,
    ]
    for wrong in ({"top": 0}, {"top": "3"}, {"by": "stream"}):
        with pytest.raises(UsageError):
            ma.summary(inventory, **wrong)

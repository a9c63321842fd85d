"""Each analysis on a few rows, with the answers worked out by hand."""

import numpy as np
import pytest

from msprof_analysis import analysis
from msprof_analysis.errors import CaptureWarning, UsageError

from ..inventories import at, cells, inventory_of, kernel
from ..support import TASK_DB, export

PARTS = "window_ns compute_ns communication_ns exposed_communication_ns hidden_communication_ns free_ns"
US = 1000


def call(start, end, connection, name="launch", **columns):
    return at(
        start, end, **{"connection_id": connection, "name": name, "level": "node", "thread_id": 7} | columns
    )


def test_nothing_is_counted_twice(out):
    inventory = inventory_of(
        out,
        ops=[
            kernel(5, 25),
            kernel(10, 20, stream_id=2),
            kernel(40, 50),
            kernel(30, 40, is_communication=True),
        ],
        comm_ops=[at(0, 10), at(20, 30), at(22, 28)],
    )
    assert cells(analysis.time_by_device(inventory), PARTS) == [(50, 30, 20, 10, 10, 10)]


@pytest.mark.parametrize("bad", [kernel(-(10**15), 30), kernel(30, 10**12), kernel(30, 20)])
@pytest.mark.parametrize("profile", [{}, {"start_ns": None, "end_ns": None}])
def test_an_impossible_time_is_left_out_and_reported(out, bad, profile):
    inventory = inventory_of(out, ops=[kernel(0, 10), bad, kernel(40, 50), kernel(50, 60)], profile=profile)
    assert cells(analysis.time_by_device(inventory), "window_ns compute_ns") == [(60, 30)]
    assert cells(analysis.kernel_stats(inventory), "count") == [(3,)]
    assert ("warning", "impossible_times") in cells(analysis.completeness(inventory), "severity kind")


def test_a_wrong_end_record_does_not_make_the_kernels_impossible(out):
    inventory = inventory_of(out, ops=[kernel(n * 10**8, n * 10**8 + 5) for n in range(100)])
    assert cells(analysis.time_by_device(inventory), "compute_ns") == [(500,)]


def test_a_kernel_belongs_to_the_step_that_launched_it(out):
    inventory = inventory_of(
        out,
        steps=[
            at(0, 100, step_id=4, origin="host"),
            at(100, 200, step_id=5, origin="host"),
            at(200, 201, step_id=6, origin="host"),
        ],
        api_calls=[call(10, 11, 1), call(90, 91, 2), call(150, 151, 3)],
        ops=[
            kernel(20, 30, connection_id=1),
            kernel(110, 140, connection_id=2),
            kernel(160, 180, connection_id=3),
        ],
    )
    steps = analysis.time_by_step(inventory)
    assert cells(steps, "step_id start_ns end_ns compute_ns free_ns") == [
        (4, 20, 140, 40, 80),
        (5, 140, 180, 20, 20),
    ]


def test_steps_from_markers_and_from_the_step_trace(tmp_path):
    ops = [kernel(10, 20), kernel(110, 130)]
    marks = [
        at(0, 100, message="Step 3"),
        at(5, 50, message="step 9"),
        at(100, 200, message="train_step#4"),
        at(0, 300, message="stepper"),
    ]
    marked = inventory_of(tmp_path / "a", ops=ops, markers=marks)
    assert cells(analysis.time_by_step(marked), "origin step_id compute_ns") == [
        ("mstx", 3, 10),
        ("mstx", 4, 20),
    ]
    trace = [at(5, 150, model_id=1, iteration_id=1), at(105, 135, model_id=2, iteration_id=1)]
    traced = inventory_of(tmp_path / "b", ops=ops, step_trace=trace)
    assert cells(analysis.time_by_step(traced), "origin step_id compute_ns") == [("step_trace", 1, 30)]


def test_statistics_equal_numpys(out):
    random = np.random.default_rng(0)
    durations = {f"op{n}": random.integers(1, 50, n + 1) for n in range(6)}
    ops = [kernel(0, int(d), name, input_shapes=str(d % 2)) for name, own in durations.items() for d in own]
    inventory = inventory_of(out, ops=ops)
    total = sum(map(sum, durations.values()))
    for row in analysis.kernel_stats(inventory).itertuples():
        own = durations[row.op_name]
        assert (row.count, row.total_ns, row.min_ns, row.max_ns) == (
            len(own),
            own.sum(),
            own.min(),
            own.max(),
        )
        assert [row.median_ns, row.p95_ns, row.share] == pytest.approx(
            [*np.percentile(own, [50, 95]), own.sum() / total]
        )
    assert len(analysis.kernel_stats(inventory, by="shape")) == len(
        {(op["op_name"], op["input_shapes"]) for op in ops}
    )
    with pytest.raises(UsageError, match="type, kernel, name, shape"):
        analysis.kernel_stats(inventory, by="colour")


def test_collectives_with_and_without_sizes(out):
    reduce = {"op_type": "allReduce", "group_name": "g", "data_type": "FP16", "element_count": 500}
    collectives = [
        at(0, 1000, **reduce),
        at(2000, 5000, **reduce),
        at(6000, 6500, op_name="hcom_send__123_4_1"),
    ]
    stats = analysis.collective_stats(inventory_of(out, comm_ops=collectives, ops=[kernel(500, 2500)]))
    assert cells(stats, "op_type count exposed_ns size_bytes bandwidth_bytes_per_s") == [
        ("allReduce", 2, 3000, 2000, None),
        ("hcom_send_", 1, 500, None, None),
    ]


@pytest.fixture
def queued(out):
    """Stream 1 waits for the host, then for stream 2, then for nothing that shows. Times are in µs."""
    kernels = [
        ("a", 1, 10, 20),
        ("b", 1, 1000, 1100),
        ("c", 2, 1100, 2000),
        ("d", 1, 2010, 2100),
        ("e", 1, 2600, 2700),
    ]
    ops = [
        kernel(s * US, e * US, name, stream_id=stream, task_id=n, connection_id=n)
        for n, (name, stream, s, e) in enumerate(kernels)
    ]
    others = [
        at(1100 * US, 2010 * US, stream_id=1, task_type="EVENT_WAIT"),
        at(2100 * US, 2200 * US, stream_id=3, task_type="MEMCPY_ASYNC"),
    ]
    calls = [call(s * US, (s + 2) * US, n) for n, s in enumerate((0, 990, 995, 1000, 1005))]
    calls.append(call(30 * US, 900 * US, 9, "aclrtMalloc", level="acl"))
    return inventory_of(out, ops=ops, tasks=ops + others, api_calls=calls)


def test_every_gap_has_a_cause(queued):
    assert cells(analysis.stream_gaps(queued), "stream_id cause duration_ns host_ns wait_ns unknown_ns") == [
        (1, "host", 980 * US, 980 * US, 0, 0),
        (1, "wait", 910 * US, 0, 910 * US, 0),
        (1, "unknown", 500 * US, 0, 0, 500 * US),
    ]
    idle = cells(analysis.idle_time(queued), "free_ns host_ns wait_ns other_tasks_ns unknown_ns")
    assert idle == [(1490 * US, 980 * US, 10 * US, 100 * US, 400 * US)]
    assert cells(analysis.longest_gaps(queued, 2), "before after host_call host_call_ns") == [
        ("a", "b", "aclrtMalloc", 870 * US),
        ("MEMCPY_ASYNC", "e", None, None),
    ]


def test_each_stream_is_a_queue(queued):
    latency = cells(analysis.launch_latency(queued), "stream_id count min_ns max_ns mean_depth")
    assert latency == [(1, 4, 10 * US, 1595 * US, pytest.approx(2625 / 2600)), (2, 1, 105 * US, 105 * US, 1)]
    depths = analysis.queue_depth(queued).query("stream_id == 1")
    expected = [(0, 1), (10, 0), (990, 1), (1000, 1), (1005, 2), (2010, 1), (2600, 0)]
    assert cells(depths, "timestamp_ns depth") == [(time * US, depth) for time, depth in expected]


def test_a_replayed_kernel_is_launched_by_the_graphs_execution(out):
    ops = [kernel(start, start + 10, model_id=3, connection_id=1) for start in (100, 900)]
    runs = [
        at(start, start + 20, stream_id=0, task_type="MODEL_EXECUTE", connection_id=start)
        for start in (95, 895)
    ]
    inventory = inventory_of(
        out, ops=ops, tasks=ops + runs, api_calls=[call(0, 1, 1), call(90, 92, 95), call(890, 892, 895)]
    )
    assert cells(analysis.stream_gaps(inventory), "cause") == [("host",)]


def test_a_launch_outside_any_call_has_its_time_from_the_host_task(out):
    ops = [kernel(start, start + 10, task_id=start) for start in (100, 900)]
    inventory = inventory_of(
        out, ops=ops, tasks=ops, host_tasks=[{"stream_id": 1, "task_id": 900, "launch_ns": 880}]
    )
    assert cells(analysis.launch_latency(inventory), "count max_ns") == [(1, 20)]


def test_the_busiest_pipe_limits_whatever_cube_utilization_says(out):
    ops = [kernel(0, 30, "copy"), kernel(40, 50, "copy"), kernel(60, 70, "gemm"), kernel(80, 81, "cpu")]
    counters = [(0.0, 0.9), (0.0, 0.5), (0.7, 0.6)]
    pmu = [
        {
            "start_ns": op["start_ns"],
            "stream_id": 1,
            "cube_utilization_percent": 92.0,
            "aic_mac_ratio": mac,
            "aic_mte2_ratio": mte2,
        }
        for op, (mac, mte2) in zip(ops, counters, strict=False)
    ]
    limits = analysis.kernel_limits(inventory_of(out, ops=ops, pmu=pmu))
    assert cells(limits, "op_name limit limit_ratio") == [
        ("copy", "memory", pytest.approx(0.8)),
        ("gemm", "cube", pytest.approx(0.7)),
        ("cpu", None, None),
    ]


def test_kernels_by_operator_and_by_range(out):
    operators = [(0, 50, "aten::linear"), (10, 40, "aten::mm"), (20, 30, "aclnnMm"), (60, 70, "custom")]
    inventory = inventory_of(
        out,
        framework_ops=[
            at(s, e, op_id=n, name=name, kind="op", thread_id=1) for n, (s, e, name) in enumerate(operators)
        ],
        framework_launches=[{"op_id": 2, "connection_id": 1}, {"op_id": 3, "connection_id": 2}],
        api_calls=[call(80, 81, 1), call(82, 83, 2), call(84, 85, 3)],
        markers=[at(0, 75, message="model", thread_id=1), at(5, 45, message="layer", thread_id=1)],
        ops=[
            kernel(100, 160, connection_id=1),
            kernel(200, 230, connection_id=2),
            kernel(300, 310, connection_id=3),
        ],
    )
    assert cells(analysis.time_by_operator(inventory), "operator share") == [
        ("aten::mm", 0.6),
        ("custom", 0.3),
        (None, 0.1),
    ]
    assert cells(analysis.time_by_range(inventory), "range total_ns") == [
        ("layer", 60),
        ("model", 30),
        (None, 10),
    ]


def test_a_range_on_the_device_holds_the_kernels_of_its_stream(out):
    inventory = inventory_of(
        out,
        markers=[at(0, 5, message="attention", connection_id=77)],
        device_markers=[at(100, 200, stream_id=1, connection_id=77)],
        ops=[kernel(110, 150), kernel(110, 120, stream_id=2)],
    )
    assert cells(analysis.time_by_range(inventory), "range total_ns") == [("attention", 40), (None, 10)]


def test_the_peak_of_memory_and_its_holders(out):
    sizes = [(10, 150), (20, 400), (30, 100), (40, 400)]
    blocks = [("a", 50, 10, 30), ("b", 250, 20, None), ("c", 300, 40, None), ("d", 9, 1, 20)]
    events = [(5, "allocate", "1", 8), (6, "release", "1", 0), (7, "allocate", "2", 9)]
    inventory = inventory_of(
        out,
        framework_memory=[
            {"timestamp_ns": t, "component": "PTA", "allocated_bytes": size} for t, size in sizes
        ],
        framework_allocations=[
            dict(zip(("op_name", "size_bytes", "allocation_ns", "release_ns"), b, strict=True))
            for b in blocks
        ],
        npu_memory=[{"timestamp_ns": 50, "scope": "app", "total_bytes": 1000}],
        module_memory=[
            {"timestamp_ns": t, "module": "HCCL", "reserved_bytes": size} for t, size in ((0, 1), (55, 1000))
        ],
        op_memory=[
            {
                "timestamp_ns": t,
                "event": event,
                "address": address,
                "op_name": f"op{address}",
                "size_bytes": total or 8,
                "total_allocated_bytes": total,
            }
            for t, event, address, total in events
        ],
    )
    peaks = cells(analysis.memory_peaks(inventory), "measure peak_bytes timestamp_ns")
    assert peaks == [("allocated", 400, 20), ("process", 1000, 50), ("graph_engine", 9, 7)]
    assert cells(analysis.memory_holders(inventory), "holder size_bytes") == [
        ("b", 250),
        (None, 100),
        ("a", 50),
        ("HCCL", 1000),
        ("op2", 9),
    ]


def test_what_a_capture_lacks(out):
    whole = {"ops": [kernel(0, 1)], "pmu": [], "api_calls": []}
    ranks = [
        whole,
        whole | {"profile": {"rank": 3, "level": "level0"}},
        whole | {"ops": [], "profile": {"rank": 4}},
    ]
    problems = analysis.completeness(inventory_of(out, *ranks))
    assert cells(problems, "kind rank") == [
        ("no_kernels", 4),
        ("missing_ranks", None),
        ("level", 3),
    ]
    assert "ranks 1-2 are" in problems["message"][1]


def test_a_failed_device_has_no_figures(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    inventory = export(capture, out)
    with pytest.warns(CaptureWarning):
        assert cells(analysis.time_by_device(inventory), "device_id") == [(0,)]
    assert cells(analysis.completeness(inventory), "kind")[:2] == [("failed",), ("not_measured",)]


@pytest.mark.parametrize("name", sorted(set(analysis.__all__) - {"completeness"}))
def test_without_rows_every_analysis_still_has_its_columns(name, tmp_path, capture):
    empty, full = (getattr(analysis, name)(source) for source in (inventory_of(tmp_path / "empty"), capture))
    assert list(empty.columns) == list(full.columns)
    assert list(full.columns[:2]) == ["profile_id", "rank"]


def test_many_kernels_without_a_type_go_by_their_names(out):
    names = [f"op{number:03}" for number in range(300)]
    stats = analysis.kernel_stats(inventory_of(out, ops=[kernel(0, 1, name) for name in names]), by="type")
    assert stats["op_type"].tolist() == names

"""Traces put together by hand: which events give which rows."""

import json

import pytest

import msprof_analysis as ma
from fixtures import trace
from fixtures.trace import ZERO_NS, collective, collective_step, flow, launch, operator, task, write_trace
from msprof_analysis.errors import InputError

from ..support import counts, export, rows


@pytest.fixture
def read(tmp_path, out):
    def exported(*events, metadata=True, name="trace_view.json"):
        path = write_trace(tmp_path / "input" / name, [*events, *(trace.metadata() if metadata else ())])
        inventory = export(path, out)
        assert inventory.complete, inventory.manifest["failures"]
        return inventory

    return exported


def with_args(event, **changes):
    return event | {
        "args": {key: value for key, value in (event["args"] | changes).items() if value is not None}
    }


def test_a_whole_trace(read):
    inventory = read(*trace.torch_events(200), metadata=False)
    assert not inventory.manifest["problems"]
    kernels = inventory.table("kernels")
    assert kernels["start_ns"].tolist() == [ZERO_NS + 100_000 * n + 30_000 for n in range(200)]
    assert kernels["duration_ns"].tolist() == [40_000 + n % 50 * 101 for n in range(200)]
    assert kernels["operator"].tolist() == [f"aten::op{n % 50}" for n in range(200)]
    assert kernels["step_id"].tolist() == [0] * 100 + [1] * 100
    assert set(kernels["device_id"]) == {3}
    first = rows(inventory, "framework_ops")[0]
    assert (first["input_shapes"], first["input_data_types"]) == ("8,64;64", "float;float")
    assert first["call_stack"].startswith("/home/user/project/model/layer_0.py(0): forward;/home/")
    assert rows(inventory, "framework_launches", "op_id", "connection_id", "thread_id", "start_ns")[1] == (
        (4, 1, trace.QUEUE_THREAD, ZERO_NS + 122_000)
    )


@pytest.mark.parametrize(
    ("ts", "dur", "start_ns", "duration_ns"),
    [
        ('"1767225600000000.001"', "0.001", 1767225600000000001, 1),
        ("1767225600000000.001", "2", 1767225600000000001, 2000),
        ('"1767225600000000"', "828.33653125", 1767225600000000000, 828337),
        ('"1767225600000000.25"', '"4236.099998474121"', 1767225600000000250, 4236100),
        ("1.767225600000001e15", "2e-05", 1767225600000001000, 0),
    ],
)
def test_times_are_decimals(tmp_path, out, ts, dur, start_ns, duration_ns):
    text = json.dumps([task("k", 0, 0) | {"ts": "TS", "dur": "DUR"}])
    (tmp_path / "t.json").write_text(text.replace('"TS"', ts).replace('"DUR"', dur))
    assert rows(export(tmp_path / "t.json", out), "ops", "start_ns", "duration_ns") == [
        (start_ns, duration_ns)
    ]


@pytest.mark.parametrize("change", [{"ts": "soon"}, {"dur": None}, {"dur": float("nan")}, {"ts": "1e30"}])
def test_a_bad_time_costs_its_row(read, change):
    inventory = read(task("bad", 0, 5) | change, task("good", 10, 5, 2))
    assert rows(inventory, "ops", "op_name") == [("good",)]
    assert counts(inventory, "dropped", "ops") == {"invalid_time": 1}


def test_which_tasks_are_kernels(read):
    other, copy = task("Add", 60, 5, 7, "Other"), task("MEMCPY_ASYNC", 70, 5, 8, "Other")
    call = launch("Add", 0, 1, 7)
    inventory = read(
        task("Cast", 0, 5, 1, "AI_VECTOR_CORE"),
        task("Mul_0123", 10, 5, 2, "KERNEL_AIVEC"),
        task("KERNEL_AICORE", 20, 5, 3, "KERNEL_AICORE"),
        task("EVENT_WAIT", 30, 5, 4, "EVENT_WAIT_SQE"),
        task("allreduceAivKernel", 40, 5, 5, "COMMUNICATION"),
        task("Dump", 50, 5, 6, "WRITE_BACK"),
        *(other, copy, task("Label", 80, 5, 9, "Other")),
        *flow("HostToDevice", "7", call, other),
        *flow("HostToDevice", "8", call, copy),
    )
    assert rows(inventory, "ops", "op_name", "task_type", "is_communication") == [
        ("Cast", "AI_VECTOR_CORE", False),
        ("Mul_0123", None, False),
        (None, None, False),
        ("allreduceAivKernel", "COMMUNICATION", True),
        ("Add", None, False),
    ]
    assert rows(inventory, "auxiliary_ops", "op_name") == [("Dump",)]
    assert rows(inventory, "tasks", "task_type")[3] == ("EVENT_WAIT",)


def test_a_parent_is_no_second_kernel(read):
    parent = task("Mix", 0, 100, kind="MIX_AIC")
    inventory = read(parent, with_args(task("Mix", 10, 80, kind="MIX_AIC"), **{"Subtask Id": 0}))
    assert rows(inventory, "ops", "duration_ns", "context_id") == [(80, 0)]
    assert rows(inventory, "tasks", "is_repeat") == [(True,), (False,)]


def test_a_trace_of_2025_does_not_tell_the_core(read):
    inventory = read(
        task("Add", 0, 5), *trace.process(trace.HARDWARE, "Ascend Hardware", "NPU"), metadata=False
    )
    assert rows(inventory, "ops", "device_id", "task_type", "resolved_task_type") == [(3, None, "AI_CORE")]


def test_tasks_of_other_processes_are_not_the_devices(read):
    inventory = read(
        task("k", 0, 5),
        task("f", 0, 5, kind="FUSION") | {"pid": 9},
        *trace.process(9, "Fusion Task", "NPU 3"),
    )
    assert rows(inventory, "ops", "op_name") == [("k",)]
    assert [(p["severity"], p["message"]) for p in inventory.manifest["problems"]] == [
        ("note", "these processes are not read: Fusion Task")
    ]


def test_a_launch_without_its_kernel_is_a_warning(read):
    inventory = read(launch("a", 0, 1, 1), task("a", 5, 5, 1), launch("b", 2, 1, 2))
    assert [(p["kind"], p["count"]) for p in inventory.manifest["problems"]] == [("missing_kernels", 1)]


def test_flows_with_one_id_are_paired_in_order(read):
    ops = operator("outer", 0, 90), operator("inner", 0, 10), operator("later", 20, 10)
    one, other = task("a", 100, 5, 1, stream=2), task("b", 100, 5, 2, stream=3)
    same = 2**70
    inventory = read(
        *ops, one, other, *flow("async_npu", same, ops[2], one), *flow("async_npu", same, ops[1], other)
    )
    assert inventory.table("kernels").set_index("op_name")["operator"].to_dict() == {
        "a": "later",
        "b": "inner",
    }


def test_operators_are_linked_without_connection_ids(read):
    ops = operator("first", 0, 10), operator("second", 20, 10)
    work = [with_args(task(name, at, 5, at), connection_id=None) for name, at in (("a", 100), ("b", 200))]
    inventory = read(
        *ops, *work, *flow("async_npu", 1, ops[1], work[1]), *flow("async_npu", 2, ops[0], work[0])
    )
    assert inventory.table("kernels")["operator"].tolist() == ["first", "second"]


def test_steps_of_collectives(read):
    lanes = {
        0: "Group tp Communication",
        1: "Plane 0",
        2: "Plane 1",
        3: "Group 1 Communication",
        4: "Plane 0",
    }
    inventory = read(
        *(trace.lane(trace.COMMUNICATION, tid, name) for tid, name in lanes.items()),
        collective("hcom_allReduce__1_0_1", 100, 50, 11),
        collective("hcom_allReduce__1_1_1", 200, 50, 12),
        collective("hcom_send__2_0_1", 110, 50, 13, tid=3),
        # By its task, although it ends before the second collective begins.
        collective_step("Notify_Wait", 160, 20, 5, 12, tid=2),
        task("NOTIFY_WAIT", 160, 20, 12, "NOTIFY_WAIT_SQE", stream=5),
        # By time and lane.
        collective_step("Memcpy", 120, 10, 6, 1),
        collective_step("Memcpy", 120, 10, 7, 1, tid=4),
    )
    assert rows(inventory, "comm_ops", "op_type", "group_name", "element_count") == [
        ("hcom_allReduce_", "tp", 8),
        ("hcom_send_", None, 8),
        ("hcom_allReduce_", "tp", 8),
    ]
    assert rows(inventory, "comm_steps", "op_name", "plane_id", "connection_id", "size_bytes") == [
        ("hcom_allReduce__1_1_1", 1, 12, 64),
        ("hcom_allReduce__1_0_1", 0, 11, 64),
        ("hcom_send__2_0_1", 0, 13, 64),
    ]


def test_the_iterations_of_2023_are_one_trace(tmp_path, out):
    device = tmp_path / "PROF_1" / "device_5"
    for number in (1, 2, 10):
        args = {"Task Type": "AI_CORE", "Stream Id": 2, "Task Id": 4}
        common = {"pid": 3, "tid": 2, "ts": 1000.5 * number, "ph": "X"}
        iteration = {"name": "Iteration", "cat": "Iteration Time", "dur": 9, "args": {"Iteration ID": number}}
        events = [common | {"name": "Cast-op1", "dur": 1.5, "args": args}, common | iteration]
        write_trace(device / f"timeline/msprof_5_1_{number}.json", events)
        write_trace(device / f"timeline/task_time_5_1_{number}.json", events)
    starts = [1_000_500, 2_001_000, 10_005_000]
    inventory = export(device.parent, out)
    assert rows(inventory, "ops", "device_id", "stream_id", "start_ns") == [(5, 2, ns) for ns in starts]
    assert "boot" in inventory.manifest["problems"][0]["message"]

    (device / "start_info.5").write_text(
        '{"collectionTimeBegin": "1700000000000000", "clockMonotonicRaw": "500"}'
    )
    inventory = export(device.parent, out, force=True)
    assert rows(inventory, "step_trace", "iteration_id", "start_ns") == [
        (number, 1_700_000_000_000_000_000 - 500 + ns) for number, ns in zip((1, 2, 10), starts, strict=True)
    ]


def test_our_own_trace_gives_its_kernels_back(capture, tmp_path, out):
    ma.convert(capture, to="trace", output=tmp_path / "ours.json.gz")
    columns = ["device_id", "start_ns", "end_ns", "op_name"]
    expected, found = (
        sorted(map(tuple, ma.open(path).table("ops", columns=columns).values.tolist()))
        for path in (capture, tmp_path / "ours.json.gz")
    )
    assert found == expected


def test_merged_ranks_are_refused(read):
    with pytest.raises(InputError, match="merged from several ranks"):
        read(task("k", 0, 5), task("k", 0, 5) | {"pid": 9}, *trace.process(9, "Ascend Hardware", "NPU 3"))


def test_level_0_has_launches_without_calls(read):
    # The kernels run so late that, by their starts, half would be of the next step.
    def delayed(event):
        late = {"ts": trace.ts(int(event.get("ts", "0").replace(".", "")) - ZERO_NS + 5_000_000)}
        return event | late if event["pid"] == trace.HARDWARE and "ts" in event else event

    events = (delayed(own) for own in trace.torch_events(200) if own["pid"] != trace.CANN or own["ph"] == "s")
    inventory = read(*events, metadata=False)
    assert "api_calls" not in inventory.tables
    assert inventory.table("kernels")["step_id"].tolist() == [0] * 100 + [1] * 100
    assert "outside CANN" not in str(ma.summary(inventory))

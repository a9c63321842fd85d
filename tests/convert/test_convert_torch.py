"""The folders of torch_npu, against values worked out by hand."""

import csv
import json
from collections import Counter

import pytest

import msprof_analysis as ma
from fixtures.spec import Spec
from fixtures.whole import write_whole
from msprof_analysis._base.setup import ParallelGroup, Setup
from msprof_analysis.errors import OutputError

from ..inventories import at, inventory_of, kernel
from ..support import START_NS, rows
from .converting import convert
from .test_convert_db import query

US = 1000
OUTPUT = "ASCEND_PROFILER_OUTPUT"


def table(path, *columns):
    with path.open(newline="") as file:
        return [tuple(row[name] for name in columns) if columns else row for row in csv.DictReader(file)]


def operator(op_id, start, end, name, thread_id=1, **columns):
    return at(start * US, end * US, op_id=op_id, name=name, thread_id=thread_id, kind="op", **columns)


def launched(connection, launch, start, end, **columns):
    call = at(
        launch * US, launch * US + 1, name="launch", level="node", thread_id=1, connection_id=connection
    )
    return call, kernel(start * US, end * US, connection_id=connection, task_id=connection, **columns)


@pytest.fixture
def training(tmp_path):
    """Two steps. The first one's second kernel runs when the host is already in the next."""
    calls, kernels = zip(
        launched(1, 12, 20, 30, op_name="MatMul"),
        launched(2, 62, 105, 115, op_name="=Relu", task_type="AI_VECTOR_CORE"),
        launched(3, 110, 130, 140),
        strict=True,
    )
    operators = [
        operator(0, 0, 100, "ProfilerStep#7"),
        operator(
            1,
            10,
            30,
            "aten::mm",
            input_shapes="2,3;3,4",
            call_stack="a.py(1): f;b.py(2): g",
            sequence_number=5,
        ),
        operator(2, 11, 15, "aclnnMm"),
        operator(3, 50, 90, "backward"),
        operator(4, 60, 70, "MmBackward0", thread_id=2, sequence_number=5, forward_thread_id=1),
        operator(5, 100, 200, "ProfilerStep#8"),
    ]
    return inventory_of(
        tmp_path / "i",
        ops=list(kernels),
        api_calls=list(calls),
        comm_ops=[at(135 * US, 150 * US, op_name="hcom_receive__1_0_1")],
        framework_ops=operators,
        framework_launches=[{"op_id": op, "connection_id": n, "start_ns": 0} for op, n in ((2, 1), (4, 2))],
        steps=[
            at(n * 100 * US, (n + 1) * 100 * US, step_id=7 + n, origin="host", device_id=None) for n in (0, 1)
        ],
    )


def output_of(source, tmp_path, **options):
    warnings = convert(source, "torch", tmp_path / "out", **options)
    (folder,) = tmp_path.glob(f"out/*_ascend_pt/{OUTPUT}")
    return folder, warnings


def test_kernels_have_their_steps(training, tmp_path):
    folder, _ = output_of(training, tmp_path)
    assert table(folder / "kernel_details.csv", "Step Id", "Name", "Accelerator Core", "Block Dim") == [
        ("7", "MatMul", "AI_CORE", "N/A"),
        ("7", "'=Relu", "AI_VECTOR_CORE", "N/A"),
        ("8", "Add", "AI_CORE", "N/A"),
        ("8", "hcom_receive__1_0_1", "COMMUNICATION", "0"),
    ]


def test_the_time_of_steps(training, tmp_path):
    folder, _ = output_of(training, tmp_path)
    expected = [(0, 7, 20, 0, 0, 0, 75, 95, 0, 0, 20), (0, 8, 10, 10, 5, 15, 0, 5, 15, -5, 30)]
    assert [tuple(map(float, row.values())) for row in table(folder / "step_trace_time.csv")] == expected
    assert query(folder / "analysis.db", "SELECT * FROM StepTraceTime") == [
        (device, str(step), *times) for device, step, *times in expected
    ]


def test_operators_have_their_own_time_and_that_of_their_callees(training, tmp_path):
    folder, _ = output_of(training, tmp_path)
    found = [list(row.values()) for row in table(folder / "operator_details.csv")]
    assert found[0][:3] == ["aten::mm", "2,3;\n3,4", "a.py(1): f;\nb.py(2): g"]
    assert [(row[0], *map(float, row[3:])) for row in found] == [
        ("aten::mm", 16, 20, 0, 10, 0, 10),
        ("aclnnMm", 4, 4, 10, 10, 10, 10),
        ("backward", 30, 40, 0, 10, 0, 0),
        ("MmBackward0", 10, 10, 10, 10, 0, 0),
    ]


def test_the_trace_has_the_official_form(training, tmp_path):
    folder, _ = output_of(training, tmp_path)
    events = json.loads((folder / "trace_view.json").read_text())
    spans = {(own["pid"], own["tid"], own["ts"]): own for own in events if own["ph"] == "X"}
    product = next(own for own in events if own["name"] == "aten::mm")
    assert (product["ts"], product["cat"]) == (f"{START_NS // 1000 + 10}.000", "cpu_op")
    assert product["args"]["Input Dims"] == "2,3;\r\n3,4"
    ends = [
        (e["cat"], e["id"], spans[e["pid"], e["tid"], e["ts"]]["name"]) for e in events if e["ph"] in "sf"
    ]
    assert [own[1:] for own in ends if own[0] == "fwdbwd"] == [(5, "aten::mm"), (5, "MmBackward0")]
    assert [name for _, number, name in ends if number == START_NS + 20 * US] == ["aclnnMm", "MatMul"]
    labels = {own["pid"]: own["args"]["labels"] for own in events if own["name"] == "process_labels"}
    assert {pid & 31 for pid, label in labels.items() if label == "NPU 0"} == {0}


def test_a_selected_step_is_all_that_is_written(training, tmp_path):
    folder, _ = output_of(training, tmp_path, steps=[8])
    assert table(folder / "kernel_details.csv", "Step Id") == [("8",), ("8",)]
    assert table(folder / "step_trace_time.csv", "Step", "Computing") == [("8", "10.0")]


def test_what_cannot_be_filled_is_named_and_not_written(tmp_path):
    (path := tmp_path / "kernel_details.csv").write_text(
        "Step Id,Name,Start Time(us),Duration(us)\n"
        "1,Add,1700000000000000.125,2\n2,Add,1700000000000010.125,2\n"
    )
    folder, warnings = output_of(path, tmp_path)
    written = {"kernel_details.csv", "step_trace_time.csv", "trace_view.json", "analysis.db"}
    assert {own.name for own in folder.iterdir()} == {*written, "ascend_pytorch_profiler.db"}
    (message,) = (own for own in warnings if own.startswith("not written"))
    assert "operator_details.csv (no operators)" in message
    assert all(name in message for name in ("operator_memory.csv", "communication.json", "api_statistic.csv"))
    assert table(folder / "step_trace_time.csv", "Free", "Preparing") == [("8.0", ""), ("0.0", "")]


def test_each_rank_gets_a_folder_that_tells_its_setup(tmp_path):
    setup = Setup(
        {"activities": ["ProfilerActivity.NPU"], "schedule_active": "3", "l2_cache": True},
        distributed_args={"world_size": 2},
        parallel_groups={"g": ParallelGroup.of("tp", [0, 1])},
    )
    profile = {"setup": setup, "versions": {"cann": "9.0.0", "torch_npu": "2.7.1"}}
    inventory = inventory_of(tmp_path / "i", *[{"profile": profile, "ops": [kernel(0, 5)]}] * 2)
    convert(inventory, "torch", tmp_path / "out")
    for rank, folder in enumerate(sorted(tmp_path.glob("out/*_ascend_pt"))):
        info = json.loads((folder / f"profiler_info_{rank}.json").read_text())
        assert (info["rank_id"], info["config"]["common_config"]["schedule"]) == (rank, {"active": 3})
        assert "Block Num" in table(folder / OUTPUT / "kernel_details.csv")[0]
        path = folder / OUTPUT / f"ascend_pytorch_profiler_{rank}.db"
        ((groups,),) = query(path, "SELECT value FROM META_DATA WHERE name = 'parallel_group_info'")
        assert json.loads(groups) == {"g": {"group_name": "tp", "group_rank": rank, "global_ranks": [0, 1]}}
    again = ma.export(tmp_path / "out", tmp_path / "again").manifest["profiles"]
    assert [own["rank"] for own in again] == [0, 1]
    assert (
        again[0]["setup"]["parallel_groups"] == inventory.manifest["profiles"][0]["setup"]["parallel_groups"]
    )


def test_a_whole_capture_gives_every_file_and_comes_back(tmp_path):
    original = ma.open(write_whole(tmp_path / "a_ascend_pt", Spec(tasks=300, devices=(0,))))
    folder, warnings = output_of(original, tmp_path)
    assert not [own for own in warnings if own.startswith("not written")]
    again = ma.open(folder.parent)
    for name, columns in {
        "ops": ("op_name", "start_ns", "end_ns"),
        "framework_ops": ("name", "start_ns"),
    }.items():
        assert Counter(rows(again, name, *columns)) == Counter(rows(original, name, *columns))


def test_force_replaces_only_a_folder_of_the_same_format(training, tmp_path):
    output_of(training, tmp_path)
    with pytest.raises(OutputError, match="would delete"):
        ma.convert(training, "csv", tmp_path / "out", force=True)


def test_lost_start_times_give_no_timeline(tmp_path):
    lines = ["Name,Stream ID,Start Time(us),Duration(us)", *["Add,1,1700000000000000,600"] * 3]
    (path := tmp_path / "kernel_details.csv").write_text("\n".join([*lines, ""]))
    folder, _ = output_of(path, tmp_path)
    (written,) = folder.iterdir()
    assert table(written, "Duration(us)", "Wait Time(us)") == [("600.000", "N/A")] * 3


def test_a_step_of_a_csv_has_the_operators_within_its_span_on_the_host(tmp_path):
    calls, kernels = zip(launched(1, 40, 50, 60), launched(2, 140, 150, 160), strict=True)
    spans = {"ProfilerStep#7": (0, 99), "early": (5, 9), "ProfilerStep#8": (100, 200), "late": (190, 195)}
    inventory = inventory_of(
        tmp_path / "i",
        ops=list(kernels),
        api_calls=list(calls),
        framework_ops=[operator(n, *span, name) for n, (name, span) in enumerate(spans.items())],
        steps=[at(us * US, (us + 10) * US, step_id=n, origin="kernels") for n, us in ((7, 50), (8, 150))],
    )
    assert inventory.select(steps=[7]).table("framework_ops")["name"].tolist() == ["ProfilerStep#7", "early"]
    folder, _ = output_of(inventory, tmp_path, steps=[8])
    assert table(folder / "operator_details.csv", "Name") == [("late",)]


@pytest.mark.parametrize("selection", [{"steps": [1]}, {"start_ms": 0.05}])
def test_cache_rates_are_those_of_the_selected_kernels(tmp_path, selection):
    ops = [
        kernel(0, US, "A", task_id=1),
        kernel(US, 2 * US, "B", task_id=2),
        kernel(90 * US, 99 * US, "C", task_id=1),
    ]
    rates = [
        {"stream_id": 1, "task_id": task, "hit_ratio": hit} for task, hit in ((1, 0.25), (2, 0.5), (1, 0.75))
    ]
    steps = [at(n * 90 * US, (n * 90 + 9) * US, step_id=n, origin="kernels") for n in (0, 1)]
    folder, _ = output_of(
        inventory_of(tmp_path / "i", ops=ops, l2_cache=rates, steps=steps), tmp_path, **selection
    )
    assert table(folder / "l2_cache.csv", "Op Name", "Hit Rate") == [("C", "0.75")]

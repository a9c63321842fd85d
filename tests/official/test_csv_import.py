"""The official CSVs as input: against the export of the same capture's SQLite, and a plain reading."""

import csv
from collections import Counter

import pytest

import msprof_analysis as ma

from ..support import rows
from .captures import each_answer, each_capture, nanoseconds, official_csv, official_id, official_text
from .conftest import reader

KEY = ("device_id", "stream_id", "task_id", "context_id")
TENSORS = [f"{side}_{fact}" for side in ("input", "output") for fact in ("shapes", "data_types", "formats")]
DESCRIPTION = ["model_id", "op_name", "op_type", "task_type", "op_state", "block_num", "hf32_eligible"]
DETAILS = "capture/*/ASCEND_PROFILER_OUTPUT/kernel_details.csv"


@pytest.fixture
def imported(case, tmp_path):
    inventory = ma.export(case / "official/op_summary.csv", tmp_path / "inventory")
    assert not inventory.manifest["warnings"]
    assert not inventory.manifest["dropped"]
    return reader(inventory)


def paired(actual, expected):
    def in_order(records):
        return sorted(records, key=lambda r: (r["device_id"], r.get("stream_id"), r["start_ns"]))

    return zip(in_order(actual), in_order(expected), strict=True)


def assert_same_spans(actual, expected, inventory):
    shifts = [a[name] - e[name] for a, e in paired(actual, expected) for name in ("start_ns", "end_ns")]
    if inventory.manifest["profiles"][0]["chip_code"] in (5, 15):
        assert not any(shifts)
    elif shifts:  # The exporter of the other chips shifts all times alike, and rounds on its own.
        assert max(shifts) - min(shifts) <= 2
        assert abs(shifts[0]) < 2000


@each_answer("op_summary.csv")
def test_ops_equal_those_from_sqlite(case, inventory, ours, imported):
    has_mix_blocks = "Mix Block Num" in official_csv(case, "op_summary")[0]
    columns = [*KEY, *DESCRIPTION, *TENSORS, *["mix_block_num"] * has_mix_blocks]
    mc2_streams = {stream for (stream,) in ours("mc2_groups", "kfc_stream_id")}
    described = [op for op in ours("ops") if op["block_num"] is not None]
    for actual, expected in paired(imported("ops"), described):
        assert {name: actual[name] for name in columns} == {name: expected[name] for name in columns}
        if expected["stream_id"] not in mc2_streams:
            assert actual["is_communication"] == expected["is_communication"]
    assert_same_spans(imported("ops"), described, inventory)


@each_answer("op_summary.csv")
def test_collectives_equal_those_from_sqlite(inventory, ours, imported):
    columns = ("device_id", "op_name", "op_type", "origin", "model_id")
    not_fused = [op for op in ours("comm_ops") if op["origin"] == "hccl"]
    for actual, expected in paired(imported("comm_ops"), not_fused):
        assert [actual[name] for name in columns] == [expected[name] for name in columns]
    assert_same_spans(imported("comm_ops"), not_fused, inventory)


@each_answer("op_summary.csv")
def test_times_are_those_in_the_file(case, imported):
    actual = imported("ops", "start_ns", "duration_ns") + imported("comm_ops", "start_ns", "duration_ns")
    assert Counter(actual) == Counter(
        (nanoseconds(row["Task Start Time(us)"]), nanoseconds(row["Task Duration(us)"]))
        for row in official_csv(case, "op_summary")
    )


@each_answer("op_summary.csv")
def test_counters_equal_those_from_sqlite(ours, imported):
    described = {op[1:] for op in ours("ops", "block_num", *KEY, "start_ns") if op[0] is not None}
    counters = [row for row in ours("pmu") if tuple(row[name] for name in (*KEY, "start_ns")) in described]
    for actual, expected in paired(imported("pmu"), counters):
        assert actual.keys() <= expected.keys()  # The CSV omits the pipes that a kind of core lacks.
        for name in actual.keys() - {"profile_id", "rank", "batch_id", "start_ns"}:
            rounding = 0.00051 * (1000 if name.endswith("_ns") else 1)
            assert type(actual[name]) is type(expected[name]), name
            assert abs((actual[name] or 0) - (expected[name] or 0)) <= rounding, name
    ops = Counter(imported("ops", *KEY, "start_ns"))
    assert all(ops[key] == 1 for key in imported("pmu", *KEY, "start_ns"))


@each_capture(DETAILS, "official/op_summary.csv")
def test_kernel_details_of_level_0_equal_the_ops_from_sqlite(case, ours, tmp_path):
    inventory = ma.export(case / "capture", tmp_path / "inventory", source="csv")
    columns = ("device_id", "op_name", "op_type", "task_type", "start_ns", "end_ns", "block_num")
    assert Counter(rows(inventory, "ops", *columns)) == Counter(ours("ops", *columns))
    assert [(p["source"], p["level"]) for p in inventory.manifest["profiles"]] == [("csv", "level0")]


@each_capture(DETAILS, "capture/*/profiler_info_1.json")
def test_ranks_have_their_ops_collectives_and_steps(case, tmp_path):
    expected = {"ops": [], "comm_ops": [], "pmu": [], "steps": []}
    for path in case.glob(DETAILS):
        rank = int(next(path.parent.parent.glob("profiler_info_*.json")).stem.rpartition("_")[2])
        spans_by_step = {}
        for row in csv.DictReader(path.read_text().splitlines()):
            start = nanoseconds(row["Start Time(us)"])
            span = (start, start + nanoseconds(row["Duration(us)"]))
            spans_by_step.setdefault(int(row["Step Id"]), []).append(span)
            if row["Accelerator Core"] == "HCCL":
                expected["comm_ops"].append((rank, *span, row["Name"], row["Type"]))
                continue
            shapes = official_text(row["Input Shapes"].strip('"'))
            expected["ops"].append((rank, *span, row["Name"], official_id(row["Task ID"]), shapes))
            if row["aiv_total_cycles"] != "N/A":
                expected["pmu"].append((rank, start, int(row["aiv_total_cycles"])))
        for step, spans in spans_by_step.items():
            expected["steps"].append((rank, min(s[0] for s in spans), max(s[1] for s in spans), step))

    inventory = ma.export(case / "capture", tmp_path / "inventory", source="csv")
    assert not inventory.manifest["warnings"]
    for table, columns in {
        "ops": "end_ns op_name task_id input_shapes",
        "comm_ops": "end_ns op_name op_type",
        "pmu": "aiv_total_cycles",
        "steps": "end_ns step_id",
    }.items():
        actual = rows(inventory, table, "rank", "start_ns", *columns.split())
        assert {row[0] for row in actual} == {0, 1}
        assert Counter(actual) == Counter(expected[table])

"""The CSV writer on inventories small enough to work out by hand."""

import csv
import re

import pytest

import msprof_analysis as ma
from msprof_analysis._convert.csv_files import sheet

from ..inventories import at, inventory_of, kernel
from ..support import START_NS, rows
from . import converting

MS = 10**6


class Converted:
    def __init__(self, inventory, folder, **selection):
        self.warnings = converting.convert(inventory, "csv", folder, **selection)
        self.paths = {re.fullmatch(r"(.*)_\d{14}\.csv", path.name)[1]: path for path in folder.glob("*.*")}
        self.kinds = sorted(self.paths)

    def lines(self, kind):
        return self.paths[kind].read_bytes().decode().removesuffix("\n").split("\n")

    def column(self, kind, name):
        return [row[name] for row in csv.DictReader(self.lines(kind))]


@pytest.fixture
def convert(tmp_path):
    return lambda **tables: Converted(inventory_of(tmp_path / "inventory", **tables), tmp_path / "csv")


def test_a_row_of_each_kind_of_op(convert):
    facts = {"op_type": "Add", "task_id": 7, "block_num": 8, "hf32_eligible": False, "input_shapes": "1,2;3"}
    result = convert(
        ops=[kernel(1, 12_501, **facts, output_shapes="")], comm_ops=[at(13_001, 14_001, op_name="hcom_0_1")]
    )
    assert result.lines("op_summary")[1:] == [
        "0,4294967295,7,1,Add,Add,N/A,AI_CORE,1700000000000000.001\t,12.500,0,8,N/A,NO,"
        '"""1,2;3""",N/A,N/A,"""""",N/A,N/A,N/A',
        "0,4294967295,N/A,N/A,hcom_0_1,N/A,N/A,COMMUNICATION,1700000000000013.001\t,1.000,0.500000,0"
        + ",N/A" * 9,
    ]
    assert result.lines("op_statistic")[1:] == ["0,Add,AI_CORE,1,12.5,12.5,12.5,12.5,100"]


def test_older_chips_have_fewer_columns_and_shorter_numbers(convert):
    result = convert(ops=[kernel(0, 12_000, op_type="Add"), kernel(9, 509)], profile={"chip_code": 4})
    assert result.lines("op_summary")[0].endswith(",Output Formats")
    assert result.column("op_summary", "Task Duration(us)") == ["12.0", "0.5"]
    assert result.column("op_summary", "Task Wait Time(us)") == ["0", "0"]
    assert result.lines("op_statistic")[1:] == ["0,Add,AI_CORE,1,12.0,12.0,12.0,12.0,96.0"]


def test_devices_are_in_numeric_order_and_each_starts_without_a_wait(convert):
    result = convert(
        ops=[
            kernel(start, start + 1, device_id=device)
            for start, device in ((90, 10), (9, 2), (0, 2), (5, None))
        ]
    )
    assert result.column("op_summary", "Device_id") == ["0", "2", "2", "10"]
    assert result.column("op_summary", "Task Wait Time(us)") == ["0", "0", "0.008000", "0"]


def test_odd_names_stay_text_and_come_back(convert, tmp_path):
    names = ["a,b", 'say "x"', "=1+1", "'=2", "-x", "@a", "加法"]
    result = convert(ops=[kernel(start, start + 1, name, task_id=start) for start, name in enumerate(names)])
    assert result.column("op_summary", "Op Name") == ["a,b", 'say "x"', "'=1+1", "''=2", "'-x", "'@a", "加法"]
    again = ma.export(result.paths["op_summary"], tmp_path / "again")
    assert rows(again, "ops", "op_name") == [(name,) for name in names]
    second = Converted(again, tmp_path / "second")
    assert second.lines("op_summary") == result.lines("op_summary")


def test_a_line_break_is_escaped_with_a_warning(convert):
    result = convert(ops=[kernel(0, 1, "a\r\nb")], tasks=[])
    assert result.column("op_summary", "Op Name") == [r"a\r\nb"]
    assert result.warnings == [r"op_summary: line breaks in 1 cell are written as \n or \r"]


@pytest.mark.parametrize(
    ("count", "files"),
    [
        (3, {"op_summary": "012"}),
        (6, {"op_summary_slice_0": "012", "op_summary_slice_1": "345"}),
        (7, {"op_summary_slice_0": "012", "op_summary_slice_1": "345", "op_summary_slice_2": "6"}),
    ],
)
def test_slices(convert, monkeypatch, count, files):
    monkeypatch.setattr(sheet, "ROWS_PER_FILE", 3)
    monkeypatch.setattr(sheet, "ROWS_PER_CHUNK", 2)
    result = convert(ops=[kernel(start, start + 1, task_id=start) for start in reversed(range(count))])
    assert {kind: "".join(result.column(kind, "Task ID")) for kind in result.kinds} == files


def test_no_rows_no_files(convert):
    result = convert(tasks=[])
    assert (result.kinds, result.warnings) == ([], [])


def test_what_is_left_out_is_named(convert):
    result = convert(
        ops=[at(0, 1, stream_id=1)],
        comm_ops=[at(0, 1, op_name="fused", origin="mc2"), at(0, 1, op_name="hcom", origin="hccl")],
    )
    assert result.lines("op_summary")[0].endswith("Task Wait Time(us),Context ID")
    assert result.column("op_summary", "Op Name") == ["hcom"]
    assert result.warnings == [
        "op_summary: 1 kernel without a description left out; see task_time",
        "op_summary: 1 fused (MC2) collective left out; the format has no such rows",
        "task_time: not written, since the inventory has no table tasks for this profile",
    ]


def test_each_profile_has_its_own_metrics_in_official_units(tmp_path):
    def profile(**metrics):
        every = dict.fromkeys(
            ["total_time_ns", "mac_ratio", "vec_ratio", "mte2_ratio", "l1_read_bw_bytes_per_s"]
        )
        every |= dict.fromkeys(["read_datas_bytes", "cube_fops"])
        return {
            "ops": [kernel(0, 5), kernel(5, 9)],
            "pmu": [{"stream_id": 1, "start_ns": 5} | every | metrics],
        }

    inventory = inventory_of(
        tmp_path / "inventory",
        profile(total_time_ns=1500.4, mac_ratio=0.0, vec_ratio=0.25, mte2_ratio=0.5),
        profile(l1_read_bw_bytes_per_s=1.5 * 2**30, read_datas_bytes=512, cube_fops=1e20),
    )
    first, second = (
        [
            line.split(",")[21:]
            for line in Converted(inventory, tmp_path / str(n), ranks=[n]).lines("op_summary")
        ]
        for n in range(2)
    )
    assert dict(zip(first[0], first[2], strict=True)) == {
        "aicore_time(us)": "1.5",
        "mac_ratio": "0.0",
        "vec_ratio": "0.25",
        "mte2_ratio": "0.5",
        "memory_bound": "2.0",
        "cube_utilization(%)": "N/A",
    }
    assert second == [
        ["cube_fops", "l1_read_bw(GB/s)", "read_datas(KB)"],
        ["N/A"] * 3,
        ["1e+20", "1.5", "0.5"],
    ]


def test_a_mix_kernel_is_one_task_even_where_ids_repeat(convert):
    ids = {"stream_id": 1, "task_id": 2}
    tasks = [
        at(0, 10, **ids, task_type="FFTS_PLUS"),
        at(1, 9, **ids, task_type="MIX_AIC", context_id=0),
        at(50, 60, **ids, task_type="EVENT_RECORD"),
    ]
    result = convert(tasks=tasks, ops=[kernel(1, 9, "Mix", **ids, context_id=0, task_type=None)])
    assert result.lines("task_time")[1:] == [
        "0,Mix,MIX_AIC,1,2,0.008,1700000000000000.001\t,1700000000000000.009\t",
        "0,N/A,EVENT_RECORD,1,2,0.010,1700000000000000.050\t,1700000000000000.060\t",
    ]


def test_api_statistic(convert):
    calls = [("b", "acl", 1000), ("b", "acl", 4000), ("b", "runtime", -1500), ("B", "node", 0)]
    result = convert(api_calls=[at(0, end, name=name, level=level) for name, level, end in calls])
    assert result.lines("api_statistic")[1:] == [
        "host,node,B,0,1,0,0,0,0",
        "host,runtime,b,-1.5,1,-1.5,-1.5,-1.5,0",
        "host,acl,b,5,2,2.5,1,4,2.25",
    ]


def test_iterations_with_fewer_all_reduces_are_padded(convert):
    start = 1_700_000_000_000_000_000
    result = convert(
        step_trace=[at(0, 100, model_id=1, iteration_id=1), at(100, 200, model_id=1, iteration_id=2)],
        step_all_reduces=[
            at(begin, begin + 5, model_id=1, iteration_end_ns=start + end)
            for begin, end in ((20, 100), (10, 100), (110, 200), (210, 300))
        ],
    )
    assert [line.split(",")[10:] for line in result.lines("step_trace")[1:]] == [
        ["1700000000000000.010\t", "0.005", "1700000000000000.020\t", "0.005"],
        ["1700000000000000.110\t", "0.005", "N/A", "N/A"],
    ]
    assert "step_trace: 1 all-reduce of no recorded iteration left out" in result.warnings


def test_a_release_closes_the_latest_open_allocation(convert):
    events = ["release", "allocate", "allocate", "allocate", "release", "release"]
    block = {"op_name": "a", "address": "1"}
    result = convert(
        op_memory=[
            {"timestamp_ns": 1000 * n, "event": event, "size_bytes": 512 * n, **block}
            for n, event in enumerate(events)
        ]
    )
    assert result.column("operator_memory", "Size(KB)") == ["1.5", "1.0", "0.5"]
    assert result.column("operator_memory", "Duration(us)") == ["1.0", "3.0", "0.0"]
    assert "operator_memory: 1 release without an allocation, only in memory_record" in result.warnings


def test_equal_totals_keep_the_order_of_their_first_rows_and_sums_are_exact(convert):
    kinds = [f"T{n * 7919 % 3000}" for n in range(3000)]
    ops = [kernel(0, 5, op_type=kind) for kind in kinds] + [kernel(0, n, op_type="Long") for n in (2**53, 1)]
    result = convert(ops=ops)
    assert result.column("op_statistic", "OP Type") == ["Long", *kinds]
    assert result.column("op_statistic", "Total Time(us)")[0] == "9007199254740.993"


def test_selected_rows_keep_what_they_get_from_other_times(tmp_path):
    ids, block = {"stream_id": 1, "task_id": 2}, {"op_name": "a", "size_bytes": 1024}
    inventory = inventory_of(
        tmp_path / "inventory",
        ops=[kernel(0, 1, "Early"), kernel(2 * MS, 3 * MS, "Late", **ids)],
        tasks=[
            at(2 * MS, 3 * MS, **ids, task_type="AI_CORE"),
            at(0, 2 * MS, stream_id=1, task_id=1, task_type="FFTS_PLUS"),
            at(1, 9, stream_id=1, task_id=1, task_type="MIX_AIC", context_id=0),
        ],
        host_tasks=[{**ids, "launch_ns": 0, "kernel_name": "late_binary"}],
        op_memory=[
            {"timestamp_ns": time * MS, "event": event, "address": address, **block}
            for time, event, address in (
                (0, "allocate", "1"),
                (2, "release", "1"),
                (2, "allocate", "2"),
                (7, "release", "2"),
            )
        ],
        step_trace=[at(0, 9, model_id=1, iteration_id=1), at(MS, 9 * MS, model_id=1, iteration_id=2)],
        step_all_reduces=[
            at(start, start + 1000, model_id=1, iteration_end_ns=START_NS + end)
            for start, end in ((0, 9), (8 * MS, 9 * MS))
        ],
    )
    result = Converted(inventory, tmp_path / "csv", start_ms=1, end_ms=4)
    assert result.column("op_summary", "Op Name") == ["Late"]
    assert result.column("task_time", "kernel_name") == ["late_binary"]
    assert result.column("operator_memory", "Duration(us)") == ["5000.0"]
    assert result.column("step_trace", "Reduce Start(us)") == ["1700000000008000.000\t"]
    assert result.warnings == []

"""op_summary and kernel_details files as input. All expected values are worked out by hand."""

import csv
import io
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import msprof_analysis as ma
from msprof_analysis._sources.csv_export import numbers
from msprof_analysis.errors import InputError

from .support import bare_capture, counts, export, rows

HEADER = (
    "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,OP State,Task Type,Task Start Time(us),"
    "Task Duration(us),Task Wait Time(us),Block Num,Mix Block Num,HF32 Eligible,Input Shapes,"
    "Input Data Types,Input Formats,Context ID,aicore_time(us),aic_total_cycles,aiv_time(us),"
    "aic_l1_read_bw(GB/s),aic_mac_ratio,cube_utilization(%)\n"
)
MATMUL = (
    "0,4294967295,7,2,矩阵乘,MatMul,dynamic,AI_CORE,1700000000000001.001\t,1234.567,0,20,0,YES,"
    '"""8,64;64""",FLOAT;FLOAT,FORMAT_ND;FORMAT_NCHW,N/A,1.5,1234567,0.0,2.0,0.25,75.125\n'
)
COLLECTIVE = (
    "0,4294967295,N/A,N/A,hcom_allReduce__123_0_1,hcom_allReduce_,N/A,COMMUNICATION,"
    f"1700000000002000.019\t,40.000,764.451000,0{',N/A' * 12}\n"
)
CAST = (
    f'1,3,8,2,cast,Cast,static,AI_CPU,1700000000003000.999\t,0.003,0,1,0,NO,"""8""",INT32,ND,0{",N/A" * 6}\n'
)
SUMMARY = HEADER + MATMUL + COLLECTIVE + CAST
T = 1_700_000_000_000_000_000
SHORT_HEADER = "Name,Start Time(us),Duration(us)\n"


@pytest.fixture
def imported(tmp_path_factory):
    def run(content, name="op_summary.csv"):
        folder = tmp_path_factory.mktemp("csv")
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return export(folder / name, folder / "inventory")

    return run


def filled(inventory, table):
    return [
        {name: cell for name, cell in row.items() if cell is not None and name != "profile_id"}
        for row in rows(inventory, table)
    ]


def names(inventory, table="ops"):
    return [name for (name,) in rows(inventory, table, "op_name")]


def the_warning(inventory):
    [warning] = inventory.manifest["warnings"]
    return warning


def span(start, duration):
    return {"start_ns": T + start, "end_ns": T + start + duration, "duration_ns": duration}


def assert_is_the_summary(inventory):
    key = {"device_id": 0, "stream_id": 2, "task_id": 7}
    kernel = {"is_communication": False, "mix_block_num": 0}
    assert filled(inventory, "ops") == [
        {**key, **kernel, **span(1001, 1_234_567), "op_name": "矩阵乘", "op_type": "MatMul"}
        | {"task_type": "AI_CORE", "op_state": "dynamic", "block_num": 20, "hf32_eligible": True}
        | {"input_shapes": "8,64;64", "input_data_types": "FLOAT;FLOAT", "input_formats": "ND;NCHW"},
        {"device_id": 1, "stream_id": 2, "task_id": 8, "context_id": 0, "model_id": 3, **kernel}
        | {**span(3_000_999, 3), "op_name": "cast", "op_type": "Cast", "task_type": "AI_CPU"}
        | {"op_state": "static", "block_num": 1, "hf32_eligible": False}
        | {"input_shapes": "8", "input_data_types": "INT32", "input_formats": "ND"},
    ]
    assert filled(inventory, "comm_ops") == [
        {"device_id": 0, "op_name": "hcom_allReduce__123_0_1", "op_type": "hcom_allReduce_"}
        | {"origin": "hccl", **span(2_000_019, 40_000)}
    ]
    assert filled(inventory, "pmu") == [
        {**key, "start_ns": T + 1001, "cube_utilization_percent": 75.125, "aic_total_time_ns": 1500}
        | {"aic_total_cycles": 1_234_567, "aiv_total_time_ns": 0, "aic_mac_ratio": 0.25}
        | {"aic_l1_read_bw_bytes_per_s": 2**31}
    ]
    assert set(inventory.tables) == {"ops", "comm_ops", "pmu"}
    assert inventory.manifest["profiles"][0]["devices"] == [0, 1]
    assert not inventory.manifest["dropped"]


def saved(change=str, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(map(change, row) for row in csv.reader(io.StringIO(SUMMARY)))
    return file.getvalue()


def in_locale(mark, thousands=""):
    def change(cell):
        if not re.fullmatch(r"[0-9.]+\t?", cell):
            return cell
        return f"{Decimal(cell):,}".translate({ord(","): thousands, ord("."): mark})

    return change


def with_headers(*renamings):
    header = HEADER
    for old, new in renamings:
        header = header.replace(old, new)
    return SUMMARY.replace(HEADER, header)


SAME_TABLE = {
    "as written": SUMMARY,
    "old words": with_headers(("Block Num", "Block Dim")).replace("COMMUNICATION", "HCCL"),
    "kernel_details": with_headers(
        *[("Op Name", "Name"), ("OP Type", "Type"), ("Task Type", "Accelerator Core")],
        *[(f"Task {word}", word) for word in ("Start", "Duration", "Wait")],
    ),
    "BOM": SUMMARY.encode("utf-8-sig"),
    "UTF-16 with tabs": saved(delimiter="\t").encode("utf-16"),
    "CRLF": SUMMARY.replace("\n", "\r\n"),
    "CR": SUMMARY.replace("\n", "\r"),
    "CR CR LF": SUMMARY.replace("\n", "\r\r\n"),
    "no last line end": SUMMARY[:-1],
    "semicolons": saved(delimiter=";"),
    "sep line": "sep=;\r\n" + saved(delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "decimal commas": saved(in_locale(","), delimiter=";"),
    "quoted decimal commas": saved(in_locale(",")),
    "thousands": saved(in_locale(".", ",")),
    "thousands with points": saved(in_locale(",", "."), delimiter=";"),
    "thousands with spaces": saved(in_locale(",", "\N{NO-BREAK SPACE}"), delimiter=";"),
    "starts left as text": saved(lambda c: c if "\t" in c else in_locale(",")(c), delimiter=";"),
    "upper case": with_headers((HEADER, HEADER.upper())),
    "other spelling": with_headers(("(us)", " (µs)"), ("Op Name", "op_name")),
    "padding": saved(lambda cell: f" {cell} "),
    "spaces before quotes": SUMMARY.replace(',"""', ', """'),
    "empty rows": f"\n{HEADER}\n{MATMUL}{',' * 23}\n{COLLECTIVE} \n{CAST},,\n\n",
    "empty cells": SUMMARY.replace("N/A", ""),
    "empty columns": SUMMARY.replace("\n", ",,\n"),
    "separator after rows": HEADER + (MATMUL + COLLECTIVE + CAST).replace("\n", ",\n"),
    "title": 'Kernels, "run 3\n\n' + SUMMARY,
    "joined files": HEADER + MATMUL + HEADER + COLLECTIVE + CAST,
    "exponents": SUMMARY.replace("1700000000000001.001\t", "1.700000000000001001E+15").replace(
        "0.003", "3.00E-03"
    ),
    "float noise": SUMMARY.replace("1234.567", "1234.5669999999998").replace(",20,", ",20.0,"),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_the_same_table_however_it_was_saved(imported, variant):
    inventory = imported(SAME_TABLE[variant])
    assert_is_the_summary(inventory)
    assert not inventory.manifest["warnings"]
    assert rows(inventory, "ops", "profile_id") == rows(imported(SUMMARY), "ops", "profile_id")


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (SUMMARY.encode("gbk"), "read as GBK"),
        (SUMMARY.replace("\n", ",Notes\n"), "unknown columns are not read: 'Notes'"),
        (SUMMARY.replace("0,4294967295,7", "0,4.29497E+09,7"), "'Model ID' is no exact number"),
    ],
)
def test_the_same_table_with_a_warning(imported, content, warning):
    inventory = imported(content)
    assert_is_the_summary(inventory)
    assert warning in the_warning(inventory)


def test_another_run_has_another_profile_id(imported):
    later = imported(SUMMARY.replace("0001.001", "0001.002"))
    assert rows(later, "ops", "profile_id") != rows(imported(SUMMARY), "ops", "profile_id")


@given(st.lists(st.integers(-(2**61), 2**61), min_size=1), st.sampled_from(["f", "E", ",f"]))
def test_times_are_exact(times, style):
    cells = pa.array([format(Decimal(ns).scaleb(-3), style) for ns in times])
    assert numbers.exact(cells, ".", 3).to_pylist() == times


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("1.73641E+15", 1_736_410_000_000_000_000),
        ("1700000000000010", T + 10_000),
        ("1700000000000010.000", T + 10_000),
        ("1700000000000001.2", T + 1200),
    ],
)
def test_rounded_starts_get_a_warning(imported, cell, start):
    inventory = imported(f"{SHORT_HEADER}a,{cell},2.5\n")
    assert rows(inventory, "ops", "start_ns", "duration_ns") == [(start, 2500)]
    assert "rounded" in the_warning(inventory)


def test_starts_that_happen_to_be_round_get_none(imported):
    assert not imported(f"{SHORT_HEADER}a,1700000000000010.000\t,2.5\n").manifest["warnings"]


def test_at_level_0_the_name_marks_a_collective(imported):
    kernels = ["add", "hcom_allReduce_AivKernel", "allreduceAicpuKernel"]
    collectives = ["hcom_allGather__123_-1_1", "hcom_send_"]
    inventory = imported(
        "Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
        + "".join(f"{name},N/A,N/A,1700000000000001.001,2.5\n" for name in kernels + collectives)
    )
    assert rows(inventory, "ops", "op_name", "is_communication", "device_id") == [
        (name, name != "add", None) for name in kernels
    ]
    assert names(inventory, "comm_ops") == collectives
    assert inventory.manifest["profiles"][0]["level"] == "level0"


def test_tasks_that_are_no_compute_kernels_are_auxiliary(imported):
    others = [CAST.replace("AI_CPU", kind) for kind in ("WRITE_BACK", "HCCL")]
    on_vector_cores = CAST.replace("AI_CPU", "HCCL").replace("cast", "sendAivKernel")
    inventory = imported(HEADER + "".join(others) + on_vector_cores)
    assert rows(inventory, "auxiliary_ops", "task_type") == [("WRITE_BACK",), ("COMMUNICATION",)]
    assert rows(inventory, "ops", "op_name", "is_communication") == [("sendAivKernel", True)]
    assert counts(inventory, "dropped", "ops") == {"not_compute": 2}


def test_graph_columns_and_metrics_without_a_prefix(imported):
    inventory = imported(
        "Model Name,Model ID,Task ID,Stream ID,Infer ID,Op Name,Task Start Time(us),Task Duration(us),"
        "aicore_time(us),total_cycles,mac_exe_ratio,read_datas(KB),memory_bound\n"
        "net,1,5,6,2,conv,1700000000000001.001\t,5.18,4.5,900,0.5,2.0,1.25\n"
    )
    assert rows(inventory, "ops", "model_id", "index_id", "duration_ns") == [(1, 2, 5180)]
    assert filled(inventory, "pmu") == [
        {"stream_id": 6, "task_id": 5, "start_ns": T + 1001, "total_time_ns": 4500, "total_cycles": 900}
        | {"mac_exe_ratio": 0.5, "read_datas_bytes": 2048}
    ]
    assert not inventory.manifest["warnings"]


def test_a_file_without_op_info_has_collectives_alone(imported):
    header, row = (",".join(line.split(",")[:11]) for line in (HEADER, COLLECTIVE))
    inventory = imported(f"{header},Context ID\n{row},N/A\n")
    assert inventory.tables == {"ops": 0, "comm_ops": 1}


def test_a_step_spans_its_rows_on_each_device(imported):
    inventory = imported(
        "Step Id,Device_id,Name,Start Time(us),Duration(us)\n"
        "4,0,short,1700000000000002.001,1.0\n"
        "4,0,hcom_send__123_0_1,1700000000000001.001,9.0\n"
        "4,1,other,1700000000000003.001,1.0\n"
        ",0,between,1700000000000015.001,1.0\n"
        "5,0,next,1700000000000020.001,2.0\n"
    )
    assert filled(inventory, "steps") == [
        {"device_id": device, "step_id": step, "origin": "kernels", **span(start, duration)}
        for device, step, start, duration in [(0, 4, 1001, 9000), (1, 4, 3001, 1000), (0, 5, 20_001, 2000)]
    ]


def test_rows_without_a_device_take_the_only_one_of_their_capture(tmp_path):
    capture = bare_capture(tmp_path / "PROF_1")
    (capture / "op_summary.csv").write_text(f"{SHORT_HEADER}a,1700000000000001.001,2.5\n")
    assert rows(ma.export(capture, tmp_path / "inventory", source="csv"), "ops", "device_id") == [(0,)]


def test_one_apostrophe_before_a_formula_is_removed(imported):
    meant = {"'=a": "=a", "''+a": "'+a", "'-a": "-a", "'@a": "@a", "'\ta": "\ta", "'\ra": "\ra", "'a": "'a"}
    inventory = imported(SHORT_HEADER + "".join(f'"{name}",1700000000000001.001,2.5\n' for name in meant))
    assert names(inventory) == list(meant.values())


@pytest.mark.parametrize(("name", "op_type"), [("f<a, b,c>", "Cast"), ("f<a,b>", "f<a,b>")])
def test_unquoted_commas_in_a_name(imported, name, op_type):
    inventory = imported(HEADER + CAST.replace("cast,Cast", f"{name},{op_type}") + MATMUL)
    assert rows(inventory, "ops", "op_name", "op_type", "input_shapes", "duration_ns") == [
        (name, op_type, "8", 3),
        ("矩阵乘", "MatMul", "8,64;64", 1_234_567),
    ]
    assert not inventory.manifest["warnings"]


@pytest.mark.parametrize(
    "line",
    [
        CAST[:50] + "\n",
        CAST[: CAST.index('"8') + 2] + "\n",
        CAST.replace("\n", ",1\n"),
        CAST.replace("cast,Cast", "f<a,b>,g<c,d>"),
        CAST.replace("0.003", "0,003"),
        CAST[:-1] + CAST,
        "Total,12.5\n",
    ],
)
def test_a_malformed_line_costs_only_itself(imported, line):
    inventory = imported(HEADER + MATMUL + line + CAST)
    assert names(inventory) == ["矩阵乘", "cast"]
    assert counts(inventory, "dropped", "ops") == {"malformed_line": 1}
    assert re.search(r"op_summary.csv: 1 line dropped.*line 3", the_warning(inventory))


def test_a_cut_anywhere_in_the_last_line_is_reported(imported):
    whole = (HEADER + CAST + MATMUL).encode()
    for cut in [*range(2, 8), *range(8, len(MATMUL.encode()), 7)]:
        inventory = imported(whole[:-cut])
        assert "line 3" in inventory.manifest["warnings"][0]
        assert inventory.tables["ops"] + counts(inventory, "dropped", "ops").get("malformed_line", 0) == 2


@pytest.mark.parametrize("cell", ["####", "1e30", "nan", "1.2.3", "9" * 40])
def test_a_bad_time_drops_the_row(imported, cell):
    inventory = imported(SUMMARY.replace("1234.567", cell))
    assert names(inventory) == ["cast"]
    assert counts(inventory, "dropped", "ops") == counts(inventory, "dropped", "pmu") == {"invalid_time": 1}
    assert f"line 2: '{cell}'" in inventory.manifest["warnings"][0]


@pytest.mark.parametrize("cell", ["x", "2.5", "9" * 19])
def test_another_bad_number_is_null(imported, cell):
    inventory = imported(SUMMARY.replace(",20,", f",{cell},"))
    assert rows(inventory, "ops", "block_num") == [(None,), (1,)]
    assert "'Block Num'" in the_warning(inventory)


def test_a_bad_byte_costs_one_character(imported):
    inventory = imported(SUMMARY.encode().replace(b"cast", b"c\xffst"))
    assert names(inventory) == ["矩阵乘", "c\N{REPLACEMENT CHARACTER}st"]
    assert "line 4" in the_warning(inventory)


def test_lines_keep_their_order_and_numbers_across_blocks(imported):
    expected = [f"{'k' * 200}{number}" for number in range(50_000)]
    lines = [f"{name},1700000000000001.001,2.5\n" for name in expected]
    inventory = imported("".join([SHORT_HEADER, *lines[:-1], "cut\n", lines[-1]]))
    assert names(inventory) == expected
    assert "line 50001" in the_warning(inventory)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no row"),
        (b"PK\x03\x04\x14\x00\x06\x00", "Excel workbook"),
        (SUMMARY.encode("utf-16-le"), "byte order mark"),
        ("Device_id,kernel_name,task_time(us),task_start(us)\n0,a,1,2\n", "neither an op_summary nor"),
        (SUMMARY.replace("Task Duration(us)", "Length"), "no column Task Duration"),
        (SUMMARY.replace("Start Time(us)", "Start Time"), "unit of 'Task Start Time' is unknown"),
        (SUMMARY.replace("OP State", "Name"), "several columns mean the same"),
        (MATMUL + HEADER + CAST, "rows above the header"),
        (f"{SHORT_HEADER}a,12:30:01,2.5\n", "no row with a start.*12:30:01"),
        (f'{SHORT_HEADER}a,1700000000000001.001,"1,234"\n', "line 2: '1,234'.*thousands separator"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(imported, content, cause):
    with pytest.raises(InputError, match=f"op_summary.csv: .*{cause}"):
        imported(content)


def folder_of(tmp_path, **files):
    (tmp_path / "in").mkdir()
    for name, content in files.items():
        (tmp_path / "in" / f"op_summary_{name}.csv").write_text(content, encoding="utf-8")
    return export(tmp_path / "in", tmp_path / "inventory")


def test_slices_are_one_table(tmp_path):
    inventory = folder_of(
        tmp_path, slice_0_20260101000000=HEADER + MATMUL + COLLECTIVE, slice_1_20260101000000=HEADER + CAST
    )
    assert_is_the_summary(inventory)
    assert not inventory.manifest["warnings"]


@pytest.mark.parametrize(("present", "missing"), [((0, 2), 1), ((1,), 0), ((0,), 1)])
def test_a_missing_slice_is_named(tmp_path, present, missing):
    inventory = folder_of(tmp_path, **{f"slice_{number}_20260101000000": HEADER + CAST for number in present})
    assert inventory.tables["ops"] == len(present)
    assert f"slice_{missing} are missing" in the_warning(inventory)


def test_slices_with_other_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"slice_1\.csv: has other columns"):
        folder_of(tmp_path, slice_0=SUMMARY, slice_1=f"{SHORT_HEADER}a,1700000000000001.001,2.5\n")


def test_the_newest_usable_export_wins(tmp_path):
    exports = {"20260103000000": "", "20260102000000": HEADER + CAST, "20260101000000": SUMMARY}
    inventory = folder_of(tmp_path, **exports)
    assert names(inventory) == ["cast"]
    assert all(name in " ".join(inventory.manifest["warnings"]) for name in exports)

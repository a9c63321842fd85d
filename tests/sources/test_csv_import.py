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

from ..csv_samples import (
    CAST,
    COLLECTIVE,
    HEADER,
    MATMUL,
    SHORT_HEADER,
    SUMMARY,
    T,
    assert_is_the_summary,
    filled,
    names,
    span,
    the_warning,
)
from ..support import bare_capture, counts, rows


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
    ],
)
def test_rounded_starts_get_a_warning(imported, cell, start):
    inventory = imported(f"{SHORT_HEADER}a,{cell},2.5\n")
    assert rows(inventory, "ops", "start_ns", "duration_ns") == [(start, 2500)]
    assert "rounded" in the_warning(inventory)


@pytest.mark.parametrize("cell", ["1700000000000010.000\t", "1700000000000001.2"])
def test_starts_that_happen_to_be_round_or_are_doubles_get_none(imported, cell):
    assert not imported(f"{SHORT_HEADER}a,{cell},2.5\n").manifest["warnings"]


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

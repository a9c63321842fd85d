"""Our `*_ascend_pt` folders against those of torch_npu."""

import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma

from ..convert.converting import convert
from .captures import reference
from .torch_files import OUTPUT, assert_same_csv, csv_rows, db_rows, near

# The official tool adds and subtracts instants as doubles.
WAIT_SLACK = {"Wait Time": 0.25}
STEP_SLACK = {"Stage": 0.25, "Preparing": 0.25, "": 0.03}


def converted(source, out):
    convert(source, "torch", out)
    return sorted(out.glob(f"*_ascend_pt/{OUTPUT}"))


def definitions(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return dict(database.execute("SELECT name, sql FROM sqlite_master"))


def test_raw_files_give_the_official_ones(tmp_path):
    (theirs,) = reference("captures/torch-qwen/capture").glob(f"*/{OUTPUT}")
    (ours,) = converted(ma.export(theirs.parent, tmp_path / "i", source="raw"), tmp_path / "out")
    assert_same_csv(ours / "kernel_details.csv", theirs / "kernel_details.csv", WAIT_SLACK | {"": 0})
    assert_same_csv(ours / "step_trace_time.csv", theirs / "step_trace_time.csv")
    assert db_rows(ours / "analysis.db", "StepTraceTime") == db_rows(theirs / "analysis.db", "StepTraceTime")
    assert (ours / "ascend_pytorch_profiler.db").exists()


def test_a_db_gives_the_official_analysis_db(tmp_path):
    job = reference("captures/training-2rank/capture")
    for ours, theirs in zip(converted(job, tmp_path / "out"), sorted(job.glob(f"*/{OUTPUT}")), strict=True):
        ours, theirs = ours / "analysis.db", theirs / "analysis.db"
        assert definitions(ours) == definitions(theirs)
        for table in definitions(theirs):
            expected = [
                {name: near(cell, name) for name, cell in row.items()} for row in db_rows(theirs, table)
            ]
            for row in expected if table == "CommAnalyzerTime" else ():  # From another parse than the db's.
                row["start_timestamp"] = pytest.approx(row["start_timestamp"].expected, abs=10, rel=0)
            assert db_rows(ours, table) == expected


def test_steps_that_only_a_csv_marks(tmp_path):
    theirs = reference(f"cases/real/decode-steps/{OUTPUT}")
    (ours,) = converted(theirs / "kernel_details.csv", tmp_path / "out")
    assert_same_csv(ours / "kernel_details.csv", theirs / "kernel_details.csv", WAIT_SLACK)
    assert_same_csv(
        ours / "step_trace_time.csv", theirs / "step_trace_time.csv", STEP_SLACK, but=["Preparing"]
    )


def test_the_frameworks_files_give_its_operators_and_memory(tmp_path):
    case = reference("cases/synthetic/framework-small")
    (ours,) = converted(case / "capture/current_ascend_pt", tmp_path / "out")
    theirs, name, own_time = case / "official/current", "operator_details.csv", "Host Self Duration(us)"
    for file in (name, "operator_memory.csv", "memory_record.csv"):
        assert_same_csv(ours / file, theirs / file, but=[own_time])
    # Officially an operator's time goes below 0 where one of another thread outlasts it.
    pairs = zip(csv_rows(ours / name), csv_rows(theirs / name), strict=True)
    assert [other[own_time] < 0 < own[own_time] for own, other in pairs if own != other] == [True]

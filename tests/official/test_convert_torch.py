"""Our `*_ascend_pt` folders against those of torch_npu."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma

from ..convert.converting import convert
from .captures import reference
from .torch_files import (
    OUTPUT,
    STEP_SLACK,
    WAIT_SLACK,
    assert_same_csv,
    assert_same_json,
    assert_same_trace,
    csv_rows,
    db_rows,
    leaves,
    near,
)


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


TOTALS = ("step_trace_time.csv", "operator_details.csv", "communication.json", "communication_matrix.json")
MEMORY = ("memory_record.csv", "operator_memory.csv", "npu_module_mem.csv")


@pytest.fixture(scope="module", params=["all files", "without the totals"])
def training(request, tmp_path_factory):
    """Pairs of our folder and the official one. Without its totals, the input makes us derive them."""
    job, folder = reference("cases/real/training-2rank-text"), tmp_path_factory.mktemp("training")
    source = job
    if request.param != "all files":
        source = shutil.copytree(job, folder / "input", ignore=shutil.ignore_patterns(*TOTALS))
    return list(zip(converted(source, folder / "out"), sorted(job.glob(f"*/{OUTPUT}")), strict=True))


@pytest.mark.parametrize("name", ["kernel_details.csv", *MEMORY])
def test_rows_come_back(training, name):
    for ours, theirs in training:
        assert_same_csv(ours / name, theirs / name, {"Wait Time": 0.002})


def test_operators_come_back(training, request):
    name, is_derived = "operator_details.csv", "without" in request.node.name
    for ours, theirs in training:
        # Of two copies from one call, the official figures have only one. Each lasts up to 3 µs.
        slack = {"Device Self Duration(": 3, "Device Total Duration(": 15, "Device": 0.02}
        assert_same_csv(ours / name, theirs / name, slack if is_derived else None)
        pairs = zip(csv_rows(ours / name), csv_rows(theirs / name), strict=True)
        excess = [own["Device Self Duration(us)"] - other["Device Self Duration(us)"] for own, other in pairs]
        assert sum(abs(us) > 0.01 for us in excess) == (5 if is_derived else 0)


@pytest.mark.parametrize("name", ["step_trace_time.csv", "op_statistic.csv", "api_statistic.csv"])
def test_sums_come_back(training, name):
    for ours, theirs in training:
        assert_same_csv(ours / name, theirs / name, STEP_SLACK)


@pytest.mark.parametrize("name", ["communication.json", "communication_matrix.json"])
def test_communication_comes_back(training, name):
    for ours, theirs in training:
        own, other = ((folder / name).read_text() for folder in (ours, theirs))
        if "@271" in own:  # Only these files tell the whole hash of the group.
            other = re.sub("@[0-9]+271", "@271", other)
        assert_same_json(json.loads(own), json.loads(other))


def test_the_profilers_settings_come_back(training):
    for ours, theirs in training:
        for path in theirs.parent.glob("profiler_*.json"):
            own, other = (leaves(json.loads(each.read_text())) for each in (ours.parent / path.name, path))
            clocks = [key for key in other if key[0] in ("start_info", "end_info")]
            assert {key: own[key] for key in own if key not in clocks} == {
                key: value for key, value in other.items() if value is not None and key not in clocks
            }


def test_the_trace_comes_back(training):
    for ours, theirs in training:
        extra = assert_same_trace(ours / "trace_view.json", theirs / "trace_view.json")
        assert extra == {"async_npu": 5}  # Of two copies from one call, officially only one has an operator.


def test_a_trace_alone_gives_every_kernel_and_the_time_of_its_step(tmp_path):
    theirs = reference(f"cases/real/training-2rank-text/rank0_ascend_pt/{OUTPUT}")
    (ours,) = converted(theirs / "trace_view.json", tmp_path / "out")
    assert_same_csv(ours / "step_trace_time.csv", theirs / "step_trace_time.csv", STEP_SLACK)
    own, other = (
        [(row["Step Id"], row["Name"], row["Task ID"]) for row in csv_rows(folder / "kernel_details.csv")]
        for folder in (ours, theirs)
    )
    assert own == other


def test_ranks_with_only_their_communication_files(tmp_path):
    job = reference("cases/real/training-2rank-text")
    source = shutil.copytree(job, tmp_path / "input", ignore=shutil.ignore_patterns("*.csv", "trace*"))
    convert(source, "csv", tmp_path / "flat")
    pairs = converted(source, tmp_path / "out"), job.glob(f"*/{OUTPUT}"), tmp_path.glob("flat/*/analyze")
    for ours, theirs, flat in zip(*map(sorted, pairs), strict=True):
        assert not list(ours.glob("*.csv"))
        for name in ("communication.json", "communication_matrix.json"):
            assert_same_json(*(json.loads((folder / name).read_text()) for folder in (ours, theirs)))
        digest = json.loads((theirs / name).read_text())["step50"]["collective"]
        (total,) = (links for key, links in digest.items() if "-total@" in key)
        assert_same_json(json.loads((flat / name).read_text())["Total HCCL Operators"], total)


def test_steps_with_idle_time_between_them(tmp_path):
    theirs = reference(f"cases/real/triton-steps/{OUTPUT}")
    source = shutil.copytree(theirs, tmp_path / OUTPUT, ignore=shutil.ignore_patterns(*TOTALS))
    (ours,) = converted(source, tmp_path / "out")
    for path in theirs.glob("*.csv"):
        assert_same_csv(ours / path.name, path, WAIT_SLACK | STEP_SLACK)
    assert not assert_same_trace(ours / "trace_view.json", theirs / "trace_view.json")

"""Huawei's `msprof-analyze` on our output. It runs on request: `make test-huawei`."""

import json
import os
import re
import shutil
import subprocess

import pytest

from ..convert.converting import convert
from ..support import copy_writable
from .captures import reference
from .test_convert_torch import TOTALS
from .torch_files import STEP_SLACK, assert_same_csv, assert_same_json, csv_rows, db_rows, near

VARIABLE = "MSPROF_ANALYSIS_HUAWEI_ANALYZER"
pytestmark = pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"set {VARIABLE} to Huawei's program")
TEXT, DBS = "cases/real/training-2rank-text", "captures/training-2rank/capture"
JSON_RESULTS = ("cluster_communication.json", "cluster_communication_matrix.json", "communication_group.json")
STEP_RESULT = "cluster_step_trace_time.csv"


def huawei(*arguments):
    """What it prints. It exits with 0 after most errors."""
    command = [os.environ[VARIABLE], *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    printed = result.stdout + result.stderr
    assert "Traceback" not in printed
    return printed


def cluster(folder, mode="all"):
    assert "[ERROR]" not in huawei("cluster", "-d", folder, "-m", mode)
    return folder / "cluster_analysis_output"


def ours(source, form, tmp_path, without_dbs=False):
    """With a db in the folder, Huawei's program reads nothing else."""
    convert(source, form, tmp_path / "ours")
    for path in list(tmp_path.glob("ours/**/*.db")) if without_dbs else ():
        path.unlink()
    return tmp_path / "ours"


@pytest.fixture(scope="module")
def of_text(tmp_path_factory):
    return cluster(copy_writable(reference(TEXT), tmp_path_factory.mktemp("text") / "job"))


@pytest.fixture(scope="module")
def of_dbs(tmp_path_factory):
    return (
        cluster(copy_writable(reference(DBS), tmp_path_factory.mktemp("dbs") / "job")) / "cluster_analysis.db"
    )


def assert_same_results(actual, expected, respell=lambda text: text):
    for name in JSON_RESULTS:
        assert_same_json(
            json.loads((actual / name).read_text()), json.loads(respell((expected / name).read_text()))
        )


def assert_same_steps(actual, expected, slack=None, but=()):
    assert_same_csv(actual / STEP_RESULT, expected / STEP_RESULT, slack, lambda row: row["Index"], but)


def assert_same_tables(actual, expected, tables, but=()):
    for table in tables:
        own, other = (db_rows(path, table, but) for path in (actual, expected))
        assert own
        assert own == [{name: near(cell, name) for name, cell in row.items()} for row in other]


def test_cluster_on_our_text_files(of_text, tmp_path):
    result = cluster(ours(reference(TEXT), "torch", tmp_path, without_dbs=True))
    assert_same_results(result, of_text)
    assert_same_steps(result, of_text)


def test_cluster_on_files_that_we_derive_from_the_trace(of_text, tmp_path):
    source = shutil.copytree(reference(TEXT), tmp_path / "input", ignore=shutil.ignore_patterns(*TOTALS))
    result = cluster(ours(source, "torch", tmp_path, without_dbs=True))
    assert_same_results(result, of_text, lambda text: re.sub("[0-9]{16,}271", "271", text))
    assert_same_steps(result, of_text, STEP_SLACK)


def test_cluster_on_our_dbs_gives_the_figures_of_the_text(of_text, tmp_path):
    path = cluster(ours(reference(TEXT), "torch", tmp_path)) / "cluster_analysis.db"
    steps = sorted(db_rows(path, "ClusterStepTraceTime"), key=lambda row: row["index"])
    for own, other in zip(
        steps, sorted(csv_rows(of_text / STEP_RESULT), key=lambda row: row["Index"]), strict=True
    ):
        expected = [float(cell) for cell in list(other.values())[3:]]
        assert list(own.values())[3:12] == pytest.approx(expected, abs=0.25)
    times = json.loads((of_text / JSON_RESULTS[0]).read_text())["(0, 1)"]["step50"]
    for row in db_rows(path, "ClusterCommunicationTime"):
        official = times[f"{row['hccl_op_name']}@{row['group_name']}"][str(row["rank_id"])]
        assert row["wait_time"] == near(official["Communication Time Info"]["Wait Time(ms)"], "wait")


COMMUNICATION_TABLES = (
    "ClusterCommunicationTime",
    "ClusterCommunicationBandwidth",
    "ClusterCommunicationMatrix",
)


def test_cluster_on_our_dbs(of_dbs, tmp_path):
    path = cluster(ours(reference(DBS), "torch", tmp_path)) / "cluster_analysis.db"
    # The official starts are from another parse than the dbs that we read.
    assert_same_tables(path, of_dbs, ["ClusterStepTraceTime", *COMMUNICATION_TABLES], ["start_timestamp"])


def test_cluster_on_msprofs_text_layout(of_text, tmp_path):
    """That layout has no steps."""
    result = cluster(ours(reference(TEXT), "csv", tmp_path))
    assert_same_results(result, of_text, lambda text: text.replace('"step50"', '"step"'))
    assert_same_steps(
        result,
        of_text,
        STEP_SLACK,
        but=["Step", "Preparing"],
    )


def test_cluster_on_msprofs_db_layout(of_dbs, tmp_path):
    path = cluster(ours(reference(DBS), "db", tmp_path)) / "cluster_analysis.db"
    but = ["start_timestamp", "step", "preparing", "op_name"]
    assert_same_tables(path, of_dbs, ["ClusterStepTraceTime", *COMMUNICATION_TABLES[:2]], but)
    # In this layout it makes a digest of its own, with other names and picks than torch_npu's.
    own, other = (
        [row for row in db_rows(each, COMMUNICATION_TABLES[2], but) if row["hccl_op_name"] == "Total Op Info"]
        for each in (path, of_dbs)
    )
    assert own
    assert own == [{name: near(cell, name) for name, cell in row.items()} for row in other]


def test_slow_rank(tmp_path):
    printed = huawei("cluster", "-d", ours(reference(TEXT), "torch", tmp_path), "-m", "slow_rank")
    assert "[ERROR]" not in printed
    assert "No slow rank found" in printed


def comparison(job, out):
    """The rows of the table that `compare` prints."""
    base, new = sorted(job.glob("*_ascend_pt"))
    printed = huawei("compare", "-d", new, "-bp", base, "--output_path", out)
    assert "[ERROR]" not in printed
    assert any(out.glob("*.xlsx"))
    return [line for line in printed.splitlines() if line.startswith("| NPU")]


@pytest.mark.parametrize("source", [TEXT, DBS])
def test_compare(source, tmp_path):
    expected = comparison(copy_writable(reference(source), tmp_path / "theirs"), tmp_path / "expected")
    actual = comparison(ours(reference(source), "torch", tmp_path, source == TEXT), tmp_path / "actual")
    assert (len(actual), actual) == (2, expected)


def test_compare_on_dbs_made_from_text(tmp_path):
    assert len(comparison(ours(reference(TEXT), "torch", tmp_path), tmp_path / "result")) == 2


@pytest.mark.parametrize("without_dbs", [False, True])
def test_advisor(without_dbs, tmp_path):
    job = ours(reference(TEXT), "torch", tmp_path, without_dbs)
    printed = huawei("advisor", "all", "-d", job, "-o", tmp_path / "advice", "-l", "en")
    assert any(tmp_path.glob("advice/*.html"))
    assert "SDMA bandwidth" in printed
    # One of its own queries needs SQLite 3.44.
    assert not [
        line for line in printed.splitlines() if "[ERROR]" in line and "Execution failed on sql" not in line
    ]

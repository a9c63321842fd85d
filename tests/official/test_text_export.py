"""The lesser files of official exports, against the official db of the same capture."""

import shutil

import pytest

import msprof_analysis as ma

from ..support import rows
from .captures import each_answer

TABLES = {
    "npu_mem": ("npu_memory", "device_id scope timestamp_ns hbm_bytes total_bytes"),
    "npu_module_mem": ("module_memory", "device_id module_id timestamp_ns reserved_bytes"),
    "step_trace": (
        "step_trace",
        "device_id model_id iteration_id start_ns end_ns forward_start_ns refresh_ns",
    ),
}


def assert_near(ours, expected, columns):
    """These files have whole KB, and each writer rounds times in its own way."""
    assert len(ours) == len(expected) > 0
    for own, other in zip(sorted(ours, key=str), sorted(expected, key=str), strict=True):
        for name, a, b in zip(columns, own, other, strict=True):
            assert a == b or abs(a - b) < {"ns": 3, "bytes": 1024}[name.rpartition("_")[2]], (own, other)


@each_answer("step_trace.csv")
@pytest.mark.parametrize("name", TABLES)
def test_a_file_gives_the_rows_of_the_parse(case, inventory, out, name):
    table, columns = TABLES[name]
    text = ma.export(case / f"official/{name}.csv", out)
    assert [own["kind"] for own in text.manifest["problems"]] == ["not_measured"]
    assert_near(*(rows(own, table, *columns.split()) for own in (text, inventory)), columns.split())
    if name == "step_trace":
        columns = ("device_id", "index_id", "start_ns", "duration_ns")
        assert_near(*(rows(own, "step_all_reduces", *columns) for own in (text, inventory)), columns)


@each_answer("task_time.csv")
def test_task_time_has_the_kernels_of_the_op_summary(case, tmp_path):
    if not (case / "official/op_summary.csv").exists():
        pytest.skip("no kernel ran")
    tasks, summary = (
        ma.export(shutil.copy(case / "official" / name, tmp_path), tmp_path / f"{name}.inventory")
        for name in ("task_time.csv", "op_summary.csv")
    )
    columns = ("device_id", "stream_id", "task_id", "start_ns", "is_communication")
    # The op summary lacks kernels without a description.
    assert {own for own in rows(summary, "ops", *columns) if not own[-1]} <= set(rows(tasks, "ops", *columns))

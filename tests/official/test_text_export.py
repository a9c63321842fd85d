"""The lesser files of official exports, against the official db of the same capture."""

import shutil

import pytest

import msprof_analysis as ma

from ..support import rows
from .captures import each_answer, reference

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


@pytest.mark.parametrize(
    ("name", "devices", "durations", "steps"),
    [
        ("old-start-header", [], [82_110], None),
        ("old-summary-folder", [0], [100_000] * 6, 2),
        ("old-summary-in-capture", [0], [100_000] * 3, None),
    ],
)
def test_the_files_of_2023(out, name, devices, durations, steps):
    inventory = ma.export(reference(f"cases/faults/{name}"), out)
    assert [own["devices"] for own in inventory.manifest["profiles"]] == [devices]
    assert rows(inventory, "ops", "duration_ns") == [(ns,) for ns in durations]
    assert (inventory.tables.get("steps"), inventory.warnings) == (steps, [])


def test_step_trace_shows_a_slower_host():
    case = reference("cases/faults/step-trace-csv")
    assert len(ma.summary(case / "base").to_dict()["steps"]) == 8
    assert ma.compare(case / "base", case / "slow_host").to_dict()["verdict"] == "regression"


def test_the_sums_of_a_real_export_agree_with_its_events(out):
    inventory = ma.export(reference("cases/real/training-2rank-text"), out)
    assert inventory.manifest["problems"] == []
    devices = ma.summary(inventory).to_dict()["devices"]
    for device, stated in zip(
        devices, sorted(rows(inventory, "step_times", "rank", "compute_ns")), strict=True
    ):
        assert (device["rank"], device["compute_ns"]) == pytest.approx(stated, abs=100)
    packets, links, steps = (
        inventory.table(name).query("link_type == 'HCCS'")
        for name in ("comm_packets", "comm_links", "comm_steps")
    )
    moved = steps[~steps["step_type"].str.startswith("Notify")]["size_bytes"].sum()
    assert (packets["packet_bytes"] * packets["count"]).sum() == moved
    assert links[links["pick"] == "total"]["size_bytes"].sum() == moved


def test_a_real_export_that_is_cut_short_blames_no_idle_time():
    found = ma.summary(reference("cases/real/two-ranks-2023")).to_dict()
    assert found["findings"][0]["cause"] == "missing_kernels"
    assert not any("is idle" in own["text"] for own in found["findings"])

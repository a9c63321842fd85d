"""What the manifest says is wrong, as data."""

import json

import pytest

from fixtures import raw
from fixtures.unified_db import write_unified_db
from msprof_analysis._storage import read_manifest

from ..csv_samples import CAST, HEADER
from ..raw_capture import ran, raw_capture
from ..support import ROOT, START_NS, TASK_DB, bare_capture, copy_writable, export, run, task


def found(inventory, *fields):
    problems = read_manifest(getattr(inventory, "path", inventory)).problems
    return [(problem.kind.value, *(getattr(problem, name) for name in fields)) for problem in problems]


def as_an_earlier_release_wrote_it(inventory, **changes):
    values = json.loads((inventory / "manifest.json").read_text()) | changes
    values.pop("problems", None)
    values.pop("checksums", None)
    (inventory / "manifest.json").write_text(json.dumps(values))
    return inventory


def test_one_cut_database_is_one_problem_with_its_tables(capture, out):
    path = capture / "device_1" / TASK_DB
    path.write_bytes(path.read_bytes()[:5000])
    manifest = export(capture.parent, out, tables=["tasks", "ops", "pmu"]).manifest
    [problem] = manifest["problems"]
    assert (problem["severity"], problem["kind"], problem["device_id"]) == ("error", "failed", 1)
    assert (problem["file"], problem["tables"]) == (
        f"PROF_sample/device_1/{TASK_DB}",
        ["tasks", "ops", "pmu"],
    )
    assert problem["profile_id"] == manifest["profiles"][0]["profile_id"]
    assert problem["message"].startswith("the database is cut short")
    expected = [(table, f"{problem['file']}: {problem['message']}") for table in ("tasks", "ops", "pmu")]
    assert [(failure["table"], failure["message"]) for failure in manifest["failures"]] == expected


def test_a_file_of_the_host_is_one_problem_for_all_devices(capture, out):
    (capture / "host/sqlite/ge_info.db").write_text("junk")
    assert found(export(capture, out, tables=["tasks", "ops"]), "device_id", "tables") == [
        ("failed", None, ("ops",))
    ]


def test_an_interrupted_capture_is_one_problem(capture, out):
    for path in capture.glob("*/end_info*"):
        path.unlink()
    assert found(export(capture, out), "file") == [("no_end_record", "host/end_info")]


def test_a_task_with_a_bad_time_is_lost_once(tmp_path, out):
    capture = bare_capture(
        tmp_path / "PROF", [task(), task(duration=None), task(duration=None, host_task_type="COPY")]
    )
    problems = found(export(capture, out, tables=["tasks", "ops"]), "count", "reason", "tables")
    assert [p for p in problems if p[0] == "lost_records"] == [
        ("lost_records", 2, "invalid_time", ("tasks", "ops"))
    ]


def test_losses_in_raw_files_are_counted_once_and_kept_by_the_checkpoint(tmp_path, out):
    logs = [*ran(2000, 2001, task=1), raw.task_log(2002, task=2)]
    capture = raw_capture(tmp_path / "PROF", stars_soc=logs, tasks=[raw.task_track(1100, task=1)])
    data = capture / "device_0/data"
    (data / "stars_soc.data.0.slice_0").rename(data / "stars_soc.data.0.slice_2")
    for _ in range(2):
        problems = found(export(capture, out, tables=["tasks", "ops"]), "count", "reason", "tables")
        assert [p for p in problems if p[0] in ("missing_slice", "lost_records")] == [
            ("missing_slice", 2, None, ("tasks", "ops")),
            ("lost_records", 1, "lost_end_log", ("tasks", "ops")),
        ]


def test_what_a_db_leaves_open_is_a_problem_that_strict_lets_pass(tmp_path, out):
    ids = {"deviceId": 0, "streamId": 2, "taskId": 1, "globalTaskId": 1, "taskType": "MEMCPY"}
    db = write_unified_db(tmp_path / "msprof_1.db", TASK=[ids | {"startNs": START_NS, "endNs": START_NS}])
    assert run("export", db, "-o", out, "--strict").returncode == 0
    assert found(out) == found(as_an_earlier_release_wrote_it(out)) == [("no_end_record",), ("no_device",)]


def test_a_csv_that_lacks_a_slice_and_a_line(tmp_path, out):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/op_summary_slice_1.csv").write_text(f"{HEADER}cut\n{CAST}")
    expected = [("missing_slice", "op_summary_slice_1.csv"), ("lost_records", "op_summary_slice_1.csv")]
    assert found(export(tmp_path / "in", out), "file") == expected


@pytest.fixture
def old(tmp_path):
    """Written by release 0.2 from two generated captures: raw files and a CSV, each without a slice."""
    return copy_writable(ROOT / "fixtures/inventories/lost-slices", tmp_path / "old")


def test_an_old_inventory_that_lost_slices_says_so(old):
    ids = {profile.source: profile.profile_id for profile in read_manifest(old).profiles}
    assert [p[1:] for p in found(old, "profile_id", "file") if p[0] == "missing_slice"] == [
        (ids["csv"], "csv/op_summary_slice_1.csv"),
        (ids["raw"], "raw/device_0/data/stars_soc.data.0.slice_1"),
    ]
    assert [p for p in found(old, "count", "reason") if p[0] in ("lost_records", "no_end_record")] == [
        ("no_end_record", None, None),
        ("lost_records", 1, "malformed_line"),
        ("lost_records", 1, "lost_end_log"),
    ]
    written = json.loads((old / "manifest.json").read_text())["warnings"]
    expected = [text.removeprefix("/job/") for text in written if "device_0/end_info" not in text]
    assert read_manifest(old).warnings == expected


def test_old_failures_and_counts_become_problems(old):
    failures = [
        {"message": "/job/a.db: cut", "table": t, "profile_id": "p", "device_id": 1} for t in ("tasks", "ops")
    ]
    as_an_earlier_release_wrote_it(
        old, failures=failures, warnings=["rank 3: selected, but not found", "news"]
    )
    assert found(old, "file", "device_id", "tables", "count") == [
        ("failed", "a.db", 1, ("tasks", "ops"), None),
        ("not_found", None, None, (), None),
        ("export", None, None, (), None),
        ("no_end_record", None, None, (), None),
        ("lost_records", None, None, ("ops",), 1),
        ("lost_records", None, 0, ("tasks",), 1),
    ]

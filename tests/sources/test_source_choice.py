"""Which source a profile is read from."""

import shutil

import pytest

from fixtures.generate import write_capture
from fixtures.metadata import write_metadata
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning, InputError, UsageError
from msprof_analysis.processors import TaskProcessor

from ..support import TASK_DB, export, run, snapshot, sql

pytestmark = pytest.mark.slow

CSV = "Op Name,Task Start Time(us),Task Duration(us)\n{},1700000000000000.125,2.5\n"


@pytest.fixture
def both(tmp_path):
    return write_capture(tmp_path / "input/PROF_both", Spec(devices=(0, 1), tasks=300, raw=True))


def sources(inventory):
    return [profile["source"] for profile in inventory.manifest["profiles"]]


def remove(capture, pattern):
    for folder in capture.glob(pattern):
        shutil.rmtree(folder)


def add_csv(folder, name="op_summary_20260101000000.csv", op="Add"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(CSV.format(op))


def test_the_order_is_sqlite_raw_csv_and_an_absent_source_needs_no_warning(both, out):
    add_csv(both / "mindstudio_profiler_output")
    ids = set()
    for source, used_up in (("sqlite", "*/sqlite"), ("raw", "*/data"), ("csv", "none")):
        inventory = export(both, out, force=True)
        assert sources(inventory) == [source]
        assert not any("passed over" in warning for warning in inventory.warnings)
        ids.add(inventory.manifest["profiles"][0]["profile_id"])
        remove(both, used_up)
    assert len(ids) == 1


def overwrite_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:8192] + b"\xff" * 4096 + content[12288:])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "missing or empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cut short"),
        (overwrite_the_middle, "corrupt"),
    ],
)
def test_a_damaged_parse_is_passed_over_for_that_profile_alone(both, out, damage, cause):
    write_capture(both.with_name("PROF_whole"), Spec(seed=1, raw=True))
    whole = export(both.parent, out).tables
    damage(both / "device_1" / TASK_DB)
    before = snapshot(both)
    inventory = export(both.parent, out)
    assert inventory.complete
    assert sources(inventory) == ["raw", "sqlite"]
    assert inventory.tables["tasks"] == whole["tasks"]
    [warning] = [warning for warning in inventory.warnings if "passed over" in warning]
    assert "device_1/sqlite/ascend_task.db" in warning
    assert cause in warning
    listed = {file["path"] for table in inventory.manifest["tables"].values() for file in table["files"]}
    assert {str(path.relative_to(out)) for path in out.glob("*/*")} == listed
    assert snapshot(both) == before
    with pytest.warns(CaptureWarning) as caught:
        assert len(TaskProcessor(both.parent).run()) == whole["tasks"]
    assert any("passed over" in str(warning.message) for warning in caught)


def test_a_source_that_is_asked_for_is_never_passed_over(both, out):
    (both / "device_1" / TASK_DB).write_bytes(b"damaged")
    inventory = export(both, out, source="sqlite")
    assert (sources(inventory), inventory.complete) == (["sqlite"], False)


def test_if_every_source_fails_the_first_says_why(both, out):
    (both / "device_1/start_info.1").write_text("{")
    inventory = export(both, out)
    assert sources(inventory) == ["sqlite"]
    assert {failure["device_id"] for failure in inventory.manifest["failures"]} == {1}


def test_a_lesser_table_does_not_change_the_source(both, out):
    (both / "host/sqlite/msproftx.db").write_bytes(b"damaged")
    inventory = export(both, out)
    assert (sources(inventory), inventory.complete) == (["sqlite"], False)


def test_a_damaged_db_is_passed_over(both, out):
    remove(both, "*/sqlite")
    (both / "msprof_20260101000000.db").write_bytes(b"damaged")
    inventory = export(both, out)
    assert sources(inventory) == ["raw"]
    assert any(
        "msprof_20260101000000.db" in w and "db source was passed over" in w for w in inventory.warnings
    )


def test_an_absent_source_names_those_that_are_there(both, out):
    result = run("export", both, "-o", out, "--source", "csv")
    assert result.returncode == 3
    assert "no op_summary*.csv or kernel_details.csv or " in result.stderr
    assert "; it can be read with --source sqlite or raw" in result.stderr
    with pytest.raises(UsageError, match="unknown source"):
        TaskProcessor(both, source="json")


def test_folders_of_exports_are_profiles(tmp_path, out):
    for rank in (0, 1):
        add_csv(tmp_path / f"in/worker{rank}/ASCEND_PROFILER_OUTPUT", "kernel_details.csv")
        (tmp_path / f"in/worker{rank}/profiler_info_{rank}.json").write_text("{}")
    add_csv(tmp_path / "in/PROF_exports_only/mindstudio_profiler_output")
    profiles = export(tmp_path / "in", out).manifest["profiles"]
    assert [(p["path"], p["rank"]) for p in profiles] == [
        ("worker0", 0),
        ("worker1", 1),
        ("PROF_exports_only", None),
    ]
    for part in ("ASCEND_PROFILER_OUTPUT", "ASCEND_PROFILER_OUTPUT/kernel_details.csv"):
        inventory = export(tmp_path / "in/worker1" / part, out, force=True)
        assert [p["rank"] for p in inventory.manifest["profiles"]] == [1]


def test_a_frameworks_exports_belong_to_one_capture(both, out):
    shutil.copytree(both, both.with_name("renamed"))
    add_csv(both.parent / "ASCEND_PROFILER_OUTPUT", "kernel_details.csv")
    assert sources(export(both.parent, out)) == ["sqlite", "sqlite"]
    assert export(both.parent, out, source="csv", force=True).tables["ops"] == 1


def test_a_copy_beside_a_capture_is_not_counted_twice(both, out):
    of_its_time = CSV.format("Add").replace("1700000000000000", str(Spec().start_us + 100))
    (both.parent / "op_summary_20260101000000.csv").write_text(of_its_time)
    inventory = export(both.parent, out)
    assert sources(inventory) == ["sqlite"]
    assert any("op_summary_20260101000000.csv not read" in warning for warning in inventory.warnings)


def test_a_file_of_another_kind_is_refused(tmp_path, out):
    (tmp_path / "trace.xml").write_text("[]")
    with pytest.raises(InputError, match=r"a file, but no \.db or \.csv"):
        export(tmp_path / "trace.xml", out)


@pytest.mark.parametrize(
    "spoil",
    [lambda db: sql(db, "DELETE FROM AscendTask"), lambda db: db.with_name("hccl_single_device.db").unlink()],
    ids=["no tasks", "no collectives"],
)
def test_an_unfinished_parse_is_passed_over(both, out, spoil):
    for database in both.glob(f"*/{TASK_DB}"):
        spoil(database)
    assert sources(export(both, out)) == ["raw"]


def test_an_idle_device_makes_no_source_partial(both, out):
    write_metadata(both / "device_7", Spec(), 7, 10**9)
    add_csv(both / "mindstudio_profiler_output")
    assert sources(export(both, out)) == ["sqlite"]
    remove(both, "*/sqlite")
    assert sources(export(both, out, force=True)) == ["raw"]


def test_of_partial_sources_the_one_with_tasks_is_taken(both, out):
    for path in (*both.glob("*/sqlite/*"), *both.glob("host/data/*task_track*")):
        path.unlink()
    assert sources(export(both, out)) == ["raw"]


def test_exports_that_are_named_for_different_ranks_are_different_profiles(tmp_path, out):
    for rank in (0, 1):
        add_csv(tmp_path / "in", f"kernel_details_rank{rank}.csv", f"Op{rank}")
    assert sorted(export(tmp_path / "in", out).table("ops")["op_name"]) == ["Op0", "Op1"]

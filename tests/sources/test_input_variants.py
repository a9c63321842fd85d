"""Input as it really comes: each variant must give the rows of the clean capture."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma
from fixtures.databases import ASCEND_TASK
from fixtures.samples import capture_path

from ..support import TASK_DB, copy_writable, rows, run, snapshot, sql

pytestmark = pytest.mark.slow

METADATA = ("info.json*", "start_info*", "end_info*", "sample.json", "*_start.log*")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    inventory = ma.export(capture_path("synthetic-910b-training"), tmp_path_factory.mktemp("clean"))
    return {table: rows(inventory, table) for table in inventory.tables}


@pytest.fixture
def check(clean, out):
    def same_rows_and_input_untouched(source, expected=clean):
        before = snapshot(source)
        inventory = ma.export(source, out)
        assert {table: rows(inventory, table) for table in inventory.tables} == expected
        assert snapshot(source) == before
        return inventory

    return same_rows_and_input_untouched


def metadata_files(capture):
    return [path for pattern in METADATA for path in capture.glob(f"*/{pattern}")]


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        "性能 数据",
        "a#1",
        "100%25 %",
        "why?mode=rwc",
        "a&b",
        "[x]*'\"",
        os.fsdecode("性能".encode("gbk")),
    ],
)
def test_any_folder_name(capture, check, name):
    assert check(capture.rename(capture.with_name(name))).warnings == []


@pytest.mark.parametrize("name", ["性能 #1 %41?&", os.fsdecode(b"\xd0\xd4")])
def test_any_name_in_the_default_output(capture, tmp_path, clean, name):
    source = capture.rename(capture.with_name(name))
    assert run("export", source, cwd=tmp_path).returncode == 0
    assert len(ma.open(tmp_path / f"{name}.inventory").table("tasks")) == len(clean["tasks"])


def test_a_symlink(capture, tmp_path, check):
    (tmp_path / "link").symlink_to(capture)
    check(tmp_path / "link")


def test_a_read_only_tree(capture, check):
    for path in (*capture.rglob("*"), capture):
        path.chmod(0o555 if path.is_dir() else 0o444)
    check(capture)


def test_no_end_info(capture, check, clean):
    for path in capture.glob("*/end_info*"):
        path.unlink()
    closing_ns = max(point["timestamp_ns"] for point in clean["core_frequency"])
    open_ended = [point for point in clean["core_frequency"] if point["timestamp_ns"] < closing_ns]
    inventory = check(capture, clean | {"core_frequency": open_ended})
    [warning] = inventory.warnings
    assert "host/end_info: missing" in warning
    assert inventory.manifest["profiles"][0]["end_ns"] is None


def test_markers_backups_and_litter(capture, check):
    for path in [*metadata_files(capture), *capture.glob("*/sqlite/*.db")]:
        for name in (
            f"{path.name}.done",
            f"{path.name}.complete",
            f"{path.name}.bak",
            f"._{path.name}",
            ".DS_Store",
        ):
            path.with_name(name).write_bytes(b"\0\5\26\7")
    (capture / "._device_0").write_bytes(b"\0")
    (capture / "device_0/sqlite/biu_perf.db").touch()
    assert check(capture).warnings == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bom_and_crlf(capture, check, encoding):
    for path in metadata_files(capture):
        path.write_bytes((path.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    assert check(capture).warnings == []


def test_a_process_name_in_another_encoding(capture, check):
    path = capture / "device_0/info.json.0"
    path.write_bytes(path.read_bytes().replace(b"{", '{"pid_name": "训练", '.encode("gbk"), 1))
    check(capture)


@pytest.mark.parametrize("numbers", ["quoted", "bare"])
def test_numbers_as_strings_or_as_numbers(capture, check, numbers):
    def bare(record):
        numeric = {k for k, v in record.items() if isinstance(v, str) and v.replace(".", "", 1).isdigit()}
        return record | {key: json.loads(record[key]) for key in numeric}

    options = {"parse_int": str} if numbers == "quoted" else {"object_hook": bare}
    for path in metadata_files(capture):
        if ".log" not in path.name:
            path.write_text(json.dumps(json.loads(path.read_text(), **options)))
    assert check(capture).warnings == []


def test_extra_reordered_and_retyped_columns(capture, check):
    columns = ", ".join(
        f"{name} AS {name.upper()}"
        if name in ("start_time", "duration")
        else f"CAST({name} AS TEXT) AS {name}"
        for name in reversed(list(ASCEND_TASK.columns))
    )
    sql(
        capture / "device_0" / TASK_DB,
        f"""ALTER TABLE AscendTask RENAME TO old;
        CREATE TABLE AscendTask AS SELECT x'00' AS extra, 0 AS rowid, {columns} FROM old;
        ALTER TABLE AscendTask ADD COLUMN computed INT DEFAULT 'x'""",
    )
    assert check(capture).warnings == []


def test_a_wal_database_without_a_wal_file(capture, check):
    sql(capture / "device_0" / TASK_DB, "PRAGMA journal_mode = WAL")
    check(capture)


@pytest.mark.parametrize("with_shm", [False, True])
def test_rows_committed_to_the_wal_file_are_read(capture, tmp_path, check, with_shm):
    path = capture / "device_0" / TASK_DB
    sql(
        path,
        "CREATE TABLE late AS SELECT * FROM AscendTask WHERE rowid > 9;"
        "DELETE FROM AscendTask WHERE rowid > 9",
    )
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; INSERT INTO AscendTask SELECT * FROM late")
        writer.execute("DELETE FROM AscendTask")  # Never committed.
        copy = copy_writable(capture, tmp_path / "copy")
    assert (copy / "device_0" / f"{TASK_DB}-wal").stat().st_size
    if not with_shm:
        (copy / "device_0" / f"{TASK_DB}-shm").unlink()
    check(copy)


def test_an_unfinished_transaction_is_rolled_back(capture, tmp_path, check):
    with closing(sqlite3.connect(capture / "device_0" / TASK_DB)) as writer:
        writer.execute("PRAGMA cache_size = 1")
        writer.execute("UPDATE AscendTask SET host_task_type = hex(zeroblob(5000))")
        copy = copy_writable(capture, tmp_path / "copy")
    check(copy)

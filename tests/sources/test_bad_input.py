"""Damage gets a message that names the file and the cause; everything else is exported."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import msprof_analysis as ma
from msprof_analysis._processors.registry import RECIPES
from msprof_analysis._sources.metadata import MAX_METADATA_BYTES
from msprof_analysis.errors import InputError

from ..support import TASK_DB, bare_capture, copy_writable, edit_json, export, rows, run, snapshot, sql, task

pytestmark = pytest.mark.slow


def cut(size):
    return lambda path: path.write_bytes(path.read_bytes()[:size])


def overwrite(offset, data):
    return lambda path: path.write_bytes(
        path.read_bytes()[:offset] + data + path.read_bytes()[offset + len(data) :]
    )


def replace_with(make):
    return lambda path: (path.unlink(), make(path))


DAMAGE = {
    "cut in the header": (TASK_DB, cut(10), "cut short"),
    "cut at a page": (TASK_DB, cut(8192), "cut short"),
    "cut in the last page": (TASK_DB, cut(-20), "cut short"),
    "not sqlite": (TASK_DB, lambda path: path.write_text("<html>" * 99), "not a SQLite database"),
    "corrupt schema": (TASK_DB, overwrite(100, b"\xff" * 3996), "corrupt"),
    "corrupt page": (TASK_DB, overwrite(3 * 4096, b"\xff" * 4096), "corrupt"),
    "no table": (TASK_DB, lambda path: sql(path, "DROP TABLE AscendTask"), "no table AscendTask"),
    "no column": (
        TASK_DB,
        lambda path: sql(path, "ALTER TABLE AscendTask RENAME duration TO d"),
        "no column duration",
    ),
    "a folder": (TASK_DB, replace_with(os.mkdir), "not a regular file"),
    "a dead link": (TASK_DB, replace_with(lambda path: path.symlink_to("gone")), "No such file"),
    "a link loop": (TASK_DB, replace_with(lambda path: path.symlink_to(path.name)), "symbolic links"),
    "no clock": ("start_info.1", os.unlink, "missing"),
    "cut clock": ("start_info.1", cut(30), "not valid JSON"),
    "clock is a list": ("start_info.1", lambda path: path.write_text("[]"), "not a JSON object"),
    "deep clock": ("start_info.1", lambda path: path.write_text("[" * 200_000), "not valid JSON"),
    "clock is a pipe": ("start_info.1", replace_with(os.mkfifo), "not a regular file"),
    "empty clock": ("start_info.1", lambda path: edit_json(path, clockMonotonicRaw=""), "clockMonotonicRaw"),
    "text clock": (
        "start_info.1",
        lambda path: edit_json(path, collectionTimeBegin="NaN"),
        "collectionTimeBegin",
    ),
    "huge clock": ("start_info.1", lambda path: edit_json(path, collectionTimeBegin="1e99999999"), "64 bits"),
    "clock in ns": ("start_info.1", lambda path: edit_json(path, collectionTimeBegin=10**18), "microseconds"),
    "negative offset": ("start_info.1", lambda path: edit_json(path, collectionTimeBegin=1), "later than"),
    "huge metadata": (
        "start_info.1",
        lambda path: os.truncate(path, MAX_METADATA_BYTES + 1),
        "limit of 16 MiB",
    ),
    "unknown chip": (
        "info.json.1",
        lambda path: edit_json(path, platform_version="99"),
        "unknown chip code 99",
    ),
}


@pytest.mark.parametrize(("name", "damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_device_does_not_stop_the_other(capture, tmp_path, out, name, damage, cause):
    whole = rows(ma.export(capture, tmp_path / "whole", tables=["tasks"]))
    damage(capture / "device_1" / name)
    inventory = export(capture, out, tables=["tasks"])
    [failure] = inventory.manifest["failures"]
    assert (failure["table"], failure["device_id"]) == ("tasks", 1)
    assert failure["message"].startswith(f"device_1/{name}: ")
    assert cause in failure["message"]
    assert not inventory.complete
    assert rows(inventory) == [row for row in whole if row["device_id"] == 0]


def test_damaged_pages_never_lose_rows_silently(tmp_path, out):
    capture = bare_capture(tmp_path / "capture", [task(task_id=n) for n in range(600)])
    path = capture / "device_0" / TASK_DB
    original, chance = path.read_bytes(), random.Random(3)
    errors = []
    for _ in range(60):
        damaged = bytearray(original)
        damaged[chance.randrange(4096, len(original))] ^= 0xFF  # Any cell,
        damaged[2 * 4096 - chance.randrange(1, 50)] ^= 1 << chance.randrange(8)  # and the root's keys.
        path.write_bytes(damaged)
        try:
            manifest = export(capture, out, tables=["tasks"], force=True).manifest
        except InputError as error:
            errors.append(str(error))
        else:
            assert (
                manifest["tables"]["tasks"]["rows"] + sum(count["rows"] for count in manifest["dropped"])
                == 600
            )
    assert errors
    assert all("corrupt" in error for error in errors)


def test_if_everything_fails_the_old_inventory_stays(capture, out):
    ma.export(capture, out)
    before = snapshot(out)
    for path in capture.glob(f"*/{TASK_DB}"):
        cut(5000)(path)
    result = run("export", capture, "-o", out, "--tables", "tasks")
    assert (result.returncode, result.stdout) == (3, "")
    assert "cut short" in result.stderr
    assert snapshot(out) == before


@pytest.mark.parametrize("remove", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_missing_database_was_not_collected(capture, out, remove):
    for path in capture.glob(f"*/{TASK_DB}"):
        remove(path)
    inventory = ma.export(capture, out)
    assert inventory.complete
    assert not (out / "tasks").exists()
    assert "not collected" in inventory.warnings[0]


def test_an_unparsed_capture_names_the_command_that_parses_it(capture, out):
    for path in list(capture.glob("*/sqlite")):
        shutil.rmtree(path)
    assert "msprof --export=on --output=." in ma.export(capture, out).warnings[0]


def test_a_bug_in_a_processor_costs_only_its_unit(capture, out, monkeypatch):
    recipe = RECIPES["tasks"]

    def buggy(context):
        yield from recipe.produce(context)
        if context.folder.device_id == 1:
            raise KeyError("oops")

    monkeypatch.setitem(RECIPES, "tasks", replace(recipe, produce=buggy))
    inventory = export(capture, out)
    assert set(rows(inventory, "tasks", "device_id")) == {(0,)}
    assert "internal error (KeyError: 'oops')" in inventory.manifest["failures"][0]["message"]


@pytest.mark.parametrize(
    ("name", "affected", "lost"),
    [
        ("host/sqlite/api_event.db", {"api_calls"}, {"api_calls"}),
        ("host/sqlite/ge_info.db", {"ops", "auxiliary_ops", "pmu"}, {"ops", "pmu"}),
        ("host/sqlite/runtime.db", {"host_tasks", "memory_copies", "ops"}, {"host_tasks"}),
        (
            "host/host_start.log",
            {"api_calls", "host_tasks", "markers"},
            {"api_calls", "host_tasks", "markers"},
        ),
        ("device_0/sqlite/metric_summary.db", {"pmu", "kernel_blocks"}, {"pmu"}),
        ("device_0/dev_start.log.0", {"core_frequency"}, {"core_frequency"}),
    ],
)
def test_a_bad_file_costs_only_the_tables_that_rest_on_it(capture, tmp_path, out, name, affected, lost):
    whole = ma.export(capture, tmp_path / "whole").tables
    (capture / name).write_text("junk")
    inventory = export(capture, out)
    assert {failure["table"] for failure in inventory.manifest["failures"]} == affected
    assert all(name in failure["message"] for failure in inventory.manifest["failures"])
    assert {table for table in whole if inventory.tables.get(table) != whole[table]} == lost


def test_zeroed_sectors_never_lose_rows_silently(tmp_path, out):
    capture = bare_capture(tmp_path / "capture", [task(task_id=n) for n in range(200)])
    path = capture / "device_0" / TASK_DB
    original = path.read_bytes()
    refused = 0
    for offset in range(4096, len(original), 512):
        path.write_bytes(original)
        overwrite(offset, bytes(512))(path)
        try:
            assert ma.export(capture, out, tables=["tasks"]).tables == {"tasks": 200}
        except InputError:
            refused += 1
    assert 0 < refused < len(original) // 512 - 8  # Some sectors hold rows, and some are free space.


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_a_cut_wal_database(capture, tmp_path, out, suffix):
    with closing(sqlite3.connect(capture / "device_0" / TASK_DB)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE AscendTask SET task_id = 5 WHERE rowid = 1")
        copy = copy_writable(capture, tmp_path / "copy")
    cut(-10)(copy / "device_0" / f"{TASK_DB}{suffix}")
    assert "cut short" in export(copy, out).manifest["failures"][0]["message"]


def test_a_clock_that_drops_every_task_is_a_warning(capture, out):
    edit_json(capture / "device_0/start_info.0", clockMonotonicRaw=10**18)
    assert any("every task was dropped" in warning for warning in ma.export(capture, out).warnings)


def test_a_dead_link_to_a_device_is_a_failure(capture, out):
    (capture / "device_5").symlink_to("gone")
    [failure] = export(capture, out).manifest["failures"]
    assert failure["message"] == "device_5: a link to nothing"

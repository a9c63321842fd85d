"""The format on disk, as other programs and later releases read it."""

import json
import os
import shutil

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import msprof_analysis as ma
from fixtures import reference
from msprof_analysis.errors import InputError

from ..support import ROOT, START_NS, UPTIME_NS, bare_capture, edit_json, rows, task

READERS = {
    "pandas": lambda folder, name: [
        None if pd.isna(v) else v for v in pd.read_parquet(folder)[name].tolist()
    ],
    "duckdb": lambda folder, name: [
        v for (v,) in duckdb.sql(f"FROM '{folder}/*.parquet' SELECT {name}").fetchall()
    ],
    "polars": lambda folder, name: pl.read_parquet(folder / "*.parquet")[name].to_list(),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_other_programs_read_exact_values(tmp_path, out, read):
    ids = [2**53 + 1, -1, 2**63 - 1, -(2**63), 0, 2**62 + 1] * 50
    tasks = [task(connection_id=n, start_time=UPTIME_NS + 1) for n in ids]
    bare_capture(tmp_path / "job/a", tasks)
    bare_capture(tmp_path / "job/b", [])
    ma.export(tmp_path / "job", out)
    assert read(out / "tasks", "connection_id") == [None if n == -1 else n for n in ids]
    assert read(out / "tasks", "start_ns") == [START_NS + 1] * 300
    assert read(out / "tasks", "task_type") == ["KERNEL_AICORE"] * 300
    assert read(out / "tasks", "rank") == [None] * 300


def test_a_collected_table_without_rows_has_one_empty_file(tmp_path, out):
    inventory = ma.export(bare_capture(tmp_path / "capture", []), out)
    [file] = (out / "tasks").iterdir()
    assert pq.read_metadata(file).num_rows == 0
    assert inventory.tables["tasks"] == 0
    assert pd.read_parquet(out / "tasks")["start_ns"].dtype == "int64"


def test_files_carry_plain_types_units_and_meanings(capture, out):
    ma.export(capture, out)
    schema = pq.read_schema(next((out / "tasks").iterdir()))
    assert {str(field.type) for field in schema} == {"bool", "int64", "string"}
    assert schema.field("duration_ns").metadata[b"unit"] == b"ns"
    assert all(field.metadata[b"description"] for field in schema)


def test_the_manifest(capture, out):
    ma.export(capture, out, tables=["tasks"])
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["complete"], manifest["warnings"]) == (1, True, [])
    [profile] = manifest["profiles"]
    facts = {"host": "synthetic", "rank": None, "devices": [0, 1], "chip": "Ascend 910B", "source": "sqlite"}
    assert facts.items() <= profile.items()
    files = manifest["tables"]["tasks"]["files"]
    assert {out / file["path"] for file in files} == set(out.glob("*/*"))
    for file in files:
        stored = reference.stored_rows(
            capture / f"device_{file['device_id']}", "ascend_task.db", "AscendTask"
        )
        dropped = [count["rows"] for count in manifest["dropped"] if count["device_id"] == file["device_id"]]
        assert file["rows"] == pq.read_metadata(out / file["path"]).num_rows == len(stored) - sum(dropped)


def test_no_file_holds_a_mac_address(capture, out):
    for path in capture.glob("*/info.json*"):
        edit_json(path, mac="02-42-AC-11-00-02", hostUid="2485377892354", hostname="needle")
    ma.export(capture, out)
    tables = [pq.read_table(path) for path in out.glob("*/*.parquet")]
    content = str([(table.to_pylist(), table.schema.metadata) for table in tables])
    content += (out / "manifest.json").read_text()
    assert content.count("needle") > sum(map(len, tables))  # The search sees every row.
    assert "02-42-AC" not in content
    assert "2485377892354" not in content


def test_format_version_1_opens_whole():
    inventory = ma.open(ROOT / "fixtures/inventories/format-1")
    assert {name: len(inventory.table(name)) for name in inventory.tables} == inventory.tables
    # By `fixtures.reference`, for the capture that the sample was exported from.
    ends = inventory.table("tasks")["end_ns"].tolist()
    assert (len(ends), ends[0], ends[-1]) == (33, 1767225720123662505, 1767225720128892609)
    assert sum(end - ends[0] for end in ends) == 74_606_917


def first_file(inventory):
    return (
        inventory
        / json.loads((inventory / "manifest.json").read_text())["tables"]["tasks"]["files"][0]["path"]
    )


def edit_first_file(out, **changes):
    tables = json.loads((out / "manifest.json").read_text())["tables"]
    tables["tasks"]["files"][0] |= changes
    edit_json(out / "manifest.json", tables=tables, checksums={})


DAMAGE = {
    "upgrade msprof-analysis": lambda out: edit_json(out / "manifest.json", format_version=2),
    "damaged manifest": lambda out: edit_json(out / "manifest.json", tables=[1]),
    r"manifest.json: damaged manifest .*got `str` - at `\$.dropped\[0\].rows`": lambda out: edit_json(
        out / "manifest.json",
        dropped=[{"table": "t", "profile_id": "p", "device_id": 0, "reason": "r", "rows": "1"}],
    ),
    "not valid JSON": lambda out: (out / "manifest.json").write_text(
        (out / "manifest.json").read_text()[:99]
    ),
    "outside the inventory": lambda out: edit_first_file(out, path="../x"),
    "but not its profile": lambda out: edit_first_file(out, profile_id="other"),
    "missing or damaged": lambda out: first_file(out).unlink(),
    "but the manifest says": lambda out: edit_first_file(out, rows=1),
    "its checksum differs": lambda out: pq.write_table(pq.read_table(first_file(out))[:1], first_file(out)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_inventory_is_never_read_in_part(capture, out, cause):
    ma.export(capture, out)
    DAMAGE[cause](out)
    with pytest.raises(InputError, match=cause):
        ma.open(out).table("tasks")


def test_what_a_later_release_adds_does_not_stop_this_one(capture, out):
    ma.export(capture, out, tables=["tasks"])
    later = {"severity": "warning", "kind": "new_kind", "message": "news", "new_key": 1}
    edit_json(out / "manifest.json", new_key={}, problems=[later], checksums={})
    assert ma.open(out).warnings == ["news"]


def test_a_path_that_is_not_utf_8_survives_the_manifest(capture, out):
    renamed = capture.rename(capture.with_name(os.fsdecode(b"\xd0\xd4")))
    (renamed / "host/end_info").unlink()
    ma.export(renamed.parent, out, tables=["tasks"])
    [problem] = ma.open(out).manifest["problems"]
    assert os.fsencode(problem["file"]) == b"\xd0\xd4/host/end_info"


def test_an_inventory_can_be_moved(capture, out, tmp_path):
    count = len(rows(ma.export(capture, out)))
    shutil.rmtree(capture)
    assert len(ma.open(out.rename(tmp_path / "moved")).table("tasks")) == count

"""Columns that several tables are made from are read once."""

import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from msprof_analysis._processors import context
from msprof_analysis._sources import adbc, sqlite_shared

from ..support import TASK_DB, export, rows, sql, without_checksums

ODD_CELLS = {
    "none": ("host/sqlite/ge_info.db", ""),
    "no number": ("host/sqlite/ge_info.db", "UPDATE TaskInfo SET batch_id = 'x' WHERE rowid = 3"),
    "no device": ("host/sqlite/ge_info.db", "UPDATE TaskInfo SET device_id = NULL WHERE rowid = 3"),
    "half a device": ("host/sqlite/ge_info.db", "UPDATE TaskInfo SET device_id = 0.5 WHERE rowid = 3"),
    "no context": (f"device_0/{TASK_DB}", "UPDATE AscendTask SET context_id = NULL WHERE rowid = 9"),
    "no column": (f"device_0/{TASK_DB}", "ALTER TABLE AscendTask DROP COLUMN index_id"),
    "no names": ("host/sqlite/runtime.db", "ALTER TABLE HostTask DROP COLUMN kernel_name"),
}


def test_no_cell_of_a_large_table_is_read_twice(capture, out, monkeypatch):
    cells, fetch = Counter(), adbc.Reader.table

    def counting(reader, query, parameters, most_rows):
        table = fetch(reader, query, parameters, most_rows)
        if parameters and "first" in parameters:
            name = re.search(r'FROM "?(\w+)', str(query))[1]
            cells.update({(name, column): len(table) for column in table.column_names})
        return table

    monkeypatch.setattr(adbc.Reader, "table", counting)
    export(capture, out, jobs=2)
    for name, file in {
        "AscendTask": TASK_DB,
        "TaskInfo": "sqlite/ge_info.db",
        "HostTask": "sqlite/runtime.db",
    }.items():
        stored = sum(count_rows(path, name) for path in capture.glob(f"*/{file}"))
        assert {count for (table, _), count in cells.items() if table == name} == {stored}, name


def count_rows(path, table):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("damage", ODD_CELLS)
def test_held_columns_give_what_reading_again_does(damage, capture, tmp_path, monkeypatch):
    file, script = ODD_CELLS[damage]
    sql(capture / file, script)
    monkeypatch.setattr(context, "BATCH_ROWS", 300)
    held = export(capture, tmp_path / "held", source="sqlite")
    monkeypatch.setattr(sqlite_shared, "MOST_HELD_CELLS", -1)
    again = export(capture, tmp_path / "again", source="sqlite")
    assert without_checksums(held.manifest) == without_checksums(again.manifest)
    assert all(rows(held, table) == rows(again, table) for table in again.tables)

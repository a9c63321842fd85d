"""Shared columns are read once, and constant ones are only compared."""

import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from msprof_analysis._processors import context
from msprof_analysis._sources import adbc, sqlite_constants, sqlite_shared

from ..support import TASK_DB, export, rows, sql, without_checksums

pytestmark = pytest.mark.slow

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


CONSTANTS = {
    "all constant": "",
    "one other value": "UPDATE TaskInfo SET model_id = 7 WHERE rowid = 2",
    "one null": "UPDATE TaskInfo SET op_state = NULL WHERE rowid = 2",
    "all null but one": "UPDATE TaskInfo SET op_flag = NULL WHERE rowid != 2",
    "a fraction": "UPDATE TaskInfo SET mix_block_num = iif(rowid = 2, 1.5, 1)",
    "no number": "UPDATE TaskInfo SET mix_block_num = 'x'",
    "not UTF-8": "UPDATE TaskInfo SET op_type = CAST(x'ff41' AS TEXT)",
    "another case": """ALTER TABLE TaskInfo DROP COLUMN op_type;
        ALTER TABLE TaskInfo ADD COLUMN op_type TEXT COLLATE NOCASE;
        UPDATE TaskInfo SET op_type = iif(rowid = 2, 'ADD', 'Add')""",
    "digits as text": """ALTER TABLE TaskInfo DROP COLUMN model_id;
        ALTER TABLE TaskInfo ADD COLUMN model_id TEXT DEFAULT '12'""",
}


@pytest.mark.parametrize("case", CONSTANTS)
def test_constant_columns_give_what_reading_each_cell_does(case, capture, tmp_path, monkeypatch):
    alike = "op_state = '1', op_flag = 'NO', hashid = 'N/A', input_formats = 'ND', output_formats = 'ND'"
    sql(capture / "host/sqlite/ge_info.db", f"UPDATE TaskInfo SET {alike}; {CONSTANTS[case]}")
    each = export(capture, tmp_path / "each", source="sqlite")
    verdicts, hold = [], sqlite_constants.hold
    monkeypatch.setattr(sqlite_constants, "hold", lambda table: verdicts.append(hold(table)) or verdicts[-1])
    monkeypatch.setattr(sqlite_constants, "LEAST_ROWS", 1)
    monkeypatch.setattr(sqlite_constants, "step_of_sample", lambda _: 7)
    compared = export(capture, tmp_path / "compared", source="sqlite")
    assert set(verdicts) == {True, False}
    assert without_checksums(compared.manifest) == without_checksums(each.manifest)
    assert all(rows(compared, table) == rows(each, table) for table in each.tables)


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

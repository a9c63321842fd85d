import csv
import io
import json

import pytest

from msprof_analysis.errors import CaptureWarning, InputError, UsageError

from ..inventories import inventory_of, kernel
from ..support import START_NS, TASK_DB, export, run, snapshot

ODD_NAME = '=cmd("a,b")\x1b[2J\n'


@pytest.fixture
def inventory(tmp_path):
    return inventory_of(
        tmp_path / "it's [odd]*.inventory", ops=[kernel(1, 4), kernel(7, 9, ODD_NAME, stream_id=None)]
    )


def test_integers_stay_exact_with_nulls_and_in_sums(inventory):
    frame = inventory.sql(
        "SELECT if(stream_id = 1, start_ns, NULL) s, sum(start_ns) OVER () total FROM ops ORDER BY s"
    )
    assert (frame["s"][0], frame["total"][0]) == (START_NS + 1, 2 * START_NS + 8)
    assert [str(kind) for kind in frame.dtypes] == ["Int64", "int64"]


def test_each_format(inventory):
    def shown(*options):
        result = run(
            "query",
            inventory.path,
            "SELECT op_name, stream_id, start_ns, -1.5 x FROM ops ORDER BY 3",
            *options,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    assert json.loads(shown("--format", "json"))[1] == {
        "op_name": ODD_NAME,
        "stream_id": None,
        "start_ns": START_NS + 7,
        "x": -1.5,
    }
    assert list(csv.reader(io.StringIO(shown("--format", "csv"))))[2] == [
        f"'{ODD_NAME}",
        "",
        str(START_NS + 7),
        "-1.5",
    ]
    assert shown().splitlines()[2].split() == ['=cmd("a,b")\\x1b[2J\\n', "NULL", str(START_NS + 7), "-1.5"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM kernel", "kernel does not exist.* The tables are: ops, kernels, profiles"),
        ("SELECT duration FROM ops", "duration.* ops has: profile_id, rank, device_id"),
        ("SELECT o.duration FROM ops o", "duration.* ops has: profile_id"),
        ("SELEC 1", "syntax error"),
        ("", "must end with a query"),
    ],
)
def test_a_mistake_gets_the_right_names(inventory, sql, message):
    with pytest.raises(UsageError, match=message):
        inventory.sql(sql)
    assert run("query", inventory.path, sql).returncode == 2


def test_a_query_reaches_nothing_but_the_tables(inventory, tmp_path):
    settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    settings += " OR name = 'enable_external_access'"
    assert inventory.sql(settings)["value"].tolist() == ["false"] * 3
    (tmp_path / "other.csv").write_text("a\n1\n")
    before = snapshot(tmp_path)
    for sql in (f"FROM read_csv('{tmp_path}/other.csv')", f"COPY ops TO '{tmp_path}/copy.csv'; SELECT 1"):
        with pytest.raises(UsageError, match="no other file"):
            inventory.sql(sql)
    with pytest.raises(UsageError, match="locked"):
        inventory.sql("SET autoinstall_known_extensions = true; SELECT 1")
    assert snapshot(tmp_path) == before


def test_a_damaged_file_is_named(inventory):
    next(inventory.path.glob("ops/*")).write_text("junk")
    with pytest.raises(InputError, match=r"p0\.all\.parquet"):
        inventory.sql("FROM ops")


def test_a_table_with_a_failed_part_is_never_silent(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    with pytest.warns(CaptureWarning, match="tasks is incomplete"):
        export(capture, out).sql("SELECT count(*) FROM tasks")
    result = run("query", capture, "SELECT DISTINCT device_id FROM tasks")
    assert (result.returncode, result.stdout.split()) == (4, ["device_id", "0"])
    assert "device_1" in result.stderr


def test_two_columns_of_one_name_both_arrive(inventory):
    assert inventory.sql("SELECT 1 a, 2 a, 3 a_1").to_dict("records") == [{"a": 1, "a_2": 2, "a_1": 3}]

import csv
import io
import json
import os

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
        '\'=cmd("a,b")\\x1b[2J\n',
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


def test_nanoseconds_stay_exact_in_any_type(inventory):
    starts = "if(stream_id = 1, start_ns, NULL)"
    frame = inventory.sql(
        f"SELECT list({starts} ORDER BY start_ns) listed, [sum(start_ns)] sums, "
        "{'a': [min(start_ns), NULL]} nested FROM ops"
    )
    first = START_NS + 1
    assert frame.iloc[0].tolist() == [[first, None], [2 * START_NS + 8], {"a": [first, None]}]
    for kind in ("UBIGINT", "HUGEINT", "UHUGEINT"):
        column = inventory.sql(f"SELECT ({starts})::{kind} s FROM ops ORDER BY s")["s"]
        assert (int(column[0]), column.isna().tolist()) == (first, [False, True])


def test_sql_may_begin_with_a_comment(inventory):
    result = run("query", inventory.path, "-- how many=?\nSELECT count(*) n FROM ops", "--format", "csv")
    assert (result.returncode, result.stdout) == (0, "n\n2\n")


def test_a_path_need_not_be_utf_8(inventory, tmp_path):
    moved = inventory.path.rename(tmp_path / os.fsdecode(b"\xb2\xe2\xca\xd4"))
    for table in ("ops", "kernels"):
        assert run("query", moved, f"SELECT count(*) n FROM {table}").stdout.split() == ["n", "2"]


def test_a_table_shows_a_screenful_and_one_long_cell_pads_no_other(inventory):
    sql = "SELECT if(range = 3, repeat('x', 1000000), '核') a, range b FROM range(1000)"
    lines = run("query", inventory.path, sql).stdout.splitlines()
    assert lines[:3] == ["a    b", "核   0", "核   1"]
    assert (len(lines), lines[-1]) == (42, "960 more rows, of 1,000; --format csv or json gives all")
    assert len(lines[4]) < 1010
    assert len(json.loads(run("query", inventory.path, sql, "--format", "json").stdout)) == 1000


@pytest.mark.parametrize("before", ["", "EXPLAIN ANALYZE ", "EXPLAIN (ANALYZE) "])
def test_a_query_cannot_write_the_files_that_it_reads(inventory, before):
    files, stored = snapshot(inventory.path), next(inventory.path.glob("ops/*"))
    target = str(stored).replace("'", "''")
    with pytest.raises(UsageError, match="no other file"):
        inventory.sql(f"{before}COPY ops TO '{target}' (USE_TMP_FILE false); SELECT 1")
    assert snapshot(inventory.path) == files


def test_a_query_may_keep_results_in_memory(inventory):
    assert inventory.sql("CREATE TABLE t AS FROM ops; SELECT count(*) n FROM t")["n"].tolist() == [2]
    assert len(inventory.sql("EXPLAIN SELECT 1")) > 0

"""CSV exports that are damaged, sliced, or of another kind."""

import re

import pytest

from msprof_analysis.errors import InputError

from ..csv_samples import (
    CAST,
    COLLECTIVE,
    HEADER,
    MATMUL,
    SHORT_HEADER,
    SUMMARY,
    assert_is_the_summary,
    names,
    the_warning,
)
from ..support import counts, export, rows

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "line",
    [
        CAST[:50] + "\n",
        CAST[: CAST.index('"8') + 2] + "\n",
        CAST.replace("\n", ",1\n"),
        CAST.replace("cast,Cast", "f<a,b>,g<c,d>"),
        CAST.replace("0.003", "0,003"),
        CAST[:-1] + CAST,
        "Total,12.5\n",
    ],
)
def test_a_malformed_line_costs_only_itself(imported, line):
    inventory = imported(HEADER + MATMUL + line + CAST)
    assert names(inventory) == ["矩阵乘", "cast"]
    assert counts(inventory, "dropped", "ops") == {"malformed_line": 1}
    assert re.search(r"op_summary.csv: 1 line dropped.*line 3", the_warning(inventory))


def test_a_cut_anywhere_in_the_last_line_is_reported(imported):
    whole = (HEADER + CAST + MATMUL).encode()
    for cut in [*range(2, 8), *range(8, len(MATMUL.encode()), 7)]:
        inventory = imported(whole[:-cut])
        assert "line 3" in inventory.manifest["warnings"][0]
        assert inventory.tables["ops"] + counts(inventory, "dropped", "ops").get("malformed_line", 0) == 2


@pytest.mark.parametrize("cell", ["####", "1e30", "nan", "1.2.3", "9" * 40])
def test_a_bad_time_drops_the_row(imported, cell):
    inventory = imported(SUMMARY.replace("1234.567", cell))
    assert names(inventory) == ["cast"]
    assert counts(inventory, "dropped", "ops") == counts(inventory, "dropped", "pmu") == {"invalid_time": 1}
    assert f"line 2: '{cell}'" in inventory.manifest["warnings"][0]


@pytest.mark.parametrize("cell", ["x", "2.5", "9" * 19])
def test_another_bad_number_is_null(imported, cell):
    inventory = imported(SUMMARY.replace(",20,", f",{cell},"))
    assert rows(inventory, "ops", "block_num") == [(None,), (1,)]
    assert "'Block Num'" in the_warning(inventory)


@pytest.mark.parametrize("lines_before", [0, 20_000])
def test_a_file_in_no_known_encoding_is_refused(imported, lines_before):
    with pytest.raises(InputError, match=r"op_summary.csv: not text in ASCII, UTF-8, GB18030"):
        imported((SUMMARY + CAST * lines_before).encode() + CAST.encode().replace(b"cast", b"c\xffst"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("plain_lines", [0, 30_000])
def test_a_long_file_is_read_in_its_encoding_wherever_that_shows(imported, encoding, plain_lines):
    expected = ["add"] * plain_lines + ["矩阵乘𠀀" * 20] * 9_000
    lines = "".join(f"{name},1700000000000001.001,2.5\n" for name in expected)
    assert names(imported((SHORT_HEADER + lines).encode(encoding))) == expected


@pytest.mark.parametrize("name", ["é", "µ±§¶" * 9, "矩阵", "coding=gb18030 矩阵"])
def test_utf_8_that_is_valid_gbk_too_is_read_as_utf_8(imported, name):
    content = f"{name},Name,Start Time(us),Duration(us)\n,{name},1700000000000001.001,2.5\n".encode()
    assert content.decode("gb18030")
    assert names(imported(content)) == [name]


def test_lines_keep_their_order_and_numbers_across_blocks(imported):
    expected = [f"{'k' * 200}{number}" for number in range(50_000)]
    lines = [f"{name},1700000000000001.001,2.5\n" for name in expected]
    inventory = imported("".join([SHORT_HEADER, *lines[:-1], "cut\n", lines[-1]]))
    assert names(inventory) == expected
    assert "line 50001" in the_warning(inventory)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no row"),
        (b"PK\x03\x04\x14\x00\x06\x00", "Excel workbook"),
        (SUMMARY.encode("utf-16-le"), "byte order mark"),
        ("Device_id,kernel_name,task_time(us),task_start(us)\n0,a,1,2\n", "neither an op_summary nor"),
        (SUMMARY.replace("Task Duration(us)", "Length"), "no column Task Duration"),
        (SUMMARY.replace("Start Time(us)", "Start Time"), "unit of 'Task Start Time' is unknown"),
        (SUMMARY.replace("OP State", "Name"), "several columns mean the same"),
        (MATMUL + HEADER + CAST, "rows above the header"),
        (f"{SHORT_HEADER}a,12:30:01,2.5\n", "no row with a start.*12:30:01"),
        (f'{SHORT_HEADER}a,1700000000000001.001,"1,234"\n', "line 2: '1,234'.*thousands separator"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(imported, content, cause):
    with pytest.raises(InputError, match=f"op_summary.csv: .*{cause}"):
        imported(content)


def folder_of(tmp_path, **files):
    (tmp_path / "in").mkdir()
    for name, content in files.items():
        (tmp_path / "in" / f"op_summary_{name}.csv").write_text(content, encoding="utf-8")
    return export(tmp_path / "in", tmp_path / "inventory")


def test_slices_are_one_table(tmp_path):
    inventory = folder_of(
        tmp_path, slice_0_20260101000000=HEADER + MATMUL + COLLECTIVE, slice_1_20260101000000=HEADER + CAST
    )
    assert_is_the_summary(inventory)
    assert not inventory.manifest["warnings"]


@pytest.mark.parametrize(("present", "missing"), [((0, 2), 1), ((1,), 0), ((0,), 1)])
def test_a_missing_slice_is_named(tmp_path, present, missing):
    inventory = folder_of(tmp_path, **{f"slice_{number}_20260101000000": HEADER + CAST for number in present})
    assert inventory.tables["ops"] == len(present)
    assert f"slice_{missing} are missing" in the_warning(inventory)


def test_slices_with_other_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"slice_1\.csv: has other columns"):
        folder_of(tmp_path, slice_0=SUMMARY, slice_1=f"{SHORT_HEADER}a,1700000000000001.001,2.5\n")


def test_the_newest_usable_export_wins(tmp_path):
    exports = {"20260103000000": "", "20260102000000": HEADER + CAST}
    exports["20260101000000"] = HEADER + CAST.replace("cast", "older")
    inventory = folder_of(tmp_path, **exports)
    assert names(inventory) == ["cast"]
    assert all(name in " ".join(inventory.manifest["warnings"]) for name in exports)

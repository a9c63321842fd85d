"""Text exports as people and spreadsheets save them, with line feeds in cells, and damaged at random."""

import csv
import io
import json
import random
import re

import pytest

import msprof_analysis as ma
from fixtures.text_export import Job, as_csv, files_of
from msprof_analysis._sources.csv_export import Damage, layout
from msprof_analysis._sources.csv_export.cells import blocks
from msprof_analysis._sources.text_export import OperatorStore
from msprof_analysis.errors import InputError

from ..csv_samples import CAST, HEADER, MATMUL, names, the_warning
from ..support import counts, export, rows
from .test_text_export import STEP_TRACE, TASK_TIME

pytestmark = pytest.mark.slow

FILES = files_of(Job(ranks=2, steps=1, rounds=3), 1) | {
    "task_time.csv": TASK_TIME,
    "step_trace.csv": STEP_TRACE,
}
OPERATORS = "Name,Input Shapes,Call Stack,Host Self Duration(us),Host Total Duration(us)\n"


def with_commas(cells):
    return [
        [cell.replace(".", ",") if re.fullmatch(r"[\d.]+\t?", cell) else cell for cell in own]
        for own in cells
    ]


def as_ragged(cells):
    width = max(map(len, cells))
    return [own + [""] * (width - len(own)) for own in cells]


SHEETS = {
    "semicolons and decimal commas": lambda cells: as_csv(with_commas(cells), delimiter=";").encode(),
    "tabs in UTF-16": lambda cells: as_csv(cells, delimiter="\t").encode("utf-16"),
    "all quoted, with a BOM": lambda cells: as_csv(cells, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "a title and empty rows": lambda cells: as_csv(
        [["Export"], [], cells[0], [], *cells[1:], [""] * 3]
    ).encode(),
    "a header in capitals": lambda cells: as_csv([[own.upper() for own in cells[0]], *cells[1:]]).encode(),
    "padded rows": lambda cells: as_csv([cells[0], *([*own, ""] for own in as_ragged(cells)[1:])]).encode(),
    "lone CRs": lambda cells: as_csv(cells, lineterminator="\r").encode(),
    "the header again": lambda cells: as_csv([*cells, cells[0]], lineterminator="\n").encode(),
}


def exported(folder, contents):
    (folder / "in").mkdir(parents=True)
    for name, content in contents.items():
        (folder / "in" / name).write_bytes(content)
    return export(folder / "in", folder / "out", jobs=1)


def tables(inventory):
    return {name: [own | {"profile_id": None} for own in rows(inventory, name)] for name in inventory.tables}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tables(exported(tmp_path_factory.mktemp("clean"), {n: text.encode() for n, text in FILES.items()}))


@pytest.mark.parametrize("variant", SHEETS)
def test_a_variant_gives_the_same_rows(tmp_path, clean, variant):
    encoding = "utf-16" if "16" in variant else "utf-8-sig"
    contents = {
        name: SHEETS[variant](list(csv.reader(io.StringIO(text, newline=""))))
        if name.endswith(".csv")
        else json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode(encoding)
        for name, text in FILES.items()
    }
    inventory = exported(tmp_path, contents)
    assert inventory.manifest["problems"] == []
    assert tables(inventory) == clean


def test_a_row_of_sums_is_no_operator(imported):
    inventory = imported(f"{OPERATORS}total,,,1,2\nb,,,1,2\nTotal,,,2,4\n", "operator_details.csv")
    assert rows(inventory, "operator_times", "name") == [("total",), ("b",)]
    assert counts(inventory, "dropped", "operator_times") == {"no_key": 1}


def test_a_quoted_line_feed_keeps_its_kernel(imported):
    inventory = imported(HEADER + MATMUL.replace("矩阵乘", '"a,\n\nb"') + "cut\n" + CAST)
    assert names(inventory) == ["a,\n\nb", "cast"]
    assert "1 line dropped" in the_warning(inventory)
    assert "line 5" in the_warning(inventory)


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        (['"a,,,1,2', "b,,,1,2", "c,,,1,2"], "b c"),
        (['"a,,,1,2', "b,,,1,2", 'c",,,1,2'], 'b c"'),
        (['a,"8,,1,2', 'b,8",,1,2'], "b"),
        (['a,"8', "b,,,1,2", 'c,8",,1,2'], "b c"),
        (['a,"8', 'b,"8;', '8",,1,2'], "b"),
    ],
)
def test_a_stray_quote_swallows_no_row(imported, lines, kept):
    inventory = imported(OPERATORS + "".join(f"{line}\n" for line in lines), "operator_details.csv")
    assert rows(inventory, "operator_times", "name") == [(name,) for name in kept.split()]
    assert counts(inventory, "dropped", "operator_times") == {"malformed_line": 1}


@pytest.mark.parametrize("seed", range(20))
def test_rows_are_those_of_the_standard_library_wherever_a_block_ends(tmp_path, seed):
    chance = random.Random(seed)

    def text():
        return "x" + "".join(
            chance.choices(['"', ",", ";\n", "\n", "y", '",', "\n\n"], k=chance.randrange(7))
        )

    expected = [[text(), text(), text(), "1", "2"] for _ in range(40)]
    (path := tmp_path / "operator_details.csv").write_text(OPERATORS + as_csv(expected, lineterminator="\n"))
    found = layout.layout_of(path, OperatorStore.form)
    damage = Damage(found)
    read = blocks(found, found.columns, damage, chance.choice([1, 7, 50, 10_000]))
    assert [list(row.values()) for block in read for row in block.cells.to_pylist()] == expected
    assert damage.findings().problems == []


def mutated(data, chance):
    pieces = [
        b'"',
        b",",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"-",
        b"e99",
        b"9" * 25,
        b"{",
        b"[",
        b"null",
        b"NaN",
        b"",
    ]
    for _ in range(chance.randrange(1, 4)):
        at = chance.randrange(len(data) + 1)
        rest = b"" if chance.random() < 0.1 else data[at + chance.choice([0, 0, 1, 9]) :]
        data = data[:at] + chance.choice(pieces) + rest
    return data


@pytest.mark.parametrize("seed", range(30))
def test_random_damage_is_reported_and_crashes_nothing(tmp_path, seed):
    chance = random.Random(seed)
    chosen = chance.sample(list(FILES), chance.choice([1, 3, len(FILES)]))
    try:
        inventory = exported(tmp_path, {name: mutated(FILES[name].encode(), chance) for name in chosen})
    except InputError as error:
        messages = [str(error)]
    else:
        messages = [own["message"] for own in ma.summary(inventory).to_dict()["problems"]]
    assert not [message for message in messages if "internal error" in message]

"""A damaged inventory gives an error that names the file, and never another result."""

import json
import random
import shutil

import fastparquet
import pandas as pd
import pyarrow.parquet as pq
import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis._storage import manifest
from msprof_analysis.errors import InputError

from ..support import ROOT, copy_writable, edit_json, run

pytestmark = pytest.mark.slow


def converted(inventory, to):
    output = inventory.parent / f"converted.{to}"
    shutil.rmtree(output, ignore_errors=True)
    ma.convert(inventory, to, output, force=True)
    files = sorted(output.rglob("*.csv")) if output.is_dir() else [output]
    return [file.read_bytes() for file in files]


def compared(inventory):
    result = ma.compare(inventory.with_name("intact"), inventory).to_dict()
    if result["verdict"] == "cannot_judge":
        raise InputError(result["reasons"][0])
    return result


COMMANDS = [
    lambda path: ma.summary(path).to_dict(),
    lambda path: ma.summary(ma.open(path).select(start_ms=2)).to_dict(),
    lambda path: ma.open(path).sql("FROM ops UNION ALL BY NAME FROM pmu ORDER BY ALL").to_csv(),
    lambda path: ma.open(path).sql("SELECT count(*), max(end_ns) FROM tasks").to_csv(),
    lambda path: ma.open(path).table("kernels").to_csv(),
    lambda path: converted(path, "csv"),
    lambda path: converted(path, "trace"),
    compared,
]


@pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")
@pytest.mark.parametrize("seed", range(3))
def test_no_flipped_bit_changes_a_result_without_an_error(tmp_path, out, seed):
    ma.export(write_capture(tmp_path / "PROF", Spec(tasks=60)), out)
    shutil.copytree(out, tmp_path / "intact")
    expected, chance = [command(out) for command in COMMANDS], random.Random(seed)
    files = [out / "manifest.json"] * 2 + sorted(out.rglob("*.parquet"))
    for _ in range(100):
        intact = (file := chance.choice(files)).read_bytes()
        damaged = bytearray(intact)
        damaged[chance.randrange(len(intact))] ^= 1 << chance.randrange(8)
        file.write_bytes(damaged)
        for number in chance.sample(range(len(COMMANDS)), 2):
            try:
                assert COMMANDS[number](out) == expected[number]
            except InputError as error:
                assert file.name in str(error) or file.suffix == ".json"  # noqa: PT017
        if file.suffix == ".parquet":
            with pytest.raises(InputError, match=file.name):
                ma.open(out).table(file.parent.name)
        file.write_bytes(intact)


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("position", [30, -30])
@pytest.mark.parametrize("command", [["summary"], ["advise"], ["query", "SELECT sum(start_ns) FROM ops"]])
def test_damage_exits_3_and_names_the_file(capture, out, command, position):
    ma.export(capture, out)
    flip(file := sorted(out.glob("ops/*"))[1], position)
    result = run(command[0], out, *command[1:])
    assert (result.returncode, result.stdout, f"{file}: damaged" in result.stderr) == (3, "", True)


def test_damage_is_seen_by_an_inventory_that_is_already_open(capture, out):
    inventory = ma.export(capture, out)
    inventory.table("ops")
    (file := next(out.glob("ops/*"))).write_bytes(file.read_bytes().replace(b"MatMul", b"MatMuk"))
    with pytest.raises(InputError, match="checksum"):
        inventory.table("ops")


def test_a_query_tells_damage_from_a_mistake_without_checksums_too(out):
    copy_writable(ROOT / "fixtures/inventories/format-1", out)
    file = next(out.glob("tasks/*"))
    page = pq.read_metadata(file).row_group(0).column(10).data_page_offset
    content = bytearray(file.read_bytes())
    content[page : page + 20] = b"\xff" * 20
    file.write_bytes(content)
    result = run("query", out, "FROM tasks")
    assert (result.returncode, file.name in result.stderr) == (3, True)
    assert run("query", out, "SELECT 'x'::INT FROM ops").returncode == 2


def test_an_edited_manifest_says_how_to_keep_the_edit(capture, out):
    ma.export(capture, out)
    stored = json.loads((out / "manifest.json").read_text())
    edit_json(out / "manifest.json", a_later_key=1)
    assert ma.open(out).complete
    (out / "manifest.json").write_text(json.dumps(stored | {"not_collected": []}))
    with pytest.raises(InputError, match=r'checksum of not_collected differs.*delete its key "checksums"'):
        ma.open(out)
    del stored["checksums"]
    (out / "manifest.json").write_text(json.dumps(stored | {"not_collected": []}))
    assert ma.open(out).manifest["not_collected"] == []


def test_a_manifest_past_the_limit_is_refused(capture, out):
    ma.export(capture, out)
    with (out / "manifest.json").open("ab") as file:
        file.truncate(manifest.MAX_MANIFEST_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 512 MiB"):
        ma.open(out)


def test_fastparquet_reads_what_arrow_reads(tmp_path, out):
    inventory = ma.export(write_capture(tmp_path / "PROF", Spec(tasks=3000)), out)
    for name in inventory.tables:
        ours, theirs = pd.read_parquet(out / name), fastparquet.ParquetFile(str(out / name)).to_pandas()
        for column in ours:
            plain = [
                frame[column].astype(object).where(frame[column].notna(), None) for frame in (ours, theirs)
            ]
            assert plain[0].tolist() == plain[1].tolist(), (name, column)

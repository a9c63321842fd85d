import random
import shutil

import duckdb
import pandas as pd
import pytest

import msprof_analysis as ma
from fixtures.op_results import Launch, write_result
from msprof_analysis.errors import InputError, UsageError
from msprof_analysis.processors import BlockPmuProcessor

from ..csv_samples import SUMMARY, T, filled, the_warning
from ..support import export, rows

pytestmark = pytest.mark.slow

NAME = "OPPROF_20260101000000_ABCDEFGH"
UNEVEN = Launch(vector_us=(10.0, 30.0), overhead_us=2.300003, device=2)
MIX = Launch("mm", (10.0, 10.0, 20.0, 40.0), (50.0, 70.0), {"cube": 0.5, "vec": 0.25}, overhead_us=30.0)


@pytest.fixture
def result(tmp_path):
    return write_result(tmp_path / "input" / NAME, [UNEVEN])


def tables(inventory):
    return {name: filled(inventory, name) for name in ("ops", "pmu", "block_pmu")}


def test_one_launch(result, out):
    inventory = export(result, out)
    key = {"device_id": 2, "task_id": 0}
    assert filled(inventory, "ops") == [
        {**key, "duration_ns": 32_300, "op_name": "add_custom", "task_type": "AI_VECTOR_CORE"}
        | {"is_communication": False, "block_num": 2}
    ]
    assert rows(inventory, "block_pmu", "block_id", "sub_block_id", "time_ns", "aiv_total_cycles") == [
        (0, "vector0", 10_000, 18_000),
        (1, "vector0", 30_000, 54_000),
    ]
    times = {"total": 20_000, "vec": 5_000, "scalar": 2_500, "mte2": 17_500, "mte3": 0}
    assert filled(inventory, "pmu") == [
        pytest.approx(
            {**key, "aiv_total_cycles": 72_000, "gm_to_ub_datas_bytes": 80 * 1024}
            | {f"aiv_{pipe}_time_ns": ns for pipe, ns in times.items()}
            | {f"aiv_{pipe}_ratio": ns / 20_000 for pipe, ns in times.items() if pipe != "total"}
            | {"aiv_main_mem_read_bw_bytes_per_s": 2048e6, "aiv_read_hit_rate": 40 / 60}
            | {"aiv_r0_read_cache_hit": 40, "aiv_r0_read_cache_miss_allocate": 20}
        )
    ]
    [profile] = inventory.manifest["profiles"]
    assert (profile["has_start_times"], profile["frequency_mhz"], profile["pid"]) == (False, 1800, 1000)
    assert (inventory.warnings, inventory.runs) == ([], ["."])
    assert tables(ma.open(result / "OpBasicInfo.csv")) == tables(inventory)
    assert len(BlockPmuProcessor(result).run()) == 2


def test_the_rates_of_a_mix_kernel_are_of_its_blocks_and_not_of_its_duration(tmp_path, out):
    inventory = export(write_result(tmp_path / NAME, [MIX]), out)
    names = ("aic_total_time_ns", "aic_mac_ratio", "aiv_vec_ratio", "aiv_main_mem_read_bw_bytes_per_s")
    assert rows(inventory, "pmu", *names) == [pytest.approx((60_000, 0.5, 0.25, 2048e6), rel=1e-5)]
    assert rows(inventory, "ops", "task_type", "block_num", "mix_block_num") == [("MIX_AIC", 2, 4)]


def test_many_launches_on_many_devices_are_one_run_whose_tables_join(tmp_path, out):
    launches = [Launch("ba"[at % 2], (10.0 + at,) * 2, device=at % 3) for at in range(36)]
    inventory = export(write_result(tmp_path / "renamed", launches), out)
    assert (inventory.runs, inventory.warnings) == (["."], [])
    assert rows(inventory, "ops", "op_name", "device_id", "task_id", "duration_ns") == [
        ("ba"[at % 2], at % 3, at // 3, 11_000 + 1000 * at) for at in range(36)
    ]
    key = ["profile_id", "device_id", "stream_id", "task_id", "context_id", "batch_id", "start_ns"]
    joined = inventory.table("ops").merge(inventory.table("pmu"), on=key, validate="one_to_one")
    for frame in (joined, inventory.table("kernels")):
        assert (frame["duration_ns"] - frame["aiv_total_time_ns"]).tolist() == [1000] * 36
    query = "SELECT count(*) FROM ops JOIN block_pmu USING (profile_id, device_id, task_id)"
    assert inventory.sql(f"{query} WHERE duration_ns - time_ns = 1000").iloc[0, 0] == 72
    assert inventory.select(devices=1).tables == {"ops": 12, "pmu": 12, "block_pmu": 24}
    assert ma.open(tmp_path / "renamed/device1/a").tables["ops"] == 6


def test_start_times_are_null_and_those_beside_them_stay_exact(result, out):
    (result.parent / "op_summary.csv").write_text(SUMMARY)
    inventory = export(result.parent, out)
    expected = {pd.NA, T + 1001, T + 3_000_999}
    assert len(inventory.runs) == 2
    for frame in (pd.read_parquet(out / "ops"), inventory.table("ops"), inventory.table("kernels")):
        assert set(frame["start_ns"]) == expected
    assert duckdb.sql(f"SELECT count(*), count(end_ns) FROM '{out}/ops/*.parquet'").fetchall() == [(3, 2)]
    shutil.rmtree(result)
    export(result.parent, out, devices=[0, 1])
    assert set(pd.read_parquet(out / "ops")["start_ns"]) == expected


def test_results_in_one_folder_are_runs_in_the_order_of_their_names(result):
    write_result(result.with_name("OPPROF_20260102030405_A"), [Launch(device=5)])
    inventory = ma.open(result.parent)
    assert inventory.runs == ["2026-01-01T00:00:00", "2026-01-02T03:04:05"]
    assert inventory.select(latest=True).table("ops")["device_id"].tolist() == [5]


@pytest.mark.parametrize("selection", [{"steps": 0}, {"start_ms": 0}, {"end_ms": 1}])
def test_no_time_can_be_selected(result, selection):
    with pytest.raises(UsageError, match="no start times"):
        ma.open(result).select(**selection).table("ops")


def test_a_second_export_keeps_what_is_unchanged_and_sees_new_counters(result, out):
    export(result, out)
    assert export(result, out).manifest["changes"]["kept"]
    (result / "MemoryUB.csv").write_text(
        "block_id,sub_block_id,aiv_ub_read_bw_vector(GB/s),\n0,vector0,1,\n1,vector0,1,\n"
    )
    assert rows(export(result, out), "pmu", "aiv_ub_read_bw_vector_bytes_per_s") == [(2**30,)]


def test_a_chip_without_block_ids(result, out):
    for name in ("Memory", "L2Cache"):
        (result / f"{name}.csv").unlink()
    (result / "PipeUtilization.csv").write_text(
        "aic_time(us),aic_total_cycles,aic_vec_ratio,\n30,54000,0.5,\n"
    )
    inventory = export(result, out)
    assert rows(inventory, "pmu", "aic_total_cycles", "aic_vec_ratio") == [(54_000, 0.5)]
    assert (rows(inventory, "block_pmu", "block_id", "time_ns"), inventory.warnings) == ([(None, 30_000)], [])


SAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "excel": lambda text: text.replace(",\n", "\r\n").encode("utf-8-sig"),
    "title": lambda text: f"Results,\n\n{text},,,\n\n".encode(),
    "upper case": lambda text: (text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2]).encode(),
    "quoted": lambda text: "".join(
        '"' + own.replace(",", '","') + '"\n' for own in text.splitlines()
    ).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "empty cells": lambda text: text.replace("NA", "").encode(),
    "sorted": lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1], ""]).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them_give_the_same_rows(tmp_path, how):
    result = write_result(tmp_path / NAME, [UNEVEN, UNEVEN])
    expected = tables(ma.open(result))
    for path in result.rglob("*.csv"):
        path.write_bytes(SAVED[how](path.read_text()))
    inventory = ma.open(result)
    assert (tables(inventory), inventory.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("kind", "change", "words", "launches"),
    [
        ("OpBasicInfo", lambda text: "", "empty; its launch is missing", 4),
        ("OpBasicInfo", lambda text: text[:-30], "cut off", 4),
        ("OpBasicInfo", lambda text: text.replace("32.300003", "NA"), "possible duration", 4),
        ("OpBasicInfo", lambda text: text.replace("32.300003", "-1"), "possible duration", 4),
        ("OpBasicInfo", lambda text: text.replace("1800,1800", "800,1800"), "800 of 1,800 MHz", 5),
        ("Memory", lambda text: "PK\x03\x04", "an Excel workbook", 5),
        ("Memory", lambda text: text.replace("(KB)", "(furlongs)"), "unknown columns", 5),
        ("Memory", lambda text: text.replace(",60.000000", ",x"), "line 3: 'x'", 5),
        ("Memory", lambda text: text.rsplit("\n", 2)[0] + "\n", "lacks blocks", 5),
        ("Memory", lambda text: text + text.partition("\n")[2], "a block twice", 5),
    ],
)
def test_one_bad_file_among_many_is_named(tmp_path, out, kind, change, words, launches):
    result = write_result(tmp_path / NAME, [UNEVEN] * 5)
    [path] = result.glob(f"*/3/{kind}_*")
    path.write_text(change(path.read_text()))
    inventory = export(result, out)
    assert the_warning(inventory).startswith(f"add_custom/3/{path.name}: ")
    assert words in the_warning(inventory)
    assert inventory.tables["ops"] == launches
    assert {size for (size,) in rows(inventory, "pmu", "gm_to_ub_datas_bytes")} <= {80 * 1024, None}


def test_lost_launches_and_blocks_are_told(tmp_path, out):
    result = write_result(tmp_path / NAME, [UNEVEN] * 2)
    next(result.glob("*/1/OpBasicInfo*")).unlink()
    for path in result.glob("*/0/[PML]*"):
        path.write_text(path.read_text().rsplit("\n", 2)[0] + "\n")
    inventory = export(result, out)
    assert "only 1 of its 2 blocks" in the_warning(inventory)
    assert "add_custom/1: counters of msprof op without" in inventory.manifest["failures"][0]["message"]
    with pytest.raises(InputError, match="give its folder"):
        ma.open(next(result.glob("*/0/Pipe*")))
    (tmp_path / "OPPROF_1" / "dump").mkdir(parents=True)
    with pytest.raises(InputError, match="has no OpBasicInfo"):
        ma.open(tmp_path / "OPPROF_1")


@pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")
@pytest.mark.parametrize("seed", range(25))
def test_damage_gives_no_crash(tmp_path, seed):
    seeded, result = random.Random(seed), write_result(tmp_path / NAME, [UNEVEN, MIX])
    pieces = [b"", b",", b"\n", b'"', b"\0", b"\xff", b"NA", b"-1", b"0", b"1e308", b"9" * 18, b"cube0"]
    for path in seeded.sample(sorted(result.rglob("*.csv")), 4):
        cells = path.read_bytes().split(b",")
        for _ in range(seeded.randrange(1, 6)):
            cells[seeded.randrange(len(cells))] = seeded.choice(pieces)
        path.write_bytes(b",".join(cells)[: seeded.choice([None, None, seeded.randrange(600)])])
    try:
        inventory = ma.open(result)
    except InputError:
        return
    assert inventory.complete
    assert all(map(repr, (ma.summary(inventory), ma.advise(inventory), ma.compare(inventory, inventory))))

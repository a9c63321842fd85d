"""Raw files that are cut, aged out or corrupt."""

import random
import shutil
import tracemalloc

import pytest

from fixtures import raw
from fixtures.ai_cpu import add_ai_cpu
from fixtures.ascend950 import write_950_capture
from fixtures.generate import write_capture
from fixtures.spec import Spec

from ..raw_capture import ran, raw_capture
from ..support import counts, export, rows

pytestmark = pytest.mark.slow

LOGS = b"".join(
    raw.task_log(2000 + number, task=number // 2, end=number % 2 == 1, sequence=number)
    for number in range(20)
)
CALLS = b"".join(raw.api_span(1100 + 10 * number, 1105 + 10 * number) for number in range(10))


def decoded_logs(tmp_path, *slices):
    capture = raw_capture(tmp_path / "PROF", tasks=[raw.task_track(1100, task=n) for n in range(10)])
    (capture / "device_0/data").mkdir()
    for number, content in enumerate(slices):
        if content is not None:
            (capture / f"device_0/data/stars_soc.data.0.slice_{number}").write_bytes(content)
    return export(capture, tmp_path / "out")


@pytest.mark.parametrize(
    ("slices", "lost_tasks", "damaged", "finding"),
    [
        ([LOGS[:-10]], [9], 1, "slice_0: cut short; 1 record lost (54 bytes)"),
        ([LOGS[10:]], [0], 1, "slice_0: its head is missing; 1 record lost (54 bytes)"),
        ([LOGS[10:-20]], [0, 9], 2, "its head is missing"),
        ([None, LOGS[200:]], [0, 1], 1, "slice_1: 1 slice before it missing"),
        ([LOGS[:300], None, LOGS[600:]], [2, 3, 4], 2, "slice_2: 1 slice before it missing"),
        ([LOGS[:300], LOGS[310:]], [2], 1, "slice_0: cut short, or the next slice lacks its head"),
        ([LOGS[:256] + bytes(256) + LOGS[512:]], [2, 3], 4, "corrupt in places; 4 records lost (256 bytes)"),
        ([LOGS[:256] + b"junk" + LOGS[256:]], [], 1, "corrupt in places; 1 record lost (4 bytes)"),
        ([LOGS[:256] + LOGS[512:]], [2, 3], 0, "1 gap in the numbering"),
        ([bytes(640)], range(10), 10, "10 records lost"),
    ],
)
def test_every_whole_log_is_kept(tmp_path, slices, lost_tasks, damaged, finding):
    inventory = decoded_logs(tmp_path, *slices)
    assert inventory.complete
    assert rows(inventory, "tasks", "task_id", "duration_ns") == [
        (n, 20) for n in range(10) if n not in lost_tasks
    ]
    assert counts(inventory, "dropped").get("damaged_record", 0) == damaged
    assert any(finding in warning for warning in inventory.warnings), inventory.warnings


def test_records_straddle_slices_in_numeric_order(tmp_path):
    inventory = decoded_logs(tmp_path, *(LOGS[start : start + 100] for start in range(0, len(LOGS), 100)))
    assert inventory.tables["tasks"] == 10
    assert not any("stars_soc" in warning for warning in inventory.warnings)


def test_an_id_that_looks_like_the_magic_number_does_not_mislead(tmp_path, out):
    logs = b"".join(log for task in (0x6BD3, 1, 2) for log in ran(2000 + task, 2001 + task, task=task))
    capture = raw_capture(tmp_path / "PROF", stars_soc=[logs[4:]])
    assert rows(export(capture, out), "tasks", "task_id") == [(1,), (2,)]


def test_a_cut_host_slice_costs_one_record_and_not_the_stream(tmp_path, out):
    capture = raw_capture(tmp_path / "PROF", api=[CALLS[:190]])
    (capture / "host/data/aging.api_event.data.slice_1").write_bytes(CALLS[200:])
    inventory = export(capture, out)
    assert (inventory.tables["api_calls"], counts(inventory, "dropped", "api_calls")) == (
        9,
        {"damaged_record": 1},
    )


def test_the_collectors_note_shows_a_cut_between_records(tmp_path, out):
    capture = raw_capture(tmp_path / "PROF", api=[CALLS[:200]])
    (capture / "host/data/aging.api_event.data.slice_0.done").write_text("filesize:400\n")
    assert counts(export(capture, out), "dropped", "api_calls") == {"damaged_record": 5}


def test_a_slice_that_cannot_be_read_fails_its_tables_only(tmp_path, out):
    capture = raw_capture(tmp_path / "PROF", api=[CALLS], stars_soc=[LOGS])
    (capture / "device_0/data/stars_soc.data.0.slice_1").mkdir()
    inventory = export(capture, out)
    assert inventory.tables["api_calls"] == 10
    assert "slice_1: not a regular file" in inventory.manifest["failures"][0]["message"]


def mutated(content, chance):
    data, at = bytearray(content), chance.randrange(len(content))
    size = chance.choice([1, 4, 8, 64, 1000])
    match chance.randrange(6):
        case 0:
            del data[at:]
        case 1:
            del data[:at]
        case 2:
            del data[at : at + size]
        case 3:
            data[at:at] = chance.choice([chance.randbytes(size), content[:at]])
        case _:  # Many fields at once, since most single ones matter little.
            for start in chance.sample(range(0, len(data), 4), 1 + len(data) // 200):
                word = chance.choice([b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4), chance.randbytes(4)])
                data[start : start + 4] = word
    return data


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    captures = [
        write_capture(folder / f"PROF_{chip}", Spec(chip=chip, devices=(0, 1), tasks=60, raw=True))
        for chip in (5, 4)
    ]
    driven = [
        write_capture(folder / "PROF_aicpu", Spec(tasks=1, raw=True)),
        write_950_capture(folder / "PROF_15", Spec(chip=15, tasks=14)),
    ]
    for capture, chip in zip(driven, (5, 15), strict=True):
        add_ai_cpu(capture, Spec(chip=chip))
    for parsed in folder.glob("*/*/sqlite"):
        shutil.rmtree(parsed)
    export(captures[0], folder / "imports everything")
    return [*captures, *driven]


@pytest.mark.parametrize("seed", range(52))
def test_mutated_files_never_crash_the_decoder_or_fill_the_memory(generated, tmp_path, out, seed):
    chance = random.Random(seed)
    capture = shutil.copytree(generated[seed % 4 == 0 if seed < 40 else 2 + seed % 2], tmp_path / "PROF")
    files = sorted(
        path for path in capture.glob("*/data/*") if path.stat().st_size and path.suffix != ".done"
    )
    for path in chance.sample(files, chance.choice([1, 3, len(files)])):
        path.write_bytes(mutated(path.read_bytes(), chance))
    tracemalloc.start()
    try:
        inventory = export(capture, out, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert inventory.manifest["failures"] == []
    assert peak < 50_000_000


def test_launches_are_found_although_their_flip_has_aged_out(tmp_path, out):
    capture = raw_capture(
        tmp_path / "PROF",
        names=["second"],
        tasks=[raw.task_track(901_000, task=5, kernel="second")],
        ts_track=[raw.ts_flip(3000)],
        stars_soc=ran(2000, 2010, task=5) + ran(500_000, 500_010, task=5),
    )
    inventory = export(capture, out)
    assert rows(inventory, "ops", "op_name", "batch_id") == [(None, None), ("second", 0)]
    assert any("matched with their launches by time" in warning for warning in inventory.warnings)


@pytest.mark.parametrize(
    ("kind", "kept_bytes", "name", "finding"),
    [
        ("type_info_dic", 0, "gemm", "type_info_dic.*: missing"),
        ("type_info_dic", 5, "gemm", "type_info_dic.slice_0: cut short"),
        ("hash_dic", 0, str(raw.hashed("gemm")), "lacks the names of 1 kernel"),
        ("hash_dic", -3, str(raw.hashed("gemm")), "hash_dic.slice_0: cut short"),
        ("api_event", 0, "gemm", "no host calls"),
    ],
)
def test_a_kernel_survives_the_loss_of_what_names_it(tmp_path, out, kind, kept_bytes, name, finding):
    streams = {"api": [CALLS], "tasks": [raw.task_track(1150, kernel="gemm")], "stars_soc": ran(2000, 2010)}
    capture = raw_capture(tmp_path / "PROF", names=["gemm"], **streams)
    [path] = capture.glob(f"host/data/*{kind}*")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    inventory = export(capture, out)
    assert rows(inventory, "ops", "op_name") == [(name,)]
    assert any(finding in warning for warning in inventory.warnings)

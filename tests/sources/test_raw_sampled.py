"""Text streams and sample-based counters of generated captures: whole, saved otherwise, and damaged."""

import random
import subprocess
import sys
import tracemalloc

import pytest

from fixtures.generate import write_capture
from fixtures.sampled import add_core_samples, add_text_streams
from fixtures.spec import Spec

from ..comparing import assert_same_frames
from ..sampled_capture import TABLES, decode, problems, sampled_capture, text
from ..support import ROOT, UPTIME_NS, copy_writable, counts, export, rows

pytestmark = pytest.mark.slow

TEXT_FILES = ("host/data/host_*", "device_*/data/hccs.*", "device_*/data/n[ie]*", "device_*/data/roce.*")
MEMORY = text(*(f"{UPTIME_NS + n} 999 {n} 1 1 0 1 0" for n in range(6)))  # 24 bytes each


def generate(path, **options):
    spec = Spec(tasks=20, raw=True, **options)
    write_capture(path, spec)
    add_text_streams(path, spec)
    add_core_samples(path, spec)
    return path


def slices(capture, *patterns):
    return sorted(path for own in patterns for path in capture.glob(own) if path.suffix != ".done")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampled")
    capture = generate(folder / "PROF")
    return capture, export(capture, folder / "out", source="raw")


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ({"devices": (0, 1), "slice_bytes": 1000}, ()),
        ({"chip": 1, "seed": 1}, ()),
        ({"chip": 4, "seed": 2}, ("nic", "nic_rates", "roce", "roce_rates")),
    ],
)
def test_raw_files_and_databases_give_one_inventory(tmp_path, options, absent):
    capture = generate(tmp_path / "PROF", **options)
    ours, theirs = (export(capture, tmp_path / own, source=own, tables=TABLES) for own in ("raw", "sqlite"))
    assert ours.tables.keys() == theirs.tables.keys() == set(TABLES) - set(absent)
    for name in ours.tables:
        assert len(ours.table(name))
        assert_same_frames(ours.table(name), theirs.table(name), slack_ns=0)
        assert problems(ours, name) == []


@pytest.mark.parametrize(
    ("line_end", "is_malformed"), [(b"\r\n", False), (b" \n\n \t\r\n", False), (b"\n\xff\xfe\0 1\n", True)]
)
def test_what_lies_between_lines_loses_none(whole, tmp_path, line_end, is_malformed):
    capture = copy_writable(whole[0], tmp_path / "PROF")
    for path in slices(capture, *TEXT_FILES):
        path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    inventory = export(capture, tmp_path / "out", source="raw", tables=TABLES)
    for name in TABLES:
        assert rows(inventory, name) == rows(whole[1], name)
        assert bool(problems(inventory, name)) == (is_malformed and not name.startswith("core_"))


@pytest.mark.parametrize(
    ("content", "pages", "finding"),
    [
        (MEMORY[:-12], [1, 2, 3, 4], "slice_0: cut short; at least 1 line lost (11 bytes)"),
        (MEMORY.replace("999 2", "9x9 2"), [1, 3, 4, 5], "slice_0: 1 malformed line skipped, from line 3 on"),
        ([MEMORY[:30], MEMORY[30:33], MEMORY[33:]], [1, 2, 3, 4, 5], None),
        ([MEMORY[:48], None, MEMORY[75:]], [1, 4, 5], "slice_2: its first line may lack its head"),
    ],
)
def test_whole_lines_are_kept(tmp_path, content, pages, finding):
    inventory = decode(tmp_path, info={"memoryTotal": 400}, host_mem=content)
    assert rows(inventory, "host_memory", "usage_percent") == [(own,) for own in pages]
    found = problems(inventory, "host_memory")
    assert any(finding in problem for problem in found) if finding else not found
    assert sum(counts(inventory, "dropped", "host_memory").values()) == 1 + bool(finding)


@pytest.mark.parametrize(("size", "noted", "kept", "is_cut"), [(143, 143, 5, False), (120, 144, 4, True)])
def test_the_noted_size_tells_whether_a_file_is_whole(tmp_path, size, noted, kept, is_cut):
    capture = sampled_capture(tmp_path / "PROF", host_mem=MEMORY[:size])
    (capture / "host/data/host_mem.data.slice_0.done").write_text(f"filesize:{noted}\n")
    inventory = export(capture, tmp_path / "out", source="raw")
    assert len(rows(inventory, "host_memory")) == kept
    assert bool(problems(inventory, "host_memory")) == is_cut


def damaged(data, chance):
    at, size = chance.randrange(len(data)), chance.choice((1, 7, 96, 400))
    lines = data.splitlines(keepends=True)
    return chance.choice(
        [
            data[:at],
            data[at:],
            data[:at] + data[at + size :],
            data[:at] + chance.randbytes(size) + data[at + size :],
            data[:at] + chance.randbytes(size) + data[at:],
            data[:at] + b"\xff" * size + data[at + size :],
            data.replace(b"%d" % chance.randrange(10), b"9" * chance.randint(2, 18)),
            data.translate(bytes.maketrans(b"123456789", b"0" * 9)),
            b"".join(chance.choices(lines, k=len(lines))),
            chance.randbytes(len(data)),
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_damage_fails_no_table_and_spares_the_tasks(whole, tmp_path, seed):
    capture, chance = copy_writable(whole[0], tmp_path / "PROF"), random.Random(seed)
    for path in slices(capture, *TEXT_FILES, "device_0/data/ffts_profile.*"):
        path.write_bytes(damaged(path.read_bytes(), chance))
    tracemalloc.start()
    try:
        inventory = export(capture, tmp_path / "out", source="raw", tables=["tasks", *TABLES])
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()
    assert [own for own in inventory.manifest["problems"] if own["severity"] == "error"] == []
    assert rows(inventory) == rows(whole[1])
    assert problems(inventory, "tasks") == []


def test_decoding_does_not_import_pandas(whole, tmp_path):
    code = (
        "import sys, msprof_analysis as ma;"
        "ma.export(sys.argv[1], sys.argv[2], source='raw', tables=sys.argv[3:]);"
        "assert 'pandas' not in sys.modules"
    )
    command = [sys.executable, "-c", code, whole[0], tmp_path / "out", *TABLES]
    subprocess.run(command, check=True, cwd=ROOT, timeout=120)

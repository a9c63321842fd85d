"""What only a large profile meets: windows, and temporary files."""

import errno
import os
import random
import shutil
import tempfile

import pytest

from fixtures import raw
from fixtures.ai_cpu import add_ai_cpu
from fixtures.ascend950 import write_950_capture
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis.errors import OutputError

from ..raw_capture import raw_capture
from ..support import export, rows, snapshot
from ..windowed import as_if_large, assert_same_in_windows
from .test_raw_damage import mutated
from .test_replays import MIX_BLOCKS, counter_records, damaged, graph_capture, logs, replayed, write_slices

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    captures = {
        chip: write_capture(
            folder / f"PROF_{chip}", Spec(chip=chip, devices=(0, 1), tasks=60, raw=True, slice_bytes=3000)
        )
        for chip in (1, 4, 5)
    }
    captures[15] = write_950_capture(folder / "PROF_15", Spec(chip=15, tasks=14))
    captures["AI CPU"] = write_capture(folder / "PROF_aicpu", Spec(tasks=1, raw=True))
    add_ai_cpu(captures[15], Spec(chip=15))
    add_ai_cpu(captures["AI CPU"], Spec())
    return captures


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("window_rows", [3, 16])
@pytest.mark.parametrize("kind", [1, 4, 5, 15, "AI CPU"])
def test_windows_change_nothing(generated, tmp_path, kind, window_rows):
    inventory = assert_same_in_windows(generated[kind], tmp_path, window_rows)
    assert inventory.complete
    assert inventory.tables["tasks"] > window_rows


@pytest.mark.parametrize("seed", range(10))
def test_windows_change_nothing_in_damaged_files(generated, tmp_path, seed):
    chance = random.Random(seed)
    capture = shutil.copytree(generated[chance.choice([4, 5, 5, 15, "AI CPU"])], tmp_path / "PROF")
    files = sorted(
        path for path in capture.glob("*/data/*") if path.stat().st_size and path.suffix != ".done"
    )
    for path in chance.sample(files, len(files) // 3):
        path.write_bytes(mutated(path.read_bytes(), chance))
    assert assert_same_in_windows(capture, tmp_path, 11).manifest["failures"] == []


@pytest.mark.parametrize("seed", range(8))
def test_windows_change_nothing_in_replays_with_holes(tmp_path, seed):
    source = random.Random(seed)
    kernels = source.choice([1, 3, 8, 24])
    runs, capture = replayed(source, kernels, 96 // kernels), graph_capture(tmp_path / "PROF", kernels)
    for kind, records in (("stars_soc", logs(runs)), ("ffts_profile", counter_records(runs))):
        write_slices(capture, kind, damaged(source, records))
    assert assert_same_in_windows(capture, tmp_path, 7).tables["pmu"] > 10


def test_counters_find_their_window_in_any_order(tmp_path, out, monkeypatch):
    source = random.Random(0)
    runs, capture = replayed(source, kernels=4, replays=10), graph_capture(tmp_path / "PROF", 4)
    records = counter_records(runs)
    source.shuffle(records)
    write_slices(capture, "stars_soc", [b"".join(logs(runs))])
    write_slices(
        capture, "ffts_profile", [b"".join(records[at : at + 5]) for at in range(0, len(records), 5)]
    )
    as_if_large(monkeypatch, 8)
    assert rows(export(capture, out), "pmu", "aic_total_cycles", "aiv_total_cycles") == [
        (run.cycles, MIX_BLOCKS * run.cycles) for run in runs
    ]


def test_no_more_blocks_count_than_a_kernel_has(tmp_path, out):
    runs, capture = replayed(random.Random(0), kernels=2, replays=2), graph_capture(tmp_path / "PROF", 2)
    records = counter_records(runs)
    write_slices(capture, "stars_soc", [b"".join(logs(runs))])
    write_slices(capture, "ffts_profile", [b"".join([*records[:3], records[2], *records[3:]]), records[-1]])
    assert rows(export(capture, out), "pmu", "aiv_total_cycles") == [
        (MIX_BLOCKS * run.cycles,) for run in runs
    ]


def test_a_slice_that_cannot_be_read_ahead_fails_its_tables(tmp_path, out):
    runs, capture = replayed(random.Random(0), kernels=2, replays=5), graph_capture(tmp_path / "PROF", 2)
    write_slices(capture, "stars_soc", [None if n == 12 else log for n, log in enumerate(logs(runs))])
    (capture / "device_0/data/stars_soc.data.0.slice_12").mkdir()
    assert "slice_12: not a regular file" in export(capture, out).manifest["failures"][0]["message"]


def test_a_slice_that_grows_after_it_was_listed(tmp_path, out, monkeypatch):
    capture = raw_capture(tmp_path / "PROF", api=[raw.api_span(1100 + n, 1200 + n) for n in range(10)])
    size_of = os.path.getsize
    monkeypatch.setattr(os.path, "getsize", lambda path: 40 if "api_event" in str(path) else size_of(path))
    assert export(capture, out).tables["api_calls"] == 10


def test_temporary_files_never_have_a_name(generated, out, scratch, monkeypatch):
    before, names, write = snapshot(generated[5]), [], os.pwrite

    def watched(descriptor, data, offset):
        names.append(os.fstat(descriptor).st_nlink)
        return write(descriptor, data[:100], offset)  # The system may write less than it is given.

    as_if_large(monkeypatch, 50)
    monkeypatch.setattr(os, "pwrite", watched)
    assert export(generated[5], out, source="raw").complete
    assert set(names) == {0}
    assert snapshot(scratch) == {}
    assert snapshot(generated[5]) == before


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_temporary_folder_stops_the_export(generated, out, monkeypatch):
    as_if_large(monkeypatch, 50)
    monkeypatch.setattr(os, "pwrite", full_disk)
    with pytest.raises(OutputError, match=r"(?i)PROF_5 to the temporary folder \(no space left.*set TMPDIR"):
        export(generated[5], out, source="raw")
    assert not (out / "manifest.json").exists()


def test_a_small_profile_needs_no_temporary_folder(generated, out, monkeypatch):
    monkeypatch.setattr(os, "pwrite", full_disk)
    monkeypatch.setattr("msprof_analysis._sources.raw.spill.LEAST_BYTES", 1)
    assert export(generated[5], out, source="raw").complete


def test_nothing_is_spilled_into_the_capture(generated, out, monkeypatch):
    as_if_large(monkeypatch, 50)
    monkeypatch.setattr(tempfile, "tempdir", str(generated[5] / "host"))
    with pytest.raises(OutputError, match="inside the capture; set TMPDIR"):
        export(generated[5], out, source="raw")

"""Each loss is in the manifest once, with its file and count, whichever tables are selected."""

import os
import shutil
from pathlib import Path

import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec
from fixtures.unified_db import write_unified_db
from msprof_analysis._base.problems import without_folders
from msprof_analysis.errors import InputError

from ..csv_samples import T, names
from ..official.captures import SKIP_REASON, VARIABLE
from ..support import TASK_DB, bare_capture, export, sql, store, task

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")]
any_tables = pytest.mark.parametrize("tables", [None, ["tasks"], ["api_calls"]], ids=str)
HEADER = "Step Id,Device_id,Start Time(us),Name,Duration(us)\n"


def lines(device=0, steps=range(4), later_us=0, name="k"):
    start = T // 1000 + later_us
    return "".join(f"{step},{device},{start + 100 * step}.013,{name},10.001\n" for step in steps)


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"op_summary_{name}.csv").write_text(HEADER + content)
    return folder


def write_db(path, rank=0, lost=(), later_ns=0, launched=range(4)):
    starts = {number: T + later_ns + 1000 * number for number in launched}
    ids = {"deviceId": rank, "streamId": 1, "taskType": "KERNEL_AICORE"}
    ran = [number for number in starts if number not in lost]
    return write_unified_db(
        path,
        SESSION_TIME_INFO=[{"startTimeNs": T + later_ns, "endTimeNs": T + later_ns + 9000}],
        RANK_DEVICE_MAP=[{"rankId": rank, "deviceId": rank}],
        ENUM_API_TYPE=[{"id": 10000, "name": "node"}],
        STEP_TIME=[
            {"id": n, "startNs": T + later_ns + 1000 * n, "endNs": T + later_ns + 1000 * n + 999}
            for n in range(4)
        ],
        CANN_API=[
            {
                "startNs": at,
                "endNs": at + 5,
                "type": 10000,
                "globalTid": 1,
                "connectionId": n,
                "name": "launch",
            }
            for n, at in starts.items()
        ],
        TASK=[
            ids
            | {
                "startNs": starts[n] + 10,
                "endNs": starts[n] + 90,
                "globalTaskId": n,
                "taskId": n,
                "connectionId": n,
            }
            for n in ran
        ],
        COMPUTE_TASK_INFO=[{"globalTaskId": n, "name": "k", "taskType": "AI_CORE"} for n in ran],
    )


def told(inventory, kind):
    problems = inventory.manifest["problems"]
    assert not any(str(inventory.path.parent) in problem["message"] for problem in problems)
    return [(own["file"], own["count"]) for own in problems if own["kind"] == kind]


def shown(inventory, kind):
    return [own["count"] for own in ma.summary(inventory).to_dict()["problems"] if own["kind"] == kind]


def verdict(base, new):
    return ma.compare(base, new).to_dict()["verdict"]


@pytest.fixture
def made(tmp_path):
    return write_capture(tmp_path / "in", Spec(devices=(0, 1), raw=True, slice_bytes=4000))


@pytest.fixture
def parsed(made):
    for folder in made.glob("*/data"):
        shutil.rmtree(folder)
    return made


@any_tables
@pytest.mark.parametrize("source", ["sqlite", "raw"])
def test_a_whole_capture_has_no_loss(made, out, tables, source):
    problems = export(made, out, tables=tables, source=source).manifest["problems"]
    assert {problem["kind"] for problem in problems} <= {"not_read"}


@any_tables
@pytest.mark.parametrize("is_whole_stream", [False, True])
def test_last_raw_slices_that_left_their_notes(made, out, tables, is_whole_stream):
    slices = sorted(
        made.glob("device_1/data/stars_soc*[0-9]"), key=lambda path: int(path.name.split("_")[-1])
    )
    for path in (gone := slices if is_whole_stream else slices[-1:]):
        path.unlink()
    inventory = export(made, out, tables=tables, source="raw")
    assert told(inventory, "missing_slice") == [(str(gone[-1].relative_to(made)), len(gone))]


@any_tables
def test_kernels_that_the_device_never_reported(parsed, out, tables):
    chosen = (
        "SELECT rowid FROM AscendTask WHERE host_task_type = 'KERNEL_AIVEC' AND model_id = 4294967295 LIMIT 3"
    )
    sql(
        parsed / "device_1" / TASK_DB,
        f"UPDATE AscendTask SET device_task_type = 'UNKNOWN' WHERE rowid IN ({chosen})",
    )
    inventory = export(parsed, out, tables=tables)
    assert told(inventory, "missing_kernels") == [(f"device_1/{TASK_DB}", 3)]
    assert tables or shown(inventory, "missing_kernels") == [3]


@any_tables
def test_kernels_and_steps_that_a_db_lacks(tmp_path, out, tables):
    inventory = export(write_db(tmp_path / "a.db", lost=[0], launched=[0, 1, 3]), out, tables=tables)
    assert told(inventory, "missing_kernels") == told(inventory, "empty_steps") == [(".", 1)]
    assert tables or shown(inventory, "missing_kernels") == shown(inventory, "empty_steps") == [1]


def test_a_db_that_lost_kernels_is_not_judged(tmp_path):
    whole, lossy = write_db(tmp_path / "a.db"), write_db(tmp_path / "b.db", lost=[3])
    assert (verdict(whole, whole), verdict(whole, lossy)) == ("pass", "cannot_judge")


@any_tables
def test_kernels_that_lost_their_names(parsed, out, tables):
    (parsed / "host/sqlite/ge_info.db").unlink()
    inventory = export(parsed, out, tables=tables)
    [(file, count)] = told(inventory, "missing_names")
    assert file == "host/sqlite/ge_info.db"
    assert tables or (count, verdict(inventory, inventory)) == (inventory.tables["ops"], "cannot_judge")


@any_tables
@pytest.mark.parametrize("how", ["no bytes", "no tables", "no rows", "gone"])
def test_collectives_that_are_gone(parsed, out, tables, how):
    path = parsed / (name := "device_1/sqlite/hccl_single_device.db")
    if how == "no rows":
        sql(path, "DELETE FROM HCCLTaskSingleDevice; DELETE FROM HCCLOpSingleDevice")
    elif how == "gone":
        path.unlink()
        store(parsed / "host", "hccl.db", "HCCLOP", *({"device_id": 1, "connection_id": n} for n in (7, 8)))
    else:
        path.write_bytes(b"")
        sql(path, "VACUUM" if how == "no tables" else "")
    inventory = export(parsed, out, tables=tables)
    assert told(inventory, "missing_collectives") == [(name, 2 if how == "gone" else None)]
    assert tables or verdict(inventory, inventory) == "cannot_judge"


@any_tables
@pytest.mark.parametrize("source", ["sqlite", "raw"])
def test_a_device_that_is_gone(made, out, tables, source):
    shutil.rmtree(made / "device_1")
    inventory = export(made, out, tables=tables, source=source)
    assert told(inventory, "missing_device") == [("device_1", 1)]
    assert tables or verdict(inventory, inventory) == "cannot_judge"


@any_tables
def test_a_device_without_its_tasks(parsed, out, tables):
    (parsed / "device_1" / TASK_DB).unlink()
    assert told(export(parsed, out, tables=tables), "not_collected") == [(f"device_1/{TASK_DB}", None)]


@any_tables
def test_loose_dbs_are_the_ranks_of_a_run(tmp_path, out, tables):
    for rank in (0, 1, 4):
        write_db(tmp_path / f"in/job/msprof_2026010100000{rank}.db", rank)
    inventory = export(tmp_path / "in", out, tables=tables)
    assert [profile["rank"] for profile in inventory.manifest["profiles"]] == [0, 1, 4]
    assert told(inventory, "missing_ranks") == [("job", 2)]
    assert len(inventory.manifest["problems"]) == 1
    assert tables or shown(inventory, "missing_ranks") == [2]


def test_loose_exports_of_other_times_are_other_runs(tmp_path, out):
    write_db(tmp_path / "in/msprof_20260101000000.db")
    write_db(tmp_path / "in/msprof_20260101000001.db")
    write_db(tmp_path / "in/msprof_20260102000000.db", later_ns=10**11)
    write(tmp_path / "in", **{"20260101000000": lines(), "20260103000000": lines(later_us=10**9)})
    inventory = export(tmp_path / "in", out)
    assert sorted(profile["source"] for profile in inventory.manifest["profiles"]) == ["csv", "db", "db"]
    assert inventory.table("profiles")["run"].nunique() == 3


def test_a_loose_export_beside_a_capture_of_another_time(tmp_path, out):
    bare_capture(tmp_path / "in/PROF_1", [task()])
    write(tmp_path / "in", copy=lines(), earlier=lines(later_us=-(10**9)))
    inventory = export(tmp_path / "in", out)
    assert [own["path"] for own in inventory.manifest["profiles"]] == ["op_summary_earlier.csv", "PROF_1"]
    assert told(inventory, "not_read") == [(".", None)]


def test_a_converted_part_has_lost_nothing(parsed, tmp_path, out):
    ma.convert(parsed, to="db", output=tmp_path / "part", devices=[1])
    assert not told(export(tmp_path / "part", out), "missing_kernels")


@any_tables
def test_steps_without_kernels(tmp_path, out, tables):
    folder = write(tmp_path / "in", a=lines(steps=[1, 2, 6]) + lines(1, range(1, 7)))
    inventory = export(folder, out, tables=tables)
    assert told(inventory, "empty_steps") == [("op_summary_a.csv", 3)]
    assert tables or (shown(inventory, "empty_steps"), verdict(folder, folder)) == ([3], "cannot_judge")


@any_tables
def test_slices_with_their_own_stamps(tmp_path, out, tables):
    stamps = {0: "20260101120000", 1: "20260101120019", 3: "20260101120031"}
    folder = write(
        tmp_path / "in", **{f"slice_{n}_{at}": lines(later_us=1000 * n) for n, at in stamps.items()}
    )
    for input in (folder, folder / "op_summary_slice_1_20260101120019.csv"):
        inventory = export(input, out.with_name(f"{input.name}.inventory"), tables=tables)
        assert [count for _, count in told(inventory, "missing_slice")] == [1]
        assert tables or inventory.tables["ops"] == 12


def test_a_second_sliced_export_of_a_run_replaces_the_first(tmp_path, out):
    files = {
        f"slice_{n}_202601011200{second + n}": lines(later_us=1000 * n, name=name)
        for second, name in ((10, "old"), (20, "new"))
        for n in (0, 1)
    }
    assert names(export(write(tmp_path / "in", **files), out)) == ["new"] * 8


@pytest.mark.parametrize("in_capture", [False, True])
def test_a_csv_for_each_device(tmp_path, out, in_capture):
    folder = tmp_path / "in"
    if in_capture:
        shutil.copytree(bare_capture(folder) / "device_0", folder / "device_1")
    write(folder / "mindstudio_profiler_output", **{"20260101000000": lines(0), "20260101000001": lines(1)})
    inventory = export(folder, out)
    assert (inventory.tables["ops"], inventory.manifest["problems"]) == (8, [])
    assert inventory.table("profiles")["run"].tolist() == [".", "."]


@any_tables
def test_an_older_export_in_place_of_an_empty_one(tmp_path, out, tables):
    folder = write(tmp_path / "in", **{"20260101000000": lines(), "20260102000000": ""})
    inventory = export(folder, out, tables=tables)
    assert told(inventory, "stale_export") == [("op_summary_20260102000000.csv", 1)]
    assert len(inventory.manifest["problems"]) == 1
    assert tables or verdict(folder, folder) == "cannot_judge"


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
@pytest.mark.parametrize("name", ["k", "矩阵"])
def test_a_csv_cut_within_a_character_keeps_its_whole_lines(imported, encoding, name):
    inventory = imported(f"{HEADER}{lines(name=name)}4,0,1700000000000400.013,乘".encode(encoding)[:-1])
    assert (names(inventory), told(inventory, "lost_records")) == ([name] * 4, [(".", 1)])


@pytest.mark.parametrize(("cut", "kept"), [(1, 5), (2, 4), (6, 4)])
def test_a_number_that_is_cut_is_not_taken_for_whole(imported, cut, kept):
    assert imported((HEADER + lines(steps=range(5)))[:-cut]).tables["ops"] == kept


def test_the_longest_line(imported):
    room = 2**24 + 1 - len(lines(steps=[4], name=""))
    assert imported(HEADER + lines() + lines(steps=[4], name="x" * room)).tables["ops"] == 5
    with pytest.raises(InputError, match="line 6 is longer than the limit of 16,777,216"):
        imported(HEADER + lines() + lines(steps=[4], name="x" * (room + 1)))


@pytest.mark.parametrize("damage", ["cut", "folder", "dead link", "never parsed"])
def test_no_message_holds_an_absolute_path(made, out, damage):
    (made / "device_0/data/unknown.data.0.slice_0").write_bytes(b"x")
    if damage == "never parsed":
        for folder in made.glob("*/sqlite"):
            shutil.rmtree(folder)
    for path in [] if damage == "never parsed" else sorted(filter(Path.is_file, made.glob("device_1/**/*"))):
        content = path.read_bytes()
        path.unlink()
        if damage == "cut":
            path.write_bytes(content[: len(content) // 2])
        else:
            path.mkdir() if damage == "folder" else path.symlink_to(made / "nowhere")
    problems = export(made, out).manifest["problems"]
    assert problems
    assert not [own for own in problems if made.parent.name in f"{own['message']} {own['file']}"]


def test_the_words_of_a_library_lose_their_folders():
    words = without_folders("no 'file:/home/a b/x.db' or /home/a/y.db; N/A, 3/4, host/z")
    assert words == "no 'x.db' or y.db; N/A, 3/4, host/z"


@pytest.mark.skipif(VARIABLE not in os.environ, reason=SKIP_REASON)
@pytest.mark.parametrize(
    ("base", "new", "expected", "loss"),
    [
        ("lost-kernels-db", "lost-kernels-db", "cannot_judge", ("missing_kernels", 8)),
        ("lost-count-disagrees", "lost-count-disagrees", "cannot_judge", ("missing_kernels", 14)),
        ("empty-steps/base", "empty-steps/holes", "cannot_judge", ("empty_steps", 29)),
        ("newest-file-empty/base", "newest-file-empty/new", "cannot_judge", ("stale_export", 1)),
        ("slice-stamps/base", "slice-stamps/slow", "regression", None),
        ("csv-for-each-device/base", "csv-for-each-device/slower", "regression", None),
    ],
)
def test_the_reference_cases(out, base, new, expected, loss):
    if not (faults := Path(os.environ[VARIABLE]).parent / "cases/faults").is_dir():
        pytest.skip("no cases beside the captures")
    inventory = export(faults / new, out)
    assert verdict(faults / base, inventory) == expected
    assert shown(inventory, loss[0]) == [loss[1]] if loss else not inventory.manifest["problems"]

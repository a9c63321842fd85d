import json
import shutil

import pytest

import msprof_analysis as ma
from msprof_analysis._sources import discovery
from msprof_analysis.errors import InputError

from ..support import bare_capture, edit_json, export, rows, task


def wrapped(folder, info_name, **info):
    capture = bare_capture(folder / "PROF_1", [task()])
    (folder / info_name).write_text(json.dumps(info))
    return capture


def old_layout(folder):
    (folder / "data").mkdir(parents=True)
    for name in ("info.json.0", "start_info.0", "sample.json"):
        (folder / name).write_text('{"platform_version": "1980"}')
    return folder


def ranks_by_path(inventory):
    return {profile["path"]: profile["rank"] for profile in inventory.manifest["profiles"]}


def test_a_nested_folder_of_wrappers_and_bare_captures(tmp_path, out):
    job = tmp_path / "job"
    wrapped(job / "node1/renamed", "profiler_info_10.json", rank_id=10, torch_npu_version="2.7.1")
    wrapped(job / "node1/second window", "profiler_info_10.json")
    wrapped(job / "w_ascend_ms", "profiler_info_2.json")
    edit_json(wrapped(job / "single", "profiler_info.json") / "device_0/info.json.0", rank_id=0)
    edit_json(bare_capture(job / "bare", [task()]) / "device_0/info.json.0", rank_id="3")
    (job / "logs/host/data").mkdir(parents=True)
    (job / "__MACOSX/PROF_1/device_0/sqlite").mkdir(parents=True)
    inventory = ma.export(job, out)
    assert list(ranks_by_path(inventory).items()) == [
        ("w_ascend_ms/PROF_1", 2),
        ("bare", 3),
        ("node1/renamed/PROF_1", 10),
        ("node1/second window/PROF_1", 10),
        ("single/PROF_1", None),
    ]
    profiles = inventory.manifest["profiles"]
    assert profiles[2]["versions"]["torch_npu"] == "2.7.1"
    assert dict(rows(inventory, "tasks", "profile_id", "rank")) == {
        p["profile_id"]: p["rank"] for p in profiles
    }


def test_a_capture_inside_a_wrapper_has_its_rank(tmp_path, out):
    capture = wrapped(tmp_path / "wrapper", "profiler_info_4.json")
    (tmp_path / "link").symlink_to(capture)
    for source in (capture.parent, capture, tmp_path / "link"):
        assert rows(ma.export(source, out), "tasks", "rank") == [(4,)]


def test_devices_of_one_capture_keep_their_own_ranks(capture, out):
    for device in (0, 1):
        edit_json(capture / f"device_{device}/info.json.{device}", rank_id=8 + device)
    inventory = ma.export(capture, out)
    assert set(rows(inventory, "tasks", "device_id", "rank")) == {(0, 8), (1, 9)}
    assert set(rows(inventory, "host_tasks", "device_id", "rank")) == {(0, 8), (1, 9)}
    assert ranks_by_path(inventory) == {".": None}


def test_two_copies_are_two_profiles_but_a_link_is_not(capture, out):
    single = ma.export(capture, out).tables["tasks"]
    shutil.copytree(capture, capture.parent / "copy" / capture.name)
    (capture.parent / "latest").symlink_to(capture)
    inventory = ma.export(capture.parent, out)
    assert inventory.table("tasks").groupby("profile_id").size().tolist() == [single, single]


def test_a_capture_without_a_host_folder(tmp_path, out):
    capture = bare_capture(tmp_path / "capture", [task()])
    shutil.rmtree(capture / "host")
    assert ma.export(capture, out).tables["tasks"] == 1


def test_a_capture_without_devices(tmp_path, out):
    capture = bare_capture(tmp_path / "capture")
    shutil.rmtree(capture / "device_0")
    assert "no device data" in ma.export(capture, out).warnings[0]


def test_link_loops_end_and_do_not_leave_the_input(capture, tmp_path, out):
    bare_capture(tmp_path / "neighbour", [task()])
    for name, target in {"self": "self", "here": ".", "up": "..", "a": "b", "b": "a"}.items():
        (capture.parent / name).symlink_to(target)
    inventory = ma.export(capture.parent, out)
    assert list(ranks_by_path(inventory)) == [capture.name]


UNREADABLE = {
    "JOB* layout of 2021": lambda job: old_layout(job / "renamed"),
    "without its PROF_* directory": lambda job: (job / "rank1/ASCEND_PROFILER_OUTPUT").mkdir(parents=True),
    "named like a capture": lambda job: (job / "PROF_2").mkdir(),
    "a link to nothing": lambda job: (job / "rank1").symlink_to("gone/w_ascend_pt"),
    "depth limit of 16": lambda job: job.joinpath(*"d" * 17).mkdir(parents=True),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_what_cannot_be_exported_is_named(capture, out, cause):
    UNREADABLE[cause](capture.parent)
    inventory = export(capture.parent, out)
    assert [cause in failure["message"] for failure in inventory.manifest["failures"]] == [True]
    assert inventory.tables["tasks"]
    shutil.rmtree(capture)
    with pytest.raises(InputError) as error:
        ma.export(capture.parent, out)
    assert cause in str(error.value)


def test_a_capture_at_the_depth_limit_is_found(tmp_path, out):
    bare_capture(tmp_path.joinpath("job", *"d" * discovery.MAX_SEARCH_DEPTH), [task()])
    assert ma.export(tmp_path / "job", out).tables["tasks"] == 1


def test_too_many_folders_are_refused(tmp_path, out, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_SEARCHED_FOLDERS", 30)
    for number in range(31):
        (tmp_path / "job" / str(number)).mkdir(parents=True)
    with pytest.raises(InputError, match="limit of 30 folders"):
        ma.export(tmp_path / "job", out)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("empty", "no profile found"),
        ("absent", "No such file"),
        ("out.inventory", "an inventory"),
        ("input/PROF_sample/device_0", "give the directory above it"),
        ("input/PROF_sample/host/info.json", "no trace"),
        ("input/PROF_sample/host/start_info", "a file"),
    ],
)
def test_input_that_is_no_capture(capture, tmp_path, out, path, cause):
    (tmp_path / "empty").mkdir()
    ma.export(capture, out)
    with pytest.raises(InputError, match=cause):
        ma.export(tmp_path / path, tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_neither_an_inventory_nor_stray_metadata_disturbs_the_search(capture, out):
    ma.export(capture, capture.with_name("PROF_sample.inventory"))
    for name in ("info.json", "sample.json"):
        (capture.parent / name).touch()
    assert list(ranks_by_path(ma.export(capture.parent, out))) == [capture.name]

"""Tables that come from another store than a profile's main one."""

import subprocess
import sys

import pytest

from fixtures import raw
from fixtures.generate import write_capture
from fixtures.spec import NO_ID, Spec
from fixtures.unified_db import write_unified_db

from ..raw_capture import raw_capture
from ..support import START_NS, TASK_DB, UPTIME_NS, bare_capture, export, rows, run, sql, task

MS = 1_000_000


def sources(inventory):
    return {name: table["files"][0]["source"] for name, table in inventory.manifest["tables"].items()}


def test_a_parse_that_is_passed_over_gives_what_raw_files_lack(tmp_path, out):
    capture = write_capture(tmp_path / "PROF", Spec(raw=True))
    whole = export(capture, tmp_path / "whole")
    (capture / "device_0" / TASK_DB).unlink()
    for path in list(capture.glob("host/data/*msproftx*")):
        path.unlink()
    mixed = export(capture, out)
    assert [sources(mixed)[name] for name in ("tasks", "api_calls", "markers")] == ["raw", "raw", "sqlite"]
    assert rows(mixed, "markers") == rows(whole, "markers") != []
    assert set(sources(export(capture, out, source="raw", force=True)).values()) == {"raw"}


def db_beside_raw_files(tmp_path, launches, executions):
    """`launches` are of a task id at a time in ms. `executions` have their connection id too."""
    tasks = [raw.task_track(1000 + ms * MS // 10, stream=2, task=number) for number, ms in launches]
    capture = raw_capture(tmp_path / "PROF", tasks=tasks, api=[raw.api_span(1001, 10**9)])
    fixed = {"deviceId": 0, "streamId": 2, "contextId": NO_ID, "globalTaskId": 1, "taskType": "KERNEL_AICORE"}
    stored = [
        fixed
        | {"taskId": number, "connectionId": link, "startNs": START_NS + ms * MS, "endNs": START_NS + ms * MS}
        for number, ms, link in executions
    ]
    write_unified_db(
        capture / "msprof_1.db", TASK=stored, COMPUTE_TASK_INFO=[{"globalTaskId": 1, "name": "k"}]
    )
    return capture


@pytest.mark.parametrize(
    ("launches", "executions", "expected"),
    [
        ([(1, 10), (2, 11)], [(2, 20, 72), (1, 21, 71)], [71, 72]),
        ([(1, 10), (1, 100), (1, 200)], [(1, 11, 71), (1, 201, 73)], [71, None, 73]),
        ([(1, 10)], [(1, 11, 71), (1, 50, 71)], [71]),
        ([(1, 10)], [(1, 11, 71), (1, 101, 72)], [None]),
        ([(1, 10), (1, 100)], [(1, 5, 71), (1, 95, 72)], [None, None]),
    ],
    ids=["by key", "wrapped ids and a lost execution", "replays", "a lost launch", "clocks apart"],
)
def test_host_tasks_get_the_ids_of_the_main_store_or_none(tmp_path, out, launches, executions, expected):
    inventory = export(db_beside_raw_files(tmp_path, launches, executions), out)
    assert (sources(inventory)["tasks"], sources(inventory)["host_tasks"]) == ("db", "raw")
    assert rows(inventory, "host_tasks", "connection_id") == [(link,) for link in expected]


def test_a_change_of_the_main_store_redoes_the_tables_aligned_with_it(tmp_path, out):
    capture = db_beside_raw_files(tmp_path, [(1, 10)], [(1, 11, 71)])
    export(capture, out)
    assert export(capture, out).manifest["changes"]["redone"] == []
    sql(capture / "msprof_1.db", "UPDATE TASK SET connectionId = 5")
    assert rows(export(capture, out), "host_tasks", "connection_id") == [(5,)]


def test_a_damaged_lesser_store_costs_only_its_table(tmp_path, out):
    capture = db_beside_raw_files(tmp_path, [(1, 10)], [(1, 11, 71)])
    [launches] = capture.glob("host/data/*task_track*")
    launches.rename(launches.with_suffix(".slice_1"))
    assert run("export", capture, "-o", out, "--tables", "tasks,host_tasks", "--strict").returncode == 0
    manifest = export(capture, out, tables=["tasks", "host_tasks"]).manifest
    [note] = manifest["problems"]
    assert (note["severity"], note["kind"], note["tables"]) == (
        "note",
        "extra_table_left_out",
        ["host_tasks"],
    )
    assert note["file"] == "host/data/aging.compact.task_track.slice_1"
    assert (manifest["not_collected"], list(out.glob("host_tasks"))) == (["host_tasks"], [])


def csv_beside_a_parse(tmp_path, shift_ns):
    spans = [(1, 10_007, 1000), (1, 11_507, 1200), (2, 13_007, 1400), (2, 14_907, 1600)]
    tasks = [task(task_id=ns, start_time=UPTIME_NS + ns, duration=length) for _, ns, length in spans]
    wrapper = bare_capture(tmp_path / "worker/PROF", tasks).parent
    lines = [f"{step},k,{START_NS + ns + shift_ns},{length}\n" for step, ns, length in spans]
    (wrapper / "ASCEND_PROFILER_OUTPUT").mkdir()
    header = "Step Id,Name,Start Time(ns),Duration(ns)\n"
    (wrapper / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_text("".join([header, *lines]))
    return wrapper


@pytest.mark.parametrize("shift_ns", [0, 1, 2021, -2021])
def test_the_steps_of_a_csv_get_the_times_of_the_main_store(tmp_path, out, shift_ns):
    inventory = export(csv_beside_a_parse(tmp_path, shift_ns), out)
    assert (sources(inventory)["ops"], sources(inventory)["steps"]) == ("sqlite", "csv")
    assert rows(inventory, "steps", "step_id", "device_id", "start_ns", "end_ns") == [
        (1, 0, START_NS + 10_007, START_NS + 12_707),
        (2, 0, START_NS + 13_007, START_NS + 16_507),
    ]


def test_the_steps_of_another_run_are_left_out(tmp_path, out):
    manifest = export(csv_beside_a_parse(tmp_path, 60_000 * MS), out, tables=["tasks", "steps"]).manifest
    assert ([p["kind"] for p in manifest["problems"]], manifest["not_collected"]) == (
        ["extra_table_left_out"],
        ["steps"],
    )


def test_a_whole_parse_needs_no_other_reader(tmp_path, out):
    capture = write_capture(tmp_path / "PROF", Spec(raw=True))
    (capture / "msprof_1.db").write_text("never opened")
    (capture / "op_summary_1.csv").write_text("never opened")
    script = "import sys, msprof_analysis as ma; made = ma.export(*sys.argv[1:]);"
    script += "print(made.manifest['problems'], *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, capture, out], text=True).split()
    assert printed[0] == "[]"
    readers = {f"msprof_analysis._sources.{name}" for name in ("parsed", "raw", "csv_export")}
    assert readers & set(printed) == {"msprof_analysis._sources.parsed"}

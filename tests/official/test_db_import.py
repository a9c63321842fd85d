"""The unified db as a source: against the export of the same capture's SQLite, and against plain SQL."""

import csv
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest

import msprof_analysis as ma
from msprof_analysis._processors.importers.unified_db import RECIPES

from ..support import copy_writable, counts, rows, sql
from .captures import assert_same_rows, each_answer, each_capture

HOST_USAGE = ("host_cpu", "host_memory", "host_disk", "host_network")
# By table, the columns that the db does not have. All others must agree.
LACKING = {
    "tasks": "index_id host_task_type device_task_type",
    "ops": "index_id kernel_name",
    "auxiliary_ops": "index_id kernel_name",
    "pmu": "cube_utilization_percent",
    "api_calls": "item",
    "comm_ops": "model_id",
    "comm_steps": "index_id estimated_duration_ns",
    "markers": "payload_type payload_value message_type",
    "ddr": "master_read_bytes_per_s master_write_bytes_per_s",
    "os_runtime_calls": "process_name",
    "core_samples": "interval_ns",
}
# The db has these few columns only.
ONLY = {
    "ub": "device_id timestamp_ns port_id rx_udma_bind tx_udma_bind",
    "ccu_missions": "device_id kind start_ns end_ns duration_ns",
    "dpu_tasks": "dpu_device_id stream_id task_id name thread_id start_ns end_ns duration_ns",
}
# Officially, rates are cut to whole bytes per second; those of PCIe per microsecond.
TOLERANCE = {"hbm": 1, "ddr": 1, "llc": 1, "hccs": 1, "pcie": 1e6}
SCHEDULE_COLUMNS = {"op_name", "op_type", "task_type", "resolved_task_type", "is_communication"}
SCHEDULE_COLUMNS |= {"device_id", "stream_id", "task_id", "context_id", "model_id", "connection_id"}
SCHEDULE_COLUMNS |= {"start_ns", "end_ns", "duration_ns"}


def as_the_db_has_it(table, row):
    """A row from SQLite, less what the db is known to lose; None if that is all of it."""
    if table in ("ops", "auxiliary_ops") and row["is_communication"] and "AivKernel" not in row["op_name"]:
        return {name: value if name in SCHEDULE_COLUMNS else None for name, value in row.items()}
    if table == "host_cpu" and row["cpu_id"] is None:
        return None
    if table == "api_calls" and row["level"] in ("acl", "communication"):
        return row | {"call_type": None}
    if table == "comm_steps" and row["origin"] == "aicpu":
        return row | {"origin": "hccl"}
    if table in HOST_USAGE:
        return row | {"end_ns": row["start_ns"], "duration_ns": 0}
    return row


def translation(imported, exported):
    """The db may be of another parse, with other connection ids; those of 2024 put tasks 2 µs earlier."""
    columns = ("start_ns", "end_ns", "thread_id", "level", "connection_id")
    calls = [sorted(rows(inventory, "api_calls", *columns)) for inventory in (imported, exported)]
    ids = {ours[-1]: theirs[-1] for ours, theirs in zip(*calls, strict=True)}
    first_task = [min(rows(inventory, "tasks", "start_ns"))[0] for inventory in (imported, exported)]
    shift = first_task[1] - first_task[0]
    of_2024 = imported.manifest["profiles"][0]["chip"] == "Ascend 310B"
    assert -2100 < shift < 0 if of_2024 else shift == 0

    def translated(table, row):
        if table in ("tasks", "ops"):
            row = row | {"start_ns": row["start_ns"] + shift, "end_ns": row["end_ns"] + shift}
        if of_2024 and table == "tasks" and not row["task_type"].startswith("KERNEL"):
            return row | {"connection_id": None}  # That parser linked only kernels to their calls.
        if row.get("connection_id") in ids:
            return row | {"connection_id": ids[row["connection_id"]]}
        return row

    return translated


def compare(table, imported, exported, translated):
    ours = [translated(table, row) for row in rows(imported, table)] if table in imported.tables else []
    theirs = rows(exported, table) if table in exported.tables else []
    theirs = [row for stored in theirs if (row := as_the_db_has_it(table, stored))]
    names = set(theirs[0] if theirs else ()) - {"profile_id", "rank"}
    lacking = names - set(ONLY[table].split()) if table in ONLY else set(LACKING.get(table, "").split())
    lacking |= names & {"batch_id"}
    assert all(row[name] is None for row in ours for name in lacking)
    is_float = {name: any(isinstance(row[name], float) for row in theirs) for name in names}
    columns = sorted(names - lacking, key=lambda name: (is_float[name], name))
    actual, expected = ([tuple(row[name] for name in columns) for row in side] for side in (ours, theirs))
    if table == "core_frequency":  # msprof repeats some points, and rounds anchors past 2**53 ns of uptime.
        actual, expected = (sorted(set(side)) for side in (actual, expected))
        assert [point[:-1] for point in actual] == [point[:-1] for point in expected]
        assert all(abs(a[-1] - b[-1]) <= 1 for a, b in zip(actual, expected, strict=True))
    elif table == "memory_copies":  # A copy that never ran has no ids.
        assert Counter((r["size_bytes"], r["direction"]) for r in ours) == Counter(
            (r["size_bytes"], r["direction"]) for r in theirs
        )
        ran = set(rows(exported, "tasks", "device_id", "stream_id", "task_id"))
        expected = [
            cells
            for cells, row in zip(expected, theirs, strict=True)
            if (row["device_id"], row["stream_id"], row["task_id"]) in ran
        ]
        assert_same_rows([cells for cells in actual if cells[columns.index("task_id")] is not None], expected)
    else:
        assert_same_rows(actual, expected, TOLERANCE.get(table, 0))


@each_answer("msprof.db")
def test_the_db_gives_the_rows_of_the_sqlite(case, inventory, out):
    imported = ma.export(case / "official/msprof.db", out)
    assert imported.complete
    [profile], [expected] = imported.manifest["profiles"], inventory.manifest["profiles"]
    for fact in ("host", "pid", "devices", "chip", "end_ns"):
        assert profile[fact] == expected[fact]
    assert 0 <= profile["start_ns"] - expected["start_ns"] < 100_000  # Ours is the earliest of all folders.
    unlinked = profile["chip"] == "Ascend 310B" and "pmu" in imported.tables
    translated = translation(imported, inventory)
    for table in sorted(RECIPES.keys() - ({"pmu"} if unlinked else set())):
        compare(table, imported, inventory, translated)
    if unlinked:
        assert (imported.tables["pmu"], counts(imported, "dropped", "pmu")) == (0, {"no_matching_op": 16})
        assert any("no counter links" in warning for warning in imported.manifest["warnings"])


@each_capture("official/msprof.db", "capture/**/metric_summary.db")
def test_cube_utilization_comes_from_the_capture_around_the_db(case, inventory, tmp_path, out):
    if inventory.manifest["profiles"][0]["chip"] == "Ascend 310B" or "pmu" not in inventory.tables:
        return
    capture = copy_writable(case / "capture", tmp_path / "capture")
    (next(capture.rglob("host")).parent / "msprof_1.db").symlink_to(case.absolute() / "official/msprof.db")
    imported = ma.export(capture, out, source="db", tables=["pmu"])
    columns = ("device_id", "start_ns", "stream_id", "cube_utilization_percent")
    assert_same_rows(rows(imported, "pmu", *columns), rows(inventory, "pmu", *columns))


@each_capture("official/*/sqlite", "capture/*/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db")
def test_the_db_that_torch_npu_left_is_chosen_and_agrees(case, inventory, out):
    imported = ma.export(case / "capture", out)
    assert imported.manifest["profiles"][0]["source"] == "db"
    for table, names in {
        "ops": "device_id stream_id task_id context_id start_ns end_ns op_name resolved_task_type block_num",
        "tasks": "stream_id task_id context_id start_ns end_ns task_type",
        "api_calls": "name level thread_id start_ns end_ns",
    }.items():
        assert_same_rows(rows(imported, table, *names.split()), rows(inventory, table, *names.split()))


@pytest.mark.parametrize("source", ["sqlite", "raw"])
@each_capture("official/msprof.db", "capture/**/host/sqlite", "capture/**/host/data/*api_event*")
def test_operators_find_their_launches_in_another_parse(case, source, tmp_path, out):
    """No reference capture has operators and another source, so each launch is given an operator."""
    wrapper = tmp_path / "worker_ascend_pt"
    copy_writable(next(case.glob("capture/**/host")).parent, wrapper / "PROF_1")
    (wrapper / "ASCEND_PROFILER_OUTPUT").mkdir()
    path = wrapper / "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db"
    path.write_bytes((case / "official/msprof.db").read_bytes())
    sql(
        path,
        """CREATE TABLE PYTORCH_API AS
            SELECT startNs, endNs, name, connectionId, 50001 AS type FROM CANN_API WHERE type = 10000;
        CREATE TABLE CONNECTION_IDS AS SELECT connectionId AS id, connectionId FROM PYTORCH_API""",
    )
    exported = ma.export(wrapper, out, source=source, tables=["api_calls", "framework_launches"])
    starts = dict(rows(exported, "api_calls", "connection_id", "start_ns"))
    launches = rows(exported, "framework_launches", "connection_id", "start_ns")
    assert [(len(launches),)] == answer(path, "SELECT count(*) FROM PYTORCH_API")
    assert all(abs(starts[connection] - start_ns) <= 4 for connection, start_ns in launches)


@each_capture("official/*/sqlite", "capture/*/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db")
def test_raw_files_add_the_host_tasks_with_the_ids_of_the_db(case, inventory, out):
    mixed = ma.export(case / "capture", out)
    assert (mixed.manifest["problems"], mixed.manifest["tables"]["host_tasks"]["files"][0]["source"]) == (
        [],
        "raw",
    )

    def with_calls(exported):
        calls = {row[0]: row[1:] for row in rows(exported, "api_calls", "connection_id", "name", "start_ns")}
        tasks = rows(exported, "host_tasks", "stream_id", "task_id", "launch_ns", "connection_id")
        return [(*task[:-1], *calls[task[-1]]) for task in tasks]

    assert_same_rows(with_calls(mixed), with_calls(inventory))


@pytest.mark.parametrize("source", ["sqlite", "db", "raw"])
@each_capture("official/*/sqlite", "capture/*/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
def test_kernels_that_are_no_repeats_add_up_to_the_official_time(case, parsed, source, out):
    exported = ma.export(parsed(case), out, source=source, tables=["tasks"])
    tasks = rows(exported, "tasks", "task_type", "is_repeat", "duration_ns")
    with next(case.glob("capture/**/kernel_details.csv")).open() as file:
        official = sum(Decimal(row["Duration(us)"]) * 1000 for row in csv.DictReader(file))
    assert sum(ns for kind, is_repeat, ns in tasks if kind.startswith("KERNEL") and not is_repeat) == official


@each_capture("official/*/sqlite", "capture/*/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
def test_raw_files_keep_the_steps_of_the_csv(case, tmp_path, out):
    capture = copy_writable(case / "capture", tmp_path / "capture")
    next(capture.rglob("ascend_pytorch_profiler.db")).unlink()
    details = next(capture.rglob("kernel_details.csv"))
    header, *lines = details.read_text().splitlines(keepends=True)
    # The program marked no steps, so its three passes are numbered here.
    numbered = [f"{row * 3 // len(lines)},{line}" for row, line in enumerate(lines)]
    details.write_text("".join([f"Step Id,{header}", *numbered]))
    official = dict.fromkeys(range(3), len(lines) / 3)
    mixed = ma.export(capture, out)
    assert mixed.manifest["profiles"][0]["source"] == "raw"
    ops = rows(mixed, "ops", "start_ns", "end_ns")
    steps = rows(mixed, "steps", "step_id", "start_ns", "end_ns")
    assert {
        n: sum(first <= start and end <= last for start, end in ops) for n, first, last in steps
    } == official


def answer(path, query):
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        database.create_function("text", 1, dict(database.execute("SELECT id, value FROM STRING_IDS")).get)
        return database.execute(query).fetchall()


SPAN = "start_ns end_ns"
# Our columns, and the query that gives them.
TRAINING_ANSWERS = {
    "steps": (f"step_id {SPAN} origin device_id", "SELECT id, startNs, endNs, 'host', NULL FROM STEP_TIME"),
    "comm_ops": (
        f"device_id op_name {SPAN} element_count data_type connection_id",
        "SELECT (SELECT id FROM NPU_INFO), text(opName), startNs, endNs, count, e.name, connectionId"
        " FROM COMMUNICATION_OP JOIN ENUM_HCCL_DATA_TYPE e ON e.id = dataType",
    ),
    "comm_steps": (
        f"op_name step_type {SPAN} size_bytes is_master",
        "SELECT text(name), text(c.taskType), startNs, endNs, size, NULL"
        " FROM COMMUNICATION_TASK_INFO c JOIN TASK USING (globalTaskId)",
    ),
    "ops": (
        f"op_name {SPAN} block_num block_dim input_shapes",
        """SELECT text(name), startNs, endNs, blockDim, NULL, nullif(trim(text(inputShapes), '"'), 'N/A')"""
        " FROM COMPUTE_TASK_INFO JOIN TASK USING (globalTaskId)",
    ),
    "pmu": (
        "start_ns aic_total_time_ns",
        "SELECT startNs, value FROM TASK_PMU_INFO JOIN TASK USING (globalTaskId)"
        " WHERE text(name) = 'aic_total_time'",
    ),
    "framework_ops": (
        f"op_id name kind thread_id {SPAN} sequence_number input_shapes",
        # This version of torch_npu stores the shapes in the column of the types.
        "SELECT p.rowid - 1, text(p.name), e.name, globalTid & 0xffffffff, startNs + 0, endNs + 0,"
        " nullif(sequenceNumber, -1), nullif(replace(text(inputDtypes), char(13, 10), ''), '')"
        " FROM PYTORCH_API p JOIN ENUM_API_TYPE e ON e.id = type",
    ),
    "framework_launches": (
        "op_id connection_id thread_id start_ns",
        "SELECT p.rowid - 1, a.connectionId, a.globalTid & 0xffffffff, a.startNs FROM PYTORCH_API p"
        " JOIN CONNECTION_IDS c ON c.id = p.connectionId JOIN CANN_API a ON a.connectionId = c.connectionId",
    ),
    "framework_memory": (
        "timestamp_ns component allocated_bytes reserved_bytes active_bytes stream_address",
        "SELECT timestamp, text(component), totalAllocated, totalReserved, totalActive, streamPtr || ''"
        " FROM MEMORY_RECORD",
    ),
    "framework_allocations": (
        "op_name size_bytes allocation_ns release_ns active_release_ns release_total_reserved_bytes",
        "SELECT text(name), size, allocationTime, releaseTime, activeReleaseTime, releaseTotalReserved"
        " FROM OP_MEMORY",
    ),
}


@each_capture("capture/*/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_1.db")
def test_a_training_job_exports_with_its_ranks_steps_and_collectives(case, out):
    imported = ma.export(case / "capture", out)
    assert imported.complete
    assert not imported.manifest["warnings"]
    assert [(p["rank"], p["source"]) for p in imported.manifest["profiles"]] == [(0, "db"), (1, "db")]
    for rank in (0, 1):
        [path] = case.glob(f"capture/*/*/ascend_pytorch_profiler_{rank}.db")
        for table, (names, query) in TRAINING_ANSWERS.items():
            expected = answer(path, query)
            assert expected
            actual = [row[1:] for row in rows(imported, table, "rank", *names.split()) if row[0] == rank]
            assert_same_rows(actual, expected)
    launched = set(rows(imported, "framework_launches", "rank", "connection_id"))
    for table in ("ops", "comm_ops"):
        assert set(rows(imported, table, "rank", "connection_id")) <= launched


@each_capture("official/msprof.db", "official/device_0/sqlite")
def test_an_export_that_falls_back_to_the_db_can_be_repeated(case, out):
    first = ma.export(case / "official", out, tables=["tasks"]).tables
    assert ma.export(case / "official", out, tables=["tasks"]).tables == first

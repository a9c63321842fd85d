"""The writer of the unified db."""

import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma
from fixtures.samples import capture_path
from msprof_analysis._processors.importers.unified_db import RECIPES
from msprof_analysis.errors import OutputError

from ..inventories import at, inventory_of, kernel
from ..official.captures import assert_same_rows
from ..support import START_NS, rows
from .converting import convert

FRAMEWORK = ("steps", "framework_ops", "framework_launches", "framework_memory", "framework_allocations")
# The columns that the format has no place for.
LACKING = {
    "tasks": "host_task_type device_task_type",
    "ops": "kernel_name",
    "auxiliary_ops": "kernel_name",
    "pmu": "cube_utilization_percent",
    "api_calls": "item call_type",
    "comm_ops": "model_id",
    "comm_steps": "estimated_duration_ns origin",
    "markers": "payload_type payload_value message_type",
    "ddr": "master_read_bytes_per_s master_write_bytes_per_s",
    "os_runtime_calls": "process_name",
    "core_samples": "interval_ns",
} | dict.fromkeys(("host_cpu", "host_memory", "host_disk", "host_network"), "end_ns duration_ns")
ONLY = {
    "ub": "device_id timestamp_ns port_id rx_udma_bind tx_udma_bind",
    "ccu_missions": "device_id kind start_ns end_ns",
    "dpu_tasks": "dpu_device_id stream_id task_id name thread_id start_ns end_ns",
    "memory_copies": "size_bytes direction",
}
OF_AI_CPU_COLLECTIVES = """op_name op_type task_type resolved_task_type is_communication device_id stream_id
    task_id context_id model_id connection_id start_ns end_ns duration_ns"""


def converted(inventory, folder, warnings=(), **selection):
    """The db of each profile."""
    warned = convert(inventory, "db", folder / "dbs", **selection)
    assert len(warned) == len(warnings), warned
    assert all(part in warning for part, warning in zip(warnings, warned, strict=True))
    return sorted((folder / "dbs").rglob("msprof_*.db"), key=lambda path: path.parent.name)


def query(path, question):
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        if "text(" in question:
            database.create_function("text", 1, dict(database.execute("SELECT * FROM STRING_IDS")).get)
        return database.execute(question).fetchall()


def as_stored(table, row):
    if table.endswith("ops") and row.get("is_communication") and "AivKernel" not in row["op_name"]:
        return {name: value if name in OF_AI_CPU_COLLECTIVES.split() else None for name, value in row.items()}
    return None if table == "host_cpu" and row["cpu_id"] is None else row


def assert_round_trip(inventory, folder):
    paths = converted(inventory, folder)
    for path, profile in zip(paths, inventory.manifest["profiles"], strict=True):
        again = ma.export(path, path.with_suffix(".inventory"))
        assert again.complete
        for table in sorted({*RECIPES, *FRAMEWORK} & inventory.tables.keys()):
            own = [row for row in rows(inventory, table) if row["profile_id"] == profile["profile_id"]]
            expected = [stored for row in own if (stored := as_stored(table, row))]
            actual = rows(again, table) if table in again.tables else []
            names = {name for row in expected for name, value in row.items() if value is not None}
            names |= {name for row in actual for name, value in row.items() if value is not None}
            names -= {"profile_id", "rank", "batch_id", "index_id", *LACKING.get(table, "").split()}
            names = ONLY[table].split() if table in ONLY else sorted(names)
            names.sort(key=lambda name: any(isinstance(row.get(name), float) for row in expected))
            assert_same_rows(*([tuple(map(row.get, names)) for row in side] for side in (actual, expected)))
    return paths


@pytest.mark.parametrize("sample", ["synthetic-910b-training", "synthetic-310p"])
def test_exporting_the_db_gives_the_same_rows(sample, tmp_path, out):
    assert_round_trip(ma.export(capture_path(sample), out), tmp_path)


def test_the_kernels_of_a_csv_get_tasks(tmp_path, out):
    source = tmp_path / "kernel_details.csv"
    source.write_text(
        "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),aic_mac_ratio\n"
        "3,Add,Add,AI_CORE,1700000000000001,2,0.25\n"
        "3,Mul,Mul,AI_CORE,1700000000000001,4,0.5\n"
        "3,hcom_allReduce__1_0_1,hcom_allReduce_,COMMUNICATION,1700000000000004,5,N/A\n"
    )
    [path] = converted(ma.export(source, out), tmp_path, warnings=["which device"])
    span = f"startNs - {START_NS}, endNs - {START_NS}"
    assert query(
        path,
        f"SELECT text(c.name), deviceId, {span}, value FROM COMPUTE_TASK_INFO c"
        " JOIN TASK USING (globalTaskId) JOIN TASK_PMU_INFO USING (globalTaskId) ORDER BY 1",
    ) == [("Add", 0, 1000, 3000, 0.25), ("Mul", 0, 1000, 5000, 0.5)]
    assert query(path, f"SELECT deviceId, {span} FROM COMMUNICATION_OP") == [(0, 4000, 9000)]
    assert query(path, "SELECT id FROM STEP_TIME") == [(3,)]
    assert query(path, "SELECT * FROM SESSION_TIME_INFO") == [(START_NS + 1000, START_NS + 9000)]
    again = ma.export(path, tmp_path / "again")
    assert sorted(rows(again, "ops", "op_name", "duration_ns")) == [("Add", 2000), ("Mul", 4000)]


def test_each_replay_keeps_its_own_counters_and_collective(tmp_path, out):
    ids = {"stream_id": 1, "task_id": 7, "batch_id": 0}
    copy = {"stream_id": 1, "task_id": 8, "batch_id": 0}
    inventory = inventory_of(
        out,
        tasks=[at(start, start + 5, **ids, task_type="KERNEL_AICORE") for start in (10, 30, 50)]
        + [at(start, start + 1, **copy, task_type="MEMCPY_ASYNC") for start in (20, 40)],
        ops=[kernel(start, start + 5, **ids) for start in (10, 30, 50)],
        pmu=[
            {**ids, "start_ns": 10, "mac_ratio": 0.1, "l2_read_bw_bytes_per_s": 2.0**31},
            {**ids, "start_ns": 50, "mac_ratio": 0.5},
        ],
        memory_copies=[{**copy, "size_bytes": 64, "direction": "host to device"}],
        comm_ops=[at(start, start + 9, op_name="hcom") for start in (200, 100)],
        comm_steps=[at(start, start + 2, op_name="hcom", stream_id=2, task_id=1) for start in (101, 201)],
    )
    [path] = converted(inventory, tmp_path)
    joined = "SELECT startNs % 1000, {} FROM TASK JOIN {} USING (globalTaskId) ORDER BY 1, 2".format
    assert query(path, joined("text(name), value", "TASK_PMU_INFO")) == [
        (10, "l2_read_bw", 2),
        (10, "mac_ratio", 0.1),
        (50, "mac_ratio", 0.5),
    ]
    assert query(path, joined("size", "MEMCPY_INFO")) == [(20, 64), (40, 64)]
    op_start = "(SELECT o.startNs % 1000 FROM COMMUNICATION_OP o WHERE o.opId = s.opId)"
    assert query(path, joined(op_start, "COMMUNICATION_TASK_INFO s")) == [(101, 100), (201, 200)]


def test_overlap_is_right_where_the_last_kernel_spans_two_collectives(tmp_path, out):
    inventory = inventory_of(
        out,
        ops=[kernel(5, 25)],
        comm_ops=[at(0, 10), at(20, 30)],
        tasks=[at(40, 45, task_type="EVENT_WAIT"), at(90, 91, task_type="PROFILING_DISABLE")],
    )
    [path] = converted(inventory, tmp_path)
    spans = query(path, "SELECT type, startNs % 1000, endNs % 1000 FROM OVERLAP_ANALYSIS ORDER BY id")
    assert spans == [(0, 5, 25), (1, 0, 10), (1, 20, 30), (2, 0, 5), (2, 25, 30), (3, 30, 45)]


def test_odd_names_and_unknown_codes_survive(tmp_path, out):
    names = ["'); DROP TABLE TASK; --", 'a "b"\n,c', "算子😀", "007", "x" * 100_000]
    inventory = inventory_of(
        out,
        ops=[kernel(start, start + 1, name) for start, name in enumerate(names)],
        comm_steps=[at(20, 21, data_type="FP4", notify_id=str(2**64 - 2))],
    )
    folder = tmp_path / "a b?c#d%20"
    folder.mkdir()
    [path] = converted(inventory, folder)
    assert [own for own in path.parent.iterdir() if own.is_file()] == [path]
    again = ma.export(path, tmp_path / "again")
    assert rows(again, "ops", "op_name") == [(name,) for name in names]
    assert rows(again, "comm_steps", "data_type", "notify_id") == [("FP4", str(2**64 - 2))]


def test_calls_without_an_id_of_their_own_are_kept(tmp_path, out):
    calls = [at(start, 9, connection_id=number) for start, number in enumerate([None, 1, 1])]
    [path] = converted(inventory_of(out, api_calls=calls), tmp_path, warnings=["2 host calls"])
    stored = query(path, "SELECT startNs % 1000, connectionId = 1 FROM CANN_API ORDER BY 1")
    assert stored == [(0, False), (1, True), (2, False)]


def test_ranks_are_real_and_share_their_host(tmp_path, out):
    paths = converted(inventory_of(out, {}, {}, {"profile": {"host": "other"}}), tmp_path)
    assert [query(path, "SELECT * FROM RANK_DEVICE_MAP") for path in paths] == [[(0, 0)], [(1, 0)], [(2, 0)]]
    first, second, other = (query(path, "SELECT hostUid FROM HOST_INFO") for path in paths)
    assert first == second != other
    assert not query(paths[0], "SELECT * FROM sqlite_master WHERE name LIKE '%TASK%'")


def test_progress_rises_to_one(tmp_path, out):
    seen = []
    ma.convert(ma.export(capture_path("synthetic-310p"), out), "db", tmp_path / "a.db", progress=seen.append)
    assert seen == sorted(seen)
    assert 0 < seen[0] < 0.5 < seen[-2] < seen[-1] == 1


def test_a_full_disk_is_an_output_error(tmp_path, out, monkeypatch):
    monkeypatch.setattr("msprof_analysis._convert.unified_db.database._PRAGMAS", ["max_page_count = 20"])
    inventory = inventory_of(out, ops=[kernel(start, start + 1) for start in range(5000)])
    with pytest.raises(OutputError, match="disk is full"):
        converted(inventory, tmp_path)


def test_a_step_brings_only_its_own_copies_launches_and_overlap(tmp_path, out):
    ids = {"stream_id": 1, "task_id": 8}  # The same for both copies, as after the task ids have wrapped.
    inventory = inventory_of(
        out,
        steps=[at(100 * n, 100 * n + 100, step_id=n, origin="host", device_id=None) for n in (0, 1)],
        api_calls=[at(100 * n + 2, 100 * n + 3, connection_id=n) for n in (0, 1)],
        framework_ops=[at(100 * n + 1, 100 * n + 4, op_id=n, name=f"op{n}", kind="op") for n in (0, 1)],
        framework_launches=[{"op_id": n, "connection_id": n, "start_ns": 0} for n in (0, 1)],
        ops=[kernel(110, 120, "A", connection_id=0), kernel(150, 160, "B", connection_id=1)],
        tasks=[at(130 + n, 131 + n, **ids, task_type="MEMCPY_ASYNC", connection_id=n) for n in (0, 1)],
        memory_copies=[{**ids, "size_bytes": size} for size in (64, 128)],
    )
    [path] = converted(inventory, tmp_path, steps=[1])
    assert query(path, "SELECT text(name) FROM COMPUTE_TASK_INFO") == [("B",)]
    assert query(
        path, "SELECT startNs % 1000, size FROM MEMCPY_INFO LEFT JOIN TASK USING (globalTaskId)"
    ) == [(131, 128)]
    assert query(path, "SELECT * FROM CONNECTION_IDS") == [(1, 1)]
    assert query(path, "SELECT id FROM STEP_TIME") == [(1,)]
    spans = query(path, "SELECT type, startNs % 1000, endNs % 1000 FROM OVERLAP_ANALYSIS ORDER BY id")
    assert spans == [(0, 150, 160), (3, 120, 150)]

"""The unified db as a source, on small dbs whose answers are worked out by hand."""

import pytest

import msprof_analysis as ma
from fixtures.spec import NO_ID
from fixtures.unified_db import Literal, write_unified_db
from msprof_analysis._processors import context
from msprof_analysis.errors import InputError
from msprof_analysis.processors import FrameworkOpProcessor

from ..support import START_NS, bare_capture, counts, export, rows, sql, store, task

T = START_NS + 1  # Odd, so that a pass through a double shows.
PID = 77
LEVELS = [{"id": 10000, "name": "node"}, {"id": 5500, "name": "hccl"}, {"id": 20000, "name": "acl"}]


def run(number, start=0, **changes):
    """A row of TASK that lasts 10 ns."""
    ids = {"deviceId": 0, "streamId": 2, "taskId": number, "contextId": NO_ID, "modelId": NO_ID}
    links = {"globalTaskId": number, "connectionId": number, "globalPid": PID}
    return (
        ids | links | {"startNs": T + start, "endNs": T + start + 10, "taskType": "KERNEL_AICORE"} | changes
    )


def described(number, **changes):
    return {"globalTaskId": number, "name": f"op{number}", "taskType": "AI_CORE"} | changes


def counters(number, name, *values):
    return [{"globalTaskId": number, "name": name, "value": value} for value in values]


def call(connection, start, thread=5, **changes):
    span = {"startNs": T + start, "endNs": T + start + 500, "globalTid": PID << 32 | thread}
    return span | {"connectionId": connection, "type": 10000, "name": "launch"} | changes


def torch_op(name, link=None, kind=50001, **changes):
    span = {"startNs": Literal(T), "endNs": Literal(T + 7), "globalTid": PID << 32 | 4}
    return span | {"name": name, "type": kind, "connectionId": link} | changes


def links(*pairs):
    return [{"id": own, "connectionId": other} for own, other in pairs]


@pytest.fixture
def imported(tmp_path, out):
    return lambda **tables: export(write_unified_db(tmp_path / "in/msprof_1.db", **tables), out)


@pytest.fixture(params=[2, 1000], ids=["small batches", "one batch"])
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr(context, "BATCH_ROWS", request.param)


def test_the_profile_is_described_from_the_db(imported):
    inventory = imported(
        TASK=[run(1), run(2, deviceId=3)],
        HOST_INFO=[{"hostUid": "987654321", "hostName": "node-1"}],
        NPU_INFO=[{"id": 0, "name": "Ascend910B"}, {"id": 3, "name": "Ascend910B"}],
        RANK_DEVICE_MAP=[{"rankId": -1, "deviceId": 0}, {"rankId": 6, "deviceId": 3}],
        META_DATA=[{"name": "SCHEMA_VERSION", "value": "1.2.0"}],
        SESSION_TIME_INFO=[{"startTimeNs": T, "endTimeNs": T + 99}],
    )
    [profile] = inventory.manifest["profiles"]
    facts = [profile[name] for name in ("source", "host", "pid", "chip", "versions", "start_ns", "end_ns")]
    assert facts == ["db", "node-1", PID, "Ascend 910B", {"db_schema": "1.2.0"}, T, T + 99]
    assert rows(inventory, "tasks", "device_id", "rank", "start_ns") == [(0, None, T), (3, 6, T)]
    assert "987654321" not in str([inventory.manifest, rows(inventory)])


def test_the_stand_in_for_a_missing_end_is_no_end(imported):
    session = [{"startTimeNs": T, "endTimeNs": T + 1800 * 10**9}]
    assert imported(TASK=[run(1)], SESSION_TIME_INFO=session).manifest["profiles"][0]["end_ns"] is None


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"blockDim": 8, "mixBlockDim": 16}, (8, 16, None)),
        ({"blockNum": 8, "mixBlockNum": 16, "blockDim": "4,1,1"}, (8, 16, "4,1,1")),
        ({}, (None, None, None)),
    ],
)
def test_both_meanings_of_block_dim(imported, stored, expected):
    inventory = imported(TASK=[run(1)], COMPUTE_TASK_INFO=[described(1, **stored)])
    assert rows(inventory, "ops", "block_num", "mix_block_num", "block_dim") == [expected]


def test_old_words_are_translated(imported):
    tensors = {"inputShapes": '"8,4;4"', "inputFormats": "FORMAT_ND;FORMAT_ND", "attrInfo": ""}
    inventory = imported(
        TASK=[run(1), run(2), run(3)],
        COMPUTE_TASK_INFO=[
            described(1, name="allReduceAivKernel", taskType="HCCL", **tensors),
            described(2, taskType="HCCL"),
        ],
        COMMUNICATION_SCHEDULE_TASK_INFO=[described(3, taskType="AI_CPU")],
        CANN_API=[call(1, 0, type=5500)],
        ENUM_API_TYPE=LEVELS,
    )
    assert rows(inventory, "ops", "task_type", "is_communication", "input_shapes", "input_formats") == [
        ("COMMUNICATION", True, "8,4;4", "ND;ND"),
        ("AI_CPU", True, None, None),
    ]
    assert rows(inventory, "auxiliary_ops", "op_name") == [("op2",)]
    assert rows(inventory, "api_calls", "level", "thread_id") == [("communication", 5)]


@pytest.mark.usefixtures("any_batch_size")
def test_one_op_for_each_mix_launch(imported):
    inventory = imported(
        TASK=[
            *(run(1), run(2, taskId=1, contextId=0)),  # The sub-task is described.
            *(run(3), run(4, taskId=3, contextId=0)),  # The parent is.
            run(5, start=900, taskId=1),  # The task id has wrapped around.
            run(6, taskType="AI_CORE"),  # An FFTS+ envelope.
            run(7, taskType="AI_CORE", connectionId=-1),  # A kernel without a host record.
        ],
        COMPUTE_TASK_INFO=[described(2), described(3), described(8)],
    )
    assert rows(inventory, "ops", "task_id", "op_name") == [(1, "op2"), (3, "op3"), (1, None), (7, None)]
    assert counts(inventory, "dropped", "ops") == {"parent_or_sub_task": 3, "unused_description": 1}
    assert counts(inventory, "flagged", "ops") == {"no_description": 2}


@pytest.mark.usefixtures("any_batch_size")
def test_a_parent_repeats_the_sub_tasks_of_its_own_device(imported):
    stored = [run(1), run(1, deviceId=1), run(1, 2, deviceId=1, contextId=0), run(1, 50, deviceId=1)]
    assert rows(imported(TASK=stored), "tasks", "is_repeat") == [(False,), (True,), (False,), (False,)]


def test_replays_get_their_own_counters(imported):
    inventory = imported(
        TASK=[run(1, 0), run(2, 20), run(1, 40), run(2, 60), run(3, 80), run(3, 100)],
        COMPUTE_TASK_INFO=[described(1), described(2), described(3)],
        TASK_PMU_INFO=[
            *counters(1, "aic_total_cycles", 11, 12),
            *counters(2, "aic_total_cycles", 20, 21, 22),  # The first is from before the collection.
            *counters(3, "aic_total_cycles", 31),  # Of either run.
            *counters(9, "aic_total_cycles", 90),
            *counters(1, "aic_mac_time", 1.5, None),
            *counters(3, "aic_l1_read_bw", 2, 3),
        ],
    )
    assert rows(inventory, "ops", "op_name") == [(f"op{number}",) for number in (1, 2, 1, 2, 3, 3)]
    metrics = ("aic_total_cycles", "aic_mac_time_ns", "aic_l1_read_bw_bytes_per_s")
    assert rows(inventory, "pmu", "start_ns", *metrics) == [
        (T, 11, 1.5, None),
        (T + 20, 21, None, None),
        (T + 40, 12, None, None),
        (T + 60, 22, None, None),
        (T + 80, None, None, 2 * 2**30),
        (T + 100, None, None, 3 * 2**30),
    ]
    assert counts(inventory, "dropped", "pmu") == {
        "no_matching_op": 2,
        "no_value": 1,
        "ambiguous_counters": 1,
    }


@pytest.mark.usefixtures("any_batch_size")
def test_collectives_of_schema_1_0_get_the_device_of_their_steps(imported):
    def collective(number, start):
        return {"opId": number, "opName": f"c{number}", "startNs": T + start, "endNs": T + start + 10}

    def step(op, task_number):
        return {"opId": op, "name": f"c{op}", "globalTaskId": task_number, "notifyId": 2**63 - 1}

    inventory = imported(
        NPU_INFO=[{"id": 0, "name": "UNKNOWN"}, {"id": 3, "name": "UNKNOWN"}],
        TASK=[run(1, 0, deviceId=3), run(1, 50, deviceId=3), run(2, 70)],
        COMMUNICATION_OP=[collective(1, 50), collective(2, 0), collective(3, 70), collective(4, 90)],
        COMMUNICATION_TASK_INFO=[step(1, 1), step(2, 1), step(3, 2), step(4, 9)],
    )
    assert rows(inventory, "comm_ops", "device_id", "rank_size") == [(d, None) for d in (3, 3, 0, None)]
    assert rows(inventory, "comm_steps", "op_name", "start_ns", "notify_id") == [
        ("c1", T + 50, None),
        ("c2", T, None),
        ("c3", T + 70, None),
    ]
    assert counts(inventory, "dropped", "comm_steps") == {"no_device_record": 1}


def test_a_cores_first_sample_has_no_usage(imported):
    sample = {
        "deviceId": 0,
        "timestampNs": T,
        "coreId": 0,
        "coreType": "AIC",
        "totalCycle": 500,
        "freq": 1000,
    }
    # 500 cycles at 1000 MHz, in 1 ns and in 1000 ns.
    inventory = imported(
        TASK=[run(1)], SAMPLE_PMU_TIMELINE=[sample | {"usage": 50_000.0}, sample | {"usage": 50.0}]
    )
    assert rows(inventory, "core_samples", "usage_percent") == [(None,), (50,)]


def test_device_marks_are_no_tasks(imported):
    inventory = imported(TASK=[run(1), run(2, taskType="MsTx", connectionId=4_000_000_008)])
    assert rows(inventory, "tasks", "task_id") == [(1,)]
    assert rows(inventory, "device_markers", "task_id", "mark_id") == [(2, 7)]


def test_absent_tables_were_not_collected(imported):
    inventory = imported(CANN_API=[call(1, 0)], ENUM_API_TYPE=LEVELS)
    assert inventory.complete
    assert list(inventory.tables) == ["api_calls"]
    assert {"tasks", "ops", "pmu", "steps"} <= set(inventory.manifest["not_collected"])
    assert "no table TASK" in inventory.manifest["warnings"][0]


def test_a_missing_column_is_null_unless_it_is_a_time(imported):
    bare = {name: value for name, value in run(1).items() if name not in ("contextId", "modelId")}
    inventory = imported(TASK=[bare], HBM=[{"timestampNs": T, "bandwidth": 5}], DDR=[{"read": 1}])
    assert rows(inventory, "ops", "task_id", "context_id", "op_name") == [(1, None, None)]
    assert rows(inventory, "hbm", "timestamp_ns", "hbm_id", "bandwidth_bytes_per_s") == [(T, None, 5)]
    [failure] = inventory.manifest["failures"]
    assert "msprof_1.db: table DDR has no column timestampNs" in failure["message"]


def test_an_unknown_string_id_is_null_and_counted(imported):
    inventory = imported(TASK=[run(1), run(2)], COMPUTE_TASK_INFO=[described(1), described(2, name=101)])
    assert rows(inventory, "ops", "op_name") == [("op1",), (None,)]
    assert counts(inventory, "flagged", "ops") == {"unknown_string": 1}
    assert any("STRING_IDS" in warning for warning in inventory.manifest["warnings"])


@pytest.mark.parametrize("odd", ["soon", "0x10", "9" * 20, None])
def test_times_stay_exact_beside_odd_cells(imported, odd):
    inventory = imported(
        TASK=[run(1), run(2, startNs=1.5e18), run(3, startNs=odd and Literal(odd))],
        PYTORCH_API=[torch_op("a", startNs=odd and Literal(odd)), torch_op("b")],
    )
    assert rows(inventory, "tasks", "start_ns") == [(T,), (15 * 10**17,)]
    assert rows(inventory, "framework_ops", "op_id", "start_ns", "duration_ns") == [(1, T, 7)]
    assert (
        counts(inventory, "dropped", "framework_ops") == counts(inventory, "dropped") == {"invalid_time": 1}
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut short"),
        (lambda path: path.write_text("no database"), "not a SQLite database"),
        (lambda path: sql(path, "DROP TABLE STRING_IDS"), "unfinished"),
        (
            lambda path: sql(path, "DROP TABLE STRING_IDS; ALTER TABLE TASK RENAME TO AscendTask"),
            "not a unified",
        ),
    ],
)
def test_an_unusable_db_is_refused_with_the_cause(tmp_path, out, damage, message):
    path = write_unified_db(tmp_path / "some.db", TASK=[run(1)])
    damage(path)
    with pytest.raises(InputError, match=f"some.db: .*{message}"):
        export(path, out)


@pytest.mark.usefixtures("any_batch_size")
def test_operators_link_to_launch_calls_only(imported):
    inventory = imported(
        CANN_API=[call(7, 100), call(8, 2000), call(9, 4000, type=20000)],
        PYTORCH_API=[torch_op("Enqueue", 0, 50002), torch_op("aten::mm", 1), torch_op("aclnnMm", 2)],
        CONNECTION_IDS=links((0, 7), (1, 9), (2, 7), (2, 8)),
    )
    assert rows(inventory, "framework_ops", "op_id", "kind", "thread_id", "queue_id") == [
        (0, "queue", 4, 7),
        (1, "op", 4, None),
        (2, "op", 4, None),
    ]
    assert rows(inventory, "framework_launches", "op_id", "connection_id", "thread_id", "start_ns") == [
        (2, 7, 5, T + 100),
        (2, 8, 5, T + 2000),
    ]
    assert counts(inventory, "dropped", "framework_launches") == {"not_a_launch": 2}


def on_thread(thread, name, start, end, link=None, kind=50001):
    span = {"startNs": Literal(T + start), "endNs": Literal(T + end), "globalTid": PID << 32 | thread}
    return torch_op(name, link, kind, sequenceNumber=-1 if kind == 50001 else None, **span)


@pytest.mark.parametrize("has_types", [True, False])
@pytest.mark.usefixtures("any_batch_size")
def test_a_launch_goes_to_the_operator_that_queued_it(imported, has_types):
    stored = [
        on_thread(1, "aten::mm", 0, 100),
        on_thread(1, "aclnnMm", 10, 90, link=0),
        on_thread(2, "aclnnAdd", 15, 80, link=1),  # It begins later, on another thread.
        on_thread(1, "Enqueue", 20, 30, link=2, kind=50002),
        on_thread(2, "Enqueue@aclnnAdd", 40, 50, link=3, kind=50002),
        on_thread(5, "Dequeue@aclnnAdd", 1000, 2000, link=4, kind=50002),
        on_thread(5, "Dequeue@aclnnMm", 2000, 3000, link=5, kind=50002),
        on_thread(5, "Dequeue@early", 3000, 4000, link=6, kind=50002),
        on_thread(1, "aclnnDirect", 5000, 6000),
        on_thread(1, "model.py(7): forward", 5050, 5900, kind=50003),
        on_thread(1, "aten::add", 7000, 7010, link=7),
        on_thread(2, "AddBackward0", 7020, 7030, link=8),
    ]
    inventory = imported(
        PYTORCH_API=[{k: v for k, v in row.items() if has_types or k != "type"} for row in stored],
        CANN_API=[
            call(1, 1100),
            call(2, 2100),
            call(3, 3100),
            call(4, 5100, 1),
            call(5, 8000),
            call(6, 1200, name="Tiling"),
        ],
        CONNECTION_IDS=links(
            (0, 1), (1, 2), (1, 3), (2, 70), (3, 71), (4, 71), (5, 70), (6, 69), (7, 5), (8, 5)
        ),
    )
    assert rows(inventory, "framework_launches", "op_id", "connection_id") == [(1, 2), (2, 1), (8, 4)]
    assert counts(inventory, "dropped", "framework_launches") == {"wrong_link": 5, "not_a_launch": 5}
    assert [kind for (kind,) in rows(inventory, "framework_ops", "kind")][7:10] == ["queue", "op", "trace"]


def test_memory_tables_in_snake_case(imported):
    place = {"stream_ptr": 9, "device_id": 2}
    totals = {"total_allocated": 1, "total_reserved": 3, "total_active": 2}
    block = {"name": "aten::empty", "size": 512, "allocation_time": T, "release_time": T + 4}
    block |= {"active_release_time": T + 2} | {f"allocation_{name}": size for name, size in totals.items()}
    block |= {f"release_{name}": 10 * size for name, size in totals.items()}
    inventory = imported(
        TASK=[run(1)],
        MEMORY_RECORD=[{"component": "PTA", "time_stamp": Literal(T)} | totals | place],
        OP_MEMORY=[block | place],
    )
    pool = ("allocated_bytes", "reserved_bytes", "active_bytes")
    assert rows(
        inventory, "framework_memory", "component", "timestamp_ns", "device_id", "stream_address", *pool
    ) == [("PTA", T, 2, "9", 1, 3, 2)]
    columns = [
        "size_bytes",
        "allocation_ns",
        "release_ns",
        "active_release_ns",
        "device_id",
        "stream_address",
    ]
    columns += [f"{event}_total_{name}" for event in ("allocation", "release") for name in pool]
    assert rows(inventory, "framework_allocations", *columns) == [
        (512, T, T + 4, T + 2, 2, "9", 1, 3, 2, 10, 30, 20)
    ]


def test_garbage_collections_are_imported_and_written_back(imported, tmp_path):
    pause = {"startNs": T + 3, "endNs": T + 2_000_003, "globalTid": PID << 32 | PID}
    inventory = imported(TASK=[run(1)], NPU_INFO=[{"id": 0, "name": "Ascend910B"}], GC_RECORD=[pause])
    path = ma.convert(inventory, "db", tmp_path / "again.db")
    for own in (inventory, export(path, tmp_path / "again")):
        found = rows(own, "garbage_collections", "thread_id", "start_ns", "duration_ns")
        assert found == [(PID, T + 3, 2_000_000)]


@pytest.mark.parametrize("columns", [("inputShapes", "inputDtypes"), ("inputDtypes", "inputShapes")])
def test_shapes_and_types_are_told_apart_by_content(tmp_path, columns):
    stored = [("8,4;\r\n", "float;\r\nScalar"), ("", "int64")]
    operators = [torch_op("aten::add", **dict(zip(columns, inputs, strict=True))) for inputs in stored]
    path = write_unified_db(tmp_path / "renamed.db", TASK=[run(1)], PYTORCH_API=operators)
    found = FrameworkOpProcessor(path).run()[["input_shapes", "input_data_types"]].fillna("none")
    assert found.to_numpy().tolist() == [["8,4;", "float;Scalar"], ["none", "int64"]]


def framework_db(wrapper, calls):
    return write_unified_db(
        wrapper / "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db",
        TASK=[run(1)],
        STEP_TIME=[{"id": 3, "startNs": T, "endNs": T + 50}],
        CANN_API=calls,
        PYTORCH_API=[torch_op("aclnnMm", 0)],
        CONNECTION_IDS=links(*((0, stored["connectionId"]) for stored in calls)),
    )


@pytest.mark.parametrize("shift", [0, 3, 2021, -2021])
def test_launches_take_the_connection_ids_of_the_sqlite(tmp_path, out, shift):
    # The launches are closer than the clocks, so that the nearest would be the wrong one.
    launches = {40: (5, 10_000), 41: (5, 12_000), 42: (6, 12_000), 43: (5, 14_000)}
    capture = bare_capture(tmp_path / "worker_ascend_pt/PROF_1", [task(connection_id=41)])
    kind = {"struct_type": "launch", "id": "0", "level": "node", "item_id": "op"}
    stored = [
        kind
        | {"connection_id": number, "thread_id": thread, "start": 1000 + ns // 10, "end": 1050 + ns // 10}
        for number, (thread, ns) in launches.items()
    ]
    store(capture / "host", "api_event.db", "ApiData", *stored)
    calls = [call(83 - number, ns - 1 + shift, thread) for number, (thread, ns) in launches.items()]
    framework_db(capture.parent, [*calls, call(44, 16_000 + shift)])
    inventory = export(capture.parent, out)
    assert inventory.manifest["profiles"][0]["source"] == "sqlite"
    assert rows(inventory, "steps", "step_id", "device_id", "end_ns", "origin") == [(3, None, T + 50, "host")]
    assert rows(inventory, "framework_launches", "connection_id") == [(40,), (41,), (42,), (43,), (None,)]
    assert counts(inventory, "flagged", "framework_launches") == {"no_matching_call": 1}


def test_launches_take_the_connection_ids_of_another_db(tmp_path, out):
    capture = bare_capture(tmp_path / "worker_ascend_pt/PROF_1")
    write_unified_db(capture / "msprof_1.db", TASK=[run(9)], CANN_API=[call(9, 100)], ENUM_API_TYPE=LEVELS)
    framework_db(capture.parent, [call(1, 100)])
    assert rows(export(capture.parent, out), "framework_launches", "connection_id") == [(9,)]


def test_launches_have_no_connection_ids_beside_a_csv(tmp_path, out):
    path = framework_db(tmp_path / "worker_ascend_pt", [call(1, 100)])
    path.with_name("kernel_details.csv").write_text(
        "Name,Type,Accelerator Core,Start Time(us),Duration(us)\nmm,MatMul,AI_CORE,1700000000000001.5,2.0\n"
    )
    inventory = ma.export(path.parent.parent, out, source="csv")
    assert rows(inventory, "framework_launches", "connection_id", "start_ns") == [(None, T + 100)]

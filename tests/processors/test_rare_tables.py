"""Rules that no reference capture exercises, on rows made and worked out by hand."""

import shutil

import pytest

from fixtures.databases import HCCL_OP, HCCL_TASK, HOST_TASK, append_rows

from ..support import START_NS, UPTIME_NS, bare_capture, counts, edit_json, export, rows, store


@pytest.fixture
def capture(tmp_path):
    return bare_capture(tmp_path / "capture", [])


@pytest.fixture
def stored(capture, out):
    """Write one parser table, and export."""

    def store_and_export(folder, database, name, *records):
        store(capture / folder, database, name, *records)
        inventory = export(capture, out)
        assert inventory.complete, inventory
        return inventory

    return store_and_export


def call(**changes):
    names = {"struct_type": "launch", "id": "0", "level": "node", "item_id": "op"}
    return names | {"thread_id": 1, "start": 1001, "end": 1002, "connection_id": 0} | changes


@pytest.mark.parametrize(
    ("table", "source", "row", "old"),
    [
        ("npu_memory", ("npu_mem.db", "NpuMem"), {"event": "0", "ddr": 0, "hbm": 1, "memory": 1}, 2.048),
        ("hbm", ("hbm.db", "HBMbwData"), {"bandwidth": 1, "hbmid": 0, "event_type": "read"}, 2548.5),
        ("llc", ("llc.db", "LLCMetrics"), {"l3tid": 0, "hitrate": 1, "throughput": 1}, 2548.5),
    ],
)
def test_both_time_bases(stored, table, source, row, old):
    inventory = stored(
        "device_0", *source, row | {"timestamp": old}, row | {"timestamp": float(START_NS + 2048)}
    )
    assert rows(inventory, table, "timestamp_ns") == [(START_NS + 2048,)] * 2


def test_early_calls_stay_only_inside_a_model_load(stored):
    inventory = stored(
        "host",
        "api_event.db",
        "ApiData",
        call(connection_id=1, start=100, end=200),
        call(connection_id=2, start=100, end=200, struct_type="ModelLoad", level="model"),
        call(connection_id=3, start=150, end=201),
        call(connection_id=4, start=150, end=160, thread_id=2),
        call(connection_id=5, start=999, end=1000, level="hccl"),
        call(connection_id=6, start=0),
    )
    assert rows(inventory, "api_calls", "connection_id", "name", "level") == [
        (1, "launch", "node"),
        (2, "ModelLoad", "model"),
        (5, "op", "communication"),
    ]
    assert counts(inventory, "dropped", "api_calls") == {"before_collection_start": 2, "no_start": 1}


@pytest.mark.parametrize(
    ("frequency", "start"), [("", UPTIME_NS + 7), (1000, UPTIME_NS + 7), ("1000.0", 10**12 + 7)]
)
def test_a_host_clock_of_1000_mhz_may_be_a_counter_or_not(capture, stored, frequency, start):
    edit_json(capture / "host/info.json", CPU=[{"Frequency": frequency}])
    (capture / "host/host_start.log").write_text(f"clock_monotonic_raw: {UPTIME_NS}\ncntvct: {10**12}\n")
    inventory = stored("host", "api_event.db", "ApiData", call(start=start, end=start + 1))
    assert rows(inventory, "api_calls", "start_ns") == [(START_NS + 7,)]


def test_host_tables_of_a_capture_without_a_host_folder(capture, stored):
    shutil.rmtree(capture / "host")
    assert rows(stored("device_0", "api_event.db", "ApiData", call()), "api_calls", "start_ns") == [
        (START_NS + 10,)
    ]


def test_a_collective_spans_its_master_steps(capture, out):
    def step(name, start, duration, is_master=1, connection=1):
        times = {"timestamp": UPTIME_NS + start, "duration": duration}
        return times | {
            "op_name": name,
            "group_name": "g",
            "is_master": is_master,
            "connection_id": connection,
        }

    steps = [
        step("a", 20, 50),
        step("b", 5, 1, connection=2),
        step("a", 10, 5),
        step("a", 1, 99, is_master=0),
    ]
    steps += [step("no master", 1, 1, is_master=0), step("straddles", -1, 9), step("straddles", 9, 1)]
    append_rows(capture / "device_0", HCCL_TASK, steps)
    launch = {"connection_id": 1, "group_name": "g", "data_type": "11", "count": 2**32 - 1, "relay": -1}
    append_rows(capture / "device_0", HCCL_OP, [launch, launch | {"connection_id": 3}])
    inventory = export(capture, out)
    assert rows(
        inventory, "comm_ops", "op_name", "start_ns", "duration_ns", "data_type", "element_count", "relayed"
    ) == [
        ("a", START_NS + 10, 60, "BFP16", 2**32 - 1, None),
        ("b", START_NS + 5, 1, None, None, None),
    ]
    dropped = {"before_collection_start": 1, "no_device_record": 1, "no_master_step": 1}
    assert counts(inventory, "dropped", "comm_ops") == dropped
    assert counts(inventory, "flagged", "comm_ops") == {"no_description": 1}
    assert inventory.tables["comm_steps"] == 6


def test_a_phase_that_ends_before_it_starts_does_not_wrap(stored):
    ids = {"stream_id": 1, "task_id": 1, "compute_turn": 1, "current_turn": 0}
    times = {"wait_compute_start_time": 1005, "compute_start_time": 1004, "compute_exe_end_time": 1007}
    inventory = stored("device_0", "kfc_info.db", "KfcComputeTurn", ids | times)
    assert rows(inventory, "kfc_turns", "phase", "duration_ns") == [("WaitCompute", -20), ("Compute", 60)]
    assert "negative duration" in inventory.warnings[0]


def test_an_odd_end_of_a_device_range_is_reported(capture, stored):
    edit_json(capture / "device_0/info.json.0", cannVersion="10.0.RC1")
    mark = {"index_id": 7, "model_id": 1, "stream_id": 1, "task_id": 1, "tag_id": 12}
    inventory = stored(
        "device_0", "step_trace.db", "StepTrace", *(mark | {"timestamp": t} for t in (1009, 1001, 1003))
    )
    assert rows(inventory, "device_markers", "start_ns", "duration_ns") == [(START_NS + 20, 40)]
    assert counts(inventory, "dropped", "device_markers") == {"unpaired_range": 1}


def test_repeated_ccu_executions_stay_apart(stored):
    wait = {"setckebit_instr_id": 0, "setckebit_start_time": 0, "rel_id": 0, "rel_end_time": 0}
    loop = wait | {"stream_id": 1, "task_id": 1, "lp_instr_id": 3}
    loops = [
        loop | {"lp_start_time": start, "lp_end_time": end} for start, end in ((1001, 1002), (1005, 1004))
    ]
    inventory = stored("device_0", "ccu.db", "OriginMission", *loops)
    assert rows(inventory, "ccu_missions", "start_ns", "duration_ns") == [
        (START_NS + 20, 20),
        (START_NS + 100, 0),
    ]


def test_the_first_sample_of_a_core_has_no_usage(capture, stored):
    edit_json(capture / "device_0/sample.json", ai_core_profiling_mode="sample-based")
    samples = [{"coreid": 0, "timestamp": UPTIME_NS + t, "task_cyc": "250"} for t in (1.5, 1.75, 1001)]
    inventory = stored("device_0", "aicore.db", "AICoreOriginalData", *samples)
    assert rows(inventory, "core_samples", "interval_ns", "usage_percent") == [(None, None), (1000, 25)]


def test_module_memory_with_an_overflow_and_an_unknown_module(stored):
    samples = [
        {"module_id": m, "syscnt": 1001.5, "total_size": size} for m, size in ((77, -1), (26, 2**32 - 1))
    ]
    inventory = stored("device_0", "npu_module_mem.db", "NpuModuleMem", *samples)
    assert rows(inventory, "module_memory", "module", "reserved_bytes") == [
        ("CUSTOM", None),
        ("26", 2**32 - 1),
    ]
    assert counts(inventory, "flagged", "module_memory") == {"unknown_code": 1}


def test_copies_from_the_parser_that_records_no_ids(capture, stored):
    append_rows(capture / "host", HOST_TASK, [])
    inventory = stored(
        "host", "runtime.db", "MemcpyInfo", {"thread_id": 1, "data_size": 64, "memcpy_direction": 2}
    )
    assert rows(inventory, "memory_copies", "task_id", "size_bytes", "direction") == [
        (None, 64, "device to host")
    ]


def test_large_rates_do_not_wrap(capture, stored):
    edit_json(capture / "device_0/sample.json", qosEvents="0:OTHERS")
    sample = {"timestamp": UPTIME_NS} | {f"bw{n}": 5000 for n in range(1, 11)}
    inventory = stored("device_0", "qos.db", "QosBwData", sample)
    assert rows(inventory, "qos", "series", "bandwidth_bytes_per_s") == [("0:OTHERS", 5000 * 2**20)]


def test_which_duplicate_wins(stored):
    stored("host", "ge_model_info.db", "ModelName", *({"model_id": 1, "model_name": name} for name in "ab"))
    streams = [{"physic_stream": 1, "logic_stream": stream} for stream in (5, 6)]
    inventory = stored("host", "ge_logic_stream_info.db", "GeLogicStreamInfo", *streams)
    assert rows(inventory, "models", "model_name") == [("b",)]
    assert rows(inventory, "logical_streams", "logical_stream_id") == [(5,)]


def test_tables_without_an_official_answer(stored):
    ids = {"task_type": 0, "stream_id": 1, "task_id": 2, "hit_rate": 0.75}
    stored("device_0", "voltage.db", "BusVoltage", {"syscnt": 999, "voltage": 850})
    stored("device_0", "l2cache.db", "L2CacheSummary", ids | {"victim_rate": 0.125})
    inventory = stored("device_0", "soc_pmu.db", "SocPmuSummary", ids | {"miss_rate": 0.25})
    assert rows(inventory, "voltage", "timestamp_ns", "rail", "voltage_mv") == [(START_NS - 20, "bus", 850)]
    assert rows(inventory, "l2_cache", "task_id", "hit_ratio", "victim_ratio") == [(2, 0.75, 0.125)]
    assert rows(inventory, "soc_pmu", "task_id", "hit_ratio", "miss_ratio") == [(2, 0.75, 0.25)]


def test_no_connection_links_no_launch(capture, out):
    step = {"op_name": "a", "group_name": "own", "is_master": 1, "timestamp": UPTIME_NS, "duration": 1}
    append_rows(capture / "device_0", HCCL_TASK, [step | {"connection_id": -1}, step | {"op_name": None}])
    append_rows(capture / "device_0", HCCL_OP, [{"connection_id": -1, "group_name": "other", "op_type": "x"}])
    inventory = export(capture, out)
    assert rows(inventory, "comm_ops", "group_name", "op_type") == [("own", None)]
    assert counts(inventory, "dropped", "comm_ops")["no_key"] == 1


def test_kfc_steps_of_unknown_source_count_as_mc2(capture, out):
    kfc_task = HCCL_TASK._replace(name="KfcTask", columns=HCCL_TASK.columns | {"source": "INTEGER"})
    step = {"op_name": "a", "group_name": "g", "is_master": 1, "timestamp": UPTIME_NS, "duration": 1}
    append_rows(capture / "device_0", kfc_task, [step | {"source": source} for source in (None, 65535, 0)])
    inventory = export(capture, out)
    assert rows(inventory, "comm_steps", "origin", "group_name") == [("mc2", "g Aicpu")] * 2
    assert counts(inventory, "dropped", "comm_steps") == {"no_matching_op": 1}


def test_the_older_layout_of_kfc_turns(stored):
    starts = ["wait_notify", "kfc_alg_exe", "send_task", "wait_active", "active", "wait_exe_end"]
    times = {f"{name}_start_time": 1000 + n * n for n, name in enumerate(starts)} | {
        "rtsq_exe_end_time": 1036
    }
    ids = {"stream_id": 1, "task_id": 1, "comm_turn": 1, "current_turn": 0}
    inventory = stored("device_0", "kfc_info.db", "KfcCommTurn", ids | times)
    assert rows(inventory, "kfc_turns", "duration_ns") == [(20,), (60,), (100,), (140,), (180,), (220,)]


def test_block_detail_without_counters_is_no_failure(stored):
    ids = {"stream_id": 1, "task_id": 1, "subtask_id": 0, "batch_id": None, "core_type": 1, "core_id": 3}
    inventory = stored(
        "device_0", "metric_summary.db", "V6BlockPmu", ids | {"start_time": UPTIME_NS, "duration": 1.5}
    )
    assert rows(inventory, "kernel_blocks", "core_type", "duration_ns") == [("AIV", 1500)]
    assert "pmu" in inventory.manifest["not_collected"]

"""Kernels and their counters, on rows made and worked out by hand."""

import pandas as pd
import pytest

from fixtures.spec import NO_ID

from ..support import START_NS, UPTIME_NS, bare_capture, counts, edit_json, export, rows, store, task

IDS = {"model_id": NO_ID, "device_id": 0, "stream_id": 1, "task_id": 1, "batch_id": 0}
TENSORS = {"shapes": '"2,3;"', "data_types": "FLOAT;INT32", "formats": "ND;NCHW"}


def description(**changes):
    tensors = {f"{side}_{fact}": value for side in ("input", "output") for fact, value in TENSORS.items()}
    names = {"op_name": "op", "op_type": "Add", "task_type": "AI_CORE", "op_state": "1", "op_flag": "NO"}
    return IDS | tensors | names | {"context_id": NO_ID, "block_num": 8, "mix_block_num": 0} | changes


def submitted(**changes):
    ids = {"request_id": -1, "connection_id": 1, "context_ids": str(NO_ID)}
    return IDS | ids | {"timestamp": 1000, "task_type": "KERNEL_AICORE", "kernel_name": "binary"} | changes


def counters(**changes):
    return {"stream_id": 1, "task_id": 1, "subtask_id": NO_ID, "batch_id": 0} | changes


def made(path, tasks, descriptions=(), metrics=(), host_tasks=()):
    capture = bare_capture(path, tasks)
    for folder, database, name, records in (
        ("host", "ge_info.db", "TaskInfo", descriptions),
        ("host", "runtime.db", "HostTask", host_tasks),
        ("device_0", "metric_summary.db", "MetricSummary", metrics),
    ):
        if records:
            store(capture / folder, database, name, *records)
    return capture


@pytest.fixture
def exported(tmp_path, out):
    return lambda *tables, **more: export(made(tmp_path / "capture", *tables, **more), out)


@pytest.mark.parametrize("part", ["device_id", "stream_id", "task_id", "context_id", "batch_id"])
def test_the_join_uses_the_whole_key(exported, part):
    other = description(op_name="other", **{part: 65536 + IDS.get(part, 0)})
    assert rows(exported([task()], [description(), other]), "ops", "op_name") == [("op",)]


def test_replays_and_repeated_descriptions_do_not_multiply(exported):
    inventory = exported(
        [task()] * 3, [description(op_name="stale"), description()], host_tasks=[submitted()] * 2
    )
    assert rows(inventory, "ops", "op_name", "kernel_name") == [("op", "binary")] * 3
    assert counts(inventory, "dropped", "ops") == {"unused_description": 1}


@pytest.mark.parametrize("host_type", ["FFTS_PLUS", "KERNEL_MIX_AIC", "UNKNOWN"])
@pytest.mark.parametrize(("described", "kept"), [([], 0), ([0], 0), ([NO_ID], None), ([NO_ID, 0], 0)])
def test_a_mix_launch_counts_once(exported, host_type, described, kept):
    tasks = [
        task(host_task_type=host_type),
        task(host_task_type=host_type, context_id=0, device_task_type="MIX_AIC"),
    ]
    inventory = exported(tasks, [description(context_id=context) for context in described])
    assert rows(inventory, "ops", "context_id") == [(kept,)]
    assert counts(inventory, "dropped", "ops") == {"parent_or_sub_task": 1}


def test_a_parent_stands_in_for_a_sub_task_that_was_lost(exported):
    inventory = exported(
        [task(), task(context_id=0, device_task_type="UNKNOWN")], [description(context_id=0)]
    )
    assert rows(inventory, "ops", "context_id", "op_name") == [(None, None)]


def test_a_kernel_without_a_description_stays(exported):
    copy = task(task_id=3, host_task_type="MEMCPY_ASYNC", device_task_type="SDMA_SQE")
    inventory = exported([task(), task(task_id=2), copy], [description(task_id=2)], host_tasks=[submitted()])
    assert rows(inventory, "ops", "task_id", "op_name", "op_type", "block_num", "kernel_name") == [
        (1, None, None, None, "binary"),
        (2, "op", "Add", 8, None),
    ]
    assert counts(inventory, "flagged", "ops") == {"no_description": 1}
    assert inventory.warnings == []


def test_missing_descriptions_are_a_warning(exported):
    assert "ge_info.db: missing" in exported([task()]).warnings[0]


def test_level_0_takes_the_best_name(tmp_path, out):
    descriptions = [description(task_type="N/A"), description(task_id=2, op_name="N/A")]
    host_tasks = [submitted(task_id=n) for n in (1, 2, 3)]
    capture = made(tmp_path / "capture", [task(task_id=n) for n in (1, 2, 3)], descriptions, (), host_tasks)
    edit_json(capture / "host/sample.json", profLevel="l0")
    assert rows(export(capture, out), "ops", "op_name", "task_type", "resolved_task_type") == [
        ("op", None, "KERNEL_AICORE"),
        ("binary", "AI_CORE", "KERNEL_AICORE"),
        ("binary", None, "KERNEL_AICORE"),
    ]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"block_dim": 8, "mix_block_dim": 16, "input_formats": "FORMAT_ND;FORMAT_NCHW"}, (8, 16, None)),
        ({"block_num": 8, "mix_block_num": 16}, (8, 16, None)),
        (
            {"block_num": 8, "mix_block_num": 16, "grid_dim": "4,1,1", "block_dim": "256,2,1"},
            (8, 16, "256,2,1"),
        ),
    ],
    ids=["2024", "26.0", "26.1"],
)
def test_both_meanings_of_block_dim(exported, stored, expected):
    common = {name: value for name, value in description().items() if "block" not in name}
    inventory = exported([task()], [common | stored])
    assert rows(inventory, "ops", "block_num", "mix_block_num", "block_dim") == [expected]
    assert rows(inventory, "ops", "input_formats", "input_shapes") == [("ND;NCHW", "2,3;")]


def test_tasks_of_collectives_are_no_ops(exported):
    names = ["hcom_send_", "hcom_allReduce_AivKernel"]
    descriptions = [description(task_id=n, op_name=name, task_type="HCCL") for n, name in enumerate(names)]
    inventory = exported([task(task_id=0), task(task_id=1)], descriptions)
    assert rows(inventory, "ops", "op_name", "is_communication") == [(names[1], True)]
    assert rows(inventory, "auxiliary_ops", "op_name", "task_type") == [(names[0], "COMMUNICATION")]


def test_an_unknown_hash_does_not_inherit_attributes(tmp_path, out):
    biggest = str(2**64 - 1)
    descriptions = [description(hashid=biggest), description(task_id=2, hashid=str(2**64 - 2))]
    capture = made(tmp_path / "capture", [task(), task(task_id=2)], descriptions)
    store(
        capture / "host", "ge_hash.db", "GeHashInfo", *({"hash_key": biggest, "hash_value": v} for v in "ab")
    )
    inventory = export(capture, out)
    assert rows(inventory, "ops", "attributes") == [("b",), (None,)]
    assert counts(inventory, "flagged", "ops") == {"unknown_hash": 1}


def test_a_replay_before_the_start_does_not_shift_the_counters(exported):
    tasks = [task(start_time=UPTIME_NS + offset) for offset in (-100, 100, 200)]
    inventory = exported(tasks, [description()], [counters(aic_total_cycles=n) for n in (1, 2, 3)])
    assert rows(inventory, "pmu", "start_ns", "aic_total_cycles") == [
        (START_NS + 100, 2),
        (START_NS + 200, 3),
    ]
    assert counts(inventory, "dropped", "pmu") == {"before_collection_start": 1}


@pytest.mark.parametrize("stored", [2, 4])
def test_counters_without_times_are_not_guessed_at(exported, stored):
    tasks = [task(start_time=UPTIME_NS + offset) for offset in (100, 200, 300)] + [task(task_id=2)]
    metrics = [counters(task_id=number, aic_total_cycles=7) for number in [1] * stored + [2, 3]]
    inventory = exported(tasks, [description()], metrics)
    assert rows(inventory, "pmu", "task_id") == [(2,)]
    assert counts(inventory, "dropped", "pmu") == {"ambiguous_counters": stored, "no_matching_op": 1}
    assert [p["count"] for p in inventory.manifest["problems"] if p["reason"] == "ambiguous_counters"] == [
        stored
    ]


def test_counters_with_times_of_another_clock_are_matched_in_turn(exported):
    tasks = [task(start_time=UPTIME_NS + offset) for offset in (100, 200)]
    inventory = exported(tasks, [description()], [counters(end_time=n, aic_total_cycles=n) for n in (1, 2)])
    assert rows(inventory, "pmu", "start_ns", "aic_total_cycles") == [
        (START_NS + 100, 1),
        (START_NS + 200, 2),
    ]


def test_counters_without_a_batch_skip_ai_cpu_kernels(exported):
    tasks = [task(batch_id=0), task(batch_id=1, host_task_type="KERNEL_AICPU"), task(batch_id=2)]
    metrics = [{"stream_id": 1, "task_id": 1, "batch_id": -1, "total_cycles": n} for n in (10, 20)]
    assert rows(exported(tasks, (), metrics), "pmu", "batch_id", "total_cycles") == [(0, 10), (2, 20)]


def test_metrics_carry_their_units(exported):
    metrics = {
        "mac_time": 1.5,
        "mac_ratio_extra": 0.5,
        "ub_read_bw": 2,
        "read_datas": 3,
        "total_cycles": 1000,
    }
    [row] = rows(exported([task(duration=2000)], [description()], [counters(**metrics)]), "pmu")
    expected = {
        "mac_time_ns": 1500,
        "mac_ratio": 0.5,
        "ub_read_bw_bytes_per_s": 2**31,
        "read_datas_bytes": 3072,
    }
    # 1000 cycles of 2 cores x 1000 MHz x 2 us.
    assert (expected | {"total_cycles": 1000, "cube_utilization_percent": 25}).items() <= row.items()


def test_times_that_the_parser_could_not_work_out_are_null(exported):
    metrics = {"aic_total_time": 0, "aic_total_cycles": 9, "aic_mac_time": 0, "aic_mac_ratio": 0.5}
    metrics |= {"aiv_total_time": 0, "aiv_total_cycles": 0}
    inventory = exported([task()], [description(block_num=0)], [counters(**metrics)])
    columns = ("aic_total_time_ns", "aic_mac_time_ns", "aic_mac_ratio", "aiv_total_time_ns")
    assert rows(inventory, "pmu", *columns) == [(None, None, 0.5, 0)]


def test_pmu_has_the_union_of_the_metrics(tmp_path, out):
    made(tmp_path / "job/a", [task()], [description()], [counters(aic_total_cycles=2**53 + 1)])
    made(tmp_path / "job/b", [task()], [description()], [counters(vec_ratio=0.5)])
    export(tmp_path / "job", out)
    pmu = pd.read_parquet(out / "pmu").sort_values("vec_ratio")
    assert pmu["aic_total_cycles"].fillna(0).tolist() == [0, 2**53 + 1]
    assert pmu["vec_ratio"].isna().tolist() == [False, True]


def test_host_tasks_keep_every_context(exported):
    inventory = exported(
        [task()], host_tasks=[submitted(context_ids="0,1", timestamp=1003), submitted(task_id=2)]
    )
    assert rows(inventory, "host_tasks", "task_id", "context_id", "launch_ns") == [
        (1, 0, START_NS + 30),
        (1, 1, START_NS + 30),
        (2, None, START_NS),
    ]


def test_a_replay_that_lost_its_sub_task_stays(exported):
    parents = [task(start_time=UPTIME_NS + start) for start in (100, 200, 300)]
    sub_tasks = [task(start_time=UPTIME_NS + start, duration=3, context_id=0) for start in (301, 101)]
    inventory = exported(parents + sub_tasks, [description(context_id=0)])
    assert rows(inventory, "ops", "start_ns") == [(START_NS + start,) for start in (200, 301, 101)]


def test_a_sub_task_has_its_own_kernel_name_or_else_its_parents(exported):
    host_tasks = [submitted(kernel_name="parent"), submitted(context_ids="1,2", kernel_name="own")]
    inventory = exported([task(context_id=n) for n in (0, 2)], host_tasks=host_tasks)
    assert rows(inventory, "ops", "kernel_name") == [("parent",), ("own",)]


def test_the_model_is_the_descriptions(exported):
    inventory = exported([task(), task(task_id=2, model_id=5)], [description(model_id=7)])
    assert rows(inventory, "ops", "model_id") == [(7,), (5,)]

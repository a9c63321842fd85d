"""Kernels, counters, host calls and collectives against the unified db and the CSVs."""

import json
from collections import Counter

import pytest

from .captures import (
    assert_same_rows,
    each_answer,
    nanoseconds,
    official_csv,
    official_id,
    official_rows,
    official_text,
)

KEY = ("device_id", "stream_id", "task_id", "context_id")
TASK_IDS = "(SELECT DISTINCT globalTaskId, deviceId, streamId, taskId, id(contextId) AS contextId FROM TASK)"
TENSORS = [f"{side}_{fact}" for side in ("input", "output") for fact in ("shapes", "data_types", "formats")]


def device_info(case):
    return json.loads(next(case.glob("capture/**/device_0/info.json.0")).read_text())


def summary_rows(case, communication):
    return [row for row in official_csv(case, "op_summary") if (row["Task ID"] == "N/A") == communication]


def summary_key(row):
    return tuple(official_id(row.get(name)) for name in ("Device_id", "Stream ID", "Task ID", "Context ID"))


def described_ops(ours, case):
    """Our described ops by the official row of each, both in order of time."""
    ops = sorted((op for op in ours("ops") if op["block_num"] is not None), key=lambda op: op["start_ns"])
    summary = sorted(summary_rows(case, False), key=lambda row: nanoseconds(row["Task Start Time(us)"]))
    return list(zip(ops, summary, strict=True))


@each_answer("op_summary.csv")
def test_ops_equal_the_op_summary(case, ours):
    # The CSV of other chips goes through floats; their times are held to tasks.csv below.
    exact_times = device_info(case)["platform_version"] in ("5", "15")
    for op, row in described_ops(ours, case):
        assert tuple(op[name] for name in KEY) == summary_key(row)
        texts = [
            "Op Name",
            "OP Type",
            "Task Type",
            "OP State",
            *(n.replace("_", " ").title() for n in TENSORS),
        ]
        expected = [official_text(row[name].replace('"', "")) for name in texts]
        assert [op[name] for name in ("op_name", "op_type", "task_type", "op_state", *TENSORS)] == expected
        assert op["model_id"] == official_id(row["Model ID"])
        assert (op["block_num"], op["mix_block_num"]) == (
            int(row["Block Num"]),
            int(row.get("Mix Block Num", 0)),
        )
        assert op["hf32_eligible"] == {"YES": True, "NO": False, "N/A": None}[row["HF32 Eligible"]]
        if exact_times:
            assert op["start_ns"] == nanoseconds(row["Task Start Time(us)"])
            assert op["duration_ns"] == nanoseconds(row["Task Duration(us)"])


@each_answer("tasks.csv")
def test_each_op_is_a_task_and_no_launch_counts_twice(ours):
    columns = (*KEY, "batch_id", "start_ns", "end_ns", "connection_id")
    assert Counter(ours("ops", *columns)) <= Counter(ours("tasks", *columns))
    launches = ours("ops", "context_id", "device_id", "stream_id", "task_id", "batch_id")
    assert not {row[1:] for row in launches if row[0] is None} & {
        row[1:] for row in launches if row[0] is not None
    }


@each_answer("msprof.db")
def test_descriptions_equal_the_unified_db(case, ours):
    columns = (*KEY, "op_name", "task_type", "attributes", "grid_dim", "block_dim")
    described = ours("ops", "block_num", *columns) + ours("auxiliary_ops", "block_num", *columns)
    join = f"JOIN {TASK_IDS} USING (globalTaskId)"
    ids = "deviceId, streamId, taskId, contextId, text(name), text(taskType)"
    more = "nullif(text(attrInfo), ''), text(gridDim), text(blockDim)"
    expected = official_rows(case, f"SELECT {ids}, {more} FROM COMPUTE_TASK_INFO {join}")
    scheduling = official_rows(
        case, f"SELECT {ids}, NULL, NULL, NULL FROM COMMUNICATION_SCHEDULE_TASK_INFO {join}"
    )
    assert {row[1:] for row in described if row[0] is not None} == {*expected, *scheduling}


@each_answer("op_summary.csv")
def test_counters_equal_the_op_summary(case, inventory, ours):
    join = (*KEY, "batch_id", "start_ns")
    counters = {tuple(row[name] for name in join): row for row in ours("pmu")}
    assert len(counters) == inventory.tables.get("pmu", 0)
    for op, row in described_ops(ours, case):
        own = counters.pop(tuple(op[name] for name in join), None)
        first_metric = list(row).index("Context ID" if "Context ID" in row else "Output Formats") + 1
        metrics = {name: cell for name, cell in list(row.items())[first_metric:] if cell != "N/A"}
        metrics.pop("memory_bound", None)
        assert bool(own) == bool(metrics)
        for header, cell in metrics.items():
            name = header.replace("(%)", "_percent").replace("aiv_time", "aiv_total_time")
            name = name.replace(
                "aicore_time", "aic_total_time" if "aic_total_time_ns" in own else "total_time"
            )
            # Officially, a time that is unknown is 0.
            value = (own[name.replace("(us)", "_ns")] or 0) / 1000 if "(us)" in name else own[name]
            assert value == pytest.approx(float(cell), abs=0.00051), header
    assert not counters


@each_answer("msprof.db")
def test_counters_equal_the_unified_db_unrounded(case, ours):
    # On the 310B, the official counters point to no task; the test above has their link.
    linked = device_info(case)["platform_version"] != "7"
    query = f"""SELECT deviceId, streamId, taskId, contextId, text(name), value
        FROM TASK_PMU_INFO LEFT JOIN {TASK_IDS} USING (globalTaskId)"""
    expected = [row for row in official_rows(case, query) if row[0] is not None or not linked]
    not_metrics = {"profile_id", "rank", *KEY, "batch_id", "start_ns", "cube_utilization_percent"}
    actual = [
        (*(row[part] if linked else None for part in KEY), name.removesuffix("_ns"), value or 0)
        for row in ours("pmu")
        for name, value in row.items()
        if name not in not_metrics
    ]
    assert Counter((*row[:5], f"{row[5]:.11g}") for row in actual) == Counter(
        (*row[:5], f"{row[5]:.11g}") for row in expected
    )


@each_answer("msprof.db")
def test_api_calls(case, ours):
    expected = official_rows(
        case,
        "SELECT startNs, endNs, globalTid & 0xffffffff, text(c.name), e.name"
        " FROM CANN_API c JOIN ENUM_API_TYPE e ON e.id = type",
    )
    assert expected
    assert_same_rows(ours("api_calls", "start_ns", "end_ns", "thread_id", "name", "level"), expected)


@each_answer("op_summary.csv")
def test_kernels_link_to_the_same_calls(case, ours):
    """Connection ids change with each official parse, so what they link is compared."""
    starts = dict(ours("api_calls", "connection_id", "start_ns"))
    expected = official_rows(
        case,
        "SELECT deviceId, streamId, taskId, id(contextId), c.startNs"
        " FROM TASK JOIN CANN_API c USING (connectionId)",
    )
    linked = Counter(
        (*row[:4], starts[row[4]]) for row in ours("ops", *KEY, "connection_id") if row[4] in starts
    )
    assert linked
    assert linked <= Counter(expected)


@each_answer("task_time.csv")
def test_host_tasks_have_the_names_of_task_time(case, ours):
    names = {
        row[:3]: row[3]
        for row in ours("host_tasks", "device_id", "stream_id", "task_id", "kernel_name")
        if row[3]
    }
    if device_info(case)["platform_version"] in ("5", "15") and names:
        official = {
            (int(row["Device_id"]), int(row["stream_id"]), int(row["task_id"]), row["kernel_name"])
            for row in official_csv(case, "task_time")
        }
        known = {row[:3] for row in official} & names.keys()
        assert known
        assert {(*key, names[key]) for key in known} <= official
    ids = (*KEY[:3], "batch_id")
    submitted = {row for row in ours("tasks", *ids, "host_task_type", "connection_id") if row[4] != "UNKNOWN"}
    assert submitted <= set(ours("host_tasks", *ids, "task_type", "connection_id"))


def enum(name, column):
    return f"(SELECT nullif(name, 'N/A') FROM ENUM_HCCL_{name} WHERE id = {column})"


@each_answer("communication_statistic.csv")
def test_comm_ops(case, ours):
    expected = official_rows(
        case,
        f"""SELECT deviceId, startNs, endNs, text(opName), text(groupName), text(opType), text(algType),
        {enum("DATA_TYPE", "dataType")}, count, rankSize, relay, retry FROM COMMUNICATION_OP""",
    )
    columns = (
        "device_id start_ns end_ns op_name group_name op_type alg_type data_type element_count rank_size"
    )
    assert expected
    assert_same_rows(ours("comm_ops", *columns.split(), "relayed", "retried"), expected)


@each_answer("communication_statistic.csv")
def test_comm_steps(case, ours):
    expected = official_rows(
        case,
        f"""SELECT deviceId, streamId, taskId, contextId, text(name), text(taskType), text(groupName),
        id(planeId), id(srcRank), id(dstRank), id(size), isMaster, nullif(CAST(notifyId AS TEXT), '-1'),
        {enum("DATA_TYPE", "dataType")}, {enum("LINK_TYPE", "linkType")}, {enum("RDMA_TYPE", "rdmaType")},
        {enum("TRANSPORT_TYPE", "transportType")}, bandwidth
        FROM COMMUNICATION_TASK_INFO JOIN {TASK_IDS} USING (globalTaskId)""",
    )
    columns = """op_name step_type group_name plane_id local_rank remote_rank size_bytes is_master notify_id
        data_type link_type rdma_type transport_type bandwidth_bytes_per_s"""
    assert expected
    assert_same_rows(ours("comm_steps", *KEY, *columns.split()), expected)
    spans = (*KEY, "start_ns", "end_ns")
    assert set(ours("comm_steps", *spans)) <= set(ours("tasks", *spans))

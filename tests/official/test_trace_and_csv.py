"""Tables, and columns, that only the official trace or a CSV shows."""

import json

import pytest

from .captures import assert_same_rows, nanoseconds, official_csv, official_events, official_id, official_rows

TRACE = "msprof.json.gz"


def pairs(all_cases, answer, actual, expected, tolerance=0.0):
    """Compare `actual(ours)` with `expected(case)` on every case that has the answer."""
    compared = 0
    for case, ours in all_cases(answer):
        rows = expected(case)
        assert_same_rows(actual(ours), rows, tolerance)
        compared += len(rows)
    assert compared


def counters(process, name_start, *series):
    def expected(case):
        events = [e for e in official_events(case, process, "C") if e["name"].startswith(name_start)]
        return [(e["ns"], *(e["args"][s] for s in series)) for e in events if series[0] in e["args"]]

    return expected


@pytest.mark.parametrize("way", ["Rx", "Tx"])
@pytest.mark.parametrize(("table", "process"), [("nic_rates", "NIC"), ("roce_rates", "RoCE")])
def test_port_rates(all_cases, table, process, way):
    columns = [
        f"{way.lower()}_{n}" for n in ("efficiency_ratio", "packets_per_s", "error_ratio", "dropped_ratio")
    ]
    series = [f"{way} {n}" for n in ("Bandwidth Efficiency", "Packets", "Error Rate", "Dropped Rate")]
    pairs(
        all_cases,
        TRACE,
        lambda ours: ours(table, "timestamp_ns", *columns),
        counters(process, "Port", *series),
    )


@pytest.mark.parametrize("way", ["Rx", "Tx"])
def test_pa_links(all_cases, way):
    name = f"PA Link {way}"
    columns = ("timestamp_ns", f"{way.lower()}_traffic", "link_id")
    pairs(
        all_cases,
        TRACE,
        lambda ours: ours("chip_pa_links", *columns),
        counters("Stars Chip Trans", name, name, "PA Link ID"),
    )


@pytest.mark.parametrize("way", ["Read", "Write"])
def test_chip_pcie(all_cases, way):
    name = f"PCIE {way} Bandwidth"

    def expected(case):
        by_link = [(*row, None) for row in counters("Stars Chip Trans", name, name, "PCIE ID")(case)]
        by_die = [
            (*row, None, die)
            for die in (0, 1)
            for row in counters("Stars Chip Trans", name, f"U-Die{die}")(case)
        ]
        return by_link + by_die

    columns = ("timestamp_ns", f"{way.lower()}_traffic", "pcie_id", "die_id")
    pairs(all_cases, TRACE, lambda ours: ours("chip_pcie", *columns), expected)


def test_host_cpu(all_cases):
    def expected(case):
        events = official_events(case, "CPU Usage", "C")
        return [
            (e["ns"], None if "Avg" in e["name"] else int(e["name"][4:]), e["args"]["Usage(%)"])
            for e in events
        ]

    pairs(all_cases, TRACE, lambda ours: ours("host_cpu", "start_ns", "cpu_id", "usage_percent"), expected)


def test_kfc_turns(all_cases):
    phases = (
        "StartServer TaskWaitRequest TaskOrchestration TaskLaunch TaskExecute Finalize WaitCompute Compute"
    )

    def expected(case):
        events = official_events(case, "Ascend Hardware", "X")
        return [
            (
                e["device"],
                e["ns"],
                int(e["duration_ns"] + 1e-6),
                *e["name"].split(),
                e["tid"],
                e["args"]["Task Id"],
            )
            for e in events
            if e["name"].split()[0] in phases.split()
        ]

    def actual(ours):
        columns = ("device_id", "start_ns", "duration_ns", "phase", "turn", "stream_id", "task_id")
        return [(*row[:4], str(row[4]), *row[5:]) for row in ours("kfc_turns", *columns)]

    pairs(all_cases, TRACE, actual, expected)


def test_mc2_streams_hold_what_the_unified_db_sets_apart(all_cases):
    query = """SELECT DISTINCT deviceId, streamId, taskId FROM TASK WHERE globalTaskId IN (
        SELECT globalTaskId FROM COMMUNICATION_SCHEDULE_TASK_INFO WHERE text(name) NOT LIKE 'hcom%')"""

    def actual(ours):
        streams = {stream for (stream,) in ours("mc2_groups", "kfc_stream_id")}
        ops = ours("ops", "device_id", "stream_id", "task_id", "is_communication")
        return [op[:3] for op in ops if op[1] in streams and op[3]]

    pairs(all_cases, "msprof.db", actual, lambda case: official_rows(case, query))


def test_logical_streams_are_the_lanes_of_the_trace(all_cases):
    def expected(case):
        events = [e for e in official_events(case, "Ascend Hardware", "X") if "Batch Id" in e["args"]]
        return list(
            {
                (e["args"]["Physic Stream Id"], e["tid"])
                for e in events
                if e["tid"] != e["args"]["Physic Stream Id"]
            }
        )

    def actual(ours):
        used = {stream for (stream,) in ours("tasks", "stream_id")}
        return [row for row in ours("logical_streams", "stream_id", "logical_stream_id") if row[0] in used]

    pairs(all_cases, TRACE, actual, expected)


def test_memory_copies_belong_to_their_tasks(all_cases):
    def expected(case):
        events = [e for e in official_events(case, "Ascend Hardware", "X") if "size(B)" in e["args"]]
        return [
            (e["device"], e["args"]["Physic Stream Id"], e["args"]["Task Id"], e["args"]["size(B)"])
            for e in events
            if e["args"]["size(B)"]
        ]

    def actual(ours):
        ids = ("device_id", "stream_id", "task_id")
        return [row for row in ours("memory_copies", *ids, "size_bytes") if row[:3] in ours("tasks", *ids)]

    pairs(all_cases, "hbm.csv", actual, expected)  # The case whose trace has the sizes.


def test_step_trace(all_cases):
    headers = [
        "FP Start",
        "BP End",
        "Iteration End",
        "Iteration Time",
        "FP to BP Time",
        "Iteration Refresh",
        "Data Aug Bound",
    ]
    columns = (
        "forward_start_ns backward_end_ns end_ns duration_ns forward_backward_ns refresh_ns data_wait_ns"
    )

    def expected(case):
        return [
            (
                *(int(row[name]) for name in ("Device_id", "Model ID", "Iteration ID")),
                *(nanoseconds(row[f"{h}(us)"]) or None for h in headers),
            )
            for row in official_csv(case, "step_trace")
        ]

    pairs(
        all_cases,
        "step_trace.csv",
        lambda ours: ours("step_trace", "device_id", "model_id", "iteration_id", *columns.split()),
        expected,
    )


def test_step_all_reduces(all_cases):
    def expected(case):
        events = [e for e in official_events(case, "Ascend Hardware", "X") if e.get("cat") == "Reduce"]
        return [(e["device"], e["ns"], round(e["duration_ns"]), e["args"]["Iteration ID"]) for e in events]

    def actual(ours):
        steps = {
            row[:3]: row[3] for row in ours("step_trace", "device_id", "model_id", "end_ns", "iteration_id")
        }
        reduces = ours(
            "step_all_reduces", "device_id", "model_id", "iteration_end_ns", "start_ns", "duration_ns"
        )
        return [(row[0], *row[3:], steps[row[:3]]) for row in reduces]

    pairs(all_cases, TRACE, actual, expected)


def test_step_get_next(all_cases):
    def expected(case):
        events = [e for e in official_events(case, "Ascend Hardware", "X") if e["name"] == "GetNext"]
        return [(e["device"], e["ns"], nanoseconds(e["args"]["GetNext End"])) for e in events]

    pairs(all_cases, TRACE, lambda ours: ours("step_get_next", "device_id", "start_ns", "end_ns"), expected)


def test_fused_ops_and_models(all_cases):
    uses = ("input", "output", "weight", "workspace", "total")

    def expected(case):
        return [
            (
                row["Model Name"],
                row["Fusion Op"],
                row["Original Ops"],
                *(float(row[f"Memory {u.title()}(KB)"]) * 1024 for u in uses),
            )
            for row in official_csv(case, "fusion_op")
        ]

    def actual(ours):
        names = dict(ours("models", "model_id", "model_name"))
        fused = ours(
            "fused_ops", "model_id", "op_name", "original_op_names", *(f"{use}_bytes" for use in uses)
        )
        return [(names[row[0]], *row[1:]) for row in fused]

    pairs(all_cases, "fusion_op.csv", actual, expected)


def test_page_faults(all_cases):
    def expected(case):
        rows = [list(row.values()) for row in official_csv(case, "page_fault")]
        return [(*map(official_id, row[:4]), None if row[4] == "N/A" else row[4]) for row in rows]

    columns = ("device_id", "stream_id", "task_id", "fault_count", "op_name")
    pairs(all_cases, "page_fault.csv", lambda ours: ours("page_faults", *columns), expected)


def test_fusion_tasks(all_cases):
    def expected(case):
        start_info = json.loads(next(case.glob("capture/**/device_0/start_info.0")).read_text())
        args = ("Task Id", "Acc Id", "Task Type", "Fusion Task Type", "Mission Id", "Ccu Die Id")
        return [
            (e["ns"], e["tid"], *map(e["args"].get, args), e["duration_ns"])
            for e in official_events(case, "Fusion Task", "X")
            # The official tool forgets the start filter here.
            if e["ns"] + int(e["duration_ns"]) >= int(start_info["collectionTimeBegin"]) * 1000
        ]

    def actual(ours):
        columns = "start_ns stream_id task_id acc_id task_type part_type mission_id ccu_die_id duration_ns"
        return [(*row[:-1], float(row[-1])) for row in ours("fusion_tasks", *columns.split())]

    pairs(all_cases, TRACE, actual, expected, tolerance=1)  # The official duration keeps its fraction.


def test_biu_instructions(all_cases):
    def expected(case):
        events = official_events(case, "Biu Perf", "X")
        return [(e["ns"], e["args"]["Core Type"], e["args"]["Block Id"], e["dur"]) for e in events]

    def actual(ours):  # Officially, durations are cut to whole microseconds.
        rows = ours("biu_instructions", "start_ns", "core_type", "block_id", "duration_ns")
        return [(*row[:3], row[3] // 1000) for row in rows]

    pairs(all_cases, TRACE, actual, expected)


def test_kernel_blocks(all_cases):
    def expected(case):
        events = official_events(case, "Block Detail", "X")
        return [
            (e["ns"], e["args"]["Physic Stream Id"], e["args"]["Task Id"], e["args"]["Core Id"], e["dur"])
            for e in events
        ]

    def actual(ours):  # The trace has the first and the last block to start, in whole microseconds.
        groups = {}
        for row in ours(
            "kernel_blocks", "start_ns", "stream_id", "task_id", "core_id", "duration_ns", "core_type"
        ):
            groups.setdefault((row[1], row[2], row[5]), []).append((*row[:4], row[4] // 1000))
        return [pick(blocks) for blocks in groups.values() for pick in (min, max)]

    pairs(all_cases, TRACE, actual, expected)


DETAILS = {
    ("ccu_missions", "CCU"): {
        "stream_id": "Physic Stream Id",
        "task_id": "Task Id",
        "die_id": "Die Id",
        "size_bytes": "Data Size",
        "reduce_op_type": "Reduce Op Type",
        "input_data_type": "Input Data Type",
        "output_data_type": "Output Data Type",
        "mask": "Mask",
        "notifying_rank": "Notify Rank ID",
    },
    ("dpu_tasks", "DPU_TASK"): {
        "task_type": "Task Type",
        "aicpu_task_id": "AI CPU Task Id",
        "plane_id": "Plane Id",
        "rank_size": "Rank Size",
        "local_rank": "Src Rank",
        "remote_rank": "Dst Rank",
        "transport_type": "Transport Type",
        "size_bytes": "Size(Byte)",
        "data_type": "Data Type",
        "link_type": "Link Type",
        "rdma_type": "Rdma Type",
        "notify_id": "Notify Id",
    },
}


@pytest.mark.parametrize(("table", "official"), DETAILS)
def test_details_in_the_args_of_the_unified_db(all_cases, table, official):
    columns = DETAILS[table, official]

    def expected(case):
        rows = [
            (start, json.loads(args))
            for start, args in official_rows(case, f"SELECT startNs, text(args) FROM {official}")
        ]
        return [
            (start, *map(dict(zip(args[::2], args[1::2], strict=True)).get, columns.values()))
            for start, args in rows
        ]

    pairs(all_cases, "msprof.db", lambda ours: ours(table, "start_ns", *columns), expected)


def test_ccu_delays_differ_only_where_the_official_search_leaves_the_wait(all_cases):
    inside = 0
    for case, ours in all_cases("ccu_channel.csv"):
        official = {
            start: json.loads(args)[-3::2]
            for start, args in official_rows(case, "SELECT startNs, text(args) FROM CCU")
        }
        sampled_at = {row[1:]: row[0] for row in ours("ccu_channels", "timestamp_ns", "channel_id", "avg_bw")}
        for kind, start, *delay in ours(
            "ccu_missions", "kind", "start_ns", "slowest_channel_id", "channel_delay"
        ):
            if kind == "Wait" and sampled_at[tuple(official[start])] >= start:
                assert delay == official[start]
                inside += 1
            elif kind == "Wait":
                assert sampled_at[tuple(delay)] >= start
    assert inside

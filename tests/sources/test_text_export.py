"""The files of a text export beside its kernels, and where they are found."""

import json
import shutil

import pytest

import msprof_analysis as ma
from fixtures.text_export import GROUP, GROUP_HASH, Job, files_of, write_job

from ..csv_samples import SHORT_HEADER, T, filled, names, span, the_warning
from ..support import OFFSET_NS, bare_capture, export, rows

ONE_STEP = Job(ranks=2, steps=1, rounds=3)
TASK_TIME = (
    "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us),task_stop(us)\n"
    "3,N/A,EVENT_RECORD,2,0,0.020,1700000000000001.001\t,1700000000000001.021\t\n"
    "3,gemm,AI_CORE,2,1,5.000,1700000000000002.001\t,1700000000000007.001\t\n"
    "3,Add_1f,KERNEL_AIVEC,2,2,1.000,1700000000000008.001\t,1700000000000009.001\t\n"
)
STEP_TRACE = (
    "Device_id,Iteration ID,FP Start(us),BP End(us),Iteration End(us),Iteration Time(us),FP to BP Time(us),"
    "Iteration Refresh(us),Data Aug Bound(us),Model ID" + ",Reduce Start(us),Reduce Duration(us)" * 2 + "\n"
    "0,1,1700000000000002.001\t,1700000000000008.001\t,1700000000000011.001\t,10.000,6.000,3.000,0.000,1,"
    "1700000000000003.001\t,18446744073709550.116,1700000000000006.001\t,2.000\n"
    "0,2,0.000\t,N/A,1700000000000021.001\t,10.000,0.000,0.000,0.000,1,1700000000000013.001\t,1.000,N/A\n"
)
OLD_HEADER = "Infer ID,Op Name,Task Start Time,Task Duration(us),Task Wait Time(us)\n"


@pytest.fixture
def folder(tmp_path):
    """Writes files by their paths, and exports the folder."""

    def run(files, source=tmp_path / "in"):
        for name, text in files.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes(text.encode())
        return export(source, tmp_path / "inventory", force=True)

    return run


def kernels(*starts_us):
    return SHORT_HEADER + "".join(f"gemm,{T // 1000 + start}.001,2.5\n" for start in starts_us)


def test_each_file_fills_its_table(folder):
    inventory = folder(files_of(ONE_STEP, 1))
    device = {"device_id": 1}
    assert inventory.manifest["problems"] == []
    assert rows(inventory, "ops", "device_id") == [(1,)] * 3
    assert filled(inventory, "step_times") == [
        {**device, "step_id": 1, "compute_ns": 3_000_000, "stage_ns": 3_600_000, "preparing_ns": 12_000}
        | dict.fromkeys(
            ["communication_ns", "exposed_communication_ns", "exposed_without_receive_ns"], 600_000
        )
        | dict.fromkeys(["hidden_communication_ns", "free_ns", "bubble_ns"], 0)
    ]
    assert rows(inventory, "operator_times", "name", "input_shapes", "call_stack", "host_total_ns") == [
        ("aten::mm", "8,64;64,64", "train.py(3): f(a, b);train.py(9): <module>", 2250),
        ("aten::add", ";;3,3", None, 500),
        ("矩阵乘", None, None, 3000),
    ]
    assert filled(inventory, "framework_memory") == [
        {**device, "timestamp_ns": T + 3002, "component": "PTA", "stream_address": "281474976710657"}
        | {"allocated_bytes": 512, "reserved_bytes": 2**21, "active_bytes": 512}
    ]
    sample = {**device, "timestamp_ns": T + 1001}
    assert filled(inventory, "npu_memory") == [{**sample, "scope": "app", "total_bytes": 129 * 2**19}]
    assert filled(inventory, "module_memory") == [
        {**sample, "module_id": 3, "module": "HCCL", "reserved_bytes": 1601 * 2**18}
    ]
    assert rows(inventory, "framework_allocations", "size_bytes", "allocation_ns", "release_ns") == [
        (512, T + 1001, T + 3002),
        (1536, T + 3002, None),
    ]
    assert rows(inventory, "l2_cache", "task_id", "hit_ratio", "victim_ratio") == [
        (7, None, 0.25),
        (8, 0.5, 0),
    ]


def test_the_communication_files_give_times_packets_and_links(folder):
    inventory = folder(files_of(ONE_STEP, 1))
    first = {"device_id": 1, "step_id": 1, "op_name": "hcom_allReduce__612_0_1", "group_name": GROUP_HASH}
    assert filled(inventory, "comm_times")[0] == first | span(1_001_200, 200_000) | {
        "transit_ns": 200_000,
        **dict.fromkeys(["wait_ns", "synchronization_ns", "other_ns"], 0),
    }
    transfer = first | {"link_type": "HCCS", "transit_ns": 190_000}
    assert filled(inventory, "comm_packets")[0] == transfer | {"packet_bytes": 4_000_000, "count": 1}
    links = filled(inventory, "comm_links")
    assert links[0] == transfer | {"kind": "allreduce", "pick": "top1"} | {
        "local_rank": 1,
        "remote_rank": 0,
        "size_bytes": 4_000_000,
    }
    assert [(own["pick"], own["size_bytes"]) for own in links if "op_name" not in own] == [
        ("total", 12e6)
    ] * 2


def test_the_flat_files_of_msprof_are_found_in_analyze(folder, tmp_path):
    flat = json.loads(files_of(ONE_STEP, 0)["communication.json"])["step1"]["collective"]
    flat["Total HCCL Operators"] = flat.pop("Total Op Info")
    matrix = {"hcom_send__612_0_1@7": {"0-1": {"Transit Size(MB)": 1.5, "Transit Time(ms)": 0.25}}}
    files = {"analyze/communication.json": flat, "analyze/communication_matrix.json": matrix}
    inventory = folder(
        {name: json.dumps(own) for name, own in files.items()}, bare_capture(tmp_path / "PROF")
    )
    assert rows(inventory, "comm_ops", "device_id", "op_type") == [(0, "hcom_allReduce_")] * 3
    assert rows(inventory, "comm_links", "op_name", "pick", "step_id") == [("hcom_send__612_0_1", None, None)]
    assert "the kernels are unknown" in the_warning(inventory)


def test_a_group_gets_its_name_if_the_profile_knows_it(folder):
    groups = {GROUP: {"group_name": "dp", "group_rank": 0, "global_ranks": [0, 1]}}
    inventory = folder(
        {
            "communication.json": files_of(ONE_STEP, 0)["communication.json"],
            "profiler_info_0.json": "{}",
            "profiler_metadata.json": json.dumps({"parallel_group_info": groups}),
        }
    )
    assert set(rows(inventory, "comm_ops", "group_name")) == {(GROUP,)}


def test_task_time_alone_gives_tasks_and_kernels(imported):
    inventory = imported(TASK_TIME, "task_time_20260101000000.csv")
    assert rows(inventory, "tasks", "device_id", "start_ns", "duration_ns")[0] == (3, T + 1001, 20)
    assert rows(inventory, "ops", "op_name", "task_type", "resolved_task_type") == [
        ("gemm", "AI_CORE", "AI_CORE"),
        ("Add_1f", None, "KERNEL_AIVEC"),
    ]
    assert inventory.warnings == []
    inventory = imported(TASK_TIME.replace("EVENT_RECORD", "COMMUNICATION"), "task_time.csv")
    assert "counts as free" in the_warning(inventory)


def test_beside_an_op_summary_it_gives_only_the_tasks(folder):
    inventory = folder({"op_summary.csv": kernels(2), "task_time.csv": TASK_TIME})
    assert inventory.tables == {"tasks": 3, "ops": 1}
    assert inventory.warnings == []


def test_step_trace_with_the_defects_of_its_writer(folder):
    inventory = folder({"op_summary.csv": kernels(2, 12), "step_trace_20260101000000.csv": STEP_TRACE})
    assert inventory.warnings == []
    ids = {"device_id": 0, "model_id": 1}
    assert filled(inventory, "step_trace") == [
        {**ids, "iteration_id": 1, **span(1001, 10_000), "forward_start_ns": T + 2001}
        | {"backward_end_ns": T + 8001, "forward_backward_ns": 6000, "refresh_ns": 3000},
        {**ids, "iteration_id": 2, **span(11_001, 10_000)},
    ]
    assert rows(inventory, "step_all_reduces", "index_id", "duration_ns") == [(1, 1500), (1, 2000), (2, 1000)]
    assert [step["step_id"] for step in ma.summary(inventory).to_dict()["steps"]] == [1, 2]


def test_the_memory_files_of_msprof(folder):
    inventory = folder(
        {
            "op_summary.csv": kernels(2),
            "npu_mem_20260101000000.csv": "Device_id,event,ddr(KB),hbm(KB),memory(KB),timestamp(us)\n"
            "0,Device,1,2,3,1700000000000001.001\t\n",
            "operator_memory_20260101000000.csv": "Name,Size(KB),Allocation Time(us),Duration(us),Device\n"
            "a,84.469,1700000000000001.001\t,2.5,NPU:0\nb,1.0,1700000000000002.001\t,0,NPU:0\n",
        }
    )
    assert rows(inventory, "npu_memory", "scope", "hbm_bytes", "total_bytes") == [("device", 2048, 3072)]
    assert rows(inventory, "framework_allocations", "size_bytes", "release_ns") == [
        (86_496, T + 3501),
        (1024, None),
    ]


def test_a_file_without_a_table_is_named_and_statistics_are_not(folder):
    files = {"op_summary_1.csv": kernels(2), "hbm_1.csv": "a\n", "op_statistic_1.csv": "a\n"}
    inventory = folder({f"mindstudio_profiler_output/{name}": text for name, text in files.items()})
    [note] = inventory.manifest["problems"]
    assert (note["severity"], note["message"]) == ("note", "no table takes the rows of hbm_1.csv")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("communication.json", '{"step1": {"collective": {"a@1": ', "not valid JSON"),
        ("communication.json", '{"a@1": {"Time": 1}}', "'a@1' is not as the profiler writes"),
        ("communication.json", "[" * 100_000, "not what the profiler writes"),
        ("communication_matrix.json", "", "empty"),
        ("memory_record.csv", "a,b\n1,2\n", "not a memory_record file: no column Timestamp"),
        ("operator_memory.csv", "Name,Size\na,1\n", "the unit of 'Size' is unknown"),
    ],
)
def test_an_unusable_file_costs_only_itself(folder, name, text, cause):
    inventory = folder({"kernel_details.csv": kernels(2), name: text})
    assert names(inventory) == ["gemm"]
    assert f"{name}: {cause}" in the_warning(inventory)


def test_a_file_with_only_its_header_is_an_empty_table(folder):
    inventory = folder({"kernel_details.csv": kernels(2), "operator_memory.csv": "Name,Size(KB)\r\n"})
    assert (inventory.tables["framework_allocations"], inventory.warnings) == (0, [])


def test_compare_cannot_judge_if_the_steps_are_lost(folder, tmp_path):
    folder({"op_summary.csv": kernels(2, 12), "step_trace.csv": STEP_TRACE}, tmp_path / "base")
    folder({"op_summary.csv": kernels(2, 12), "step_trace.csv": ""}, tmp_path / "new")
    assert ma.compare(tmp_path / "base", tmp_path / "new").to_dict()["verdict"] == "cannot_judge"


def test_collected_files_go_with_their_own_rank(folder):
    files = {
        name.replace(".", f"_rank{rank}."): files_of(ONE_STEP, rank)[name]
        for rank in (0, 1)
        for name in ("kernel_details.csv", "step_trace_time.csv")
    }
    inventory = folder(files | {"operator_details.csv": files_of(ONE_STEP, 0)["operator_details.csv"]})
    assert len(set(rows(inventory, "step_times", "profile_id", "device_id"))) == 2
    assert sorted(own["devices"] for own in inventory.manifest["profiles"]) == [[0], [1]]
    assert "operator_details.csv: not read" in the_warning(inventory)


def test_a_second_file_of_a_kind_is_not_left_out_in_silence(folder):
    files = {f"l2_cache_{number}.csv": files_of(ONE_STEP, 0)["l2_cache.csv"] for number in (1, 2)}
    assert "is read in its place" in the_warning(folder({"kernel_details.csv": kernels(2), **files}))


def test_beside_a_capture_the_sums_are_not_read(capture, tmp_path, out):
    before = export(capture, out).tables
    write_job(tmp_path / "job", ONE_STEP)
    output = shutil.move(tmp_path / "job/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT", capture.parent)
    (capture.parent / output / "kernel_details.csv").unlink()
    inventory = export(capture.parent, tmp_path / "with")
    added = {"framework_memory", "framework_allocations", "npu_memory", "module_memory", "l2_cache"}
    assert before.items() <= inventory.tables.items()
    assert inventory.tables.keys() - before.keys() == added
    assert inventory.warnings == []


def test_old_files_are_the_iterations_of_their_device(folder):
    files = {
        f"PROF_1/device_{device}/summary/op_summary_{device}_1_{number}.csv": f"{OLD_HEADER}"
        f"{number},conv,{number}000000.831,82.11,0\n"
        for device in (0, 5)
        for number in (9, 10)
    }
    inventory = folder(files)
    expected = [(device, n * 10**6 + 1, 82_110) for device in (0, 5) for n in (9, 10)]
    assert rows(inventory, "ops", "device_id", "start_ns", "duration_ns") == expected
    assert rows(inventory, "steps", "device_id", "step_id") == [(0, 9), (0, 10), (5, 9), (5, 10)]
    assert (len(inventory.manifest["profiles"]), inventory.warnings) == (1, [])


def test_in_a_capture_their_uptime_becomes_epoch_time(folder, tmp_path):
    files = {
        "device_0/summary/op_summary_0_1_1.csv": f"{OLD_HEADER}1,conv,2000000,1.5,0\n",
        "device_0/summary/op_summary_0_2_1.csv": "Op Name,Task Start Time,Duration(us)\nmul,3000000,1.5\n",
        "device_0/summary/op_summary_0_2_2.csv": OLD_HEADER,
    }
    inventory = folder(files, bare_capture(tmp_path / "PROF"))
    assert rows(inventory, "ops", "start_ns", "index_id") == [
        (OFFSET_NS + 2_000_000, 1),
        (OFFSET_NS + 3_000_000, None),
    ]


def test_wait_times_confirm_nanoseconds_that_look_like_epoch_microseconds(imported):
    inventory = imported(f"{OLD_HEADER}1,a,1700000000000000,2.0,0\n1,b,1700000000003000,2.0,1.0\n")
    assert rows(inventory, "ops", "start_ns") == [(1700000000000000,), (1700000000003000,)]

"""Tables that the unified db holds as they are. Each pair is our column and the official expression."""

import json
from typing import NamedTuple

import pytest

from .captures import assert_same_rows, each_answer, official_rows

SAMPLE = {"device_id": "deviceId", "timestamp_ns": "timestampNs"}
SPAN = {"start_ns": "startNs", "end_ns": "endNs"}
THREAD = {"pid": "globalTid >> 32", "thread_id": "globalTid & 0xffffffff"}
TRUNCATED = 1  # Officially, rates are cut to whole bytes per second.


class Answer(NamedTuple):
    official: str
    columns: dict
    tolerance: float = 0


def both_ways(**official):
    return {f"{way}_{name}": way + column for way in ("rx", "tx") for name, column in official.items()}


PORT = SAMPLE | {"port_id": "funcId", "link_speed_mbit_per_s": "bandwidth / 1048576"}
PORT |= both_ways(packets_per_s="PacketRate", bytes_per_s="ByteRate", packets="Packets", bytes="Bytes")
PORT |= both_ways(errors="Errors", dropped="Dropped")
STATISTICS = ("min", "max", "avg")
PCIE_BANDWIDTH = {
    f"{way}_{kind}_{statistic}_bytes_per_s": way + official + statistic
    for way in ("rx", "tx")
    for kind, official in (("posted", "Post"), ("non_posted", "Nonpost"), ("completion", "Cpl"))
    for statistic in STATISTICS
}
NETDEV = {
    f"{layer}_{way}_{name}": layer + way + official
    for way in ("rx", "tx")
    for layer, names in {
        "mac": {"pfc_packets": "PfcPkt", "bytes": "Byte", "bytes_per_s": "Bandwidth", "bad_bytes": "BadByte"},
        "roce": {"packets": "Pkt", "error_packets": "ErrPkt", "cnp_packets": "CnpPkt"},
        "nic": {"bytes": "Byte", "bytes_per_s": "Bandwidth"},
    }.items()
    for name, official in names.items()
}

ANSWERS = {
    "markers": Answer(
        "MSTX_EVENTS JOIN ENUM_MSTX_EVENT_TYPE e ON e.id = eventType",
        SPAN
        | THREAD
        | {"message": "text(message)", "domain": "nullif(text(domainId), '')", "event_type": "e.name"}
        | {"category": "id(category)", "connection_id": "nullif(connectionId, 4000000000)"},
    ),
    "device_markers": Answer(
        "TASK WHERE text(taskType) = 'MsTx'",
        SPAN
        | {"device_id": "deviceId", "stream_id": "streamId", "task_id": "taskId"}
        | {"model_id": "id(modelId)", "connection_id": "connectionId"},
    ),
    "npu_memory": Answer(
        "NPU_MEM",
        SAMPLE | {"scope": "text(type)", "ddr_bytes": "ddr", "hbm_bytes": "hbm", "total_bytes": "ddr + hbm"},
    ),
    "module_memory": Answer(
        "NPU_MODULE_MEM JOIN ENUM_MODULE e ON e.id = moduleId",
        SAMPLE | {"module_id": "moduleId", "module": "e.name", "reserved_bytes": "totalReserved"},
    ),
    "op_memory": Answer(
        "NPU_OP_MEM",
        SAMPLE
        | {"op_name": "text(operatorName)", "event": "text(type)", "address": "CAST(addr AS TEXT)"}
        | {"size_bytes": "size", "thread_id": THREAD["thread_id"]}
        | {"total_allocated_bytes": "totalAllocate", "total_reserved_bytes": "totalReserve"},
    ),
    "memory_copies": Answer(
        "MEMCPY_INFO JOIN ENUM_MEMCPY_OPERATION e ON e.id = memcpyOperation",
        {"size_bytes": "size", "direction": "name"},
    ),
    "hbm": Answer(
        "HBM",
        SAMPLE | {"hbm_id": "hbmId", "direction": "text(type)", "bandwidth_bytes_per_s": "bandwidth"},
        TRUNCATED,
    ),
    "ddr": Answer("DDR", SAMPLE | {"read_bytes_per_s": "read", "write_bytes_per_s": "write"}, TRUNCATED),
    "llc": Answer(
        "LLC", SAMPLE | {"llc_id": "llcId", "direction": "text(mode)", "hit_ratio": "hitRate / 100"}
    ),
    "llc throughput": Answer(
        "LLC", SAMPLE | {"llc_id": "llcId", "throughput_bytes_per_s": "throughput"}, TRUNCATED
    ),
    "acc_pmu": Answer(
        "ACC_PMU",
        SAMPLE
        | {"acc_id": "accId", "read_bandwidth_level": "readBwLevel", "write_bandwidth_level": "writeBwLevel"}
        | {"read_outstanding_level": "readOstLevel", "write_outstanding_level": "writeOstLevel"},
    ),
    "soc_bandwidth": Answer(
        "SOC_BANDWIDTH_LEVEL", SAMPLE | {"l2_buffer_level": "l2BufferBwLevel", "mata_level": "mataBwLevel"}
    ),
    "qos": Answer(
        "QOS",
        SAMPLE
        | {
            "series": "substr(text(eventName), 5)",
            "die_id": "id(dieId)",
            "bandwidth_bytes_per_s": "bandwidth",
        },
    ),
    # Officially, PCIe values are cut to whole bytes per microsecond and whole nanoseconds.
    "pcie": Answer("PCIE", SAMPLE | PCIE_BANDWIDTH, 1e6),
    "pcie latency": Answer(
        "PCIE", SAMPLE | {f"tx_non_posted_latency_{s}_ns": f"txNonpostLatency{s}" for s in STATISTICS}, 1
    ),
    "hccs": Answer("HCCS", SAMPLE | both_ways(bytes_per_s="Throughput"), TRUNCATED),
    "sio": Answer(
        "SIO",
        SAMPLE
        | {"die": "text(name)"}
        | both_ways(**{f"{channel}_bytes_per_s": channel for channel in ("req", "rsp", "snp", "dat")}),
    ),
    "ub": Answer("UB", SAMPLE | {"port_id": "portId"} | both_ways(udma_bind="UdmaBind")),
    "nic": Answer("NIC", PORT),
    "roce": Answer("ROCE", PORT),
    "netdev": Answer("NETDEV_STATS", SAMPLE | NETDEV | {"roce_retried_packets": "roceNewPktRty"}),
    "host_memory": Answer("HOST_MEM_USAGE", {"start_ns": "timestampNs", "usage_percent": "usage"}),
    "host_disk": Answer(
        "HOST_DISK_USAGE",
        {"start_ns": "timestampNs", "usage_percent": "usage"}
        | {"read_bytes_per_s": "readRate", "write_bytes_per_s": "writeRate"},
    ),
    "host_network": Answer(
        "HOST_NETWORK_USAGE",
        {"start_ns": "timestampNs", "usage_percent": "usage", "speed_bytes_per_s": "speed"},
    ),
    "os_runtime_calls": Answer("OSRT_API", SPAN | THREAD | {"name": "text(name)"}),
    "core_samples": Answer(
        "SAMPLE_PMU_TIMELINE",
        SAMPLE
        | {"core_type": "text(coreType)", "core_id": "coreId", "busy_cycles": "totalCycle"}
        | {"frequency_mhz": "freq", "usage_percent": "usage"},
    ),
    "core_metrics": Answer(
        "SAMPLE_PMU_SUMMARY",
        {"device_id": "deviceId", "core_type": "text(coreType)", "core_id": "coreId"}
        | {"metric": "replace(text(metric), '_time', '_time_ns')"}
        # The official total_time is 1000 times too large.
        | {"value": "value / iif(text(metric) = 'total_time', 1000.0, 1)"},
    ),
    "dpu_tasks": Answer(
        "DPU_TASK",
        SPAN
        | {"dpu_device_id": "dpuDeviceId", "thread_id": "globalTid", "stream_id": "streamId"}
        | {"task_id": "taskId", "name": "text(opName)"},
    ),
    "ccu_missions": Answer("CCU", SPAN | {"device_id": "deviceId", "kind": "text(name)"}),
}


def expected_rows(case, answer):
    return official_rows(case, f"SELECT {', '.join(answer.columns.values())} FROM {answer.official}")


@pytest.mark.parametrize("name", ANSWERS)
def test_table(name, all_cases):
    answer, compared = ANSWERS[name], 0
    for case, ours in all_cases("msprof.db"):
        expected = expected_rows(case, answer)
        assert_same_rows(ours(name.split()[0], *answer.columns), expected, answer.tolerance)
        compared += len(expected)
    assert compared


@each_answer("msprof.db")
def test_core_frequency(case, ours):
    # The official parser stores some changes twice, and past 2**53 ns of uptime rounds its anchor.
    expected = official_rows(case, "SELECT DISTINCT deviceId, id(dieId), timestampNs, freq FROM AICORE_FREQ")
    actual = set(ours("core_frequency", "device_id", "die_id", "timestamp_ns", "frequency_mhz"))
    uptime_ns = int(
        json.loads(next(case.glob("capture/**/host/start_info")).read_text())["clockMonotonicRaw"]
    )
    for point, official in zip(sorted(actual), sorted(expected), strict=True):
        assert (*point[:2], point[3]) == (*official[:2], official[3])
        assert abs(point[2] - official[2]) <= (uptime_ns >= 2**53)

"""Small CSV exports written by hand, and helpers to read their inventories."""

from .support import rows

HEADER = (
    "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,OP State,Task Type,Task Start Time(us),"
    "Task Duration(us),Task Wait Time(us),Block Num,Mix Block Num,HF32 Eligible,Input Shapes,"
    "Input Data Types,Input Formats,Context ID,aicore_time(us),aic_total_cycles,aiv_time(us),"
    "aic_l1_read_bw(GB/s),aic_mac_ratio,cube_utilization(%)\n"
)
MATMUL = (
    "0,4294967295,7,2,矩阵乘,MatMul,dynamic,AI_CORE,1700000000000001.001\t,1234.567,0,20,0,YES,"
    '"""8,64;64""",FLOAT;FLOAT,FORMAT_ND;FORMAT_NCHW,N/A,1.5,1234567,0.0,2.0,0.25,75.125\n'
)
COLLECTIVE = (
    "0,4294967295,N/A,N/A,hcom_allReduce__123_0_1,hcom_allReduce_,N/A,COMMUNICATION,"
    f"1700000000002000.019\t,40.000,764.451000,0{',N/A' * 12}\n"
)
CAST = (
    f'1,3,8,2,cast,Cast,static,AI_CPU,1700000000003000.999\t,0.003,0,1,0,NO,"""8""",INT32,ND,0{",N/A" * 6}\n'
)
SUMMARY = HEADER + MATMUL + COLLECTIVE + CAST
T = 1_700_000_000_000_000_000
SHORT_HEADER = "Name,Start Time(us),Duration(us)\n"


def filled(inventory, table):
    return [
        {name: cell for name, cell in row.items() if cell is not None and name != "profile_id"}
        for row in rows(inventory, table)
    ]


def names(inventory, table="ops"):
    return [name for (name,) in rows(inventory, table, "op_name")]


def the_warning(inventory):
    [warning] = inventory.manifest["warnings"]
    return warning


def span(start, duration):
    return {"start_ns": T + start, "end_ns": T + start + duration, "duration_ns": duration}


def assert_is_the_summary(inventory):
    key = {"device_id": 0, "stream_id": 2, "task_id": 7}
    kernel = {"is_communication": False, "mix_block_num": 0}
    assert filled(inventory, "ops") == [
        {**key, **kernel, **span(1001, 1_234_567), "op_name": "矩阵乘", "op_type": "MatMul"}
        | {"task_type": "AI_CORE", "op_state": "dynamic", "block_num": 20, "hf32_eligible": True}
        | {"input_shapes": "8,64;64", "input_data_types": "FLOAT;FLOAT", "input_formats": "ND;NCHW"},
        {"device_id": 1, "stream_id": 2, "task_id": 8, "context_id": 0, "model_id": 3, **kernel}
        | {**span(3_000_999, 3), "op_name": "cast", "op_type": "Cast", "task_type": "AI_CPU"}
        | {"op_state": "static", "block_num": 1, "hf32_eligible": False}
        | {"input_shapes": "8", "input_data_types": "INT32", "input_formats": "ND"},
    ]
    assert filled(inventory, "comm_ops") == [
        {"device_id": 0, "op_name": "hcom_allReduce__123_0_1", "op_type": "hcom_allReduce_"}
        | {"origin": "hccl", **span(2_000_019, 40_000)}
    ]
    assert filled(inventory, "pmu") == [
        {**key, "start_ns": T + 1001, "cube_utilization_percent": 75.125, "aic_total_time_ns": 1500}
        | {"aic_total_cycles": 1_234_567, "aiv_total_time_ns": 0, "aic_mac_ratio": 0.25}
        | {"aic_l1_read_bw_bytes_per_s": 2**31}
    ]
    assert set(inventory.tables) == {"ops", "comm_ops", "pmu"}
    assert inventory.manifest["profiles"][0]["devices"] == [0, 1]
    assert not inventory.manifest["dropped"]

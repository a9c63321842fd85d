"""The binary records: for each stream its size, its magic number, and the fields that are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Stream:
    kind: str
    """The part of a file name that tells the stream."""
    table: str
    """The inventory table from which its lost records count as dropped."""
    record: np.dtype[Any]
    magic: bytes
    magic_offset: int
    on_host: bool
    limits: Mapping[str, int] = field(default_factory=dict)
    """Without a magic number: the most that a field can be. None of these is negative."""

    def within(self, **limits: int) -> "Stream":
        return replace(self, limits=limits)


def record_of(size: int, /, **fields: tuple[int, str]) -> np.dtype[Any]:
    offsets, formats = [offset for offset, _ in fields.values()], [kind for _, kind in fields.values()]
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def host_stream(kind: str, table: str, size: int, /, **fields: tuple[int, str]) -> Stream:
    return Stream(kind, table, record_of(size, thread=(8, "<u4"), time=(16, "<i8"), **fields), b"ZZ", 0, True)


def device_stream(kind: str, table: str, size: int, magic: bytes, /, **fields: tuple[int, str]) -> Stream:
    return Stream(kind, table, record_of(size, **fields), magic, 2, False)


_LEVEL, _TYPE, _NAME = (2, "<u2"), (4, "<u4"), (24, "<u8")
LOG_MAGIC = b"\xd3\x6b"
_PACKED_IDS = {"header": (0, "<u2"), "s": (4, "<u2"), "t": (6, "<u2")}

# fmt: off
API = host_stream(
    "api_event.data", "api_calls", 40,
    level=_LEVEL, type=_TYPE, request=(12, "<u4"), end=(24, "<i8"), item=(32, "<u8"),
)
_LAUNCH = {
    "length": (12, "<u4"), "device": (24, "<u2"), "stream": (26, "<u2"), "type": (32, "<u8"),
    "kernel": (40, "<u8"), "shape": (48, "<6u2"),
}
TASK_TRACK = host_stream(
    "compact.task_track", "host_tasks", 64, **_LAUNCH, task=(28, "<u2"), flip=(30, "<u2"),
)
TASK_TRACK_950 = host_stream("compact.task_track", "host_tasks", 64, **_LAUNCH, task=(28, "<u4"))
NODE_BASIC_INFO = host_stream(
    "compact.node_basic_info", "ops", 64,
    name=_NAME, task_type=(32, "<u4"), op_type=(36, "<u8"), blocks=(44, "<u4"), flag=(48, "<u4"),
)
NODE_ATTR_INFO = host_stream("compact.node_attr_info", "ops", 64, name=_NAME, attributes=(36, "<u8"))
TENSOR_INFO = host_stream(
    "additional.tensor_info", "ops", 256, name=_NAME, count=(32, "<u4"), tensors=(36, "<(5,11)u4"),
)
CONTEXT_ID_INFO = host_stream(
    "additional.context_id_info", "host_tasks", 256,
    level=_LEVEL, name=_NAME, count=(32, "<u4"), ids=(36, "<55u4"),
)
EXPAND_STREAM_SPEC = host_stream("compact.expand_stream_spec", "tasks", 64, expanded=(24, "u1"))
_COLLECTIVE = {
    "flags": (24, "u1"), "data_type": (25, "u1"), "algorithm": (26, "<u8"), "count": (34, "<i8"),
    "group": (42, "<u8"),
}
HCCL_OP_INFO = host_stream("compact.hccl_op_info", "comm_ops", 64, **_COLLECTIVE)
HCCL_INFO = host_stream(
    "additional.hccl_info", "comm_steps", 256,
    name=_NAME, group=(40, "<u8"), local_rank=(48, "<u4"), remote_rank=(52, "<u4"), rank_size=(56, "<u4"),
    plane=(64, "<i4"), context=(68, "<u4"), notify=(72, "<u8"), estimate=(88, "<f8"), size=(112, "<i8"),
    data_type=(124, "<u4"), link=(128, "<u4"), transport=(132, "<u4"), rdma=(136, "<u4"),
)
MC2_COMM_INFO = host_stream(
    "additional.mc2_comm_info", "mc2_groups", 256,
    group=(24, "<u8"), rank_size=(32, "<u4"), rank=(36, "<u4"), user_rank=(40, "<u4"), stream=(44, "<u4"),
    count=(48, "<u4"), step_streams=(52, "<8u4"),
)
CAPTURE_STREAM_INFO = host_stream(
    "compact.capture_stream_info", "host_tasks", 64,
    status=(24, "<u2"), stream=(26, "<u2"), origin=(28, "<u2"), model=(30, "<u2"), device=(32, "<u2"),
)
_CAPTURED_OP = {
    "length": (12, "<u4"), "model_id": (24, "<u4"), "device": (28, "<u4"), "stream": (32, "<u4"),
    "task": (36, "<u4"), "task_type": (40, "<u4"), "blocks": (44, "<u4"), "name": (48, "<u8"),
    "op_type": (56, "<u8"), "attributes": (64, "<u8"), "flag": (80, "<u4"), "count": (84, "<u4"),
}
CAPTURE_OP_INFO = host_stream(
    "additional.capture_op_info", "ops", 256, **_CAPTURED_OP, tensors=(88, "<(3,11)u4"),
)
# Its tensors follow these 88 bytes.
VARIABLE_CAPTURE_OP_INFO = host_stream("variable.capture_op_info", "ops", 88, **_CAPTURED_OP)

STARS_LOG = device_stream(
    "stars_soc", "tasks", 64, LOG_MAGIC,
    **_PACKED_IDS, count=(8, "<i8"), sub_type=(16, "u1"), context=(18, "<u2"),
)
STARS_LOG_950 = device_stream(
    "stars_soc", "tasks", 32, LOG_MAGIC,
    header=(0, "<u2"), task=(4, "<u4"), count=(8, "<i8"), part=(16, "<u2"), accelerator=(18, "<u2"),
)
HWTS_LOG = device_stream(
    "hwts", "tasks", 64, LOG_MAGIC,
    header=(0, "u1"), type=(1, "u1"), task=(6, "<u2"), count=(8, "<i8"), stream=(16, "<u4"),
)
COUNTERS = device_stream(
    "ffts_profile", "pmu", 128, LOG_MAGIC,
    **_PACKED_IDS, sub_type=(16, "u1"), status=(17, "u1"), context=(18, "<u2"), flags=(20, "<u2"),
    end=(120, "<i8"),
)
COUNTER_WORDS = [4, *range(6, 14)]
"""Where such a record has its cycles and its eight counters, in words of 64 bits."""
COUNTERS_950 = device_stream(
    "ffts_profile", "pmu", 128, LOG_MAGIC,
    header=(0, "<u2"), task=(4, "<u4"), cycles=(8, "<i8"), status=(17, "u1"), flags=(20, "u1"),
    core=(21, "u1"), counters=(32, "<10i8"), start=(112, "<i8"), end=(120, "<i8"),
)
# It has no magic number, but its length field serves as one. The words' meaning depends on the tag.
TS_TRACK = device_stream(
    "ts_track", "tasks", 40, b"\x28\0", tag=(1, "u1"), count=(8, "<i8"), words=(16, "<12u2"),
)
_POWER = {"entries": (0, "<u4"), "kind": (4, "<u4"), "values": (8, "<(55,2)i8")}
FREQUENCY = device_stream("lpmFreqConv", "core_frequency", 888, b"", **_POWER).within(entries=0xFFFF)
POWER = device_stream("lpmInfoConv", "core_frequency", 888, b"", **_POWER).within(entries=0xFFFF)

# Its records have the host's header. The level is always 6000, and so lengthens the magic number.
AI_CPU = Stream("aicpu", "comm_steps", record_of(256, type=_TYPE), b"ZZ\x70\x17", 0, False)
_AI_CPU_STEP = record_of(
    116,
    name=(0, "<u8"), group=(16, "<u8"), local_rank=(24, "<u4"), remote_rank=(28, "<u4"), notify=(40, "<u8"),
    time=(48, "<i8"), estimate=(56, "<f8"), size=(80, "<i8"), t=(88, "<u4"), s=(96, "<u2"),
    data_type=(101, "u1"), link=(102, "u1"), transport=(103, "u1"), rdma=(104, "u1"),
)
_REPORT = {"time": (16, "<i8")}
AI_CPU_PAYLOADS = {
    "mark": (2, record_of(256, **_REPORT, index=(24, "<i8"), model=(32, "<u4"), mark=(36, "<u2"))),
    "comm_turn": (4, record_of(
        256, times=(24, "<7i8"), s=(92, "<u2"), t=(94, "<u2"), turns=(97, "u1"), turn=(98, "u1"),
    )),
    "compute_turn": (5, record_of(
        256, times=(24, "<3i8"), s=(60, "<u2"), t=(62, "<u2"), turns=(65, "u1"), turn=(66, "u1"),
    )),
    "op": (10, record_of(256, **_REPORT, **_COLLECTIVE, rank_size=(50, "<u4"), s=(54, "<u2"), t=(56, "<u4"))),
    "flip": (11, record_of(256, **_REPORT, s=(24, "<u2"), t=(26, "<u2"), number=(28, "<u4"))),
    "bound": (12, record_of(
        256, **_REPORT, kernel_s=(24, "<u2"), kernel_t=(26, "<u2"), s=(28, "<u2"), t=(30, "<u2"),
        is_last=(32, "<u2"),
    )),
    "step": (13, np.dtype({"names": ["pair"], "formats": [(_AI_CPU_STEP, 2)], "offsets": [24]})),
}
"""For each kind of report its type, and the layout of the whole record."""
# fmt: on

DISPENSABLE_KINDS = (AI_CPU.kind, MC2_COMM_INFO.kind)
"""They only add to the tables of other streams, which a file that cannot be read must not fail."""

HASHES, TYPE_NAMES = "additional.hash_dic", "additional.type_info_dic"

"""The ENUM tables."""

from collections.abc import Mapping

from ..._processors.memory import COPY_DIRECTIONS, MODULES

HCCL_NONE = 65534
_HCCL_COMMON = {255: "RESERVED", HCCL_NONE: "N/A", 65535: "INVALID_TYPE"}
_FIRST_OWN_CODE = 100_000


class Enum:
    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = dict(names)

    def code(self, name: str) -> int:
        """A name that the schema lacks is added, so that it is not lost."""
        for code, known in self.names.items():
            if known == name:
                return code
        code = max(_FIRST_OWN_CODE, max(self.names) + 1)
        self.names[code] = name
        return code


def _numbered(names: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(names.split(), first))


_DATA_TYPES = _numbered("INT8 INT16 INT32 FP16 FP32 INT64 UINT64 UINT8 UINT16 UINT32 FP64 BFP16 INT128")
_DATA_TYPES |= _numbered("HIF8 FP8E4M3 FP8E5M2 FP8E8M0", first=14)
_LINK_TYPES = _numbered("ON_CHIP HCCS PCIE ROCE SIO HCCS_SW STANDARD_ROCE UB UBoE")
_OVERLAP_TYPES = _numbered("COMPUTE COMMUNICATION COMM_NOT_OVERLAP_COMP FREE") | {65535: "RESERVE"}
_OFFICIAL = {
    "ENUM_API_TYPE": {5000: "runtime", 5500: "communication", 10000: "node", 15000: "model", 20000: "acl"},
    "ENUM_HCCL_DATA_TYPE": _DATA_TYPES | _HCCL_COMMON,
    "ENUM_HCCL_LINK_TYPE": _LINK_TYPES | _HCCL_COMMON,
    "ENUM_HCCL_TRANSPORT_TYPE": _numbered("SDMA RDMA LOCAL UB ROCE") | _HCCL_COMMON,
    "ENUM_HCCL_RDMA_TYPE": _numbered("RDMA_SEND_NOTIFY RDMA_SEND_PAYLOAD") | _HCCL_COMMON,
    "ENUM_MSTX_EVENT_TYPE": _numbered("marker push/pop start/end marker_ex"),
    "ENUM_MEMCPY_OPERATION": COPY_DIRECTIONS,
    "ENUM_OVERLAP_ANALYSIS_TYPE": _OVERLAP_TYPES,
    "ENUM_MODULE": MODULES,
}
FRAMEWORK_API_TYPES = _numbered("op queue trace mstx", first=50001)


def new_enums() -> dict[str, Enum]:
    return {table: Enum(names) for table, names in _OFFICIAL.items()}

"""The types that the device's logs give to queue entries and sub-tasks."""

import numpy as np
import pyarrow as pa

from .columns import Array, named
from .vocabulary import SUB_TASK_TYPES
from .workspace import Workspace

UNKNOWN = "UNKNOWN"
SUB_TASK = 256
"""Added to the type of a sub-task, to tell it from that of a queue entry."""

_RENAMED_ON_950 = {1: "AIV_SQE", 2: "FUSION", 4: "AICPU_H", 5: "AICPU_D", 9: "UBDMA", 10: "ASYNCDMA"}
_RENAMED_ON_950 |= {15: "CMO_SQE", 16: "CCU_SQE", 17: UNKNOWN, 18: UNKNOWN, 19: UNKNOWN}
_RENAMED_ON_950 |= {20: "CONDITION_SQE", 21: "END_SQE"}
_LAST_KERNEL = 2  # After those of the AI Core, the AI CPU and the vector core.
_AI_CPU_ON_950 = (4, 5)


def device_types(raw: Workspace, codes: Array) -> pa.Array:
    chip = raw.folder.chip

    def name(code: int) -> str:
        if not chip.has_stars and code >= 0:
            return str(code)
        if code >= SUB_TASK:
            return SUB_TASK_TYPES.get(code - SUB_TASK, UNKNOWN)
        usual = chip.sqe_types.get(str(code), UNKNOWN)
        return _RENAMED_ON_950.get(code, usual) if chip.is_950_generation else usual

    return named(codes, name)


def is_kernel(raw: Workspace, codes: Array) -> Array:
    found: Array = codes <= _LAST_KERNEL
    return found | np.isin(codes, _AI_CPU_ON_950) if raw.folder.chip.is_950_generation else found

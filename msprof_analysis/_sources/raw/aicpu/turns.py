"""The turns in which a fused kernel computes and communicates: KfcCommTurn and KfcComputeTurn."""

import pyarrow as pa

from ...._base import arrays
from ..workspace import Workspace
from .reported import reported

_COMM_TIMES = (
    "server_start wait_msg_start kfc_alg_exe_start send_task_start send_sqe_finish rtsq_exe_end server_end"
)
_COMPUTE_TIMES = "wait_compute_start compute_start compute_exe_end"


def _turns(raw: Workspace, kind: str, times: str) -> pa.RecordBatch | None:
    if not len(turns := reported(raw, kind)):
        return None
    return arrays.batch_of(
        stream_id=turns.stream,
        task_id=turns.task,
        current_turn=turns.turn,
        **{kind: turns.turns},
        **{f"{name}_time": column for name, column in zip(times.split(), turns.times.T, strict=True)},
    )


def comm_turns(raw: Workspace) -> pa.RecordBatch | None:
    return _turns(raw, "comm_turn", _COMM_TIMES)


def compute_turns(raw: Workspace) -> pa.RecordBatch | None:
    return _turns(raw, "compute_turn", _COMPUTE_TIMES)

"""One profile as the CSV files of msprof. See docs/convert.md."""

from pathlib import Path

from ..._base.progress import Progress, Warn
from ..._tables.communication import COMM_OPS
from ..._tables.markers import STEP_TRACE
from ..._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from ..._tables.workload import API_CALLS, OPS, TASKS
from ..._view import Profile
from .memory import memory_record, npu_mem, npu_module_mem, operator_memory
from .op_summary import op_summary
from .sheet import SheetWriter
from .statistics import api_statistic, communication_statistic, op_statistic
from .step_trace import step_trace
from .task_time import task_time

__all__ = ["write_csv"]

# For the progress, each kind has its main table and the rough cost of one row of that.
_KINDS = {
    "op_summary": (op_summary, OPS, 30),
    "task_time": (task_time, TASKS, 12),
    "op_statistic": (op_statistic, OPS, 1),
    "api_statistic": (api_statistic, API_CALLS, 1),
    "communication_statistic": (communication_statistic, COMM_OPS, 1),
    "step_trace": (step_trace, STEP_TRACE, 10),
    "npu_mem": (npu_mem, NPU_MEMORY, 5),
    "npu_module_mem": (npu_module_mem, MODULE_MEMORY, 5),
    "memory_record": (memory_record, OP_MEMORY, 5),
    "operator_memory": (operator_memory, OP_MEMORY, 10),
}


def write_csv(profile: Profile, folder: Path, stamp: str, warn: Warn, progress: Progress) -> int:
    """Writes `<kind>_<stamp>.csv` for each kind that has rows, and returns the number of rows."""
    total = max(1, sum(profile.reader.row_count(table) * cost for _, table, cost in _KINDS.values()))
    done = count = 0
    for kind, (sheet_of, table, cost) in _KINDS.items():
        expected, written = profile.reader.row_count(table), 0
        for written in SheetWriter(folder, kind, stamp, warn).write(sheet_of(profile, warn)):
            progress((done + min(written, expected) * cost) / total)
        done, count = done + expected * cost, count + written
    if not profile.entry.devices and profile.has(OPS):
        warn("the device is not known, and is written as 0")
    progress(1.0)
    return count

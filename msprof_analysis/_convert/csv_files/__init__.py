"""One profile as the CSV files of msprof. docs/convert-csv.md has the rules."""

from collections.abc import Callable
from pathlib import Path

from ..._tables.communication import COMM_OPS
from ..._tables.markers import STEP_TRACE
from ..._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from ..._tables.workload import API_CALLS, OPS, TASKS
from ..._view.profile import ProfileRows
from .memory import memory_record, npu_mem, npu_module_mem, operator_memory
from .op_summary import op_summary
from .rows import row_count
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


def write_csv(profile: ProfileRows, folder: Path, stamp: str, progress: Callable[[float], None]) -> list[str]:
    """Write `<kind>_<stamp>.csv` for each kind that has rows. Returns what could not be written as it is."""
    warnings: list[str] = []
    total = max(1, sum(row_count(profile, table) * cost for _, table, cost in _KINDS.values()))
    done = 0
    for kind, (sheet_of, table, cost) in _KINDS.items():
        expected = row_count(profile, table)
        for written in SheetWriter(folder, kind, stamp, warnings.append).write(
            sheet_of(profile, warnings.append)
        ):
            progress((done + min(written, expected) * cost) / total)
        done += expected * cost
    progress(1.0)
    return warnings

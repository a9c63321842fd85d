"""What the AI CPU reports of the collectives that it expands, and of those that are fused with compute."""

from .. import layouts
from ..ai_cpu_reports import WITH_AI_CPU_COLLECTIVES
from ..table import RawTable, on_chips
from ..workload import WITH_TASK_LOGS
from . import groups, ops, steps, turns

TABLES = [
    RawTable("Mc2CommInfo", (layouts.MC2_COMM_INFO.kind,), groups.mc2_comm_info, WITH_AI_CPU_COLLECTIVES),
    RawTable("KfcCommTurn", (layouts.AI_CPU.kind,), turns.comm_turns, WITH_TASK_LOGS),
    RawTable("KfcComputeTurn", (layouts.AI_CPU.kind,), turns.compute_turns, WITH_TASK_LOGS),
    # At level 0 the AI CPU reports nothing, and the task logs are all there is.
    *(
        RawTable(name, (log.kind,), decode, applies)
        for log, applies in ((layouts.STARS_LOG, on_chips(5, 15, 16)), (layouts.HWTS_LOG, on_chips(4)))
        for name, decode in (("KfcOP", ops.kfc_ops), ("KfcTask", steps.kfc_steps))
    ),
]

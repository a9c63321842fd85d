"""Kernels that fuse compute with communication (MC2), and the AI CPU service that drives them (KFC)."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from .._sources.parser_table import Origin, ParserTable, on_device, reading
from .._tables.communication import KFC_TURNS, MC2_GROUPS
from .context import Context
from .fields import constant
from .hashes import unhashed
from .plain import Rows, plain, rows
from .times import device_counter, device_end

MC2_STREAMS = ParserTable(Origin.HOST, "mc2_comm_info.db", "Mc2CommInfo", reading(ints="aicpu_kfc_stream_id"))


_COMM_TURNS = on_device("kfc_info.db", "KfcCommTurn", may_be_absent=True)
_COMPUTE_TURNS = on_device("kfc_info.db", "KfcComputeTurn", may_be_absent=True)


def _phases(source: ParserTable, total: str, last_end: str, **starts: str) -> Iterator[Rows]:
    """Each phase of a turn lasts until the next one starts."""
    for (phase, start), end in zip(starts.items(), [*list(starts.values())[1:], last_end], strict=True):
        yield rows(
            source,
            "stream_id task_id",
            phase=constant(phase),
            turn="current_turn",
            turn_count=total,
            start_ns=device_counter(start),
            end_ns=device_end(start, end=end),
        )


_COMPUTE_PHASES = list(
    _phases(
        _COMPUTE_TURNS,
        "compute_turn",
        WaitCompute="wait_compute_start_time",
        Compute="compute_start_time",
        last_end="compute_exe_end_time",
    )
)
_TURNS = plain(
    KFC_TURNS,
    *_phases(
        _COMM_TURNS,
        "comm_turn",
        StartServer="server_start_time",
        TaskWaitRequest="wait_msg_start_time",
        TaskOrchestration="kfc_alg_exe_start_time",
        TaskLaunch="send_task_start_time",
        TaskExecute="send_sqe_finish_time",
        Finalize="rtsq_exe_end_time",
        last_end="server_end_time",
    ),
    *_COMPUTE_PHASES,
)
# The official tool no longer reads this layout, so its phases are named after its columns.
_OLDER_TURNS = plain(
    KFC_TURNS,
    *_phases(
        _COMM_TURNS,
        "comm_turn",
        WaitNotify="wait_notify_start_time",
        TaskOrchestration="kfc_alg_exe_start_time",
        TaskLaunch="send_task_start_time",
        WaitActive="wait_active_start_time",
        Active="active_start_time",
        WaitExecuteEnd="wait_exe_end_start_time",
        last_end="rtsq_exe_end_time",
    ),
    *_COMPUTE_PHASES,
)


def _turn_rows(context: Context) -> Iterator[pa.RecordBatch]:
    # A phase that ends before it starts stays negative. Officially it wraps to a huge duration.
    is_older = "wait_notify_start_time" in (context.column_names(_COMM_TURNS) or ())
    yield from (_OLDER_TURNS if is_older else _TURNS).produce(context)


RECIPES = [
    plain(
        MC2_GROUPS,
        rows(
            MC2_STREAMS,
            "rank_size comm_stream_ids",
            group_name=unhashed("group_name"),
            group_rank="rank_id",
            user_rank="usr_rank_id",
            kfc_stream_id="aicpu_kfc_stream_id",
        ),
    ),
    replace(_TURNS, produce=_turn_rows),
]

"""The tables of tasks, kernels, host calls and collectives, and the chips whose layouts are known."""

import pyarrow as pa

from ..._base import arrays
from . import calls, collectives, counters, descriptions, launches, layouts, matching, power, scheduler
from .ascend950 import counters as counters_950
from .ascend950.fusion import fusion_task
from .core_sides import metric_summary_columns
from .layouts import Stream
from .strings import hashes
from .table import RawTable, on_chips
from .workspace import Workspace

_STARS, _HWTS, _950 = on_chips(5, 7), on_chips(1, 4), on_chips(15, 16)
WITH_TASK_LOGS = on_chips(1, 4, 5, 7, 15, 16)
_HOST_KINDS = tuple(
    own.kind
    for own in vars(layouts).values()
    if isinstance(own, Stream) and own.on_host and own is not layouts.MC2_COMM_INFO
)
_NAMES = (layouts.HASHES, layouts.TYPE_NAMES)


def _hash_table(raw: Workspace) -> pa.RecordBatch:
    entries = raw.once(hashes)
    texts = {"hash_key": list(map(str, entries)), "hash_value": list(entries.values())}
    return arrays.batch_of(
        **{name: arrays.strings(words).dictionary_encode() for name, words in texts.items()}
    )


def _counts_tasks_on_950(raw: Workspace) -> bool:
    return _950(raw) and counters.is_task_based(raw)


TABLES = [
    *(
        RawTable(name, (log.kind,), decode, applies)
        for log, applies in (
            (layouts.STARS_LOG, _STARS),
            (layouts.STARS_LOG_950, _950),
            (layouts.HWTS_LOG, _HWTS),
        )
        for name, decode in (
            ("AscendTask", matching.ascend_task),
            ("HCCLTaskSingleDevice", collectives.hccl_steps),
            ("HCCLOpSingleDevice", collectives.hccl_ops),
        )
    ),
    RawTable("ApiData", (layouts.API.kind,), calls.api_data, also_reads=_NAMES),
    RawTable("HostTask", (layouts.TASK_TRACK.kind,), launches.host_task, also_reads=_HOST_KINDS),
    RawTable("TaskInfo", (layouts.TASK_TRACK.kind,), descriptions.task_info),
    RawTable("GeHashInfo", (layouts.HASHES,), _hash_table),
    RawTable(
        "MetricSummary",
        (layouts.COUNTERS.kind,),
        counters.tallied,
        lambda raw: _STARS(raw) and counters.is_task_based(raw),
        database="metric_summary.db",
        columns=metric_summary_columns,
        derive=counters.metric_summary,
    ),
    RawTable(
        "MetricSummary",
        (layouts.COUNTERS_950.kind,),
        counters_950.measured,
        _counts_tasks_on_950,
        database="metric_summary.db",
        columns=metric_summary_columns,
        derive=counters_950.metric_summary,
    ),
    RawTable("V6BlockPmu", (layouts.COUNTERS_950.kind,), counters_950.blocks, _counts_tasks_on_950),
    RawTable("FusionTask", (layouts.STARS_LOG_950.kind,), fusion_task, _950),
    RawTable("StepTrace", (layouts.TS_TRACK.kind, layouts.AI_CPU.kind), scheduler.step_trace, WITH_TASK_LOGS),
    RawTable("FreqParse", (layouts.FREQUENCY.kind, layouts.POWER.kind), power.frequencies, _STARS),
    RawTable("AicVoltage", (layouts.POWER.kind,), power.core_voltages, _STARS),
    RawTable("BusVoltage", (layouts.POWER.kind,), power.bus_voltages, _STARS),
]

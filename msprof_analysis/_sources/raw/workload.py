"""The tables of tasks, kernels, host calls and collectives, and the chips whose layouts are known."""

import pyarrow as pa

from ..._base import arrays
from . import calls, collectives, counters, descriptions, launches, layouts, matching, power, scheduler
from .layouts import Stream
from .strings import hashes
from .table import RawTable, on_chips
from .workspace import Workspace

_STARS, _HWTS, _EITHER = on_chips(5, 7), on_chips(1, 4), on_chips(1, 4, 5, 7)
_HOST_KINDS = tuple(own.kind for own in vars(layouts).values() if isinstance(own, Stream) and own.on_host)
_NAMES = (layouts.HASHES, layouts.TYPE_NAMES)


def _hash_table(raw: Workspace) -> pa.RecordBatch:
    entries = raw.once(hashes)
    texts = {"hash_key": list(map(str, entries)), "hash_value": list(entries.values())}
    return arrays.batch_of(
        **{name: arrays.strings(words).dictionary_encode() for name, words in texts.items()}
    )


def _has_known_launches(raw: Workspace) -> bool:
    return not raw.folder.chip.is_950_generation


TABLES = [
    *(
        RawTable(name, (log.kind,), decode, applies)
        for log, applies in ((layouts.STARS_LOG, _STARS), (layouts.HWTS_LOG, _HWTS))
        for name, decode in (
            ("AscendTask", matching.ascend_task),
            ("HCCLTaskSingleDevice", collectives.hccl_steps),
            ("HCCLOpSingleDevice", collectives.hccl_ops),
        )
    ),
    RawTable("ApiData", (layouts.API.kind,), calls.api_data, also_reads=_NAMES),
    RawTable("HostTask", (layouts.TASK_TRACK.kind,), launches.host_task, _has_known_launches, _HOST_KINDS),
    RawTable("TaskInfo", (layouts.TASK_TRACK.kind,), descriptions.task_info, _has_known_launches),
    RawTable("GeHashInfo", (layouts.HASHES,), _hash_table),
    RawTable(
        "MetricSummary",
        (layouts.COUNTERS.kind,),
        counters.tallied,
        lambda raw: _STARS(raw) and counters.is_task_based(raw),
        database="metric_summary.db",
        columns=counters.metric_summary_columns,
        derive=counters.metric_summary,
    ),
    RawTable("StepTrace", (layouts.TS_TRACK.kind,), scheduler.step_trace, _EITHER),
    RawTable("FreqParse", (layouts.FREQUENCY.kind, layouts.POWER.kind), power.frequencies, _STARS),
    RawTable("AicVoltage", (layouts.POWER.kind,), power.core_voltages, _STARS),
    RawTable("BusVoltage", (layouts.POWER.kind,), power.bus_voltages, _STARS),
]

"""What the L2 cache and the memory management unit (SMMU) counted for each task."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.problems import ProblemKind
from ...._base.wording import counted, listed
from ...._tables import reasons
from ...store import Loss
from ..columns import Array, Columns, concat
from ..settings import listed_events
from ..skipped import keep_known
from ..table import RawTable, on_chips
from ..unmarked import read_unmarked
from ..workspace import Workspace
from . import layouts
from .plain import on_chips_but
from .records import if_collected
from .values import decimal_text, ratio, rounded

_L2, _SMMU, _PAGE_FAULT = 1, 2, 4
_COUNTERS = 8
_HAS_SOC_PMU = on_chips(5, 15, 16)


class _Rates(NamedTuple):
    """Each count is a sum of events, given with their signs."""

    requests: Mapping[int, int]
    shares: Mapping[str, Mapping[int, int]]


def _sum(*events: int, less: tuple[int, ...] = ()) -> dict[int, int]:
    return dict.fromkeys(events, 1) | dict.fromkeys(less, -1)


_L2_RATES = {
    chip: _Rates(requests, {"hit_rate": hits, "victim_rate": victims})
    for chips, requests, hits, victims in (
        ((1,), _sum(0x59), _sum(0x5B), _sum(0x5C)),
        ((2, 3, 4), _sum(0x78, 0x79), _sum(0x6A), _sum(0x71)),
        ((5, 7, 8, 11), _sum(0xFB, 0xFC), _sum(0x90, 0x91), _sum(0x9C)),
        ((15, 16), _sum(0x00), _sum(0x00, less=(0x81, 0x82, 0x83, 0x74, 0x75)), _sum(0x74, 0x75)),
    )
    for chip in chips
}
_SMMU_RATES = _Rates(_sum(0x8A), {"hit_rate": _sum(0x8C, 0x8D), "miss_rate": _sum(0x2)})


def _soc_records(raw: Workspace) -> Columns:
    stream = layouts.SOC_PMU_950 if raw.folder.chip.is_950_generation else layouts.SOC_PMU
    records = read_unmarked(raw, stream)
    known = np.isin(records.kind, (_L2, _SMMU, _PAGE_FAULT))
    return keep_known(raw, stream, records, known, records.kind, "kind")


def _of_kind(raw: Workspace, kind: int) -> Columns:
    records = raw.once(_soc_records)
    return records[records.kind == kind]


def _rates(
    raw: Workspace, table: str, records: Columns, rates: _Rates, setting: str, part: str = ""
) -> pa.RecordBatch | None:
    # If the list of events lacks one that is needed, the parser writes no table.
    events = listed_events(raw.folder.settings, setting, part)[:_COUNTERS] if len(records) else []
    needed = {event for terms in (rates.requests, *rates.shares.values()) for event in terms}
    if len(records) and (lacking := sorted(needed.difference(events))):
        message = (
            f"{setting} lacks {listed(map(hex, lacking))}, so {counted(len(records), 'task')} get no rates"
        )
        raw.warn(ProblemKind.NOT_READ, raw.folder.settings.path, message, len(records))
        raw.lose(Loss(table, reasons.NO_VALUE, len(records)))
        records = records[:0]

    def count(terms: Mapping[int, int]) -> Array:
        signs = np.zeros(_COUNTERS)
        for event in terms.keys() & events:
            signs[events.index(event)] = terms[event]
        total: Array = (records.counters * signs).sum(1)
        return total

    requests = count(rates.requests)
    shares = {name: rounded(ratio(count(terms), requests), 6) for name, terms in rates.shares.items()}
    return if_collected(raw, table, arrays.batch_of(stream_id=records.stream, task_id=records.task, **shares))


def _l2_cache(raw: Workspace) -> pa.RecordBatch | None:
    found = [read_unmarked(raw, layouts.L2_CACHE), *([_of_kind(raw, _L2)] if _HAS_SOC_PMU(raw) else [])]
    records = concat(own.only("stream task counters") for own in found)
    return _rates(raw, "l2_cache", records, _L2_RATES[raw.folder.chip.code], "l2CacheTaskProfilingEvents")


def _soc_pmu(raw: Workspace) -> pa.RecordBatch | None:
    return _rates(raw, "soc_pmu", _of_kind(raw, _SMMU), _SMMU_RATES, "npuEvents", part="SMMU:")


def _page_faults(raw: Workspace) -> pa.RecordBatch | None:
    """The parser lists all counters, but only the first is read."""
    faults = _of_kind(raw, _PAGE_FAULT)
    counts = decimal_text(faults.counters[:, 0])
    batch = arrays.batch_of(stream_id=faults.stream, task_id=faults.task, event_lists=counts)
    return if_collected(raw, "page_faults", batch)


TABLES = [
    RawTable("L2CacheSummary", (layouts.L2_CACHE.kind, layouts.SOC_PMU.kind), _l2_cache, _HAS_SOC_PMU),
    RawTable("L2CacheSummary", (layouts.L2_CACHE.kind,), _l2_cache, on_chips_but(0)),
    RawTable("SocPmuSummary", (layouts.SOC_PMU.kind,), _soc_pmu, _HAS_SOC_PMU),
    RawTable("PageFault", (layouts.SOC_PMU.kind,), _page_faults, _HAS_SOC_PMU),
]

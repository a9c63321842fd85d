"""The traffic of HBM, DDR and the last-level cache, from their counts of events in each interval."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, previous_in_group
from ...._base.problems import FileError
from ...._tables import reasons
from ...._tables.conform import UNSET_U32
from ...store import Loss
from ..columns import Array, Columns, enum, run_starts, take
from ..settings import require
from ..skipped import keep_known
from ..table import RawTable, on_chips
from ..unmarked import read_unmarked
from ..workspace import Workspace
from . import layouts
from .plain import device_ids, on_chips_but
from .records import layout_version
from .values import ratio, rounded, unwrapped

_MB = 2**20
_HBM_BYTES = 32
_LLC_BYTES = 64
"""A line. The parser multiplies by it twice."""
_LLC_EVENTS = {
    "read": (0x0, 0x1, 0x2, 0x13, 0x20, 0x22, 0x34, 0x36),
    "write": (0x0, 0x1, 0x3, 0x14, 0x21, 0x23, 0x35, 0x37),
}
_TRAFFIC, _HITS, _REQUESTS = [0, 1], [2, 3, 5, 7], [4, 6]
_LLC_PARTS = {5: 2, 7: 1, 8: 1, 11: 1}


def _grouped(records: Columns, names: str) -> tuple[Columns, Columns, Array]:
    """The distinct keys in order, the records in that order, and the key's row for each record."""
    records = records.sorted_by(*vars(records.only(names)).values())
    starts = run_starts(*vars(records.only(names)).values())
    return records.only(names)[starts], records, np.cumsum(starts) - 1


def _device_ns(raw: Workspace, offsets_us: Array) -> arrays.Floats:
    """The clock on which older parsers store samples. Epoch times would lose 256 ns in a double."""
    return offsets_us * 1000.0 + float(raw.folder.anchor_ns - raw.folder.sample_offset_ns)


def _timed(raw: Workspace, times: Array, previous: Array) -> tuple[Array, arrays.Floats]:
    """The times as they are stored, and the seconds since the previous sample of the series, or 0."""
    # The parser's interval of HBM is right only for 4 stacks and no missing sample. Its times move in steps
    # of 256 ns, which shifts rates by up to 2 in 100,000, and after a loss it gives a rate over the whole
    # gap.
    elapsed = np.where(previous == NO_ROW, 0, times - times[previous])
    return (times, elapsed / 1e9) if layout_version(raw) == 2 else (_device_ns(raw, times), elapsed / 1e6)


def _without_losses(
    raw: Workspace, table: str, rates: pa.RecordBatch, records: Columns, sample: Array, previous: Array
) -> pa.RecordBatch:
    """Leaves out each sample whose previous one may be lost, and each of an odd size next to a loss."""
    stretch, sizes = np.zeros(len(rates), np.int32), np.bincount(sample)
    np.maximum.at(stretch, sample, records.stretch)
    is_unknown = stretch != take(stretch, previous, 0)
    at_loss = sample[np.isin(records.time, records.time[records.precedes_loss])]
    is_unknown[at_loss] |= sizes[at_loss] != (np.sort(sizes)[len(sizes) // 2] if len(sizes) else 0)
    raw.lose(Loss(table, reasons.NO_INTERVAL, int(is_unknown.sum())))
    return arrays.filter(rates, ~is_unknown)


def _hbm(raw: Workspace) -> pa.RecordBatch:
    records = read_unmarked(raw, layouts.HBM[layout_version(raw)])
    samples, records, sample = _grouped(records.plus(event=np.minimum(records.event, 1)), "time event unit")
    previous = previous_in_group(samples.unit.astype(np.int64) << 1 | samples.event)
    times, seconds = _timed(raw, samples.time, previous)
    counts = np.bincount(sample, records.count.astype(float))
    rates = arrays.batch_of(
        timestamp=times,
        hbmid=samples.unit,
        event_type=enum(samples.event, {0: "read", 1: "write"}),
        bandwidth=ratio(counts * _HBM_BYTES / _MB, seconds),
    )
    return _without_losses(raw, "hbm", rates, records, sample, previous)


def _llc_events(raw: Workspace) -> Array:
    require(settings := raw.folder.settings, "llc_profiling")
    if (mode := settings.text("llc_profiling")) not in _LLC_EVENTS:
        raise FileError(settings.path, "llc_profiling is neither read nor write")
    return np.array(_LLC_EVENTS[mode])


def _llc(raw: Workspace) -> pa.RecordBatch:
    # The parser has 4,096 bytes for an access, which we read as a line of 64 bytes taken twice.
    stream, events = layouts.LLC[layout_version(raw)], _llc_events(raw)
    records = read_unmarked(raw, stream)
    exists = records.unit < _LLC_PARTS.get(raw.folder.chip.code, 4)
    records = keep_known(raw, stream, records, exists, records.unit, "part of the cache")
    records = keep_known(raw, stream, records, np.isin(records.event, events), records.event, "event")
    samples, records, sample = _grouped(records, "unit time")
    counts = np.full((len(samples), len(events)), np.nan)
    counts[sample, np.searchsorted(events, records.event)] = records.count
    # A sum that lacks an event is 0.
    traffic, hits, requests = (np.nan_to_num(counts[:, own].sum(1)) for own in (_TRAFFIC, _HITS, _REQUESTS))
    previous = previous_in_group(samples.unit.astype(np.int64))
    times, seconds = _timed(raw, samples.time, previous)
    rates = arrays.batch_of(
        timestamp=times,
        l3tid=samples.unit,
        hitrate=rounded(ratio(hits, requests), 3),
        throughput=ratio(traffic * _LLC_BYTES / _MB, seconds),
    )
    return _without_losses(raw, "llc", rates, records, sample, previous)


def _ddr(raw: Workspace) -> pa.RecordBatch:
    records, settings = read_unmarked(raw, layouts.DDR), raw.folder.settings
    samples, records, sample = _grouped(records.plus(time=unwrapped(records.time)), "time")
    seconds = np.diff(samples.time, prepend=0) / 1e6
    event_bytes = 32 if raw.folder.chip.code in (1, 2, 3, 4) else 16
    has_master = bool(settings.text("ddr_master_id") and settings.integer("ddr_master_id"))
    is_read, of_all = records.event == 0, records.master == UNSET_U32

    def rate(chosen: Array, known: bool = True) -> pa.Array:
        megabytes = np.bincount(sample, records.count * chosen) * event_bytes / _MB
        return arrays.from_numpy(ratio(megabytes, seconds), np.full(len(samples), not known))

    rates = arrays.batch_of(
        device_id=device_ids(raw, len(samples)),
        timestamp=_device_ns(raw, samples.time),
        flux_read=rate(of_all & is_read),
        flux_write=rate(of_all & ~is_read),
        fluxid_read=rate(~of_all & is_read, has_master),
        fluxid_write=rate(~of_all & ~is_read, has_master),
    )
    return _without_losses(raw, "ddr", rates, records, sample, np.arange(len(samples)) - 1)


TABLES = [
    RawTable("HBMbwData", (layouts.HBM[1].kind,), _hbm, on_chips_but()),
    RawTable("LLCMetrics", (layouts.LLC[1].kind,), _llc, on_chips_but(0)),
    RawTable("DDRMetricData", (layouts.DDR.kind,), _ddr, on_chips(0, 1, 2, 3, 4, 7, 8, 11)),
]

"""The clocks on which stored times can be, as fields, and the filter against the collection start."""

from collections.abc import Callable
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.clock import CounterClock, Instants, shifted, ticks_to_ns
from .._sources.folder import Folder
from .._sources.parser_table import Origin, ParserTable, Read, reading
from .._tables import reasons
from .context import Context
from .fields import Field

# As uptime this would be 31 years.
_SURELY_EPOCH_NS = 1e18
_CALL_STARTS = ParserTable(Origin.HOST, "api_event.db", "ApiData", reading(ints="start"))


def _nullable(instants: Instants) -> pa.Array:
    return arrays.from_numpy(instants.ns, missing=~instants.valid)


def _shifted_field(column: str, offset_ns: Callable[[Folder], int], unit_ns: int = 1) -> Field:
    def convert(context: Context, batch: pa.RecordBatch) -> pa.Array:
        return _nullable(shifted(arrays.floats(batch[column]) * unit_ns, offset_ns(context.folder)))

    return Field({column: Read.REAL}, convert)


def monotonic(column: str) -> Field:
    """Host monotonic ns."""
    return _shifted_field(column, lambda folder: folder.wall_clock.offset_ns)


def sampled(column: str) -> Field:
    """Device monotonic ns."""
    return _shifted_field(column, lambda folder: folder.sample_offset_ns)


def since_start(column: str) -> Field:
    """Microseconds since the device began collecting."""
    return _shifted_field(column, lambda folder: folder.anchor_ns, unit_ns=1000)


def epoch_or(older: Field) -> Field:
    """Parsers from 26.1 on store epoch ns where older ones used another clock. Only the size tells."""
    [column] = older.reads

    def convert(context: Context, batch: pa.RecordBatch) -> pa.Array:
        values = arrays.floats(batch[column])
        is_epoch = values > _SURELY_EPOCH_NS
        epoch = shifted(values, 0)
        if is_epoch.all():
            return _nullable(epoch)
        converted = older.compute(context, batch)
        valid = np.where(is_epoch, epoch.valid, ~arrays.is_null(converted))
        return _nullable(Instants(np.where(is_epoch, epoch.ns, arrays.ints(converted)), valid))

    return Field(older.reads, convert)


def monotonic_end(start: str, duration: str, unit_ns: int = 1) -> Field:
    def convert(context: Context, batch: pa.RecordBatch) -> pa.Array:
        clock = context.folder.wall_clock
        return _nullable(clock.ends(arrays.floats(batch[start]), arrays.floats(batch[duration]) * unit_ns))

    return Field({start: Read.REAL, duration: Read.REAL}, convert)


def _counter_field(column: str, clock: Callable[[Context], CounterClock]) -> Field:
    return Field(
        {column: Read.INT},
        lambda context, batch: _nullable(clock(context).instants(arrays.ints(batch[column]))),
    )


def host_counter(column: str) -> Field:
    return _counter_field(column, lambda context: context.once(_host_clock))


def device_counter(column: str) -> Field:
    return _counter_field(column, lambda context: context.folder.device_counter)


def _host_clock(context: Context) -> CounterClock:
    """At 1000 MHz, stored values may be a real counter's or monotonic ns. The first host call tells."""
    counter, plain = context.folder.host_counter, context.folder.monotonic_counter
    if counter.mhz is None or abs(counter.mhz - 1000) > 1e-9:
        return counter
    ticks_ahead = counter.anchor_ticks - (counter.anchor_ns - plain.anchor_ns)
    starts = next(context.scan(_CALL_STARTS.where("start", 0, negated=True)), None)
    if starts is None or abs(ticks_ahead) < 1_000_000:
        return plain
    since_anchor = int(arrays.ints(starts["start"])[0]) - counter.anchor_ticks
    return counter if abs(since_anchor) < abs(since_anchor + ticks_ahead) else plain


def device_duration(context: Context, ticks: pa.Array) -> pa.Array:
    ns, valid = ticks_to_ns(arrays.ints(ticks), context.folder.device_mhz)
    return _nullable(Instants(ns, valid & ~arrays.is_null(ticks)))


def moved(instants: pa.Array, by_ns: pa.Array, sign: int = 1) -> pa.Array:
    missing = arrays.is_null(instants) | arrays.is_null(by_ns)
    return arrays.from_numpy(arrays.ints(instants) + sign * arrays.ints(by_ns), missing)


def device_end(start: str, *, ticks: str | None = None, end: str | None = None) -> Field:
    """A start on the device's counter plus a length, which is stored as `ticks` or as an `end`."""
    stored = ticks or end
    assert stored

    def convert(context: Context, batch: pa.RecordBatch) -> pa.Array:
        length = batch[stored] if ticks else moved(batch[stored], batch[start], sign=-1)
        return moved(device_counter(start).compute(context, batch), device_duration(context, length))

    return Field({start: Read.INT, stored: Read.INT}, convert)


class Early(Enum):
    """What becomes of rows from before the collection start."""

    DROP = auto()
    DROP_IF_OVER = auto()
    KEEP = auto()


def drop_before_start(context: Context, batch: pa.RecordBatch, early: Early) -> pa.RecordBatch:
    """Drop the rows whose times are invalid or too early, and give spans their duration."""
    times = [name for name in ("timestamp_ns", "start_ns", "end_ns") if name in batch.schema.names]
    if not times:
        return batch
    invalid = np.logical_or.reduce([arrays.is_null(batch[name]) for name in times])
    batch = context.drop(batch, invalid, reasons.INVALID_TIME)
    if early is not Early.KEEP:
        deciding = arrays.ints(batch[times[0] if early is Early.DROP else times[-1]])
        batch = context.drop(batch, deciding < context.folder.wall_clock.start_ns, reasons.BEFORE_START)
    if "start_ns" not in times:
        return batch
    duration = arrays.ints(batch["end_ns"]) - arrays.ints(batch["start_ns"])
    context.flag(duration < 0, reasons.NEGATIVE_DURATION)
    return arrays.with_columns(batch, duration_ns=duration)

"""The frequency and voltage of the AI Cores."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._sources.parser_table import Origin, ParserTable, on_device, reading
from .._tables import reasons
from .._tables.cores import CORE_FREQUENCY, VOLTAGE
from ..errors import InputError
from .context import Context, NotCollected, Recipe
from .fields import constant, fill
from .plain import plain, rows
from .times import Early, device_counter, drop_before_start, monotonic

_CHANGES = ParserTable(Origin.DEVICE, "freq.db", "FreqParse", reading(ints="syscnt freq"), may_be_absent=True)
_LOW_POWER = ParserTable(
    Origin.DEVICE, "lowpower.db", "LowPower", reading(reals="timestamp", ints="die_id data0_soft")
)
_CHIPS_THAT_LOG_CHANGES = (5, 7)


def _sampled_series(context: Context) -> pa.RecordBatch:
    samples = context.load(_LOW_POWER)
    samples = context.drop(samples, ~np.isin(arrays.ints(samples["die_id"]), (0, 1)), reasons.INVALID_SAMPLE)
    samples = drop_before_start(
        context, fill(context, samples, timestamp_ns=monotonic("timestamp")), Early.KEEP
    )
    return arrays.with_columns(samples, frequency_mhz=samples["data0_soft"])


def _logged_series(context: Context) -> pa.RecordBatch:
    """Only changes are logged, so points at the start and the end of the collection are added."""
    folder = context.folder
    changes = context.load(_CHANGES)
    changes = context.drop(changes, arrays.is_null(changes["freq"]), reasons.NO_VALUE)
    times = np.empty(0, np.int64)
    if len(changes):  # Without any, the device's counter is not needed.
        changes = drop_before_start(
            context, fill(context, changes, timestamp_ns=device_counter("syscnt")), Early.KEEP
        )
        times = arrays.ints(changes["timestamp_ns"])
    values = np.append(int(folder.core_mhz), arrays.ints(changes["freq"]))
    early = times < folder.wall_clock.start_ns
    context.count_dropped(early, reasons.BEFORE_START)
    points = [
        ([folder.wall_clock.start_ns], values[np.append(True, early)][-1:]),
        (times[~early], values[1:][~early]),
    ]
    with suppress(InputError):  # The profile has a warning about a missing end record.
        points.append(([folder.end_ns], values[-1:]))
    timestamps, frequencies = (np.concatenate(parts) for parts in zip(*points, strict=True))
    return arrays.batch_of(
        timestamp_ns=timestamps, frequency_mhz=frequencies, die_id=pa.nulls(len(timestamps))
    )


def _frequency_rows(context: Context) -> Iterator[pa.RecordBatch]:
    chip = context.folder.chip
    if chip.is_950_generation and context.has(_LOW_POWER):
        series = _sampled_series(context)
    elif chip.code in _CHIPS_THAT_LOG_CHANGES or context.has(_CHANGES):
        series = _logged_series(context)
    else:
        raise NotCollected
    yield series.sort_by("timestamp_ns")


RECIPES = [
    Recipe(CORE_FREQUENCY, [_CHANGES, _LOW_POWER], _frequency_rows, from_metadata=True),
    plain(
        VOLTAGE,
        *(
            rows(
                on_device("voltage.db", stored, may_be_absent=True),
                timestamp_ns=device_counter("syscnt"),
                rail=constant(rail),
                voltage_mv="voltage",
            )
            for rail, stored in (("core", "AicVoltage"), ("bus", "BusVoltage"))
        ),
        early=Early.KEEP,
    ),
]

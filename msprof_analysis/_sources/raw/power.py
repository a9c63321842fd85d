"""Changes of the cores' frequency and of the supply voltages."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._tables import reasons
from ..store import Loss
from . import layouts
from .columns import Columns, concat, spread
from .layouts import Stream
from .unmarked import read_unmarked
from .workspace import Workspace

_FREQUENCY, _CORE_VOLTAGE, _BUS_VOLTAGE = range(3)


def changes(raw: Workspace, stream: Stream) -> Columns:
    records = read_unmarked(raw, stream)
    row, entry = spread(np.minimum(records.entries, records.values.shape[1]))
    kind = records.kind[row] if stream is layouts.POWER else np.full(len(row), _FREQUENCY)
    return Columns(
        kind=kind, time=records.values[row, entry, 0], value=records.values[row, entry, 1] & 0xFFFF_FFFF
    )


def _series(raw: Workspace, kind: int, table: str) -> Columns:
    """The log reaches back to before the collection. Of that past, the value at its start is kept."""
    found = concat(changes(raw, stream) for stream in (layouts.FREQUENCY, layouts.POWER))
    found = found[found.kind == kind]
    found, start = found.sorted_by(found.time), raw.folder.device_counter.anchor_ticks
    outdated = max(0, int((found.time <= start).sum()) - 1)
    raw.lose(Loss(table, reasons.BEFORE_START, outdated))
    return found.plus(time=np.maximum(found.time, start))[outdated:]


def frequencies(raw: Workspace) -> pa.RecordBatch:
    # The parser stores some changes twice.
    series = _series(raw, _FREQUENCY, "core_frequency")
    return arrays.batch_of(syscnt=series.time, freq=series.value)


def _voltages(raw: Workspace, kind: int) -> pa.RecordBatch | None:
    series = _series(raw, kind, "voltage")
    return arrays.batch_of(syscnt=series.time, voltage=series.value) if len(series) else None


def core_voltages(raw: Workspace) -> pa.RecordBatch | None:
    return _voltages(raw, _CORE_VOLTAGE)


def bus_voltages(raw: Workspace) -> pa.RecordBatch | None:
    return _voltages(raw, _BUS_VOLTAGE)

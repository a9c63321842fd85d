"""Finding the launch calls of the framework's db in the profile's source, whose parse has other ids."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._sources.store import ExportStore
from ..errors import InputError
from .context import Context
from .host_calls import ApiCallProcessor
from .importers import importers

_COLUMNS = ["connection_id", "thread_id", "start_ns", "end_ns"]
# Parsers differ by a constant of a few µs, which can be more than the gap between two launches.
_MOST_SHIFT_NS = 10_000
# What remains is rounding; at worst that of an epoch time in a double.
_TOLERANCE_NS = 256
_SHIFT_SAMPLES = 16
_SCORE_SAMPLES = 2000


def own_connection_ids(context: Context, calls: pa.RecordBatch) -> pa.Array:
    """For launch calls of the framework's db, their ids in the profile's tables; null if it lacks them."""
    profile = context.profile
    if profile.framework and profile.framework.location == profile.store.location:
        return calls["connection_id"]
    try:
        own = _own_launches(context.on_own_store())
    except InputError as error:
        context.ledger.failed_labels.append(str(error))
        own = []
    if not sum(map(len, own)):
        return pa.nulls(len(calls), pa.int64())
    return _Launches(arrays.concat(own)).connection_ids(calls)


def _own_launches(context: Context) -> list[pa.RecordBatch]:
    store, recipe = context.profile.store, ApiCallProcessor._recipe
    reader = importers(store.source).get(recipe.table.name) if isinstance(store, ExportStore) else recipe
    return [
        arrays.filter(batch.select(_COLUMNS), arrays.is_any(batch["level"], "node"))
        for batch in (reader.produce(context) if reader else ())
    ]


def _spread(calls: pa.RecordBatch, most: int) -> pa.RecordBatch:
    return arrays.take(calls, np.linspace(0, len(calls) - 1, min(most, len(calls)), dtype=np.int64))


class _Launches:
    """A call is the same if it has the same thread and, but for one shift for all, the same span."""

    def __init__(self, own: pa.RecordBatch) -> None:
        self._own = own.sort_by("start_ns")
        self._starts, self._ends = arrays.ints(self._own["start_ns"]), arrays.ints(self._own["end_ns"])
        self._by_thread = Index([arrays.ints(self._own["thread_id"])])

    def connection_ids(self, calls: pa.RecordBatch) -> pa.Array:
        sample = _spread(calls.sort_by("start_ns"), _SCORE_SAMPLES)
        shift = max(
            self._possible_shifts(sample), key=lambda ns: int((self._rows(sample, ns) != NO_ROW).sum())
        )
        return arrays.take(self._own, self._rows(calls, shift))["connection_id"]

    def _possible_shifts(self, calls: pa.RecordBatch) -> list[int]:
        """The smallest first, so that it wins a tie."""
        shifts = {0}
        for start in arrays.ints(_spread(calls, _SHIFT_SAMPLES)["start_ns"]).tolist():
            first, last = np.searchsorted(self._starts, [start - _MOST_SHIFT_NS, start + _MOST_SHIFT_NS])
            shifts.update((self._starts[first:last][:_SHIFT_SAMPLES] - start).tolist())
        return sorted(shifts, key=abs)

    def _rows(self, calls: pa.RecordBatch, shift: int) -> arrays.Ints:
        starts, ends = arrays.ints(calls["start_ns"]) + shift, arrays.ints(calls["end_ns"]) + shift
        rows = self._by_thread.last_up_to(
            [arrays.ints(calls["thread_id"])], self._starts, starts + _TOLERANCE_NS
        )
        error = np.maximum(np.abs(self._starts[rows] - starts), np.abs(self._ends[rows] - ends))
        return np.where(error <= _TOLERANCE_NS, rows, NO_ROW)

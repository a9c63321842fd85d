"""The tables of memory from their CSV files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._sources.text_export import (
    AllocationStore,
    DeviceMemoryStore,
    MemoryRecordStore,
    ModuleMemoryStore,
    stored,
)
from ...._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from ...._tables.memory import MODULE_MEMORY, NPU_MEMORY
from ...context import Context, Recipe
from ...memory import MODULES
from ...times import moved
from .rows import completed, placed, row_by_row, unless_empty

_RECORDS, _SAMPLES = stored(MemoryRecordStore), stored(DeviceMemoryStore)
_MODULE_IDS = {name: code for code, name in MODULES.items()}


def _with_stream(rows: pa.RecordBatch) -> pa.RecordBatch:
    return arrays.with_columns(rows, stream_address=arrays.number_names(rows["stream_address"], str))


def _of_process(records: pa.RecordBatch) -> arrays.Mask:
    """PyTorch mixes the samples of `npu_mem` in with the states of the pools."""
    return arrays.matches(records["component"], "(?i)^app$")


def _pools(records: pa.RecordBatch) -> pa.RecordBatch:
    records = _with_stream(arrays.filter(records, ~_of_process(records)))
    return arrays.with_columns(records, component=arrays.map_text(records["component"], str.upper))


def _samples(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in placed(context, _SAMPLES):
        yield arrays.with_columns(batch, scope=arrays.map_text(batch["scope"], str.lower))
    for batch in placed(context, _RECORDS):
        own = arrays.filter(batch, _of_process(batch))
        yield arrays.with_columns(
            own, scope=arrays.repeated("app", len(own)), total_bytes=own["reserved_bytes"]
        )


def _sample_rows(context: Context) -> Iterator[pa.RecordBatch]:
    return (completed(context, batch) for batch in unless_empty(_samples(context)))


def _allocations(rows: pa.RecordBatch) -> pa.RecordBatch:
    """msprof gives the time for which a block was held, and 0 for one that never was released."""
    held = arrays.null_where(rows["held_ns"], arrays.ints(rows["held_ns"]) <= 0)
    stated, derived = arrays.ints(rows["release_ns"]), arrays.ints(moved(rows["allocation_ns"], held))
    releases = arrays.nullable(np.where(stated == arrays.MISSING, derived, stated))
    return _with_stream(arrays.with_columns(rows, release_ns=releases))


def _modules(rows: pa.RecordBatch) -> pa.RecordBatch:
    names, sizes = arrays.map_text(rows["module"], str.upper), rows["reserved_bytes"]
    return arrays.with_columns(
        rows,
        module=names,
        module_id=arrays.text_numbers(names, _MODULE_IDS.get),
        reserved_bytes=arrays.null_where(sizes, arrays.ints(sizes) < 0),
    )


RECIPES = [
    row_by_row(FRAMEWORK_MEMORY, _RECORDS, _pools),
    row_by_row(FRAMEWORK_ALLOCATIONS, stored(AllocationStore), _allocations),
    row_by_row(MODULE_MEMORY, stored(ModuleMemoryStore), _modules),
    Recipe(NPU_MEMORY, [_SAMPLES, _RECORDS], _sample_rows),
]

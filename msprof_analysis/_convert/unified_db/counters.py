"""Hardware counters. The db has a row for each value, under the parser's name for the metric."""

import re

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW
from ..._processors.metrics import metric, with_zero_times
from ..._tables.workload import PMU
from .draft import Draft
from .executions import Executions

_TABLE = "TASK_PMU_INFO"


def stored_name(column: str) -> str:
    bare = re.sub("_(ns|bytes_per_s|bytes)$", "", column)
    return bare if metric(bare).column.name == column else column


def stored_unit(column: str) -> int:
    """In our unit. Times are in ns as ours are, but bandwidths stay in GB/s and volumes in KB."""
    name = stored_name(column)
    return 1 if name.endswith("_time") else metric(name).factor


def write_counters(draft: Draft, executions: Executions) -> None:
    if not draft.profile.has(PMU):
        return
    ids = executions.find(PMU)
    if unlinked := int((ids == NO_ROW).sum()):
        draft.warn(f"{unlinked:,} rows of pmu are left out: the inventory lacks their kernels")
    for batch in map(with_zero_times, draft.scan(draft.profile.reader.as_stored(PMU))):
        batch = arrays.with_columns(batch, row=ids[arrays.ints(batch["row"])])
        batch = arrays.filter(batch, arrays.ints(batch["row"]) != NO_ROW)
        values = {
            draft.string_id(stored_name(name)): _in_stored_unit(name, column)
            for name, column in arrays.columns_of(batch).items()
            if name not in ("row", *PMU.schema.names) and column.null_count < len(column)
        }
        _write_values(draft, batch["row"], values)


def _in_stored_unit(name: str, values: pa.Array) -> pa.Array:
    unit = stored_unit(name)
    return values if unit == 1 else arrays.from_numpy(arrays.floats(values) / unit, arrays.is_null(values))


def _write_values(draft: Draft, ids: pa.Array, values: dict[int, pa.Array]) -> None:
    """One statement stores all metrics of a kernel, in a third of the time of one for each value."""
    alike: dict[bytes, list[int]] = {}
    for name_id, column in values.items():
        alike.setdefault(np.packbits(arrays.is_null(column)).tobytes(), []).append(name_id)
    for name_ids in alike.values():
        columns = [ids, *(values[name_id] for name_id in name_ids)]
        parameters = pa.RecordBatch.from_arrays(columns, [str(number) for number in range(len(columns))])
        rows = ", ".join(f"(?1, {name_id}, ?{number})" for number, name_id in enumerate(name_ids, 2))
        draft.database.ensure_table(_TABLE, ("globalTaskId", "name", "value:N"))
        draft.database.execute(
            f"INSERT INTO {_TABLE} VALUES {rows}", arrays.filter(parameters, ~arrays.is_null(columns[1]))
        )

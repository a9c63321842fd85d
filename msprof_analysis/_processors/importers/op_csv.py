"""The tables that `op_summary*.csv` and `kernel_details.csv` give. See docs/inputs.md."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._sources.csv_export import ROWS
from ..._sources.parser_table import ParserTable, Read
from ..._tables import reasons
from ..._tables.communication import COMM_OPS
from ..._tables.framework import STEPS
from ..._tables.model import Column
from ..._tables.workload import AUXILIARY_OPS, OPS, PMU
from ..context import Context, NotCollected, Recipe
from ..fields import Field, constant, copied, fill, of_column, rest_as_null
from ..kernels import is_auxiliary
from ..metrics import Metric, without_unknown_times
from ..ops import in_newest_words
from ..pmu import metric_field, named_metrics
from ..times import moved
from .text_export.checks import check_kernel_time
from .text_export.rows import completed, placed, steps_around, unless_empty

_CUBE_UTILIZATION = "cube_utilization"
_ROWS_WITH_STEPS = replace(ROWS, columns={"step_id": Read.INT})


def _in_case(column: str, change: Callable[[str], str]) -> Field:
    return of_column(column, Read.TEXT, lambda text: arrays.map_text(text, change))


_USUAL_CASE = {
    "task_type": _in_case("task_type", str.upper),
    "op_flag": _in_case("op_flag", str.upper),
    "op_state": _in_case("op_state", str.lower),
}


def _rows(context: Context, source: ParserTable = ROWS) -> Iterator[pa.RecordBatch]:
    """All rows, with their device, their end, and `is_collective`, `is_auxiliary` or `is_op` set."""
    in_file = context.column_names(ROWS) or []
    for batch in placed(context, source):
        batch = in_newest_words(context, fill(context, batch, **_USUAL_CASE))
        collective = _is_collective(batch, has_ids="task_id" in in_file)
        auxiliary = is_auxiliary(batch["task_type"], batch["op_name"]) & ~collective
        yield arrays.with_columns(
            batch,
            end_ns=moved(batch["start_ns"], batch["duration_ns"]),
            is_collective=collective,
            is_auxiliary=auxiliary,
            is_op=~collective & ~auxiliary,
        )


def _is_collective(batch: pa.RecordBatch, has_ids: bool) -> arrays.Mask:
    """A collective is no task of the device, unlike the kernels that carry it out."""
    names, types = batch["op_name"], batch["task_type"]
    no_task = (arrays.ints(batch["task_id"]) == -1) & has_ids
    no_stream = arrays.ints(batch["stream_id"]) == -1
    is_numbered = arrays.matches(names, r"(?i)^hcom.*_-?\d+_\d+$")
    by_type = arrays.is_any(types, "COMMUNICATION") & (no_task | is_numbered | (not has_ids))
    by_name = is_numbered | (arrays.matches(names, "(?i)^hcom") & (not has_ids))
    # A file that was converted from one without ids has N/A there for its kernels too.
    by_ids = no_task & no_stream & arrays.matches(names, r"(?i)^hcom|_-?\d+_\d+$")
    at_level_0 = arrays.is_null(types) & (by_name | by_ids)
    found: arrays.Mask = (by_type | at_level_0) & ~arrays.bools(batch["is_communication"])
    return found


def _only(role: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return unless_empty(arrays.filter(batch, arrays.bools(batch[role])) for batch in batches)


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    kernel_ns = 0
    for batch in _rows(context):
        context.count_dropped(arrays.bools(batch["is_auxiliary"]), reasons.NOT_COMPUTE)
        kernel_ns += int(
            arrays.ints(batch["duration_ns"], fill=0)[~arrays.bools(batch["is_collective"])].sum()
        )
        yield completed(context, arrays.filter(batch, arrays.bools(batch["is_op"])))
    check_kernel_time(context, kernel_ns)


def _auxiliary_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in _only("is_auxiliary", _rows(context)):
        yield completed(context, batch)


def _collective_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in _only("is_collective", _rows(context)):
        yield completed(context, fill(context, batch, origin=constant("hccl")))


def _metrics_in_file(context: Context) -> dict[str, Metric]:
    in_file = context.column_names(ROWS) or []
    return named_metrics(name for name in in_file if name not in {*ROWS.wanted, _CUBE_UTILIZATION})


def _metric_columns(context: Context) -> list[Column]:
    return [found.column for found in _metrics_in_file(context).values()]


def _pmu_rows(context: Context) -> Iterator[pa.RecordBatch]:
    if not (metrics := _metrics_in_file(context)):
        raise NotCollected
    fields = {found.column.name: metric_field(name, found) for name, found in metrics.items()}
    fields["cube_utilization_percent"] = copied(_CUBE_UTILIZATION, Read.REAL)
    reads = {name: read for field in fields.values() for name, read in field.reads.items()}
    for batch in _rows(context, replace(ROWS, optional={**ROWS.optional, **reads})):
        batch = arrays.filter(batch, ~np.logical_and.reduce([arrays.is_null(batch[name]) for name in reads]))
        batch = context.drop(batch, ~arrays.bools(batch["is_op"]), reasons.NO_MATCHING_OP)
        batch = context.drop(batch, arrays.is_null(batch["end_ns"]), reasons.INVALID_TIME)
        yield rest_as_null(context, without_unknown_times(fill(context, batch, **fields)))


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    yield steps_around(context, _rows(context))


RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for recipe in (
        Recipe(OPS, [ROWS], _op_rows),
        Recipe(AUXILIARY_OPS, [ROWS], _auxiliary_rows),
        Recipe(COMM_OPS, [ROWS], _collective_rows),
        Recipe(PMU, [ROWS], _pmu_rows, more_columns=_metric_columns),
        Recipe(STEPS, [_ROWS_WITH_STEPS], _step_rows),
    )
}

"""What all tables of a trace share."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.problems import FileError, ProblemKind
from ...._sources.parser_table import ParserTable
from ...._sources.trace import OPERATORS, TASK_SPANS
from ...._tables.framework import FRAMEWORK_OPS, STEPS
from ...._tables.markers import STEP_TRACE
from ...._tables.model import Table
from ...._tables.workload import OPS
from ...context import Context, NotCollected, Produce, Recipe
from ...fields import rest_as_null
from ...same_spans import Spans
from ...stores import rows_of
from ...times import Early, drop_before_start

_TIMES = ("start_ns", "end_ns")
_LOST = (ProblemKind.LOST_RECORDS, ProblemKind.MISSING_SLICE)
_Span = tuple[arrays.Ints, arrays.Ints]


def recipe(
    table: Table, source: ParserTable, produce: Produce, check: Callable[[Context], None] | None = None
) -> Recipe:
    """The table counts as collected only if it has rows: a trace cannot show that there were none."""
    return Recipe(table, [source], partial(_checked, produce), check=check)


def _checked(produce: Produce, context: Context) -> Iterator[pa.RecordBatch]:
    is_main = context.store.key == context.profile.main_store.key
    if not is_main:
        _check_beside(context)
    batches = filter(len, produce(context))
    if (first := next(batches, None)) is None:
        raise NotCollected
    if not is_main:  # No kernel is lost with these.
        problems = context.ledger.problems
        problems[:] = [
            replace(own, kind=ProblemKind.NOT_READ) if own.kind in _LOST else own for own in problems
        ]
    return (rest_as_null(context, batch) for batch in itertools.chain([first], batches))


def timed(context: Context, rows: pa.RecordBatch) -> pa.RecordBatch:
    return drop_before_start(context, on_device(context, rows), Early.KEEP)


def on_device(context: Context, rows: pa.RecordBatch) -> pa.RecordBatch:
    """A CSV or a capture knows the device better than a pid does."""
    if len(devices := list(context.profile.device_ranks)) > 1 or len(context.store.facts().device_ranks) > 1:
        return rows
    return arrays.with_columns(rows, device_id=arrays.repeated(devices[0] if devices else None, len(rows)))


def _check_beside(context: Context) -> None:
    """Leaves the table out where a trace beside the main source would mislead."""
    aside, table = context.elsewhere(context.store, context.folder, context.table), context.table.name
    tasks, operators = (arrays.span(aside.load(own.only(*_TIMES))) for own in (TASK_SPANS, OPERATORS))
    is_whole = not any(own.kind in _LOST for own in aside.ledger.problems)
    if not is_whole and table != FRAMEWORK_OPS.name:
        # Without its steps, a run would be judged by its kernels alone.
        kind = ProblemKind.LOST_RECORDS if table in (STEPS.name, STEP_TRACE.name) else ProblemKind.NOT_READ
        context.warn(
            kind,
            TASK_SPANS,
            "not whole, so only its operators are read; --source trace reads all that it has",
        )
        raise NotCollected
    if not _is_same_run(context, tasks if is_whole else None, operators):
        message = "not read, since it is of another run or rank than the kernels beside it"
        context.warn(ProblemKind.NOT_READ, TASK_SPANS, message)
        raise NotCollected


def _is_same_run(context: Context, tasks: _Span | None, operators: _Span) -> bool:
    try:
        kernels = next(rows_of(context, context.profile.main_store, OPS), None)
    except (FileError, NotCollected):  # Its own unit says why.
        kernels = None
    if kernels is None:
        return True
    starts, ends = arrays.span(kernels)
    if tasks is None or not len(tasks[0]):
        return not len(operators[0]) or (
            operators[0].min() <= ends.max() and starts.min() <= operators[1].max()
        )
    spans, wanted = Spans(np.zeros_like(tasks[0]), *tasks), np.stack([np.zeros_like(starts), starts, ends])
    return bool((spans.find(wanted, spans.shift_of(wanted)) != NO_ROW).mean() >= 0.5)

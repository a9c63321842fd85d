"""What all tables of a trace share."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.problems import FileError, ProblemKind
from ...._sources.parser_table import ParserTable
from ...._sources.trace import OPERATORS, TASK_SPANS
from ...._tables.framework import FRAMEWORK_OPS
from ...._tables.model import Table
from ...._tables.workload import OPS
from ...context import Context, NotCollected, Produce, Recipe
from ...fields import rest_as_null
from ...same_spans import Spans
from ...stores import rows_of
from ...times import Early, drop_before_start

_TIMES = ("start_ns", "end_ns")


def recipe(
    table: Table, source: ParserTable, produce: Produce, check: Callable[[Context], None] | None = None
) -> Recipe:
    """The table counts as collected only if it has rows: a trace cannot show that there were none."""
    return Recipe(table, [source], partial(_checked, produce), check=check)


def _checked(produce: Produce, context: Context) -> Iterator[pa.RecordBatch]:
    if context.store.key != context.profile.main_store.key and (doubt := _doubt(context)):
        context.warn(ProblemKind.NOT_READ, TASK_SPANS, doubt)
        raise NotCollected
    batches = filter(len, produce(context))
    if (first := next(batches, None)) is None:
        raise NotCollected
    return (rest_as_null(context, batch) for batch in itertools.chain([first], batches))


def timed(context: Context, rows: pa.RecordBatch) -> pa.RecordBatch:
    return drop_before_start(context, on_device(context, rows), Early.KEEP)


def on_device(context: Context, rows: pa.RecordBatch) -> pa.RecordBatch:
    """A CSV or a capture knows the device better than a pid does."""
    if len(devices := list(context.profile.device_ranks)) > 1 or len(context.store.facts().device_ranks) > 1:
        return rows
    return arrays.with_columns(rows, device_id=arrays.repeated(devices[0] if devices else None, len(rows)))


def _doubt(context: Context) -> str | None:
    """Why a trace beside the main source would mislead."""
    aside = context.elsewhere(context.store, context.folder, context.table)
    tasks, operators = (arrays.span(aside.load(own.only(*_TIMES))) for own in (TASK_SPANS, OPERATORS))
    lost = (ProblemKind.LOST_RECORDS, ProblemKind.MISSING_SLICE)
    if context.table.name != FRAMEWORK_OPS.name and any(own.kind in lost for own in aside.ledger.problems):
        return "not whole, so only its operators are read; --source trace reads all that it has"
    try:
        kernels = next(rows_of(context, context.profile.main_store, OPS), None)
    except (FileError, NotCollected):  # Its own unit says why.
        kernels = None
    if kernels is None:
        return None
    starts, ends = arrays.span(kernels)
    if len(tasks[0]) and not aside.ledger.problems:
        spans, wanted = (
            Spans(np.zeros_like(tasks[0]), *tasks),
            np.stack([np.zeros_like(starts), starts, ends]),
        )
        is_same_run = (spans.find(wanted, spans.shift_of(wanted)) != NO_ROW).mean() >= 0.5
    else:
        is_same_run = not len(operators[0]) or (
            operators[0].min() <= ends.max() and starts.min() <= operators[1].max()
        )
    return None if is_same_run else "not read, since it is of another run or rank than the kernels beside it"

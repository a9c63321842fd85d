"""The spans of the framework and of the host, as the joins between them need them."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.problems import FileError, ProblemKind
from ...._base.step_names import STEP_OPERATOR
from ...._sources.framework import OPERATORS, PASSAGES
from ...._tables.conform import storage_type
from ...._tables.model import Table
from ...._tables.workload import API_CALLS
from ...context import Context, NotCollected
from ...stores import rows_of
from ...task_queue import SPAN, holders

_LEAST_SHARE_HELD = 0.9


def operators(context: Context) -> pa.RecordBatch:
    return context.load(OPERATORS.only("name", *SPAN))


def queue(context: Context) -> pa.RecordBatch:
    rows = context.load(PASSAGES.only("name", "queue_id", *SPAN))
    return arrays.with_columns(rows, is_dequeue=arrays.matches(rows["name"], "^Dequeue"))


def of_main_store(context: Context, table: Table, columns: list[str], **wanted: str) -> pa.RecordBatch:
    """Returns the rows whose texts are as `wanted`. If they cannot be read, that is a failure."""
    types = {column.name: storage_type(column) for column in table.columns}
    batches = [arrays.batch_of(**{name: pa.nulls(0, types[name]) for name in columns})]
    try:
        for batch in rows_of(context, context.profile.main_store, table):
            tests = (arrays.is_any(batch[name], word) for name, word in wanted.items())
            is_wanted = np.logical_and.reduce([np.ones(len(batch), np.bool_), *tests])
            batches.append(arrays.filter(batch.select(columns), is_wanted).cast(batches[0].schema))
    except FileError as error:
        context.ledger.problems.append(error.as_failure())
        del batches[1:]
    return arrays.concat(batches)


def launch_calls(context: Context) -> pa.RecordBatch:
    return of_main_store(context, API_CALLS, ["connection_id", *SPAN], level="node", name="launch")


def check_clock(context: Context) -> None:
    """Leaves the table out if the times are not those of the kernels, since every join would be wrong."""
    if context.profile.main_store.key == context.store.key:
        return
    if doubt := (_outside_collection if context.profile.capture.folders else _beside_launches)(context):
        context.warn(ProblemKind.NOT_READ, OPERATORS, f"{doubt}; FRAMEWORK/ is left out")
        raise NotCollected


def _outside_collection(context: Context) -> str | None:
    start_ns, end_ns = context.profile.start_ns or 0, context.profile.end_ns or 2**63 - 1
    starts, ends = arrays.span(context.once(operators))
    if len(starts) and not ((ends >= start_ns) & (starts <= end_ns)).any():
        return "no operator lies within the collection of the PROF_* beside it, so it is of another run"
    return None


def _beside_launches(context: Context) -> str | None:
    """Without a capture, the clock can be half a second off the db's."""
    calls, spans, passages = (context.once(own) for own in (launch_calls, operators, queue))
    is_held = holders(spans, ~arrays.matches(spans["name"], STEP_OPERATOR), calls) != NO_ROW
    is_held |= holders(passages, arrays.bools(passages["is_dequeue"]), calls) != NO_ROW
    if is_held.sum() > _LEAST_SHARE_HELD * len(calls):
        return None
    return (
        f"holds only {is_held.sum():,} of the db's {len(calls):,} launches:"
        " without the PROF_* beside it, its times cannot be aligned with kernels"
    )

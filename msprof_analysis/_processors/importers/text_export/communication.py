"""Collectives and links from the communication files."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from ...._base import arrays
from ...._base.setup import group_hash
from ...._sources.parser_table import ParserTable
from ...._sources.text_export import LINKS, PACKETS, TIMES
from ...._tables.communication import COMM_OPS
from ...._tables.framework import STEPS
from ...._tables.totals import COMM_LINKS, COMM_PACKETS, COMM_TIMES
from ...context import Context, NotCollected, Recipe
from ...times import moved
from .rows import completed, placed, steps_around


def _named(context: Context, source: ParserTable) -> Iterator[pa.RecordBatch]:
    """Yields the rows with the name of their group, where the profile knows it, in place of its hash."""
    names = {group_hash(name): name for name in context.profile.setup.parallel_groups}
    for batch in placed(context, source):
        groups = arrays.map_text(batch["group_name"], lambda hashed: names.get(hashed, hashed))
        batch = arrays.with_columns(batch, group_name=groups)
        if source is TIMES:
            batch = arrays.with_columns(batch, end_ns=moved(batch["start_ns"], batch["duration_ns"]))
        yield batch


def _rows(source: ParserTable, context: Context) -> Iterator[pa.RecordBatch]:
    return (completed(context, batch) for batch in _named(context, source))


def _collective_rows(context: Context) -> Iterator[pa.RecordBatch]:
    # Among several devices, nothing tells whose they are.
    if len(context.profile.device_ranks) > 1 or not (batches := list(_named(context, TIMES))):
        raise NotCollected
    rows = arrays.sort_by(arrays.concat(batches), "start_ns")
    types = arrays.map_text(rows["op_name"], lambda name: f"{name.split('__')[0]}_" if "__" in name else None)
    yield completed(
        context, arrays.with_columns(rows, op_type=types, origin=arrays.repeated("hccl", len(rows)))
    )


def _step_rows(context: Context) -> Iterator[pa.RecordBatch]:
    """Collectives span only a part of a step, so they stand for it only where there are no kernels."""
    batches = list(_named(context, TIMES)) if context.store.key == context.profile.main_store.key else []
    if not batches or not len(steps := steps_around(context, batches)):
        raise NotCollected
    yield steps


RECIPES = [
    Recipe(COMM_OPS, [TIMES], _collective_rows),
    Recipe(STEPS, [TIMES], _step_rows),
    Recipe(COMM_TIMES, [TIMES], partial(_rows, TIMES)),
    Recipe(COMM_PACKETS, [PACKETS], partial(_rows, PACKETS)),
    Recipe(COMM_LINKS, [LINKS], partial(_rows, LINKS)),
]

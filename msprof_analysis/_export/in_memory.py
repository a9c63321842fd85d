"""An export of one table that writes nothing."""

from collections.abc import Iterator

import pyarrow as pa

from .._base.threads import Threads
from .._sources.archives import Input
from .._storage import Manifest
from .._workers import current_threads
from .describe import describe
from .execute import execute
from .fallback import run
from .plan import Request, Unit, make_plan


def export_table(input: Input, name: str, source: str) -> tuple[pa.Table, Manifest]:
    """Returns the rows and a manifest that tells of this table alone."""
    request = Request(input.root, [name], source, checks_all=False)
    parts: dict[object, list[pa.Table]] = {}

    def collect(unit: Unit, batches: Iterator[pa.RecordBatch]) -> None:
        schema = unit.recipe.table.schema
        parts[unit.identity] = [pa.Table.from_batches([batch]).cast(schema) for batch in batches]

    plan, outcomes = run(
        request, make_plan(request), lambda units: execute(units, collect, Threads(current_threads()), None)
    )
    in_order = [part for unit, result in outcomes if result.collected for part in parts[unit.identity]]
    rows = pa.concat_tables([plan.tables[name].schema.empty_table(), *in_order])
    return rows, describe(input, request, True, plan, outcomes)

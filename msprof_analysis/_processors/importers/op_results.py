"""The tables that a result of `msprof op` gives. See docs/inputs.md."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Floats, ints
from ..._sources.op_results import BLOCKS, LAUNCHES
from ..._sources.parser_table import Read
from ..._tables.blocks import BLOCK_PMU
from ..._tables.model import Column
from ..._tables.workload import OPS, PMU
from ..block_sums import BlockSums
from ..context import Context, NotCollected, Recipe
from ..fields import rest_as_null
from ..metrics import metric

_TASK_TYPES = {"vector": "AI_VECTOR_CORE", "cube": "AI_CORE", "aicore": "AI_CORE", "mix": "MIX_AIC"}


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    rows = context.load(LAUNCHES)
    types = arrays.map_text(rows["core_type"], lambda word: _TASK_TYPES.get(word.lower(), word.upper()))
    # Only the compiler's suffix tells which kind of core leads.
    is_led_by_vectors = arrays.is_any(types, "MIX_AIC") & arrays.matches(rows["op_name"], "_mix_aiv$")
    types = arrays.where_text(is_led_by_vectors, arrays.repeated("MIX_AIV", len(rows)), types)
    rows = arrays.with_columns(rows, task_type=types, is_communication=np.zeros(len(rows), np.bool_))
    yield rest_as_null(context, rows)


def _metric_names(context: Context) -> list[str]:
    return [name for name in context.column_names(BLOCKS) or () if name not in BLOCKS.columns]


def _metric_columns(context: Context) -> list[Column]:
    """With the kinds and meanings that the same columns have from other sources."""

    def column(name: str) -> Column:
        usual = metric(name.removesuffix("_ns").removesuffix("_per_s").removesuffix("_bytes")).column
        return usual if usual.name == name else usual._replace(name=name, meaning=f"The metric {name}")

    return list(map(column, _metric_names(context)))


def _blocks(context: Context) -> tuple[pa.RecordBatch, dict[str, Floats]]:
    """With their `time_ns`; and their metrics."""
    names = _metric_names(context)
    rows = context.load(replace(BLOCKS, optional=dict.fromkeys(names, Read.REAL)))
    if not len(rows):
        raise NotCollected
    metrics = {name: arrays.floats(rows[name]) for name in names}
    times = (metrics[name] for name in ("aic_total_time_ns", "aiv_total_time_ns") if name in metrics)
    longest = np.fmax.reduce([np.full(len(rows), np.nan), *times])
    return arrays.with_columns(rows, time_ns=_column("time_ns", longest)), metrics


def _column(name: str, values: Floats) -> pa.Array:
    if not name.endswith("_cycles"):
        return arrays.from_numpy(values, ~np.isfinite(values))
    is_exact = np.abs(values) < 2**53
    return arrays.from_numpy(np.where(is_exact, values, 0).astype(np.int64), ~is_exact)


def _completed(context: Context, rows: pa.RecordBatch, metrics: Mapping[str, Floats]) -> pa.RecordBatch:
    return rest_as_null(
        context, arrays.with_columns(rows, **{n: _column(n, own) for n, own in metrics.items()})
    )


def _block_rows(context: Context) -> Iterator[pa.RecordBatch]:
    blocks, metrics = _blocks(context)
    launches = arrays.take(context.load(LAUNCHES), ints(blocks["launch"]))
    yield _completed(context, arrays.with_columns(blocks, **arrays.columns_of(launches)), metrics)


def _pmu_rows(context: Context) -> Iterator[pa.RecordBatch]:
    (blocks, metrics), launches = _blocks(context), context.load(LAUNCHES)
    sums = BlockSums(blocks, metrics, launches)
    rows = _completed(context, launches, {name: sums.of(name) for name in metrics})
    yield arrays.take(rows, np.unique(ints(blocks["launch"])))


RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for recipe in (
        Recipe(OPS, [LAUNCHES], _op_rows),
        Recipe(PMU, [BLOCKS], _pmu_rows, more_columns=_metric_columns),
        Recipe(BLOCK_PMU, [BLOCKS], _block_rows, more_columns=_metric_columns),
    )
}

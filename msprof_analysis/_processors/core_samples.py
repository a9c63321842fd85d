"""Sample-based hardware counters, which belong to a core and not to a task."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import NO_ROW, previous_in_group
from .._sources.parser_table import Origin, ParserTable, Read, reading
from .._tables import reasons
from .._tables.cores import CORE_METRICS, CORE_SAMPLES
from .context import Context, NotCollected, Recipe
from .fields import constant, fill
from .metrics import metric
from .times import Early, drop_before_start, monotonic


def _by_core_type(name: str, columns: dict[str, Read]) -> dict[str, ParserTable]:
    databases = {"AIC": "aicore.db", "AIV": "ai_vector_core.db"}
    return {
        core: ParserTable(Origin.DEVICE, db, name, columns, may_be_absent=True)
        for core, db in databases.items()
    }


_SAMPLES = _by_core_type("AICoreOriginalData", reading(ints="coreid task_cyc", reals="timestamp"))
_METRICS = _by_core_type("MetricSummary", reading(ints="coreid", reals="value", texts="metric"))


def _loaded(context: Context, sources: dict[str, ParserTable]) -> Iterator[pa.RecordBatch]:
    # In task-based mode, some chips keep other tables under the same names.
    if context.folder.settings.text("ai_core_profiling_mode") == "task-based":
        raise NotCollected
    for core_type, source in sources.items():
        batch = fill(context, context.load(source), core_type=constant(core_type))
        yield arrays.with_columns(batch, core_id=batch["coreid"])


def _sample_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for samples in _loaded(context, _SAMPLES):
        mhz = context.folder.core_mhz
        samples = arrays.with_columns(samples, timestamp=np.trunc(arrays.floats(samples["timestamp"])))
        samples = drop_before_start(
            context, fill(context, samples, timestamp_ns=monotonic("timestamp")), Early.KEEP
        )
        times, previous = (
            arrays.ints(samples["timestamp_ns"]),
            previous_in_group(arrays.ints(samples["core_id"])),
        )
        interval = arrays.from_numpy(times - times[previous], missing=previous == NO_ROW)
        samples = arrays.with_columns(samples, interval_ns=interval, busy_cycles=samples["task_cyc"])
        samples = context.drop(samples, arrays.ints(interval, fill=1) <= 0, reasons.NO_INTERVAL)
        samples = drop_before_start(context, samples, Early.DROP)
        usage = (
            arrays.floats(samples["busy_cycles"]) * 1000 / (mhz * arrays.floats(samples["interval_ns"])) * 100
        )
        yield arrays.with_columns(
            samples,
            usage_percent=arrays.from_numpy(usage, np.isnan(usage)),
            frequency_mhz=arrays.repeated(int(mhz), len(samples)),
        )


def _metric_rows(context: Context) -> Iterator[pa.RecordBatch]:
    for batch in _loaded(context, _METRICS):
        batch = context.drop(batch, arrays.is_null(batch["value"]), reasons.NO_VALUE)
        factors = arrays.text_numbers(batch["metric"], lambda stored: metric(stored).factor)
        yield arrays.with_columns(
            batch,
            metric=arrays.map_text(batch["metric"], lambda stored: metric(stored).column.name),
            value=arrays.floats(batch["value"]) * arrays.ints(factors, fill=1),
        )


RECIPES = [
    Recipe(CORE_SAMPLES, list(_SAMPLES.values()), _sample_rows),
    Recipe(CORE_METRICS, list(_METRICS.values()), _metric_rows),
]

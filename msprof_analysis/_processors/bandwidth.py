"""Traffic inside a device: its memories, caches and buses."""

from collections.abc import Iterator

import pyarrow as pa

from .._base import arrays
from .._base.problems import ProblemKind
from .._sources.parser_table import Origin, ParserTable, on_device, reading
from .._tables.bandwidth import ACC_PMU, DDR, HBM, L2_CACHE, LLC, QOS, SOC_BANDWIDTH, SOC_PMU
from .context import Context, NotCollected, Recipe
from .fields import MB, Field, constant, fill, scaled
from .plain import plain, rows
from .times import Early, drop_before_start, epoch_or, monotonic, sampled


def _llc_direction(context: Context, batch: pa.RecordBatch) -> pa.Array:
    return arrays.repeated(context.folder.settings.text("llc_profiling"), len(batch))


_QOS_COLUMNS = [f"bw{number}" for number in range(1, 11)]
_QOS_DATA = ParserTable(
    Origin.DEVICE,
    "qos.db",
    "QosBwData",
    reading(reals=f"timestamp {' '.join(_QOS_COLUMNS)}"),
    optional=reading(ints="die_id"),
)


def _qos_rows(context: Context) -> Iterator[pa.RecordBatch]:
    names = context.folder.settings.text("qosEvents")
    samples = context.load(_QOS_DATA)
    if not names:
        if len(samples):
            context.warn(
                ProblemKind.NOT_READ,
                _QOS_DATA,
                "not exported, because sample.json has no qosEvents to name its series",
            )
        raise NotCollected
    samples = fill(context, samples, timestamp_ns=monotonic("timestamp"))
    samples = drop_before_start(context, samples, Early.DROP)
    columns = _QOS_COLUMNS[2:] if context.folder.chip.is_950_generation else _QOS_COLUMNS
    for name, column in zip(names.split(","), columns, strict=False):
        yield fill(context, samples, series=constant(name.strip()), bandwidth_bytes_per_s=scaled(column, MB))


RECIPES = [
    plain(
        HBM,
        rows(
            on_device("hbm.db", "HBMbwData"),
            timestamp_ns=epoch_or(sampled("timestamp")),
            hbm_id="hbmid",
            direction="event_type",
            bandwidth_bytes_per_s=scaled("bandwidth", MB),
        ),
    ),
    plain(
        DDR,
        rows(
            on_device("ddr.db", "DDRMetricData"),
            "device_id",
            timestamp_ns=sampled("timestamp"),
            read_bytes_per_s=scaled("flux_read", MB),
            write_bytes_per_s=scaled("flux_write", MB),
            master_read_bytes_per_s=scaled("fluxid_read", MB),
            master_write_bytes_per_s=scaled("fluxid_write", MB),
        ),
    ),
    plain(
        LLC,
        rows(
            on_device("llc.db", "LLCMetrics", may_be_absent=True),
            timestamp_ns=epoch_or(sampled("timestamp")),
            llc_id="l3tid",
            direction=Field({}, _llc_direction),
            hit_ratio="hitrate",
            throughput_bytes_per_s=scaled("throughput", MB),
        ),
    ),
    plain(
        ACC_PMU,
        rows(
            on_device("acc_pmu.db", "AccPmu"),
            "acc_id",
            timestamp_ns=monotonic("timestamp"),
            read_bandwidth_level="read_bandwidth",
            write_bandwidth_level="write_bandwidth",
            read_outstanding_level="read_ost",
            write_outstanding_level="write_ost",
        ),
    ),
    plain(
        SOC_BANDWIDTH,
        rows(
            on_device("soc_profiler.db", "InterSoc"),
            timestamp_ns=monotonic("sys_time"),
            l2_buffer_level="l2_buffer_bw_level",
            mata_level="mata_bw_level",
        ),
    ),
    Recipe(QOS, [_QOS_DATA], _qos_rows),
    plain(
        L2_CACHE,
        rows(
            on_device("l2cache.db", "L2CacheSummary", may_be_absent=True),
            "stream_id task_id",
            hit_ratio="hit_rate",
            victim_ratio="victim_rate",
        ),
    ),
    plain(
        SOC_PMU,
        rows(
            on_device("soc_pmu.db", "SocPmuSummary", may_be_absent=True),
            "stream_id task_id",
            hit_ratio="hit_rate",
            miss_ratio="miss_rate",
        ),
    ),
]

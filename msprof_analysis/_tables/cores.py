"""Samples of the AI Cores."""

from .model import DEVICE_ID, SAMPLE, Column, Evidence, Kind, table

CORE = (Column("core_type", Kind.TEXT, "`AIC` (cube) or `AIV` (vector)"), Column("core_id", Kind.ID, "Core"))

CORE_FREQUENCY = table(
    "core_frequency",
    "one point of the AI Core frequency, which holds until the next",
    Evidence.REAL,
    *SAMPLE,
    Column("frequency_mhz", Kind.INT, "Frequency"),
    Column("die_id", Kind.ID, "Die, on the Ascend 950"),
    note="The 910B and the 310B log changes only. Their series opens at the collection start, with the last "
    "earlier value or else the nominal one, and closes at the collection end if that is known. The 950 takes "
    "low-power samples on dies 0 and 1; that part was compared on synthetic captures only.",
)

VOLTAGE = table(
    "voltage",
    "one change of a supply voltage",
    Evidence.NONE,
    *SAMPLE,
    Column("rail", Kind.TEXT, "`core` or `bus`"),
    Column("voltage_mv", Kind.INT, "Voltage"),
)

CORE_SAMPLES = table(
    "core_samples",
    "one sample of a core's activity, with sample-based PMU",
    Evidence.SYNTHETIC,
    *SAMPLE,
    *CORE,
    Column("interval_ns", Kind.INT, "Since the core's previous sample; null for its first"),
    Column("busy_cycles", Kind.INT, "Cycles spent on tasks in the interval"),
    Column("frequency_mhz", Kind.INT, "Nominal frequency"),
    Column("usage_percent", Kind.FLOAT, "`busy_cycles`, of those in the interval at the nominal frequency"),
)

CORE_METRICS = table(
    "core_metrics",
    "one metric of one core over the whole collection, with sample-based PMU",
    Evidence.SYNTHETIC,
    DEVICE_ID,
    *CORE,
    Column("metric", Kind.TEXT, "Named like a column of `pmu`, with its unit"),
    Column("value", Kind.FLOAT, "In that unit"),
)

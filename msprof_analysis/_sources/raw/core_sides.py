"""What the settings say was counted on each kind of core, and the metrics of those counts."""

from typing import NamedTuple

import numpy as np

from ..._base.problems import ProblemKind
from .columns import Array
from .metric_groups import GROUPS, Form, Group, formulas, formulas_of_950, plain_counts
from .settings import listed_events
from .workspace import Workspace

CUBE, VECTOR = 0, 1
ASCEND_310B = 7


class Side(NamedTuple):
    """The cube or the vector cores, and what was measured on them."""

    prefix: str
    cores_key: str
    events: list[int]
    metrics: Group

    @property
    def names(self) -> list[str]:
        return [self.prefix + name for name in ("total_time", "total_cycles", *self.metrics)]


def sides(raw: Workspace) -> list[Side]:
    """The 310B does not measure the two kinds of cores apart."""
    settings, chip = raw.folder.settings, raw.folder.chip

    def side(prefix: str, setting: str) -> Side:
        key = f"{setting}_profiling_events"
        events = listed_events(settings, key) if settings.text(key) else []
        group = settings.text(f"{setting}_metrics") or ""
        if chip.is_950_generation:
            metrics = formulas_of_950(group, events := events[:10])
        else:
            metrics = formulas(group, events := events[:8], chip.code == ASCEND_310B)
        if (rest := plain_counts(events, metrics)) and group in GROUPS:
            named = ", ".join(f"0x{name[1:]} ({prefix}{name})" for name in rest)
            message = f"no metric of {group} uses these events, which are kept as plain counts: {named}"
            raw.warn(ProblemKind.NOT_READ, settings.path, message, len(rest))
        return Side(prefix, f"{setting}_num", events, metrics | rest)

    if chip.code == ASCEND_310B:
        return [side("", "ai_core")]
    return [side("aic_", "ai_core"), side("aiv_", "aiv")]


def metric_summary_columns(raw: Workspace) -> list[str]:
    return [
        "task_id",
        "stream_id",
        "subtask_id",
        "batch_id",
        "end_time",
        *(n for side in sides(raw) for n in side.names),
    ]


def ratio(dividend: Array, divisor: Array) -> Array:
    quotient: Array = np.divide(dividend, divisor, out=np.zeros(len(dividend)), where=divisor != 0)
    return quotient


def metrics(raw: Workspace, side: Side, sums: Array, total_us: Array) -> dict[str, Array]:
    """A row of `sums` has the cycles, and then the counters."""
    cycles, *counters = np.ascontiguousarray(sums.T)
    by_event = dict(zip(side.events, counters, strict=False))
    values = [total_us, cycles]
    for formula in side.metrics.values():
        form, weights = formula
        value = sum((by_event[event] * float(weight) for event, weight in weights.items()), np.zeros(1))
        if form is not Form.COUNT:
            value = ratio(value, by_event[formula.requests] if form is Form.MISS_RATE else cycles)
        if form is Form.TIME:
            value *= total_us
        elif form is Form.BANDWIDTH:
            value *= raw.folder.core_mhz * 1e6 / 2**30
        values.append(value)
    return dict(zip(side.names, values, strict=True))

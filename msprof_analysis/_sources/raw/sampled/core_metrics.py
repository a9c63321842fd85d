"""The metrics of each core over the whole collection, from the sums of its samples."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.problems import ProblemKind
from ..columns import Array, Columns
from ..core_sides import ASCEND_310B
from ..metric_groups import GROUPS, Form, Formula, Group, formulas, formulas_of_950, plain_counts
from ..settings import listed_events, require
from ..workspace import Workspace
from .core_samples import samples

# Where the parser's formulas for samples are not those for tasks.
_OF_SAMPLES: dict[str, Group] = {
    "MemoryUB": {
        name: Formula(Form.BANDWIDTH, {event: 16})
        for name, event in (("ub_write_bw_vector", 0x44), ("ub_read_bw_mte", 0x3D), ("ub_write_bw_mte", 0x3E))
    }
}


def metric_summary(raw: Workspace, is_vector: bool) -> pa.RecordBatch:
    return raw.once(_of_both_kinds)[is_vector]


def _of_both_kinds(raw: Workspace) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    found = raw.once(samples)
    return (
        _summary(raw, found[~found.is_vector], "ai_core", "aic_frequency"),
        _summary(raw, found[found.is_vector], "aiv", "aiv_frequency"),
    )


def _summary(raw: Workspace, own: Columns, setting: str, frequency: str) -> pa.RecordBatch:
    cores, of_sample = np.unique(own.core, return_inverse=True)
    values: dict[str, Array] = {}
    if len(own):
        mhz = raw.folder.info.entry("DeviceInfo", -1).frequency(frequency)
        events = listed_events(raw.folder.settings, f"{setting}_profiling_events")[: own.in_use.max()]
        cycles = np.bincount(of_sample, own.cycles)
        sums = {
            event: np.bincount(of_sample, own.counters[:, slot].view(np.uint64) * (slot < own.in_use))
            for slot, event in enumerate(events)
        }
        values = {"total_time": cycles / mhz}
        for name, formula in _metrics(raw, setting, events).items():
            values[name] = _value(formula, sums, cycles, mhz)
    names = arrays.from_numpy(np.tile(np.arange(len(values)), len(cores)))
    return arrays.batch_of(
        coreid=np.repeat(cores, len(values)),
        metric=arrays.text(arrays.strings(list(values)), names),
        value=np.array(list(values.values()), np.float64).T.ravel(),
    )


def _metrics(raw: Workspace, setting: str, events: list[int]) -> Group:
    settings, chip = raw.folder.settings, raw.folder.chip
    require(settings, key := f"{setting}_metrics")
    group = settings.text(key) or ""
    if chip.is_950_generation:
        known = formulas_of_950(group, events)
    else:
        known = formulas(group, events, chip.code == ASCEND_310B)
        known |= {name: own for name, own in _OF_SAMPLES.get(group, {}).items() if own.events <= set(events)}
    metrics = {name: own for name, own in known.items() if own.form is not Form.TIME}
    rest = plain_counts(events, metrics)
    if rest and group in GROUPS:
        named = ", ".join(f"0x{name[1:]} ({name})" for name in rest)
        message = f"no metric of {group} uses these events, which are kept as plain counts: {named}"
        raw.warn(ProblemKind.NOT_READ, settings.path, message, len(rest))
    return metrics | rest


def _value(formula: Formula, sums: dict[int, Array], cycles: Array, mhz: float) -> Array:
    value: Array = sum((sums[event] * weight for event, weight in formula.weights.items()), np.zeros(1))
    if formula.form is Form.COUNT:
        return value
    share = arrays.share_of(value, sums[formula.requests] if formula.form is Form.MISS_RATE else cycles)
    return share * mhz * 1e6 / 2**30 if formula.form is Form.BANDWIDTH else share

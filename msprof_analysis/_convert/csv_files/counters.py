"""The hardware counter columns of the op summary: which there are, and their official names and units."""

import re
from functools import partial

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._processors.metrics import with_zero_times
from ..._tables.workload import PMU
from ..._view import EXECUTION_KEY, Device, Profile, same_executions
from .cells import FIXED, SHORTEST, integer
from .dialect import has_sub_tasks
from .sheet import Field

_UTILIZATION = "cube_utilization_percent"
_MEMORY_BOUND = "memory_bound"
# Our suffix, the official one, and how many of our units make one of theirs. The first that fits counts.
_UNITS = (("_ns", "(us)", 1000), ("_bytes_per_s", "(GB/s)", 2**30), ("_bytes", "(KB)", 2**10), ("", "", 1))
_RENAMED = {"total_time": "aicore_time", "aic_total_time": "aicore_time", "aiv_total_time": "aiv_time"}
# The parser stores every metric for both kinds of core, also for the one that has no such unit.
_OF_THE_OTHER_CORE = re.compile(
    r"aic_(vec_(ratio|time)|ub_(read|write)_bw(_mte|_vector)?|l0c_(read|write)_bw|vector_fops"
    r"|vec_(fp32|fp16|int32|misc|fp16_128lane|fp16_64lane|(bankgroup|bank|resc)_cflt)_ratio)"
    r"|aiv_((mac|mte1|fixpipe)_(ratio|time)|(l1|l0a|l0b)_(read|write)_bw|l0c_(read|write)_bw_cube"
    r"|mac_(fp16|int8)_ratio|cube_fops)"
)
_CHIPS_WITH_BLANKS = (7, 8, 11)
_BLANK = re.compile(
    r"vec_(ratio|time)|ub_(read|write)_bw|(l0c|l2)_write_bw"
    r"|vec_(fp32|fp16|int32|misc|(bankgroup|bank|resc)_cflt)_ratio"
)


class Counters:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.fields: list[Field] = []
        self._blank: list[str] = []
        collected = _collected(profile)
        for column in collected:
            if column != _UTILIZATION:
                self._add_metric(column)
        self._stored = [field.column for field in self.fields]
        forms = ([f"{pipe}{form}_ratio" for pipe in ("mte2", "mac", "vec")] for form in ("", "_exe"))
        self._bound_ratios = next((names for names in forms if set(names) <= set(collected)), None)
        if self._bound_ratios:
            self.fields.append(Field(_MEMORY_BOUND, _MEMORY_BOUND, SHORTEST.rounded))
        if _UTILIZATION in collected or {"mac_ratio", "aic_mac_ratio"} & set(collected):
            self.fields.append(Field("cube_utilization(%)", _UTILIZATION, FIXED.rounded))
            self._stored.append(_UTILIZATION)

    def _add_metric(self, column: str) -> None:
        suffix, unit, factor = next(entry for entry in _UNITS if column.endswith(entry[0]))
        name = re.sub("^(extra_)+", "", column.removesuffix(suffix))
        if _OF_THE_OTHER_CORE.fullmatch(name) or (
            name == "aiv_total_time" and not has_sub_tasks(self._profile)
        ):
            return
        if self._profile.entry.chip_code in _CHIPS_WITH_BLANKS and _BLANK.fullmatch(name):
            self._blank.append(column)
        cells = integer if name.endswith("_cycles") else partial(SHORTEST.rounded, unit=factor)
        self.fields.append(Field(_RENAMED.get(name, name) + unit, column, cells))

    def of(self, ops: pa.RecordBatch, device: Device) -> tuple[pa.RecordBatch, arrays.Ints]:
        """The columns of `fields` for one device, and the row of them for each of its ops."""
        rows = same_executions(ops, device.whole.read(PMU, EXECUTION_KEY))
        values = with_zero_times(device.whole.read(PMU, self._stored or ["start_ns"]))
        if self._bound_ratios:
            bound = _memory_bound(*(values[name] for name in self._bound_ratios))
            values = arrays.with_columns(values, memory_bound=bound)
        blanks = dict.fromkeys(self._blank, pa.nulls(len(values), pa.float64()))
        return arrays.with_columns(values, **blanks).select([field.column for field in self.fields]), rows


def _collected(profile: Profile) -> list[str]:
    """The metrics that have a value. The table also has those that only other profiles collected."""
    ids = {column.name for column in PMU.columns} - {_UTILIZATION}
    names = [name for name in profile.reader.as_stored(PMU).schema.names if name not in ids]
    unseen = set(names)
    for batch in map(with_zero_times, profile.reader.scan(PMU, names)):
        unseen = {name for name in unseen if batch[name].null_count == len(batch)}
        if not unseen:
            break
    return [name for name in names if name not in unseen]


def _memory_bound(*ratios: pa.Array) -> pa.Array:
    """From the ratios as the file shows them."""
    # One of msprof's two writers gives N/A if a ratio is 0.
    loading, cube, vector = (np.round(arrays.floats(ratio), 3) for ratio in ratios)
    computing = np.fmax(cube, vector)
    return arrays.from_numpy(np.divide(loading, computing, out=loading * 0, where=computing != 0))

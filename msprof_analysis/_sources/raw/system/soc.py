"""The samples that the scheduler takes of the whole chip: the streams `stars_soc_profile` and `qos`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._tables import reasons
from ...store import Loss
from ..columns import Array, Columns
from ..layouts import record_of
from ..matching import monotonic_ns
from ..skipped import keep_known
from ..slices import as_columns, read
from ..table import RawTable, on_chips
from ..unmarked import read_unmarked
from ..workspace import Workspace
from . import layouts
from .records import if_collected

_OLDER, _NEWER = (5, 7, 8, 11), (15, 16)
_FUNCTION_MASK = _LINK_MASK = 0x3F
_TOP_SHIFT = 10
_UNSET = 2**64 - 1


class _Sample(NamedTuple):
    """One kind of record. Its time is given as both `timestamp` and `sys_time`, and its top bits as `top`."""

    name: str
    table: str
    chips: tuple[int, ...]
    function: int
    fields: Mapping[str, tuple[int, str]]
    complete: Callable[[Workspace, Columns], Columns] = lambda _, samples: samples
    tops: tuple[int, ...] = ()
    """If the function alone does not tell the kind."""

    def among(self, records: Columns) -> Array:
        found: Array = records.header & _FUNCTION_MASK == self.function
        return found & np.isin(records.header >> _TOP_SHIFT, self.tops) if self.tops else found


def _with_link(column: str) -> Callable[[Workspace, Columns], Columns]:
    return lambda _, samples: samples.plus(**{column: samples.link & _LINK_MASK})


def _with_die(column: str) -> Callable[[Workspace, Columns], Columns]:
    return lambda _, samples: samples.plus(**{column: samples.top})


def _with_levels(_: Workspace, samples: Columns) -> Columns:
    """The parser reads them so too, but stores each in the other's column."""
    return samples.plus(mata_bw_level=samples.levels & 0x7, l2_buffer_bw_level=samples.levels >> 3 & 0xFF)


def _valid_pcie(raw: Workspace, samples: Columns) -> Columns:
    invalid = (samples.pcie_write_bandwidth == _UNSET) | (samples.pcie_read_bandwidth == _UNSET)
    raw.lose(Loss("chip_pcie", reasons.INVALID_SAMPLE, int(invalid.sum())))
    return samples.plus(die_id=samples.top)[~invalid]


_SAMPLES = [
    _Sample("AccPmu", "acc_pmu", _OLDER + _NEWER, 26, layouts.ACC_PMU),
    _Sample("InterSoc", "soc_bandwidth", _OLDER + _NEWER, 28, layouts.SOC_LEVELS, _with_levels),
    _Sample("Sio", "sio", _OLDER, 25, layouts.SIO),
    _Sample("PaLinkInfo", "chip_pa_links", _OLDER, 27, layouts.PA_LINK, _with_link("pa_link_id"), (63,)),
    _Sample("PcieInfo", "chip_pcie", _OLDER, 27, layouts.CHIP_PCIE, _with_link("pcie_id"), (17, 34)),
    _Sample("QosBwData", "qos", _NEWER, 24, layouts.QOS_950, _with_die("die_id")),
    _Sample("Sio", "sio", _NEWER, 25, layouts.SIO_950, _with_die("acc_id")),
    _Sample("PcieInfoV6", "chip_pcie", _NEWER, 27, layouts.CHIP_PCIE_950, _valid_pcie),
    _Sample("LowPower", "core_frequency", _NEWER, 29, layouts.LOW_POWER, _with_die("die_id")),
]


def _records(raw: Workspace) -> Columns:
    records = read(raw, layouts.SOC_SAMPLES)
    known = np.logical_or.reduce(
        [own.among(records) for own in _SAMPLES if raw.folder.chip.code in own.chips]
    )
    return keep_known(raw, layouts.SOC_SAMPLES, records, known, records.header & _FUNCTION_MASK, "function")


def _decode(kind: _Sample, raw: Workspace) -> pa.RecordBatch | None:
    records = raw.once(_records)
    records = records[kind.among(records)]
    times = monotonic_ns(raw, records.count)
    samples = as_columns(records.whole.view(record_of(records.whole.itemsize, **kind.fields)))
    samples = samples.plus(timestamp=times, sys_time=times, top=records.header >> _TOP_SHIFT)
    return if_collected(raw, kind.table, arrays.batch_of(**vars(kind.complete(raw, samples))))


def _qos(raw: Workspace) -> pa.RecordBatch:
    samples = read_unmarked(raw, layouts.QOS)
    return arrays.batch_of(**vars(samples), timestamp=monotonic_ns(raw, samples.count))


TABLES = [
    *(
        RawTable(own.name, (layouts.SOC_SAMPLES.kind,), partial(_decode, own), on_chips(*own.chips))
        for own in _SAMPLES
    ),
    RawTable("QosBwData", (layouts.QOS.kind,), _qos, on_chips(5)),
]

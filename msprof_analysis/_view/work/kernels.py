"""The work of each kernel of a device: what its shapes say, unless the counters or the peak disprove it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Floats, Ints, Mask, ints
from ..._base.variants import VARIANTS
from ..._tables.workload import PMU
from ..device import Device
from .signatures import (
    CONVOLUTIONS,
    FLOAT_RATE,
    HF32_RATE,
    HIGHEST_RATE,
    MATMULS,
    NO_FAMILY,
    OUTPUTS,
    Signatures,
)

_NO_CUBE = "AI_?CPU|VECTOR|AIVEC|^AIV|DSA"
_LEAST_MAC_RATIO = 0.05
"""From here on a kernel counts as the cube's, whatever it is called."""
_RATIO_ROUNDING, _COUNTER_SLACK = 0.0005, 1.02
_MOST_CYCLES_PER_S = 1e6 * max(own.cube_cores * own.mhz for own in VARIANTS)


class CubeWork(NamedTuple):
    flops: Ints
    rate: Ints
    """FLOPs of a core in a cycle; 0 if unknown."""
    is_plain_float: Mask


class Work:
    """Its arrays have a value for each of `device.whole.kernels`, so that no selection changes a figure."""

    def __init__(self, device: Device) -> None:
        self.device = device.whole

    @cached_property
    def _details(self) -> pa.RecordBatch:
        columns = [*OUTPUTS, "block_num", "hf32_eligible"]
        return self.device.read_kernels(columns).select(columns)

    @cached_property
    def _signatures(self) -> Signatures:
        return Signatures.of(arrays.with_columns(self.device.kernels, **arrays.columns_of(self._details)))

    def _is(self, of_signature: Ints | Mask) -> Mask:
        return of_signature.astype(np.bool_)[self._signatures.of_kernel]

    @cached_property
    def durations(self) -> Ints:
        return ints(self.device.kernels["duration_ns"])

    @cached_property
    def bytes(self) -> Ints:
        return self._signatures.bytes[self._signatures.of_kernel]

    @cached_property
    def blocks(self) -> Ints:
        return ints(self._details["block_num"], fill=0).clip(min=0)

    @property
    def has_formula(self) -> Mask:
        return self._is(self._signatures.has_formula)

    @property
    def is_upper_bound(self) -> Mask:
        return self._is(self._signatures.is_upper_bound)

    @cached_property
    def is_cube(self) -> Mask:
        is_named = self._is(self._signatures.family != NO_FAMILY)
        is_named &= ~arrays.matches(self.device.kernels["task_type"], _NO_CUBE)
        is_cube: Mask = self.has_formula | is_named | (self.mac_ratio >= _LEAST_MAC_RATIO)
        return is_cube

    def counter(self, *names: str) -> Floats:
        """The first of these that was collected; NaN for a kernel without it."""
        stored = self.device.reader.as_stored(PMU).schema.names
        if not self.device.reader.has(PMU) or not (found := [name for name in names if name in stored]):
            return np.full(len(self.durations), np.nan)
        values = np.append(arrays.floats(self.device.read(PMU, found[:1])[0]), np.nan)[
            self.device.counters[0]
        ]
        values[~np.isfinite(values) | (values < 0)] = np.nan
        return values

    @cached_property
    def cycles(self) -> Floats:
        """Of all its cube cores together."""
        return self.counter("aic_total_cycles", "total_cycles")

    @cached_property
    def mac_ratio(self) -> Floats:
        ratio = self.counter("aic_mac_ratio", "mac_ratio", "mac_exe_ratio")
        if np.isnan(ratio).all():
            # The arithmetic group counts by type, and has no counter for FLOAT.
            fp16, int8 = (
                self.counter(f"aic_mac_{own}_ratio", f"mac_{own}_ratio") for own in ("fp16", "int8")
            )
            is_counted = (fp16 + int8 > 0) & self._is(self._signatures.rate != FLOAT_RATE)
            ratio = np.where(is_counted, fp16 + int8, np.nan)
        return np.where(ratio <= _COUNTER_SLACK, ratio, np.nan)

    def on_cube(self, cycles_per_s: float | None) -> CubeWork:
        """`cycles_per_s` are those of all cube cores. Without them, the fastest chip is the limit."""
        facts, rows = self._signatures, np.flatnonzero(self.is_cube)
        own = facts.of_kernel[rows]
        rate, flag = facts.rate[own], self._details["hf32_eligible"]
        uses_hf32 = np.where(
            arrays.is_null(flag)[rows], facts.family[own] == CONVOLUTIONS, arrays.bools(flag)[rows]
        )
        rate[(rate == FLOAT_RATE) & uses_hf32] = HF32_RATE

        counted = (self.mac_ratio[rows] + _RATIO_ROUNDING) * self.cycles[rows] * _COUNTER_SLACK
        counted[counted == 0] = np.nan  # The counters were not read.
        cycles = np.fmin(counted, self.durations[rows] * (cycles_per_s or _MOST_CYCLES_PER_S) / 1e9)
        flops = _largest_possible(facts.flops, own, cycles * np.where(rate > 0, rate, HIGHEST_RATE))
        # Work that FLOAT cannot do in that time proves HF32, unless it is only an upper bound.
        again = np.flatnonzero((flops == MISSING) & (rate == FLOAT_RATE) & (facts.is_upper_bound[own] == 0))
        flops[again] = _largest_possible(facts.flops, own[again], cycles[again] * HF32_RATE)
        rate[again[flops[again] != MISSING]] = HF32_RATE
        flops[(facts.needs_counters[own] != 0) & np.isnan(counted)] = MISSING

        all_flops, rates = np.full(len(self.is_cube), MISSING), np.zeros(len(self.is_cube), np.int64)
        all_flops[rows], rates[rows] = flops, rate
        return CubeWork(all_flops, rates, (rates == FLOAT_RATE) & self._is(facts.family == MATMULS))


def _largest_possible(choices: Ints, signatures: Ints, most: Floats) -> Ints:
    largest = np.full(len(signatures), MISSING)
    for choice in choices:
        flops = choice[signatures]
        largest = np.maximum(largest, np.where(flops <= most, flops, MISSING))
    return largest

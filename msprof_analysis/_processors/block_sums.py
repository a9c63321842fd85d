"""The counters of a launch, from those of its blocks."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, Mask, floats, ints
from .._base.groups import Groups

_HIT_RATE = re.compile(r"(ai[cv])_(read|write|total)_hit_rate")


class BlockSums:
    def __init__(
        self, blocks: pa.RecordBatch, metrics: Mapping[str, Floats], launches: pa.RecordBatch
    ) -> None:
        self._metrics, self._launch, self._count = metrics, ints(blocks["launch"]), len(launches)
        # Where no block has a time, all weigh the same.
        times = floats(blocks["time_ns"])
        self._times = np.where(self._sum(times, times > 0)[self._launch] > 0, times, 1)
        is_mix = arrays.matches(launches["core_type"], "(?i)mix")[self._launch] & (times > 0)
        self._references = np.where(is_mix, ints(launches["duration_ns"])[self._launch], self._times)
        """The time that a block's ratios and bandwidths refer to."""
        is_cube = arrays.matches(blocks["sub_block_id"], "cube")
        self._cores = Groups(arrays.batch_of(launch=self._launch, is_cube=is_cube), ["launch", "is_cube"])

    def of(self, name: str) -> Floats:
        """For each launch; NaN where it is unknown."""
        values = self._metrics[name]
        with np.errstate(all="ignore"):
            if name.endswith("_ns"):
                return self._quotient(values, np.ones(len(values)))
            if (weights := self._weights(name)) is not None:
                return self._quotient(values * weights, weights)
            if name.endswith(("_ratio", "_rate", "_per_s")):
                busy = self._metrics.get(re.sub("_ratio$", "_time_ns", name), values)
                return self._quotient(values * self._references if busy is values else busy, self._times)
            return self._total(values)

    def _weights(self, name: str) -> Floats | None:
        """Of the rates that are not of the block's time."""
        if name.endswith("_active_bw_bytes_per_s"):
            return self._metrics.get(name.replace("_active_bw_bytes_per_s", "_time_ns"), self._times)
        if match := _HIT_RATE.fullmatch(name):
            accesses = re.compile(rf"{match[1]}_.*{match[2].replace('total', '')}.*_(hit|miss|miss_allocate)")
            counts = [np.nan_to_num(own) for other, own in self._metrics.items() if accesses.fullmatch(other)]
            return sum(counts, np.zeros(len(self._launch))) if counts else self._times
        return self._times if name.endswith(("_miss_rate", "_hit_rate")) else None

    def _sum(self, values: Floats, wanted: Mask) -> Floats:
        return np.bincount(self._launch[wanted], values[wanted], self._count).astype(np.float64)

    def _quotient(self, dividends: Floats, divisors: Floats) -> Floats:
        known = np.isfinite(dividends) & np.isfinite(divisors)
        return self._sum(dividends, known) / self._sum(divisors, known)

    def _total(self, values: Floats) -> Floats:
        """Unknown if some blocks of one kind of core have a value and others have lost theirs."""
        known, cores = np.isfinite(values), self._cores
        is_partial = (cores.sums(known.astype(np.int64)) % cores.counts > 0)[cores.of_row]
        ones = np.ones(len(values))
        is_whole = (self._sum(ones, known) > 0) & (self._sum(ones, is_partial) == 0)
        return np.where(is_whole, self._sum(values, known), np.nan)

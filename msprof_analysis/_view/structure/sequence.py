"""A device's kernels as a sequence of symbols, and what the symbols say about a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, Mask, ints, span
from ..._base.groups import Groups
from ..kernels import ATTENTION, MATMUL, common_names, on_ai_cpu

BACKWARD = "(?i)grad|backward|backprop"
_MOST_OVERLAPPING = 0.2


@dataclass(frozen=True)
class Sequence:
    """Arrays with a place for each kernel of the main streams, in order of time."""

    kernels: pa.RecordBatch
    """All of the device."""
    rows: Ints
    symbols: Ints
    names: pa.Array
    """By symbol."""

    @classmethod
    def of(cls, kernels: pa.RecordBatch) -> "Sequence":
        rows = _main_rows(kernels)
        groups = Groups(arrays.batch_of(name=arrays.take_column(common_names(kernels), rows)), ["name"])
        return cls(kernels, rows, groups.of_row, groups.keys["name"])

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def durations(self) -> Ints:
        return ints(self.kernels["duration_ns"])[self.rows]

    @cached_property
    def shapes(self) -> Ints:
        return ints(self.kernels["input_shapes"].indices)[self.rows]

    def matching(self, pattern: str) -> Mask:
        """By symbol."""
        return arrays.matches(self.names, pattern)

    @cached_property
    def multiplies(self) -> Mask:
        """By symbol. Older captures put every kernel on the `AI_CORE`, so names go first."""
        if (named := self.matching(MATMUL)).any():
            return named | self.matching(ATTENTION)
        on_cube = arrays.matches(self.kernels["task_type"], "AI_?CORE|AIC$")[self.rows]
        return np.bincount(self.symbols[on_cube], minlength=len(self.names)) > 0

    @cached_property
    def embeds(self) -> Mask:
        """By symbol: the look-up with which a model begins."""
        return self.matching("(?i)embed") & ~self.matching("(?i)rotary|rope|grad|backward")

    @cached_property
    def marks_a_layer(self) -> Mask:
        """By symbol: what a model's layer has, and a loop within a layer has not."""
        return self.matching(f"{ATTENTION}|norm|rsqrt|softmax")


def _main_rows(kernels: pa.RecordBatch) -> Ints:
    """Streams that run side by side interleave by chance. A graph's, which take turns, belong together."""
    starts, ends = span(kernels)
    overlaps = np.zeros(len(kernels), np.bool_)
    overlaps[1:] = starts[1:] < np.maximum.accumulate(ends)[:-1]
    overlaps[:-1] |= starts[1:] < ends[:-1]
    if not overlaps.any():
        return np.arange(len(kernels))
    streams = Groups(kernels, ["stream_id"])
    is_main = streams.sums(overlaps.astype(np.int64)) <= _MOST_OVERLAPPING * streams.counts
    is_main[streams.sums(np.where(on_ai_cpu(kernels), 1, ends - starts)).argmax()] = True
    return np.flatnonzero(is_main[streams.of_row])


def counts_of(symbols: Ints, sequence: Sequence) -> Ints:
    return np.bincount(symbols, minlength=len(sequence.names))


def likeness(one: Ints, other: Ints) -> float:
    """Of two `counts_of`: twice the kernels that they have in common, over those of both."""
    return float(2 * np.minimum(one, other).sum() / (one.sum() + other.sum()))

"""From places in the sequence to the steps and layers of a device's rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, Mask, ints, span, take_ints
from ..._base.groups import rows_by
from ..._base.index import NO_ROW
from ..._base.intervals import Intervals
from .layers import find_layers
from .sequence import Sequence
from .steps import infer_steps

INFERRED = "inferred"
STEP, REPETITION = "step", "repetition"
DIRECTIONS = ("forward", "backward")
_SAMPLES_OF_A_KIND = 5


class LayerCalls(NamedTuple):
    """A place for each execution of a layer."""

    numbers: Ints
    is_backward: Mask
    blocks: Ints
    """Layers with the same kernels share one."""
    of_kernel: Ints
    """For each kernel of the device, its place here."""

    @classmethod
    def none(cls, kernels: int) -> "LayerCalls":
        nothing = np.empty(0, np.int64)
        return cls(nothing, nothing > 0, nothing, np.full(kernels, NO_ROW))


def inferred_steps(sequence: Sequence, last_end: int) -> pa.RecordBatch:
    """As marks. Each lasts until the next begins, so that it has the collectives after its last kernel."""
    bounds, are_steps = infer_steps(sequence) or (np.zeros(1, np.int64), False)
    count = len(bounds) - 1
    instants = _instants(sequence, bounds, last_end + 1) if count else bounds
    return arrays.batch_of(
        step_id=np.arange(count),
        origin=arrays.repeated(INFERRED, count),
        kind=arrays.repeated(STEP if are_steps else REPETITION, count),
        on_host=np.zeros(count, np.bool_),
        start_ns=instants[:-1],
        end_ns=instants[1:],
    )


def _instants(sequence: Sequence, places: Ints, last: int) -> Ints:
    """When the work at these places begins, with that of other streams which has begun just before."""
    starts, ends = span(sequence.kernels)
    rows = np.append(sequence.rows, len(starts))[places]
    instants: Ints = np.append(starts, last)[rows]
    if len(sequence) == len(starts):
        return instants
    busy = Intervals.of(starts, ends)
    begun = take_ints(busy.starts, np.searchsorted(busy.starts, instants, "right") - 1)
    is_after_previous = begun > np.append(0, starts[sequence.rows])[places]
    return np.where(is_after_previous & (rows < len(starts)), begun, instants)


def layer_calls(
    sequence: Sequence, marks: pa.RecordBatch, step_rows: Ints, kinds: Ints, cuts: Ints
) -> LayerCalls:
    """`step_rows` is by kernel and `kinds` by mark. No pass reaches across one of the instants `cuts`."""
    if arrays.is_any(marks["kind"], REPETITION).any():
        return LayerCalls.none(len(step_rows))
    steps, (starts, _) = step_rows[sequence.rows], span(sequence.kernels)
    bounds = np.append(np.flatnonzero(np.diff(steps, prepend=NO_ROW - 1)), len(steps))
    pieces = np.flatnonzero((steps[bounds[:-1]] != NO_ROW) | (steps == NO_ROW).all())
    samples = []
    for _, own in rows_by(take_ints(kinds, steps[bounds[pieces]])):
        by_length = pieces[own][np.argsort(np.diff(bounds)[pieces[own]], kind="stable")]
        usual = by_length[max(len(own) - _SAMPLES_OF_A_KIND, 0) // 2 :][:_SAMPLES_OF_A_KIND]
        samples += [(bounds[piece], bounds[piece + 1]) for piece in usual]
    breaks = np.sort(np.append(bounds, np.searchsorted(starts[sequence.rows], cuts)))
    layers = find_layers(sequence, Intervals.of(bounds[pieces], bounds[pieces + 1]), samples, breaks)
    # The kernels of other streams go by their start.
    firsts, lasts = sequence.rows[layers.starts], sequence.rows[layers.stops - 1]
    of_kernel = np.searchsorted(firsts, np.arange(len(starts)), "right") - 1
    is_inside = starts < take_ints(ints(sequence.kernels["end_ns"])[lasts], of_kernel)
    is_inside[sequence.rows] = sequence.rows <= take_ints(lasts, of_kernel[sequence.rows])
    return LayerCalls(
        layers.numbers,
        layers.is_backward[layers.blocks],
        layers.blocks,
        np.where(is_inside, of_kernel, NO_ROW),
    )

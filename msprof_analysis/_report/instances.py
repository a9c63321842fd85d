"""Finds one instance of what a finding is about, in a device that is being read."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Mask, ints, span
from .._base.intervals import Intervals
from .._base.records import Record
from .._base.wording import duration, percent, shortened
from .._view import common_names, is_point_to_point, on_ai_cpu
from .links import COMMUNICATION, COMPUTE, NO_LANE, Place
from .subjects import DeviceSubject

_GAP_PARTS = {
    "host_ns": "the host launches late",
    "wait_ns": "a stream waits for another",
    "profiler_ns": "the profiler pauses",
    "unknown_ns": "the cause is unknown",
}


class Instance(NamedTuple):
    place: Place
    caption: str


def longest_call(name: str | None, is_on_ai_cpu: bool | None, subject: DeviceSubject) -> Instance | None:
    """Of the kernels of this common name."""
    kernels = subject.device.kernels
    wanted = arrays.is_any(common_names(kernels), name)
    wanted &= True if is_on_ai_cpu is None else on_ai_cpu(kernels) == is_on_ai_cpu
    return _longest(COMPUTE, kernels, wanted, f"call of {shortened(name or '(unnamed)', 64)}")


def longest_send(subject: DeviceSubject) -> Instance | None:
    ops = subject.device.collectives
    return _longest(COMMUNICATION, ops, is_point_to_point(ops), "send or receive")


def _longest(lane: str, rows: pa.RecordBatch, wanted: Mask, noun: str) -> Instance | None:
    if not wanted.any():
        return None
    durations = ints(rows["duration_ns"])
    caption = (
        f"The longest {noun}, of {wanted.sum():,}; the median takes {duration(np.median(durations[wanted]))}."
    )
    row = int(np.where(wanted, durations, -1).argmax())
    return Instance(Place.of(lane, rows, row), caption if wanted.sum() > 1 else f"The only {noun}.")


def most_exposed(like: Record, subject: DeviceSubject) -> Instance | None:
    """Among the collectives of a row of `collective_stats`."""
    ops = subject.device.collectives
    if not (wanted := are_like(ops, like)).any():
        return None
    starts, ends = span(ops)
    exposed = ends - starts - subject.device.whole.compute.covered(starts, ends)
    row = int(np.where(wanted, exposed, -1).argmax())
    which = f"The most exposed of {wanted.sum():,} like it" if wanted.sum() > 1 else "The only one like it"
    caption = f"{which}: no kernel runs for {duration(exposed[row])} of it."
    return Instance(Place.of(COMMUNICATION, ops, row), caption)


def are_like(ops: pa.RecordBatch, like: Record) -> Mask:
    """A collective without a type has it at the start of its name."""
    kind = like["op_type"]
    is_of_type = arrays.is_any(ops["op_type"], kind)
    if kind and ops["op_type"].null_count:
        is_named = ints(arrays.text_numbers(ops["op_name"], lambda name: int(name.startswith(kind)))) == 1
        is_of_type |= is_named & arrays.is_null(ops["op_type"])
    return is_of_type & arrays.is_any(ops["group_name"], like["group_name"])


def longest_gap(subject: DeviceSubject) -> Instance | None:
    if not len(gaps := subject.queues.device_gaps):
        return None
    return _gap(gaps, int(ints(gaps["duration_ns"]).argmax()), f"The longest of {len(gaps):,} gaps")


def typical_gap(part: str, within: Intervals | None, subject: DeviceSubject) -> Instance | None:
    """Half of the time that `part` explains is lost in shorter gaps, and half in longer ones."""
    gaps = subject.queues.device_gaps
    gaps = arrays.filter(gaps, within.overlaps(*span(gaps))) if within else gaps
    gaps = arrays.sort_by(gaps, "duration_ns")
    if not (lost := np.cumsum(_gap_parts(gaps)[part])).any():
        return None
    return _gap(gaps, int(np.searchsorted(lost, lost[-1] / 2)), "A typical gap")


def _gap_parts(gaps: pa.RecordBatch) -> dict[str, arrays.Ints]:
    parts = {part: ints(gaps[part]) for part in _GAP_PARTS}
    return parts | {"unknown_ns": parts["unknown_ns"] - parts["profiler_ns"]}


def _gap(gaps: pa.RecordBatch, row: int, subject: str) -> Instance:
    start, end = (int(side[row]) for side in span(gaps))
    shares = {part: ns[0] / (end - start) for part, ns in _gap_parts(gaps[row : row + 1]).items()}
    causes = (
        f"for {percent(shares[part])} of it, {_GAP_PARTS[part]}"
        for part in sorted(shares, key=lambda part: -shares[part])
        if shares[part] >= 0.05
    )
    return Instance(Place(NO_LANE, start, end), f"{subject}: {'; '.join(causes)}.")


def longest_copy(subject: DeviceSubject) -> Instance | None:
    """The stretch of free time with the most of other tasks."""
    free = subject.device.window - subject.device.busy
    others = Intervals.of(*span(subject.queues.work)).covered(free.starts, free.ends)
    if not others.any():
        return None
    row = others.argmax()
    caption = f"No kernel or collective runs here, and copies or other tasks take {duration(others[row])}."
    return Instance(Place(NO_LANE, int(free.starts[row]), int(free.ends[row])), caption)

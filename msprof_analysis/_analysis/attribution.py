"""Who launched each kernel: which PyTorch operator, and within which mstx range."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, ints, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost, innermost_by
from .._tables.markers import DEVICE_MARKERS, MARKERS
from .._view import Device, Launchers
from .stats import duration_totals, largest_first


def _time_by(device: Device, **names: pa.Array) -> pa.RecordBatch:
    groups = Groups(arrays.batch_of(**names), list(names))
    return largest_first(duration_totals(groups, ints(device.kernels["duration_ns"])))


def time_by_operator(device: Device) -> pa.RecordBatch:
    return _time_by(device, operator=Launchers(device.reader, device.kernels).operators)


def time_by_range(device: Device) -> pa.RecordBatch:
    marks = device.reader.read(MARKERS, "message thread_id connection_id start_ns end_ns")
    marks = arrays.filter(marks, np.less(*span(marks)))
    row = np.full(len(device.kernels), NO_ROW)
    if len(marks):
        row = _on_device(device, marks)
        row = np.where(row == NO_ROW, _on_host(device, marks), row)
    return _time_by(device, range=arrays.take_column(marks["message"], row))


def _on_device(device: Device, marks: pa.RecordBatch) -> Ints:
    """A range that was given a stream is timed on it too, which holds even for the kernels of a graph."""
    passed = device.whole.read(DEVICE_MARKERS, "stream_id connection_id start_ns end_ns")
    passed = arrays.filter(passed, ~arrays.is_null(passed["connection_id"]))
    streams, starts = arrays.int_columns(device.kernels, ["stream_id", "start_ns"])
    row = innermost_by(ints(passed["stream_id"]), *span(passed), streams, starts)
    return take_ints(Index([ints(marks["connection_id"])]).first([ints(passed["connection_id"])]), row)


def _on_host(device: Device, marks: pa.RecordBatch) -> Ints:
    """By the operator if there is one: its launch comes later, from the thread of PyTorch's task queue."""
    launchers, launches = Launchers(device.reader, device.kernels), device.kernel_launches
    operators, row = launchers.rows, launchers.of_kernel
    threads = np.where(row == NO_ROW, launches.threads, take_ints(ints(operators["thread_id"]), row))
    instants = np.where(row == NO_ROW, launches.starts, take_ints(ints(operators["start_ns"]), row))
    marking = ints(marks["thread_id"])
    on_own_thread = innermost_by(marking, *span(marks), threads, instants)
    return np.where(np.isin(threads, marking), on_own_thread, innermost(*span(marks), instants))

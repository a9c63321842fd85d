"""Who launched each kernel: which PyTorch operator, and within which mstx range."""

from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Ints
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost
from .._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from .._tables.markers import DEVICE_MARKERS, MARKERS
from .._view.device import DeviceRows
from .._view.profile import NONE, ints, matches, picked, picked_text, span, where
from .stats import Groups, duration_stats, largest_first


def _within(spans: pd.DataFrame, threads: Ints, instants: Ints) -> Ints:
    """For each instant, the row of the innermost span of its thread."""
    found, (starts, ends) = np.full(len(instants), NO_ROW), span(spans)
    for thread, rows in spans.groupby("thread_id").indices.items():
        own, asked = np.asarray(rows, np.int64), threads == thread
        found[asked] = picked(own, innermost(starts[own], ends[own], instants[asked]))
    return found


def _launching_operators(device: DeviceRows) -> tuple[pd.DataFrame, Ints]:
    """The framework's operators, and for each kernel its row among them."""
    operators = device.profile.read(FRAMEWORK_OPS, "op_id name kind thread_id start_ns end_ns")
    links = device.profile.read(FRAMEWORK_LAUNCHES, "op_id connection_id")
    links = where(links, ints(links, "connection_id") != NONE)
    link = Index([ints(links, "connection_id")]).first([ints(device.kernels, "connection_id")])
    return operators, picked(Index([ints(operators, "op_id")]).first([ints(links, "op_id")]), link)


def _time_by(device: DeviceRows, column: str, names: "pd.Categorical[Any]") -> pd.DataFrame:
    groups = Groups(pd.DataFrame({column: names}), [column])
    stats = duration_stats(groups, ints(device.kernels, "duration_ns"))
    return largest_first(stats[[column, "count", "total_ns", "share"]])


def time_by_operator(device: DeviceRows) -> pd.DataFrame:
    """The link is at a call such as `aclnnMm`. Users know the `aten::mm` around it."""
    operators, row = _launching_operators(device)
    known = np.flatnonzero(matches(operators["name"], "::") & matches(operators["kind"], "^op$"))
    threads, starts = (picked(ints(operators, name), row) for name in ("thread_id", "start_ns"))
    around = picked(known, _within(operators.iloc[known], threads, starts))
    return _time_by(
        device, "operator", picked_text(operators["name"], np.where(around == NO_ROW, row, around))
    )


def time_by_range(device: DeviceRows) -> pd.DataFrame:
    marks = device.profile.read(MARKERS, "message thread_id connection_id start_ns end_ns")
    marks = where(marks, np.less(*span(marks)))
    row = np.full(len(device.kernels), NO_ROW)
    if len(marks):
        row = _on_device(device, marks)
        row = np.where(row == NO_ROW, _on_host(device, marks), row)
    return _time_by(device, "range", picked_text(marks["message"], row))


def _on_device(device: DeviceRows, marks: pd.DataFrame) -> Ints:
    """A range that was given a stream is timed on it too, which holds even for the kernels of a graph."""
    passed = device.read(DEVICE_MARKERS, "stream_id connection_id start_ns end_ns")
    passed = where(passed, ints(passed, "connection_id") != NONE).rename(columns={"stream_id": "thread_id"})
    row = _within(passed, ints(device.kernels, "stream_id"), ints(device.kernels, "start_ns"))
    return picked(Index([ints(marks, "connection_id")]).first([ints(passed, "connection_id")]), row)


def _on_host(device: DeviceRows, marks: pd.DataFrame) -> Ints:
    """By the operator if there is one: its launch comes later, from the thread of PyTorch's task queue."""
    operators, operator = _launching_operators(device)
    threads, instants = (
        np.where(
            operator == NO_ROW, ints(device.kernel_launches, name), picked(ints(operators, name), operator)
        )
        for name in ("thread_id", "start_ns")
    )
    marks_itself = np.isin(threads, ints(marks, "thread_id"))
    return np.where(marks_itself, _within(marks, threads, instants), innermost(*span(marks), instants))

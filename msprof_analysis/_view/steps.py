"""The steps of a run, and the part of a device's time that each takes."""

import numpy as np
import pandas as pd

from .._base.arrays import Ints
from .._base.intervals import innermost, parents
from .._tables.framework import STEPS
from .._tables.markers import MARKERS, STEP_TRACE
from .device import DeviceRows
from .profile import NONE, by_start, ints, matches, span, where

_STEP_MESSAGE = r"(?i)^\W*(?:(?:train(?:ing)?|global|profiler)[ _-]?)?(?:step|iter|iteration)[\W_]*[0-9]*\W*$"


def _of_framework(device: DeviceRows) -> pd.DataFrame:
    steps = device.profile.read(STEPS, "device_id step_id start_ns end_ns origin")
    on_host = matches(steps["origin"], "host")
    return where(steps.assign(on_host=on_host), on_host | (ints(steps, "device_id") == device.device_id))


def _of_markers(device: DeviceRows) -> pd.DataFrame:
    """One thread's: of several, the one that launches the most of this device's kernels."""
    marks = device.profile.read(MARKERS, "message thread_id start_ns end_ns")
    marks = where(marks, matches(marks["message"], _STEP_MESSAGE) & np.less(*span(marks)))
    if marks["thread_id"].nunique() > 1:
        threads = marks["thread_id"].value_counts().index
        launched = device.kernel_launches["thread_id"].value_counts().reindex(threads, fill_value=0)
        marks = where(marks, ints(marks, "thread_id") == launched.idxmax())
    marks = by_start(marks)
    marks = where(marks, parents(ints(marks, "end_ns")) < 0)
    numbers = marks["message"].astype(str).str.extract("([0-9]{1,18})", expand=False)
    is_numbered = numbers.notna().all() and numbers.is_unique
    return marks.assign(
        step_id=numbers.astype(np.int64) if is_numbered else np.arange(len(marks)), on_host=True
    )


def _of_step_trace(device: DeviceRows) -> pd.DataFrame:
    """Of several graphs, the one that runs longest."""
    steps = device.read(STEP_TRACE, "model_id iteration_id start_ns end_ns duration_ns")
    if len(steps):
        main_model = steps.groupby("model_id")["duration_ns"].sum().idxmax()
        steps = where(steps, ints(steps, "model_id") == main_model)
    return steps.assign(step_id=steps["iteration_id"], on_host=False)


def marked_steps(device: DeviceRows) -> pd.DataFrame:
    """`step_id`, span, `origin` and whether that span is `on_host`, from the first source that has any."""
    for origin, find in (("framework", _of_framework), ("mstx", _of_markers), ("step_trace", _of_step_trace)):
        steps = find(device).assign(origin=origin)
        if len(steps := where(steps, np.less_equal(*span(steps)))):
            break
    return by_start(steps[["step_id", "origin", "on_host", "start_ns", "end_ns"]])


def step_rows(steps: pd.DataFrame, rows: pd.DataFrame, launches: pd.DataFrame) -> Ints:
    """For each kernel or collective, its row in `steps`: by its launch if known, else by its start."""
    instants, launched = ints(rows, "start_ns"), ints(launches, "start_ns")
    if steps["on_host"].any():
        instants = np.where(launched == NONE, instants, launched)
    return innermost(*span(steps), instants)


def step_windows(device: DeviceRows) -> pd.DataFrame:
    """The steps in which the device did something, with spans on the device that do not overlap."""
    steps = marked_steps(device)
    if not len(steps):
        return steps
    work = [
        (device.kernels, device.kernel_launches),
        (device.collectives, device.launches(device.collectives)),
    ]
    first, last = np.full(len(steps) + 1, 2**63 - 1), np.full(len(steps) + 1, NONE)
    for rows, launches in work:
        step = step_rows(steps, rows, launches)
        np.minimum.at(first, step, ints(rows, "start_ns"))
        np.maximum.at(last, step, ints(rows, "end_ns"))
    active = last[:-1] != NONE
    steps, first, last = where(steps, active), first[:-1][active], last[:-1][active]
    # The idle time before a step's first kernel is the step's, from when the step and the device were ready.
    free_since = np.append(2**63 - 1, device.busy.ends)[np.searchsorted(device.busy.starts, first)]
    starts = np.minimum(first, np.maximum(free_since, ints(steps, "start_ns")))
    ends = np.maximum.accumulate(last)
    return steps.assign(start_ns=np.maximum(starts, np.append(NONE, ends)[:-1]), end_ns=ends)

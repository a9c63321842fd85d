"""The steps of a run: where they were marked, which work is theirs, and the device's time that each takes."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, span
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals, innermost, parents
from .._base.step_names import step_number
from .._tables.framework import STEPS
from .._tables.markers import MARKERS, STEP_TRACE
from .reader import Reader
from .structure.device import STEP
from .times import NEVER

_NO_WORD = r"[^\pL\pN]*"
_STEP_MESSAGE = (
    rf"(?i)^{_NO_WORD}(?:(?:train(?:ing)?|global|profiler)[ _-]?)?(?:step|iter|iteration)"
    rf"{_NO_WORD}[0-9]*{_NO_WORD}$"
)


def marked_steps(reader: Reader, device_id: int, launching_threads: Callable[[], Ints]) -> pa.RecordBatch:
    """The steps of the first source that has any. A span is `on_host`, or on the device."""
    sources: dict[str, Callable[[], pa.RecordBatch]] = {
        "framework": lambda: _of_framework(reader, device_id),
        "mstx": lambda: _of_markers(reader, launching_threads),
        "step_trace": lambda: _of_step_trace(reader, device_id),
    }
    for origin, find in sources.items():
        steps = find()
        steps = arrays.with_columns(steps, origin=arrays.repeated(origin, len(steps)))
        if len(steps := arrays.filter(steps, np.less_equal(*span(steps)))):
            break
    steps = arrays.with_columns(steps, kind=arrays.repeated(STEP, len(steps)))
    return arrays.sort_by(
        steps.select(["step_id", "origin", "kind", "on_host", "start_ns", "end_ns"]), "start_ns"
    )


def _of_framework(reader: Reader, device_id: int) -> pa.RecordBatch:
    steps = reader.read(STEPS, "device_id step_id start_ns end_ns origin")
    on_host = arrays.is_any(steps["origin"], "host")
    is_own = on_host | (ints(steps["device_id"]) == device_id)
    return arrays.filter(arrays.with_columns(steps, on_host=on_host), is_own)


def _of_markers(reader: Reader, launching_threads: Callable[[], Ints]) -> pa.RecordBatch:
    """One thread's: of several, the one that launches the most of this device's kernels."""
    marks = reader.read(MARKERS, "message thread_id start_ns end_ns")
    marks = arrays.filter(marks, arrays.matches(marks["message"], _STEP_MESSAGE) & np.less(*span(marks)))
    if len(np.unique(threads := ints(marks["thread_id"]))) > 1:
        launching = launching_threads()
        main = max(dict.fromkeys(threads), key=lambda own: ((launching == own).sum(), (threads == own).sum()))
        marks = arrays.filter(marks, threads == main)
    marks = arrays.sort_by(marks, "start_ns")
    marks = arrays.filter(marks, parents(ints(marks["end_ns"])) < 0)
    numbers = ints(arrays.text_numbers(marks["message"], _first_number))
    is_numbered = MISSING not in numbers and len(np.unique(numbers)) == len(numbers)
    step_ids = numbers if is_numbered else np.arange(len(marks))
    return arrays.with_columns(marks, step_id=step_ids, on_host=np.ones(len(marks), np.bool_))


def _first_number(message: str) -> int | None:
    return int(match[0]) if (match := re.search("[0-9]{1,18}", message)) else None


def _of_step_trace(reader: Reader, device_id: int) -> pa.RecordBatch:
    """Of several graphs, the one that runs longest."""
    steps = reader.read(STEP_TRACE, "model_id iteration_id start_ns end_ns duration_ns", device_id)
    if len(steps):
        models = Groups(steps, ["model_id"])
        steps = arrays.filter(steps, models.of_row == models.sums(ints(steps["duration_ns"])).argmax())
    return arrays.with_columns(steps, step_id=steps["iteration_id"], on_host=np.zeros(len(steps), np.bool_))


def with_host_spans(reader: Reader, steps: pa.RecordBatch, on_host: Mask) -> pa.RecordBatch:
    """Returns them with the column `on_host`. A CSV's steps get the spans of their operators, if known."""
    if not on_host.all():
        ops = reader.operators
        ids = arrays.text_numbers(ops["name"], step_number)
        ops, ids = arrays.filter(ops, ~arrays.is_null(ids)), ids.drop_null()
        own = arrays.take(ops, Index([ints(ids)]).first([ints(steps["step_id"])]))
        if not own["start_ns"].null_count:
            steps = arrays.with_columns(steps, start_ns=own["start_ns"], end_ns=own["end_ns"])
            on_host = np.ones_like(on_host)
    return arrays.with_columns(steps, on_host=on_host)


def step_rows(marks: pa.RecordBatch, rows: pa.RecordBatch, submitted: Callable[[], Ints]) -> Ints:
    """For each of some work, its row in `marks`: by its launch if that is known, else by its start."""
    if not len(marks):
        return np.full(len(rows), NO_ROW)
    instants = ints(rows["start_ns"])
    if arrays.bools(marks["on_host"]).any():
        launched = submitted()
        instants = np.where(launched == MISSING, instants, launched)
    return innermost(*span(marks), instants)


def hulls(count: int, parts: Iterable[tuple[Ints, Ints, Ints]]) -> tuple[Ints, Ints]:
    """For each step, the first start and the last end among parts of (step rows, starts, ends)."""
    first, last = np.full(count + 1, NEVER), np.full(count + 1, MISSING)  # The last takes those of no step.
    for steps, starts, ends in parts:
        np.minimum.at(first, steps, starts)
        np.maximum.at(last, steps, ends)
    return first[:-1], last[:-1]


def step_windows(marks: pa.RecordBatch, first: Ints, last: Ints, busy: Intervals) -> pa.RecordBatch:
    """The steps that have work between `first` and `last`, with spans on the device that do not overlap."""
    active = last != MISSING
    steps, first, last = arrays.filter(marks, active), first[active], last[active]
    # The idle time before a step's first kernel is the step's, from when the step and the device were ready.
    free_since = np.append(NEVER, busy.ends)[np.searchsorted(busy.starts, first)]
    starts = np.minimum(first, np.maximum(free_since, ints(steps["start_ns"])))
    ends = np.maximum.accumulate(last)
    starts = np.maximum(starts, np.append(MISSING, ends)[:-1])
    has_next = np.append(np.diff(ints(steps["step_id"])) == 1, False)[: len(steps)]
    periods = np.diff(starts, append=0)
    # A CSV does not say when the host began a step. As officially, the gap goes to the step before it.
    is_from_csv = arrays.is_any(steps["origin"], "framework") & ~arrays.bools(steps["on_host"])
    ends = np.where(has_next & is_from_csv, starts + periods, ends)
    marked = ints(steps["end_ns"]) - ints(steps["start_ns"])
    return arrays.with_columns(
        steps.drop_columns("on_host"),
        start_ns=starts,
        end_ns=ends,
        period_ns=arrays.from_numpy(periods, missing=~has_next),
        host_window_ns=arrays.from_numpy(marked, missing=~arrays.bools(steps["on_host"])),
    )

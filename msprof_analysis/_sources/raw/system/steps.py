"""The step tables, from the marks that a graph or the user has the scheduler report."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, Index, occurrence, previous_in_group
from ...._base.wording import counted
from ...._tables import reasons
from ...store import Loss
from .. import scheduler
from ..columns import Array, Columns, concat, first_row_of, last_row_of, take
from ..layouts import AI_CPU, TS_TRACK
from ..skipped import keep_known
from ..slices import stream_path
from ..table import RawTable
from ..workload import WITH_TASK_LOGS
from ..workspace import Workspace
from .iterations import ITERATION_END, MODEL_END, MODEL_START, at_edges, iterations, owners
from .records import if_collected

_FORWARD_START, _BACKWARD_END = 2, 3
_ALL_REDUCES, _FETCHES, _STEPS = range(10000, 20000), range(20000, 60000), range(60000, 60002)
_MSTX = range(11, 13)
_STORED = {
    "model": "model_id",
    "index": "index_id",
    "stream": "stream_id",
    "tag": "tag_id",
    "time": "timestamp",
}


def _is_in(marks: Columns, tags: range) -> Array:
    return (tags.start <= marks.tag) & (marks.tag < tags.stop)


def _marks(raw: Workspace) -> Columns:
    stored = raw.once(scheduler.step_trace)
    marks = Columns(
        **{name: arrays.ints(stored[own].cast(pa.int64(), safe=False)) for name, own in _STORED.items()}
    )
    marks = marks[~_is_in(marks, _MSTX)]
    known = (marks.tag <= ITERATION_END) | _is_in(marks, range(_ALL_REDUCES.start, _STEPS.stop))
    marks = keep_known(raw, replace(TS_TRACK, table="step_trace"), marks, known, marks.tag, "step mark")
    return marks.sorted_by(marks.model, marks.time)


def _lose(raw: Workspace, table: str, is_at_edge: Array) -> None:
    """For each mark that gives no row. A collection may well begin and end within an iteration."""
    count = int((~is_at_edge).sum())
    message = f"{counted(count, 'step mark')} without the other end of the range or iteration"
    raw.lose(Loss(table, reasons.UNPAIRED_EVENT, count), stream_path(raw, TS_TRACK.kind), message)
    raw.lose(Loss(table, reasons.UNPAIRED_EVENT, len(is_at_edge) - count))


def _at_edges_of_iterations(marks: Columns) -> Array:
    closes = np.isin(marks.tag, (MODEL_END, ITERATION_END))
    return at_edges(_groups(marks.model), marks.tag == MODEL_START, closes)


def _at_edges_of_ranges(marks: Columns, tags: range, *key: Array) -> Array:
    is_bound, is_end = _is_in(marks, tags), marks.tag % 2 == 1
    return at_edges(_groups(marks.model, *key), is_bound & ~is_end, is_bound & is_end)


def _groups(*key: Array) -> Array:
    return Index(key).first(key)


def _pairs(marks: Columns, tags: range, *key: Array) -> tuple[Array, Array, Array]:
    """The rows of each even mark and of the odd one that follows it with its key; and the others."""
    rows = np.flatnonzero(_is_in(marks, tags))
    previous = previous_in_group(_groups(*(part[rows] for part in (marks.model, *key))))
    is_end = marks.tag[rows] % 2 == 1
    ends = np.flatnonzero(is_end & (previous != NO_ROW) & ~is_end[previous])
    ends = ends[np.argsort(previous[ends])]
    return rows[previous[ends]], rows[ends], np.delete(rows, np.append(ends, previous[ends]))


def _iterations(raw: Workspace) -> tuple[Columns, Array]:
    marks = raw.once(_marks)
    spans, unpaired = iterations(marks)
    model = marks.model[spans.opens]
    times = {"start": marks.time[spans.opens], "end": marks.time[spans.closes]}
    return spans.plus(model=model, number=occurrence(model) + 1, **times), unpaired


def _training_trace(raw: Workspace) -> pa.RecordBatch | None:
    marks, (spans, unpaired) = raw.once(_marks), raw.once(_iterations)
    phases = {}
    for name, tag, choose in (
        ("forward", _FORWARD_START, first_row_of),
        ("backward", _BACKWARD_END, last_row_of),
    ):
        rows = np.flatnonzero(marks.tag == tag)
        owner = owners(spans, rows, marks.tag[rows])
        phases[name] = take(marks.time[rows], choose(owner, len(spans)), 0)
        unpaired = np.append(unpaired, rows[owner == NO_ROW])
    starts, ends, left = _pairs(marks, _STEPS, marks.index)
    edges = _at_edges_of_iterations(marks)[unpaired], _at_edges_of_ranges(marks, _STEPS)[left]
    _lose(raw, "step_trace", np.concatenate(edges))
    marked = Columns(
        model=marks.model[starts],
        number=marks.index[starts],
        start=marks.time[starts],
        end=marks.time[ends],
        **dict.fromkeys(phases, np.zeros(len(starts), np.int64)),
    )
    steps = concat([marked, spans.plus(**phases)])
    steps = steps.sorted_by(steps.end)
    earlier_end = take(steps.end, np.searchsorted(steps.end, steps.forward, "right") - 1, 0)
    batch = arrays.batch_of(
        model_id=steps.model,
        iteration_id=steps.number,
        FP_start=steps.forward,
        BP_end=steps.backward,
        iteration_end=steps.end,
        iteration_time=steps.end - steps.start,
        fp_bp_time=_between(steps.forward, steps.backward),
        grad_refresh_bound=_between(steps.backward, steps.end),
        data_aug_bound=_between(earlier_end, steps.forward),
    )
    return if_collected(raw, "step_trace", batch)


def _between(starts: Array, ends: Array) -> Array:
    """0 stands for a time that was not marked, and for a span that lacks one."""
    return np.where((starts == 0) | (ends == 0), 0, ends - starts)


def _all_reduces(raw: Workspace) -> pa.RecordBatch | None:
    marks, (spans, _) = raw.once(_marks), raw.once(_iterations)
    starts, ends, left = _pairs(marks, _ALL_REDUCES, marks.stream)
    owner = owners(spans, starts, _groups(marks.stream[starts], marks.tag[starts]))
    inside = owner != NO_ROW
    left = np.concatenate([left, starts[~inside], ends[~inside]])
    _lose(raw, "step_all_reduces", _at_edges_of_iterations(marks)[left])
    held = spans[owner[inside]]
    batch = arrays.batch_of(
        model_id=held.model,
        index_id=held.number,
        iteration_end=held.end,
        start=marks.time[starts[inside]],
        end=marks.time[ends[inside]],
    )
    return if_collected(raw, "step_all_reduces", batch)


def _fetches(raw: Workspace) -> pa.RecordBatch | None:
    marks = raw.once(_marks)
    key = marks.stream, marks.tag // 2
    starts, ends, left = _pairs(marks, _FETCHES, *key)
    _lose(raw, "step_get_next", _at_edges_of_ranges(marks, _FETCHES, *key)[left])
    batch = arrays.batch_of(
        model_id=marks.model[starts],
        index_id=marks.index[starts],
        start_time=marks.time[starts],
        end_time=marks.time[ends],
    )
    return if_collected(raw, "step_get_next", batch)


TABLES = [
    RawTable(name, (TS_TRACK.kind, AI_CPU.kind), decode, WITH_TASK_LOGS)
    for name, decode in (
        ("training_trace", _training_trace),
        ("all_reduce", _all_reduces),
        ("get_next", _fetches),
    )
]

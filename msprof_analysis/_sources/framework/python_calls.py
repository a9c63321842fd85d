"""Python calls and the calls of modules, from the tracer's events."""

from collections import Counter

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.groups import Groups
from ..._base.index import NO_ROW, Index, previous_in_group
from ..._base.problems import ProblemKind, warning
from ..._base.wording import counted
from ..._tables import reasons
from . import layouts
from .files import Files
from .records import Records

_MODULE = "######"
"""Between the class of a module and its address."""


def python_calls(files: Files) -> pa.RecordBatch:
    """Thread by thread, in the order of their ends."""
    events = files.read(layouts.PYTHON_EVENTS)
    if len(events.rows):
        calls, returns = _paired(files, events)
        names = _names_by_key(files, events["key"][calls])
    else:
        calls, returns = _paired(files, events := files.read(layouts.NAMED_PYTHON_EVENTS))
        names = _with_modules(files, events).take(arrays.from_numpy(calls))
    threads, starts = events["thread"][calls], events["time"][calls]
    return arrays.batch_of(
        name=_numbered_modules(names, threads, starts),
        kind=arrays.repeated("trace", len(calls)),
        thread_id=threads,
        **files.span(starts, events["time"][returns]),
    )


def _paired(files: Files, events: Records) -> tuple[Ints, Ints]:
    """The rows of each call and of its return. One that is left open ends with its thread's last event."""
    order = np.lexsort((events["time"], events["thread"]))
    is_call, threads = events["event"][order] % 2 == 0, events["thread"][order]
    # Counted across threads, and below zero too: a call and its return are still neighbours at their depth.
    depth = np.cumsum(np.where(is_call, 1, -1)) + ~is_call
    before = previous_in_group(depth)
    closes = ~is_call & (before != NO_ROW) & is_call[before] & (threads[before] == threads)
    returns = np.searchsorted(threads, threads, "right") - 1
    returns[before[closes]] = np.flatnonzero(closes)
    is_closed = np.zeros(len(order), np.bool_)
    is_closed[before[closes]] = True
    calls = np.flatnonzero(is_call)
    calls = calls[np.lexsort((-calls, returns[calls]))]
    files.lose(layouts.PYTHON_EVENTS, reasons.UNPAIRED_EVENT, int((~is_call & ~closes).sum()))
    is_sure, calls, returns = is_closed[calls], order[calls], order[returns[calls]]
    if not events.holes:
        return calls, returns
    # Across a hole, the return may be another call's. Calls that were open at the start are stored last.
    is_sure &= (events["stretch"][calls] == events["stretch"][returns]) & (calls < returns)
    files.lose(layouts.PYTHON_EVENTS, reasons.UNPAIRED_EVENT, int((~is_sure).sum()))
    return calls[is_sure], returns[is_sure]


def _names_by_key(files: Files, keys: Ints) -> pa.Array:
    known = files.read(layouts.PYTHON_NAMES)
    rows = Index([known["key"]]).last([keys])
    if count := int((rows == NO_ROW).sum()):
        state = "incomplete" if len(known.rows) else "missing or empty (it is written at the stop)"
        message = f"{state}, so a number stands for the name of {counted(count, 'Python call')}"
        files.findings.problems.append(warning(ProblemKind.MISSING_LABELS, known.path, message, count))
    numbers = arrays.number_names(arrays.from_numpy(keys.view(np.uint64), rows != NO_ROW), str)
    return arrays.where_text(rows == NO_ROW, numbers, arrays.take_column(known.rows["name"], rows))


def _with_modules(files: Files, events: Records) -> pa.Array:
    """The name of each event, spelled as later releases do."""
    modules, names = files.read(layouts.MODULE_CALLS), events.rows["name"]
    distinct = Groups(modules.rows, ["name", "address"])
    words = arrays.strings([f"{own['name']}{_MODULE}{own['address']}" for own in distinct.keys.to_pylist()])
    # A module names its event by position, which holds only up to the first hole.
    is_known = modules["row"] < (events["stretch"] == 0).sum()
    codes = np.full(len(names), arrays.MISSING)
    codes[modules["row"][is_known]] = distinct.of_row[is_known]
    return arrays.where_text(codes != arrays.MISSING, arrays.text(words, arrays.nullable(codes)), names)


def _numbered_modules(names: pa.Array, threads: Ints, starts: Ints) -> pa.Array:
    """The instances of a class are numbered by their first call in each thread."""
    is_module = arrays.matches(names, _MODULE)
    rows = np.flatnonzero(is_module)
    rows = rows[np.argsort(starts[rows], kind="stable")]
    instances = Groups(arrays.take(arrays.batch_of(thread=threads, name=names), rows), ["thread", "name"])
    seen: Counter[tuple[int, str]] = Counter()
    words = []
    for own in instances.keys.to_pylist():
        key = own["thread"], own["name"].partition(_MODULE)[0]
        words.append(f"nn.Module: {key[1]}_{seen[key]}")
        seen[key] += 1
    codes = np.full(len(names), arrays.MISSING)
    codes[rows] = instances.of_row
    return arrays.where_text(is_module, arrays.text(arrays.strings(words), arrays.nullable(codes)), names)

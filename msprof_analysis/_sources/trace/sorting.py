"""Which table an event belongs to. No step here is a Python loop over events."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, starmap
from operator import attrgetter, not_

from ..parser_table import ParserTable
from . import tables
from .events import Events

_OTHER, _METADATA, _COUNTER, _SPAN, _FLOW, _OPERATOR, _COLLECTION, _ITERATION = range(8)
_SPAN_KINDS = dict.fromkeys(("cpu_op", "python_function", "enqueue", "dequeue"), _OPERATOR) | {
    "GC": _COLLECTION,
    "Iteration Time": _ITERATION,
}
_TABLES = {
    _FLOW: tables.FLOWS,
    _OPERATOR: tables.OPERATORS,
    _COLLECTION: tables.COLLECTIONS,
    _ITERATION: tables.ITERATIONS,
}
_BY_ARG = {
    "args.call_type": tables.CALLS,
    "args.task_type": tables.TASK_SPANS,
    "args.comm_stream_id": tables.COLLECTIVE_STEPS,
    "args.event_type": tables.MARKS,
}
_OVERLAP = re.compile(rb'"(Computing|Free)"')
_CALL = re.compile(rb'"\w+@')


@lru_cache
def _kind(phase: str | None, category: str | None) -> int:
    if phase == "X":
        return _SPAN_KINDS.get(category or "", _SPAN)
    if phase in ("s", "f") and category in ("async_npu", "HostToDevice"):
        return _FLOW
    return {"M": _METADATA, "C": _COUNTER}.get(phase or "", _OTHER)


def _split(events: Events, marks: Iterator[object]) -> tuple[Events, Events]:
    is_other = list(map(not_, marks))
    if all(is_other):
        return [], events
    return list(compress(events, map(not_, is_other))), list(compress(events, is_other))


def by_table(events: Events) -> Iterator[tuple[ParserTable | None, Events]]:
    """Yields the events that are read. Metadata has no table."""
    kinds = bytes(starmap(_kind, map(attrgetter("ph", "cat"), events)))
    for kind in set(kinds) - {_OTHER}:
        own = list(compress(events, kinds.translate(bytes(kind) + b"\1" + bytes(255 - kind))))
        if kind == _COUNTER:
            yield tables.FREQUENCIES, list(compress(own, map(attrgetter("args.frequency_mhz"), own)))
        elif kind == _SPAN:
            yield from _spans_by_table(own)
        else:
            yield _TABLES.get(kind), own


def _spans_by_table(rest: Events) -> Iterator[tuple[ParserTable, Events]]:
    for arg, table in _BY_ARG.items():
        own, rest = _split(rest, map(attrgetter(arg), rest))
        yield table, own
    rest = _split(rest, map(_OVERLAP.match, map(attrgetter("name"), rest)))[1]
    # In 2023, neither host calls nor collectives had args that tell.
    calls, rest = _split(rest, map(_CALL.match, map(attrgetter("name"), rest)))
    yield tables.CALLS, calls
    yield tables.COLLECTIVES, rest

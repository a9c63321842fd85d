"""PyTorch's part of `trace_view.json`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, ints, span
from ..._base.index import NO_ROW, Index
from ..._tables.framework import FRAMEWORK_OPS, GARBAGE_COLLECTIONS
from ..._view import Profile
from .host import OPERATOR_COLUMNS, operator_spans
from .links import operator_links
from .model import Departures, Flow, Spans, numbered

PROCESS = "Python"
_CATEGORIES = {"op": "cpu_op", "mstx": "cpu_op", "trace": "python_function", "queue": "dequeue"}
_LISTS = {"Input Dims": "input_shapes", "Input type": "input_data_types", "Call stack": "call_stack"}


def spans_of(host: Profile) -> Iterator[Spans]:
    yield _operators(host)
    rows = host.timed(GARBAGE_COLLECTIONS, ["thread_id"])
    names = arrays.repeated("GC", len(rows))
    yield Spans(
        "Python GC", ints(rows["thread_id"]), numbered("Thread"), *span(rows), names, categories=names
    )


def _operators(host: Profile) -> Spans:
    rows = host.timed(FRAMEWORK_OPS, [*OPERATOR_COLUMNS, "call_stack"])
    spans, is_other = operator_spans(rows, operator_links(host)), ~arrays.is_any(rows["kind"], "op", "mstx")
    is_enqueue = arrays.is_any(rows["kind"], "queue") & arrays.matches(rows["name"], "^Enqueue")
    categories = arrays.map_text(rows["kind"], _CATEGORIES.get)
    args = {
        "Sequence number": arrays.from_numpy(ints(rows["sequence_number"]), is_other),
        "Fwd thread id": arrays.from_numpy(ints(rows["forward_thread_id"], fill=0), is_other),
        "correlation_id": rows["queue_id"],
        **{arg: arrays.map_text(rows[name], _in_lines) for arg, name in _LISTS.items()},
    }
    # A scalar has a type and an empty shape.
    has_types = arrays.map_text(rows["input_data_types"], lambda _: "")
    args["Input Dims"] = arrays.coalesce(args["Input Dims"], has_types)
    forward, backward = _passes(rows)
    return replace(
        spans,
        args=args,
        categories=arrays.where_text(is_enqueue, arrays.repeated("enqueue", len(rows)), categories),
        departures={**spans.departures, Flow.BACKWARD: forward},
        arrivals={**spans.arrivals, Flow.BACKWARD: backward},
    )


def _in_lines(items: str) -> str:
    return items.replace(";", ";\r\n")


def _passes(rows: pa.RecordBatch) -> tuple[Departures, Ints]:
    """Of the operators that share a sequence number, the forward and the backward one that begin last."""
    numbers, is_backward = ints(rows["sequence_number"]), ints(rows["forward_thread_id"]) > 0
    by_start = np.argsort(ints(rows["start_ns"]), kind="stable")

    def last_of(wanted: arrays.Mask) -> Ints:
        own = by_start[(wanted & (numbers >= 0))[by_start]]
        return own[Index([numbers[own]]).last([np.unique(numbers[own])])]

    forward, backward, arrivals = last_of(~is_backward), last_of(is_backward), np.full(len(rows), NO_ROW)
    arrivals[backward] = numbers[backward]
    return Departures(forward, numbers[forward]), arrivals

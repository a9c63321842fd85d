"""The spans of the host: framework operators, markers and calls."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import span
from ..._base.index import NO_ROW, Index
from ..._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from ..._tables.host_system import OS_RUNTIME_CALLS
from ..._tables.markers import MARKERS
from ..._tables.workload import API_CALLS
from ..._view import Profile
from .iterations import framework_steps
from .model import (
    Departures,
    Flow,
    Spans,
    args_of,
    numbered,
)

_PREFIXES = {
    "acl": "AscendCL",
    "runtime": "Runtime",
    "model": "Model",
    "node": "Node",
    "communication": "Communication",
}
_OPERATOR_ARGS = {
    "kind": "kind",
    "Sequence number": "sequence_number",
    "Fwd thread id": "forward_thread_id",
    "correlation_id": "queue_id",
    "Input Dims": "input_shapes",
    "Input type": "input_data_types",
}
OPERATOR_COLUMNS = ("op_id", "name", "thread_id", *_OPERATOR_ARGS.values())
_MARKER_ARGS = {
    "event_type": "event_type",
    "domain": "domain",
    "Category": "category",
    "Payload_type": "payload_type",
    "Payload_value": "payload_value",
    "Message_type": "message_type",
}


def spans_of(host: Profile) -> Iterator[Spans]:
    yield framework_steps(host)
    links = host.reader.read(FRAMEWORK_LAUNCHES, ["op_id", "connection_id"])
    yield operator_spans(host.timed(FRAMEWORK_OPS, OPERATOR_COLUMNS), links)
    yield from cann_spans(host)


def cann_spans(host: Profile) -> Iterator[Spans]:
    yield _markers(host)
    yield _calls(host)
    rows = host.timed(OS_RUNTIME_CALLS, ["name", "thread_id"])
    yield Spans("OS Runtime API", *_threads(rows), *span(rows), rows["name"])


def _threads(rows: pa.RecordBatch) -> tuple[arrays.Ints, Callable[[int], str]]:
    return arrays.ints(rows["thread_id"]), numbered("Thread")


def _by_connection(rows: pa.RecordBatch) -> Departures:
    connections = arrays.ints(rows["connection_id"])
    return Departures(np.arange(len(connections)), connections)


def operator_spans(rows: pa.RecordBatch, links: pa.RecordBatch) -> Spans:
    launcher = Index([arrays.ints(rows["op_id"])]).first([arrays.ints(links["op_id"])])
    known = launcher != NO_ROW
    queue_ids, is_enqueue = arrays.ints(rows["queue_id"]), arrays.matches(rows["name"], "^Enqueue")
    departures = {
        Flow.OPERATOR: Departures(launcher[known], arrays.ints(links["connection_id"])[known]),
        Flow.QUEUE: Departures(np.flatnonzero(is_enqueue), queue_ids[is_enqueue]),
    }
    arrivals = {Flow.QUEUE: np.where(is_enqueue, NO_ROW, queue_ids)}
    args = args_of(rows, _OPERATOR_ARGS)
    return Spans("Python", *_threads(rows), *span(rows), rows["name"], args, departures, arrivals)


def _markers(host: Profile) -> Spans:
    # msprof names this process after the program.
    rows = host.timed(MARKERS, ["message", "thread_id", "connection_id", *_MARKER_ARGS.values()])
    args, departures = args_of(rows, _MARKER_ARGS), {Flow.MARKER: _by_connection(rows)}
    return Spans("mstx", *_threads(rows), *span(rows), rows["message"], args, departures)


def _calls(host: Profile) -> Spans:
    rows = host.timed(API_CALLS, ["name", "level", "call_type", "item", "thread_id", "connection_id"])
    nothing = arrays.repeated("0", len(rows))
    args = {
        "Thread Id": rows["thread_id"],
        "Mode": rows["call_type"],
        "level": rows["level"],
        "id": arrays.where_text(arrays.is_any(rows["level"], "acl"), rows["name"], nothing),
        "item_id": arrays.coalesce(rows["item"], nothing),
        "connection_id": rows["connection_id"],
    }
    names = _call_names(rows["level"], rows["name"])
    return Spans("CANN", *_threads(rows), *span(rows), names, args, {Flow.LAUNCH: _by_connection(rows)})


def _call_names(levels: pa.Array, names: pa.Array) -> pa.Array:
    prefixes = ["Api", *(_PREFIXES.get(level, "Api") for level in levels.dictionary.to_pylist())]
    words = ["N/A", *names.dictionary.to_pylist()]
    pairs = (arrays.ints(levels.indices) + 1) * len(words) + arrays.ints(names.indices) + 1
    return arrays.number_names(
        arrays.from_numpy(pairs), lambda pair: f"{prefixes[pair // len(words)]}@{words[pair % len(words)]}"
    )

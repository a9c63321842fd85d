"""Sorting the events of a trace into tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.problems import Problem
from ..exports import device_in_name
from ..parser_table import ParserTable, Read
from . import tables, values
from .events import ARGS, NO_ARGS, Events, event_blocks
from .processes import COMMUNICATION, HARDWARE, HOST_CALLS, Lane, Process, Processes
from .survey import SURELY_EPOCH_NS, Survey

_PARSERS = {Read.INT: values.integers, Read.REAL: values.reals, Read.TEXT: values.texts}
_OPERATOR_KINDS = ("cpu_op", "python_function", "enqueue", "dequeue")
_OF_PROCESSES = {
    tables.TASK_SPANS.name: (HARDWARE, None),
    tables.CALLS.name: (HOST_CALLS, None),
    tables.COLLECTIVES.name: COMMUNICATION,
    tables.COLLECTIVE_STEPS.name: (*COMMUNICATION, None),
}
"""Other processes have events that look alike. None is one whose name a cut has taken."""


class _Block:
    """Some events, of which columns are taken only for those that a table wants."""

    def __init__(self, events: Events) -> None:
        self.events, self.args = events, list(map(attrgetter("args"), events))
        if None in self.args:
            self.args = [own or NO_ARGS for own in self.args]

    def where(self, wanted: arrays.Mask) -> "_Block":
        return _Block(list(compress(self.events, wanted.tobytes())))

    def text(self, key: str) -> pa.Array:
        return values.texts(values.stored(self.events, key))

    def split(self, arg: str) -> tuple["_Block", "_Block"]:
        """Returns those that have it, and the others."""
        has = np.fromiter(map(len, map(attrgetter(arg), self.args)), np.bool_, len(self.args))
        return self.where(has), self.where(~has)


class Reading:
    def __init__(self, survey: Survey) -> None:
        self.problems: list[Problem] = []
        self._offsets_ns = survey.offsets_ns
        self._processes = Processes(with_tasks=dict(survey.processes.with_tasks))
        self._lanes: dict[Lane, int] = {}
        self._parts: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)

    def tables_of(self, files: Sequence[Path]) -> dict[str, pa.RecordBatch]:
        for path in files:
            for events in event_blocks(path, self.problems):
                for source, block in self._sorted(_Block(events), path):
                    if block.events:
                        self._parts[source.name].append(self._rows(source, block, path))
        # Metadata may follow the events that it describes.
        return {name: self._placed(name, self._parts.pop(name)) for name in list(self._parts)}

    def _sorted(self, block: _Block, path: Path) -> Iterator[tuple[ParserTable, _Block]]:
        phases, kinds = block.text("ph"), block.text("cat")
        self._processes.learn(block.where(arrays.is_any(phases, "M")).events, device_in_name(path))
        is_span, is_flow = arrays.is_any(phases, "X"), arrays.is_any(phases, "s", "f")
        yield tables.FLOWS, block.where(is_flow & arrays.is_any(kinds, "async_npu", "HostToDevice"))
        yield tables.FREQUENCIES, block.where(arrays.is_any(phases, "C")).split("frequency_mhz")[0]
        yield tables.OPERATORS, block.where(is_span & arrays.is_any(kinds, *_OPERATOR_KINDS))
        yield tables.COLLECTIONS, block.where(is_span & arrays.is_any(kinds, "GC"))
        yield tables.ITERATIONS, block.where(is_span & arrays.is_any(kinds, "Iteration Time"))
        rest = block.where(is_span & ~arrays.is_any(kinds, *_OPERATOR_KINDS))
        for source, arg in (
            (tables.CALLS, "call_type"),
            (tables.TASK_SPANS, "task_type"),
            (tables.COLLECTIVE_STEPS, "comm_stream_id"),
            (tables.MARKS, "event_type"),
        ):
            own, rest = rest.split(arg)
            yield source, own
        # In 2023, neither host calls nor collectives had such args.
        names = rest.text("name")
        is_call = arrays.matches(names, r"^\w+@")
        yield tables.CALLS, rest.where(is_call)
        yield tables.COLLECTIVES, rest.where(~is_call & ~arrays.is_any(names, "Computing", "Free"))

    def _rows(self, source: ParserTable, block: _Block, path: Path) -> pa.RecordBatch:
        def instants(cells: pa.Array) -> pa.Array:
            ns = arrays.ints(stored := values.nanoseconds(cells))
            ns = np.where(ns < SURELY_EPOCH_NS, ns + self._offsets_ns.get(path, 0), ns)
            return arrays.from_numpy(ns, arrays.is_null(stored))

        starts = instants(values.stored(block.events, "ts"))
        columns = {"lane": self._lanes_of(block, path), "start_ns": starts}
        if source is tables.FLOWS:
            columns["flow_id"] = values.unquoted(values.stored(block.events, "id"))
        else:
            columns["name"] = block.text("name")
        if source not in (tables.FLOWS, tables.FREQUENCIES):
            lengths = values.nanoseconds(values.stored(block.events, "dur"))
            unknown = arrays.is_null(starts) | arrays.is_null(lengths)
            columns["end_ns"] = arrays.from_numpy(arrays.ints(starts) + arrays.ints(lengths), unknown)
        for name, read in source.wanted.items():
            if name in ("cat", "ph"):
                columns[name] = block.text(name)
            elif name in ARGS and name != "name":
                cells = values.stored(block.args, name)
                if name == "stream_id" and cells.null_count == len(cells):
                    cells = values.stored(block.args, "old_stream_id")
                columns[name] = instants(cells) if name.endswith("_ns") else _PARSERS[read](cells)
        return arrays.batch_of(**columns)

    def _lanes_of(self, block: _Block, path: Path) -> pa.Array:
        pids, tids, device = block.text("pid"), block.text("tid"), device_in_name(path)
        pid_words, tid_words = ([*own.dictionary.to_pylist(), ""] for own in (pids, tids))
        pid_codes, tid_codes = (arrays.ints(own.indices, len(own.dictionary)) for own in (pids, tids))
        pairs = arrays.from_numpy(pid_codes * len(tid_words) + tid_codes).dictionary_encode()
        lanes = (
            Lane(Process(device, pid_words[pair // len(tid_words)]), tid_words[pair % len(tid_words)])
            for pair in pairs.dictionary.to_pylist()
        )
        numbers = np.array([self._lanes.setdefault(lane, len(self._lanes)) for lane in lanes], np.int32)
        return arrays.from_numpy(numbers).take(pairs.indices)

    def _placed(self, table: str, parts: list[pa.RecordBatch]) -> pa.RecordBatch:
        """Returns the rows with what their lanes tell."""
        rows, known = arrays.concat(parts.pop(0) for _ in range(len(parts))), self._processes
        if table in _OF_PROCESSES:
            is_own = np.array([known.names.get(lane.process) in _OF_PROCESSES[table] for lane in self._lanes])
            wanted = is_own[arrays.ints(rows["lane"])]
            if table == tables.COLLECTIVES.name:
                wanted |= ~arrays.is_null(rows["alg_type"])
            rows = arrays.filter(rows, wanted)
        if table == tables.TASK_SPANS.name:
            types = rows["task_type"]
            is_vague = known.is_from_2024_or_2025 and not arrays.is_any(types, "AI_VECTOR_CORE").any()
            rows = arrays.with_columns(rows, is_vague=arrays.is_any(types, "AI_CORE") & is_vague)
        if table == tables.FLOWS.name:
            rows = arrays.with_columns(rows, flow_id=rows["flow_id"].dictionary_encode().indices)

        def numbers(of_lane: Callable[[Lane], int | None]) -> pa.Array:
            found = [arrays.MISSING if (number := of_lane(lane)) is None else number for lane in self._lanes]
            return arrays.nullable(np.array(found, np.int64)).take(rows["lane"])

        devices = {process: known.device_of(process) for process in {lane.process for lane in self._lanes}}
        names = arrays.strings([known.lane_names.get(lane) for lane in self._lanes])
        return arrays.with_columns(
            rows,
            device_id=numbers(lambda lane: devices[lane.process]),
            thread_id=numbers(lambda lane: lane.thread_id),
            lane_name=arrays.text(names, rows["lane"]),
        )

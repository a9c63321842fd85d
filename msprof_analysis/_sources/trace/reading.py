"""The events of a trace as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.problems import Problem
from ..exports import device_in_name
from ..parser_table import ParserTable, Read
from . import tables, values
from .events import ARGS, event_blocks
from .processes import COMMUNICATION, HARDWARE, HOST_CALLS, Lane, Process, Processes
from .sorting import by_table
from .survey import SURELY_EPOCH_NS, Survey

_PARSERS = {Read.INT: values.integers, Read.REAL: values.reals, Read.TEXT: values.texts}
_SOURCES = {source.name: source for source in tables.ALL}
_BATCH_BYTES = 2**22
_OF_PROCESSES = {
    tables.TASK_SPANS.name: (HARDWARE, None),
    tables.CALLS.name: (HOST_CALLS, None),
    tables.COLLECTIVES.name: COMMUNICATION,
    tables.COLLECTIVE_STEPS.name: (*COMMUNICATION, None),
}
"""Other processes have events that look alike. None is one whose name a cut has taken."""


@cache
def _keys(table: str) -> tuple[str, ...]:
    """The attributes of an event from which a table is made."""
    columns = _SOURCES[table].wanted
    args = [name for name in columns if name in ARGS and name != "name"] + ["old_stream_id"] * (
        "stream_id" in columns
    )
    own = ["ph", "cat", "id"] if table == tables.FLOWS.name else ["name", "dur", *({"cat"} & columns.keys())]
    return ("pid", "tid", "ts", *own, *(f"args.{name}" for name in args))


class Reading:
    def __init__(self, survey: Survey) -> None:
        self.problems: list[Problem] = []
        self._offsets_ns = survey.offsets_ns
        self._processes = Processes(with_tasks=dict(survey.processes.with_tasks))
        self._lanes: dict[Lane, int] = {}
        self._parts: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)

    def tables_of(self, files: Sequence[Path]) -> dict[str, pa.RecordBatch]:
        for path in files:
            for table, lines in self._batches(path):
                self._parts[table].append(
                    self._rows(_SOURCES[table], values.stored(lines, _keys(table)), path)
                )
        # Metadata may follow the events that it describes.
        return {name: self._placed(name, self._parts.pop(name)) for name in list(self._parts)}

    def _batches(self, path: Path) -> Iterator[tuple[str, bytearray]]:
        gathered: defaultdict[str, bytearray] = defaultdict(bytearray)
        device = device_in_name(path)
        for block in event_blocks(path, self.problems):
            for source, events in by_table(block):
                if not source:
                    self._processes.learn(events, device)
                elif events:
                    gathered[source.name] += values.as_lines(events, _keys(source.name))
                    if len(gathered[source.name]) > _BATCH_BYTES:
                        yield source.name, gathered.pop(source.name)
        yield from gathered.items()

    def _rows(self, source: ParserTable, stored: dict[str, pa.Array], path: Path) -> pa.RecordBatch:
        def instants(cells: pa.Array) -> pa.Array:
            ns = arrays.ints(known := values.nanoseconds(cells))
            ns = np.where(ns < SURELY_EPOCH_NS, ns + self._offsets_ns.get(path, 0), ns)
            return arrays.from_numpy(ns, arrays.is_null(known))

        cells = {key.removeprefix("args."): own for key, own in stored.items()}
        columns = {
            "lane": self._lanes_of(cells["pid"], cells["tid"], path),
            "start_ns": instants(cells["ts"]),
        }
        if "id" in cells:
            columns["flow_id"] = values.unquoted(cells["id"])
        else:
            lengths = values.nanoseconds(cells["dur"])
            columns["end_ns"] = pc.add(columns["start_ns"], lengths)
        if "stream_id" in cells:
            cells["stream_id"] = pc.coalesce(cells["stream_id"], cells["old_stream_id"])
        for name, read in source.wanted.items():
            if name in cells:
                columns[name] = instants(cells[name]) if name.endswith("_ns") else _PARSERS[read](cells[name])
        return arrays.batch_of(**columns)

    def _lanes_of(self, pids: pa.Array, tids: pa.Array, path: Path) -> pa.Array:
        pids, tids, device = values.texts(pids), values.texts(tids), device_in_name(path)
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

"""Writes spans, arrows and counters as trace events, and numbers their processes and tracks."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.index import NO_ROW, Index
from ..._base.intervals import Intervals
from . import json_text as text
from .lanes import lanes_of
from .model import Flow, Series, Spans

_FIRST_SPARE_TID = 10_000_000  # Above the thread ids of Linux.


@dataclass
class Process:
    pid: int
    tids: set[int] = field(default_factory=set)
    spare_tids: Iterator[int] = field(default_factory=lambda: count(_FIRST_SPARE_TID))

    def claim(self, tid: int) -> int:
        while tid in self.tids or not 0 <= tid < 2**31:
            tid = next(self.spare_tids)
        self.tids.add(tid)
        return tid


class Placed(NamedTuple):
    """Where spans begin: at an instant, on one of `tracks`, which are given as members of an event."""

    tracks: list[str]
    track_rows: Ints
    starts: Ints


class TraceFile:
    """Events for a bare array, as the official trace is. Each follows a comma, but for the first.

    The profiles of one trace are written apart. To keep its ids to itself, each is told where its pids begin,
    and that it is `number` `of` so many.
    """

    def __init__(
        self, file: BinaryIO, is_first: bool = True, first_pid: int = 1, number: int = 0, of: int = 1
    ) -> None:
        self.file = file
        self.pids = count(first_pid)
        self._is_empty, self._number, self._of = is_first, number, of
        self._flow_count = 0
        file.write(b"[" if is_first else b"")

    def describe(self, name: str, pid: int, tid: int, /, **args: Any) -> None:
        """A process is described before its events, so this writes the first of all."""
        self.file.write((b"" if self._is_empty else b",\n") + _metadata(name, pid, tid, args))
        self._is_empty = False

    def new_flow_ids(self, count: int) -> Ints:
        self._flow_count += count
        return np.arange(self._flow_count - count, self._flow_count) * self._of + self._number + 1

    def finish(self) -> None:
        self.file.write(b"]\n")


def _metadata(name: str, pid: int, tid: int, args: dict[str, Any]) -> bytes:
    event = {"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args}
    return json.dumps(event, separators=(",", ":")).encode()


class ProfileEvents:
    """The events of one profile, whose clock shows `zero` at the origin. Write the host's first."""

    def __init__(self, trace: TraceFile, zero: int) -> None:
        self._trace = trace
        self.zero = zero
        self._processes: dict[tuple[str, str], Process] = {}
        self._departures: dict[Flow, tuple[Index, Ints, Placed]] = {}

    def write_spans(self, spans: Spans, label: str) -> int:
        """Returns their number."""
        if not len(spans.starts):
            return 0
        rows = np.lexsort((-spans.ends, spans.starts, spans.tracks))
        placed = self._place(spans, rows, self._process(spans.process, label))
        pieces = [
            *text.value(',\n{"ph":"X","name":', spans.names, ',\n{"ph":"X","name":"N/A"'),
            *(text.value(',"cat":', spans.categories, "") if spans.categories is not None else ()),
            *self._beginnings(placed, slice(None)),
            ',"dur":',
            *text.microseconds(spans.ends - spans.starts),
        ]
        args = text.members(spans.args)
        pieces += [',"args":{', *args, "}}"] if args else [',"args":{}}']
        text.write_rows(self._trace.file, pieces, rows)
        for flow, (own, keys) in spans.departures.items():
            self._departures[flow] = Index([keys[keys >= 0]]), own[keys >= 0], placed
        for flow, keys in spans.arrivals.items():
            self._write_flows(flow, placed, rows, keys[rows])
        return len(rows)

    def write_series(self, series: Series, label: str, window: Intervals | None) -> int:
        """Returns the number of samples in the window."""
        instants = series.instants
        rows = (
            np.arange(len(instants))
            if window is None
            else np.flatnonzero(window.overlaps(instants, instants))
        )
        inside = len(rows)
        if window is not None:  # A value holds until the next sample, so the window opens with the last one.
            last = np.searchsorted(instants, window.starts, "right") - 1
            held = (last != NO_ROW) & (instants[last] < window.starts) & (window.starts < instants[-1])
            instants = np.append(instants[rows], window.starts[held])
            order = np.argsort(instants, kind="stable")
            rows, instants = np.append(rows, last[held])[order], instants[order]
        if len(rows):
            pid = self._process(series.process, label).pid
            args = {name: values.take(arrays.from_numpy(rows)) for name, values in series.args.items()}
            head = f',\n{{"ph":"C","name":{text.quoted(series.name)},"pid":{pid},"tid":0,"ts":'
            pieces = [head, *self._instants(instants), ',"args":{', *text.members(args), "}}"]
            text.write_rows(self._trace.file, pieces, np.arange(len(rows)))
        return inside

    def _process(self, name: str, label: str) -> Process:
        if (name, label) not in self._processes:
            pid, sort_index = self._new_pid(name, label)
            self._processes[name, label] = Process(pid)
            self._trace.describe("process_name", pid, 0, name=name)
            self._trace.describe("process_labels", pid, 0, labels=label)
            self._trace.describe("process_sort_index", pid, 0, sort_index=sort_index)
        return self._processes[name, label]

    def _place(self, spans: Spans, rows: Ints, process: Process) -> Placed:
        """Further lanes of a track get its name and its place in the order, and a spare tid."""
        placed = Placed([], np.empty(len(rows), np.int64), spans.starts)
        bounds = [0, *np.flatnonzero(np.diff(spans.tracks[rows])) + 1, len(rows)]
        for own in (rows[first:last] for first, last in pairwise(bounds)):
            track, lanes = int(spans.tracks[own[0]]), self._lanes(spans.starts[own], spans.ends[own])
            placed.track_rows[own] = len(placed.tracks) + lanes
            for _ in range(lanes.max() + 1):
                tid = self._claim(process, track)
                self._trace.describe("thread_name", process.pid, tid, name=spans.track_name(track))
                self._trace.describe("thread_sort_index", process.pid, tid, sort_index=track)
                placed.tracks.append(f',"pid":{process.pid},"tid":{tid},"ts":')
        return placed

    def _write_flows(self, flow: Flow, targets: Placed, rows: Ints, keys: Ints) -> None:
        """One for each pair of spans: a viewer forgets an id at its first arrival."""
        if flow not in self._departures:
            return
        index, source_rows, sources = self._departures[flow]
        found = index.first([keys])
        rows, keys, found = (own[found != NO_ROW] for own in (rows, keys, found))
        names = self._flow_names(flow, targets, rows, keys)
        start = [',\n{"ph":"s",', *names, *self._beginnings(sources, source_rows[found])]
        finish = ['},\n{"ph":"f","bp":"e",', *names, *self._beginnings(targets, rows), "}"]
        text.write_rows(self._trace.file, start + finish, np.arange(len(rows)))

    def _beginnings(self, placed: Placed, rows: Ints | slice) -> list[text.Piece]:
        return [text.words(placed.tracks, placed.track_rows[rows]), *self._instants(placed.starts[rows])]

    # The official form differs in the following.

    def _instants(self, ns: Ints) -> list[text.Piece]:
        return text.microseconds(ns, self.zero)

    def _new_pid(self, name: str, label: str) -> tuple[int, int]:
        """With its place in the order of processes."""
        return (pid := next(self._trace.pids)), pid

    def _lanes(self, starts: Ints, ends: Ints) -> Ints:
        return lanes_of(starts, ends)

    def _claim(self, process: Process, track: int) -> int:
        return process.claim(track)

    def _flow_names(self, flow: Flow, targets: Placed, rows: Ints, keys: Ints) -> list[text.Piece]:
        """The category, the name and the id of the arrows to these rows."""
        ids = self._trace.new_flow_ids(len(rows))
        return ['"cat":"{}","name":"{}","id":'.format(*flow.value), text.integers(ids)]

"""From a device's work to the host call that made it run, and from one record of an execution to another."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, int_columns, ints, span, take_ints
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost_by
from .._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from .._tables.workload import HOST_TASKS, TASKS
from .reader import Reader, gathered

LAUNCH_KEY = ("device_id", "stream_id", "task_id", "batch_id")
TASK_KEY = (*LAUNCH_KEY, "context_id")
EXECUTION_KEY = (*TASK_KEY, "start_ns")


class Launches(NamedTuple):
    """For each of some rows, the call that launched it; `MISSING` where that is unknown."""

    starts: Ints
    ends: Ints
    threads: Ints

    def earlier_by(self, ns: int) -> "Launches":
        """On the device's clock, if the host's is ahead by this much."""
        if not ns:
            return self
        starts, ends = (np.where(own == MISSING, MISSING, own - ns) for own in (self.starts, self.ends))
        return Launches(starts, ends, self.threads)


class LaunchFinder:
    def __init__(self, reader: Reader, device_id: int) -> None:
        self._reader, self._device_id = reader, device_id

    def __call__(self, rows: pa.RecordBatch) -> Launches:
        found = self._direct(rows)
        # A graph's tasks were submitted when it was loaded. What makes them run is its latest execution.
        if len(replayed := np.flatnonzero(~arrays.is_null(rows["model_id"]))):
            starts, launches = self._graph_executions
            latest = np.searchsorted(starts, ints(rows["start_ns"])[replayed], "right") - 1
            for own, of_graph in zip(found, launches, strict=True):
                own[replayed] = take_ints(of_graph, latest)
        return found

    def enqueued(self, launches: Launches) -> Ints:
        """For each launch, when its operator put it into the task queue; `MISSING` if that is unknown."""
        takes, puts = self._queue
        if not len(takes):
            return np.full(len(launches.starts), MISSING)
        take = innermost_by(ints(takes["thread_id"]), *span(takes), launches.threads, launches.starts)
        put = Index([ints(puts["queue_id"])]).first([take_ints(ints(takes["queue_id"]), take)])
        return take_ints(ints(puts["end_ns"]), put)

    def submitted(self, launches: Launches) -> Ints:
        """When the program asked for each. The queue may launch it only after its step has ended."""
        enqueued = self.enqueued(launches)
        return np.where(enqueued == MISSING, launches.starts, np.minimum(enqueued - 1, launches.starts))

    @cached_property
    def _queue(self) -> tuple[pa.RecordBatch, pa.RecordBatch]:
        """The `Dequeue` and the `Enqueue` rows."""
        columns = "name thread_id start_ns end_ns queue_id"
        batches = self._reader.scan(FRAMEWORK_OPS, columns)
        rows = gathered(
            (arrays.filter(own, ~arrays.is_null(own["queue_id"])) for own in batches), FRAMEWORK_OPS, columns
        )
        takes, puts = (
            arrays.filter(rows, arrays.matches(rows["name"], own)) for own in ("^Dequeue", "^Enqueue")
        )
        return takes, puts

    def _direct(self, rows: pa.RecordBatch) -> Launches:
        calls, call_rows = self._reader.calls, self._reader.call_rows(ints(rows["connection_id"]))
        found = Launches(*(take_ints(ints(calls[n]), call_rows) for n in ("start_ns", "end_ns", "thread_id")))
        if not len(calls):  # A trace of level 0 tells only when the calls began.
            links = self._reader.read(FRAMEWORK_LAUNCHES, "connection_id thread_id start_ns")
            links = arrays.filter(links, ~arrays.is_null(links["thread_id"]))
            link = Index([ints(links["connection_id"], fill=-2)]).first([ints(rows["connection_id"])])
            found = Launches(
                *(take_ints(ints(links[n]), link) for n in ("start_ns", "start_ns", "thread_id"))
            )
        if "task_id" in rows.schema.names and len(bare := np.flatnonzero(found.starts == MISSING)):
            index, records = self._outside_calls
            record = index.first([ints(rows[name])[bare] for name in LAUNCH_KEY])
            for own, recorded in zip(found, records, strict=True):
                own[bare] = take_ints(recorded, record)
        return found

    @cached_property
    def _outside_calls(self) -> tuple[Index, Launches]:
        """The host's records of the tasks that no call submitted."""
        columns = [*LAUNCH_KEY, "connection_id", "thread_id", "launch_ns"]
        records = self._reader.read(HOST_TASKS, columns, self._device_id)
        records = arrays.filter(records, self._reader.call_rows(ints(records["connection_id"])) == NO_ROW)
        times = int_columns(records, ["launch_ns", "launch_ns", "thread_id"])
        return Index(int_columns(records, LAUNCH_KEY)), Launches(*times)

    @cached_property
    def _graph_executions(self) -> tuple[Ints, Launches]:
        tasks, _ = self._reader.timed(TASKS, [*LAUNCH_KEY, "connection_id", "task_type"], self._device_id)
        tasks = arrays.sort_by(
            arrays.filter(tasks, arrays.is_any(tasks["task_type"], "MODEL_EXECUTE")), "start_ns"
        )
        return ints(tasks["start_ns"]), self._direct(tasks)


def same_executions(wanted: pa.RecordBatch, among: pa.RecordBatch) -> Ints:
    """For each wanted row, the row of `among` with its ids and its start. No two get the same."""
    if all(wanted[name].equals(among[name]) for name in EXECUTION_KEY):  # As `ops` and `pmu` often are.
        return np.arange(len(wanted))
    # Starts are replaced by small numbers, so that a whole key fits into one integer.
    starts = Index([ints(among["start_ns"])])

    def key(rows: pa.RecordBatch) -> list[Ints]:
        return [starts.first([ints(rows["start_ns"])]), *int_columns(rows, TASK_KEY)]

    # Claimed in turn: in an imported CSV without ids, kernels can share a key.
    return Index(key(among)).claim(key(wanted), np.zeros(len(among), np.int64))

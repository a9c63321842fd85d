"""Why nothing runs: each stream as a queue, and the gaps of the streams and of the whole device."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, matches, nullable, span, take_ints
from .._base.groups import Groups, rows_by
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals, depth
from .._tables.workload import TASKS
from .._view import Device, Launches
from .stats import duration_stats, largest_first
from .time import if_timed

CAUSES = ("host", "wait", "unknown")
# A task that finds its stream empty still takes a moment to start. Launched earlier, it would not have.
_DISPATCH_NS = 100_000
WAIT_TASKS = "(?i)wait|^MODEL_EXECUTE$"
BOOKKEEPING_TASKS = (
    "(?i)record|reset|profil|place_holder|write.value|label|timeout|maintenance|ringbuffer"
    "|stream_(?:active|switch)"
)


class Queues:
    """A gap is explained by the work around it, so this holds the work of all steps and selects results."""

    def __init__(self, device: Device) -> None:
        self._device, tasks = device, device.whole.tasks
        is_wait = matches(tasks["task_type"], WAIT_TASKS)
        self._waits = arrays.filter(tasks, is_wait)
        is_work = ~is_wait & ~matches(tasks["task_type"], BOOKKEEPING_TASKS)
        self._work = arrays.filter(tasks, is_work) if len(tasks) else device.whole.kernels  # As in a CSV.
        self._work = self._work[: None if device.has_timeline else 0]
        self._launches = self._on_device_clock(self._work)

    def _on_device_clock(self, rows: pa.RecordBatch) -> Launches:
        return self._device.launches(rows).earlier_by(self._device.clock_skew.ns)

    @cached_property
    def work(self) -> pa.RecordBatch:
        """The selected tasks that are neither waits nor bookkeeping."""
        return arrays.filter(self._work, self._device.is_selected(TASKS, self._work))

    def _explained(self, gaps: Intervals, streams: Ints, submitted: Ints) -> pa.RecordBatch:
        """The selected parts of the gaps. `streams` and `submitted` are those of the work that ends each."""
        late_until = np.where(submitted > gaps.starts, submitted + _DISPATCH_NS, gaps.starts)
        if self._device.period:
            parts = gaps & self._device.selected_time
            own = np.searchsorted(gaps.starts, parts.starts, "right") - 1
            gaps, streams, late_until = parts, streams[own], late_until[own]
        starts, ends = self._after_profiler(gaps), gaps.ends
        late_until = late_until.clip(starts, ends)
        waiting, waiting_while_late = np.zeros((2, len(gaps)), np.int64)
        wait_starts, wait_ends = span(self._waits)
        for stream, own in rows_by(ints(self._waits["stream_id"])):
            rows, waits = np.flatnonzero(streams == stream), Intervals.of(wait_starts[own], wait_ends[own])
            waiting[rows] = waits.covered(starts[rows], ends[rows])
            waiting_while_late[rows] = waits.covered(starts[rows], late_until[rows])
        late = late_until - starts - waiting_while_late
        parts_ns = {"host_ns": late, "wait_ns": waiting, "unknown_ns": ends - gaps.starts - late - waiting}
        cause = arrays.text(
            arrays.strings(CAUSES), arrays.from_numpy(np.argmax([*parts_ns.values()], axis=0))
        )
        times = {"start_ns": gaps.starts, "end_ns": ends, "duration_ns": ends - gaps.starts}
        return arrays.batch_of(
            stream_id=nullable(streams), **times, cause=cause, **parts_ns, profiler_ns=starts - gaps.starts
        )

    def _after_profiler(self, gaps: Intervals) -> Ints:
        """When the pause is over that the profiler adds to each kernel. No launch could have ended it."""
        if not (floor := self._device.gap_floor_ns):
            return gaps.starts
        ends = np.sort(ints(self._device.whole.kernels["end_ns"]))
        latest = take_ints(ends, np.searchsorted(ends, gaps.starts, "right") - 1)
        return (latest + floor).clip(gaps.starts, gaps.ends)

    def stream_gaps(self) -> pa.RecordBatch:
        (starts, ends), nothing = span(self._work), np.empty(0, np.int64)
        found = []
        for stream, rows in list(rows_by(ints(self._work["stream_id"]))) or [(MISSING, nothing)]:
            gaps = Intervals.of(starts[rows], ends[rows]).gaps
            submitted = self._launches.ends[rows[np.searchsorted(starts[rows], gaps.ends)]]
            found.append(self._explained(gaps, np.full(len(gaps), stream), submitted))
        return arrays.concat(found)

    @cached_property
    def device_gaps(self) -> pa.RecordBatch:
        """The free time, less that in which copies and other tasks run."""
        device, work = self._device.whole, self._work
        gaps = device.busy.gaps - Intervals.of(*span(work))
        streams, submitted = np.full((2, len(gaps)), MISSING)
        for rows, launches in (
            (device.collectives, self._on_device_clock(device.collectives)),
            (work, self._launches),
        ):
            row = np.searchsorted(ints(rows["start_ns"]), gaps.ends)
            ends_it = np.append(ints(rows["start_ns"]), MISSING)[row] == gaps.ends
            submitted[ends_it] = launches.ends[row[ends_it]]
            streams[ends_it] = ints(rows["stream_id"])[row[ends_it]] if rows is work else MISSING
        return self._explained(gaps, streams, submitted)

    def idle_time(self) -> pa.RecordBatch:
        parts = {f"{cause}_ns": ints(self.device_gaps[f"{cause}_ns"]).sum(keepdims=True) for cause in CAUSES}
        free = np.array([self._device.window.length - self._device.busy.length])
        others = {
            "other_tasks_ns": free - sum(parts.values()),
            "profiler_ns": ints(self.device_gaps["profiler_ns"]).sum(keepdims=True),
        }
        return arrays.batch_of(**if_timed(self._device, {"free_ns": free} | parts | others))

    def longest_gaps(self, count: int) -> pa.RecordBatch:
        gaps = self.device_gaps
        gaps = arrays.take(gaps, np.argsort(-ints(gaps["duration_ns"]), kind="stable")[:count])
        starts, ends = span(gaps)
        calls = self._device.reader.calls
        skew = self._device.clock_skew.ns
        call, overlap = _longest_calls(*span(calls), starts + skew, ends + skew)
        return arrays.with_columns(
            gaps,
            before=self._names_at(starts, "end_ns"),
            after=self._names_at(ends, "start_ns"),
            host_call=arrays.take_column(calls["name"], call),
            host_call_ns=nullable(overlap),
        )

    def _names_at(self, instants: Ints, side: str) -> pa.Array:
        device, names = self._device.whole, []
        for rows, text in (
            (device.kernels, "op_name"),
            (device.collectives, "op_name"),
            (self._work, "task_type"),
        ):
            near = np.flatnonzero(np.isin(ints(rows[side]), instants))
            row = take_ints(near, Index([ints(rows[side])[near]]).first([instants]))
            names.append(arrays.compacted(arrays.take_column(rows[text], row)))
        return arrays.coalesce(*names)

    def _queued(self) -> pa.RecordBatch:
        """A row for each known launch. Sub-tasks are not queued, and a graph's tasks only as a whole."""
        work, contexts = self._work, ints(self._work["context_id"])
        wanted = (contexts <= 0) & arrays.is_null(work["model_id"]) & (self._launches.starts != MISSING)
        if (contexts == 0).any():
            key = arrays.int_columns(work, ["stream_id", "batch_id", "task_id", "connection_id"])
            index = Index(key)
            has_parent = (index.first(key) != index.last(key)) & ~arrays.is_null(work["task_id"])
            wanted &= ~(has_parent & (contexts == 0))
        queued = arrays.with_columns(work.select(["stream_id", "start_ns"]), launch_ns=self._launches.starts)
        return arrays.filter(queued, wanted & self._device.is_selected(TASKS, work))

    def launch_latency(self) -> pa.RecordBatch:
        queued = self._queued()
        starts, launched = arrays.int_columns(queued, ["start_ns", "launch_ns"])
        groups = Groups(queued, ["stream_id"])
        stats = duration_stats(groups, (starts - launched).clip(min=0))
        lifetimes = np.array([starts[own].max() - launched[own].min() for _, own in rows_by(groups.of_row)])
        depths = arrays.share_of(ints(stats["total_ns"]), lifetimes.astype(np.int64).clip(min=0))
        return largest_first(
            arrays.with_columns(stats.drop_columns(["total_ns", "share"]), mean_depth=depths), "count"
        )

    def queue_depth(self) -> pa.RecordBatch:
        queued, parts = self._queued(), []
        streams, starts, launched = arrays.int_columns(queued, ["stream_id", "start_ns", "launch_ns"])
        for stream, own in list(rows_by(streams)) or [(MISSING, streams)]:
            instants, depths = depth(launched[own], starts[own])
            stream_ids = nullable(np.full(len(instants), stream))
            parts.append(arrays.batch_of(stream_id=stream_ids, timestamp_ns=instants, depth=depths))
        return arrays.concat(parts)


def _longest_calls(call_starts: Ints, call_ends: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For each of a few gaps, the row of the host call that covers the most of it, and how much that is."""
    # Those that reach into a gap: more gaps have begun by their end than have ended by their start.
    order = np.flatnonzero(
        np.searchsorted(np.sort(starts), call_ends) > np.searchsorted(np.sort(ends), call_starts, "right")
    )
    order = order[np.argsort(call_starts[order], kind="stable")]
    call_starts, call_ends = call_starts[order], call_ends[order]
    firsts = np.searchsorted(np.maximum.accumulate(call_ends), starts, "right")
    stops = np.searchsorted(call_starts, ends)
    rows, overlaps = np.full(len(starts), NO_ROW), np.full(len(starts), MISSING)
    for gap in np.flatnonzero(firsts < stops):
        near = slice(firsts[gap], stops[gap])
        overlap = np.minimum(call_ends[near], ends[gap]) - np.maximum(call_starts[near], starts[gap])
        rows[gap], overlaps[gap] = order[near.start + overlap.argmax()], overlap.max()
    return rows, overlaps

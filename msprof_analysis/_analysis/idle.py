"""Why nothing runs: each stream as a queue, and the gaps of the streams and of the whole device."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from .._base import arrays
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals, depth
from .._view.device import DeviceRows
from .._view.profile import NONE, by_start, filled, ints, matches, nullable, picked, picked_text, span, where
from .stats import Groups, duration_stats, largest_first, share_of

CAUSES = ("host", "wait", "unknown")
# A task that finds its stream empty still takes a moment to start. Launched earlier, it would not have.
_DISPATCH_NS = 100_000
_WAITS = "(?i)wait|^MODEL_EXECUTE$"
_BOOKKEEPING = (
    "(?i)record|reset|profil|place_holder|write.value|label|timeout|maintenance|ringbuffer"
    "|stream_(?:active|switch)"
)


class Queues:
    def __init__(self, device: DeviceRows) -> None:
        self._device = device
        tasks = device.tasks
        is_wait = matches(tasks["task_type"], _WAITS)
        self._waits = where(tasks, is_wait)
        # A CSV has kernels and no tasks.
        self.work = (
            where(tasks, ~is_wait & ~matches(tasks["task_type"], _BOOKKEEPING))
            if len(tasks)
            else device.kernels
        )
        self._launches = device.launches(self.work)

    def _streams(self) -> Iterator[tuple[int, arrays.Ints]]:
        """Each stream with its rows of the work."""
        for stream, rows in self.work.groupby("stream_id").indices.items():
            yield int(stream), np.asarray(rows, np.int64)  # type: ignore[call-overload]

    def _explained(self, gaps: Intervals, streams: arrays.Ints, submitted: arrays.Ints) -> pd.DataFrame:
        """`streams` and `submitted` are those of the work that ends each gap."""
        starts, ends = gaps.starts, gaps.ends
        late_until = np.where(submitted > starts, np.minimum(submitted + _DISPATCH_NS, ends), starts)
        waiting, waiting_while_late = np.zeros(len(gaps), np.int64), np.zeros(len(gaps), np.int64)
        by_stream = pd.Series(streams).groupby(streams).indices if len(self._waits) else {}
        for stream, own in self._waits[self._waits["stream_id"].isin(by_stream)].groupby("stream_id"):
            rows, waits = by_stream[stream], Intervals.of(*span(own))
            waiting[rows] = waits.covered(starts[rows], ends[rows])
            waiting_while_late[rows] = waits.covered(starts[rows], late_until[rows])
        late = late_until - starts - waiting_while_late
        parts = {"host_ns": late, "wait_ns": waiting, "unknown_ns": ends - starts - late - waiting}
        cause = pd.Categorical.from_codes(np.argmax(list(parts.values()), axis=0), pd.Index(CAUSES))
        spans = {
            "stream_id": nullable(streams),
            "start_ns": starts,
            "end_ns": ends,
            "duration_ns": ends - starts,
        }
        return pd.DataFrame({**spans, "cause": cause, **parts}, copy=False)

    def stream_gaps(self) -> pd.DataFrame:
        (starts, ends), found = span(self.work), [(np.empty(0, np.int64),) * 3]
        for _, rows in self._streams():
            gaps = Intervals.of(starts[rows], ends[rows]).gaps
            found.append((gaps.starts, gaps.ends, rows[np.searchsorted(starts[rows], gaps.ends)]))
        gap_starts, gap_ends, following = (np.concatenate(column) for column in zip(*found, strict=True))
        streams, submitted = ints(self.work, "stream_id"), ints(self._launches, "end_ns")
        return self._explained(Intervals(gap_starts, gap_ends), streams[following], submitted[following])

    @cached_property
    def device_gaps(self) -> pd.DataFrame:
        """The free time, less that in which copies and other tasks run."""
        device = self._device
        gaps = device.busy.gaps - Intervals.of(*span(self.work))
        streams, submitted = np.full(len(gaps), NONE), np.full(len(gaps), NONE)
        for rows, launches in (
            (device.collectives, device.launches(device.collectives)),
            (self.work, self._launches),
        ):
            row = np.searchsorted(ints(rows, "start_ns"), gaps.ends)
            ends_it = np.append(ints(rows, "start_ns"), NONE)[row] == gaps.ends
            submitted[ends_it] = ints(launches, "end_ns")[row[ends_it]]
            streams[ends_it] = ints(rows, "stream_id")[row[ends_it]] if "stream_id" in rows else NONE
        return self._explained(gaps, streams, submitted)

    def idle_time(self) -> pd.DataFrame:
        parts = {f"{cause}_ns": int(self.device_gaps[f"{cause}_ns"].sum()) for cause in CAUSES}
        free = self._device.busy.gaps.length
        return pd.DataFrame([{"free_ns": free, **parts, "other_tasks_ns": free - sum(parts.values())}])

    def longest_gaps(self, count: int) -> pd.DataFrame:
        gaps = self.device_gaps.nlargest(count, "duration_ns").reset_index(drop=True)
        starts, ends = span(gaps)
        device, names = self._device, {}
        for column, instants, side in (("before", starts, "end_ns"), ("after", ends, "start_ns")):
            name = pd.Series(pd.Categorical([None] * len(gaps), pd.Index([], dtype=str)))
            for rows, text in (
                (device.kernels, "op_name"),
                (device.collectives, "op_name"),
                (self.work, "task_type"),
            ):
                near = np.flatnonzero(np.isin(ints(rows, side), instants))
                row = picked(near, Index([ints(rows, side)[near]]).first([instants]))
                name = filled(name, pd.Series(picked_text(rows[text], row)))
            names[column] = name
        call, overlap = _longest_calls(by_start(device.profile.calls), starts, ends)
        return gaps.assign(**names, host_call=call, host_call_ns=nullable(overlap))

    def _queued(self) -> pd.DataFrame:
        """A row for each known launch. Sub-tasks are not queued, and a graph's tasks only as a whole."""
        work = self.work[["stream_id", "start_ns"]].assign(launch_ns=self._launches["start_ns"])
        whole = (ints(self.work, "context_id") <= 0) & (ints(self.work, "model_id") == NONE)
        ids = self.work[["stream_id", "batch_id", "task_id", "connection_id"]]
        has_parent = ids.duplicated(keep=False) & (self.work["context_id"] != NONE) & (ids["task_id"] != NONE)
        return where(work, whole & ~has_parent.to_numpy() & (ints(work, "launch_ns") != NONE))

    def launch_latency(self) -> pd.DataFrame:
        queued = self._queued()
        waited = (ints(queued, "start_ns") - ints(queued, "launch_ns")).clip(min=0)
        groups = Groups(queued.astype({"stream_id": "category"}), ["stream_id"])
        stats = duration_stats(groups, waited).drop(columns="share").astype({"stream_id": np.int64})
        by_group = queued.groupby(groups.of_row)
        lifetimes = (by_group["start_ns"].max() - by_group["launch_ns"].min()).to_numpy(np.int64)
        stats["mean_depth"] = share_of(stats.pop("total_ns").to_numpy(), lifetimes.clip(min=0))
        return largest_first(stats, "count")

    def queue_depth(self) -> pd.DataFrame:
        parts = [pd.DataFrame({"stream_id": [], "timestamp_ns": [], "depth": []}, dtype=np.int64)]
        for stream, own in self._queued().groupby("stream_id"):
            instants, depths = depth(ints(own, "launch_ns"), ints(own, "start_ns"))
            parts.append(pd.DataFrame({"stream_id": stream, "timestamp_ns": instants, "depth": depths}))
        return pd.concat(parts, ignore_index=True)


def _longest_calls(
    calls: pd.DataFrame, starts: arrays.Ints, ends: arrays.Ints
) -> tuple["pd.Categorical[str]", arrays.Ints]:
    """For each of a few gaps, the host call that covers the most of it."""
    call_starts, call_ends = span(calls)
    firsts, stops = (
        np.searchsorted(np.maximum.accumulate(call_ends), starts, "right"),
        np.searchsorted(call_starts, ends),
    )
    rows, overlaps = np.full(len(starts), NO_ROW), np.full(len(starts), NONE)
    for gap in np.flatnonzero(firsts < stops):
        near = slice(firsts[gap], stops[gap])
        overlap = np.minimum(call_ends[near], ends[gap]) - np.maximum(call_starts[near], starts[gap])
        rows[gap], overlaps[gap] = near.start + overlap.argmax(), overlap.max()
    return picked_text(calls["name"], rows), overlaps

"""The time of a device that is analysed, and everything that its streams ran in it."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from .._analysis import BOOKKEEPING_TASKS, WAIT_TASKS
from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, ints, matches, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals
from .._view import REPETITION, Device, waits_for_ranks
from .host_calls import stalls

_KERNEL_TASKS = "(?i)kernel|ai_?(core|cpu|v|vector)|mix|ffts|dsa|stars_common|communication"
_FIRST_UNKNOWN_STREAM = 2**40


def analysed_steps(device: Device) -> pa.RecordBatch:
    """The selected steps; none if they are mere repetitions, or leave most of the work out."""
    steps = device.steps
    in_steps = (Intervals.of(*span(steps)) & device.busy).length
    is_loop = arrays.is_any(steps["kind"], REPETITION).any()
    return steps[: 0 if is_loop or 2 * in_steps <= device.busy.length else None]


def analysed_time(device: Device) -> Intervals:
    """The windows of its steps. A pause between two counts if anything is known to happen in it."""
    if not len(steps := analysed_steps(device)):
        return device.window
    whole, (starts, ends) = device.whole, span(steps)
    follows = np.diff(np.searchsorted(ints(whole.steps["start_ns"]), starts)) == 1
    since, until = ends[:-1][follows], starts[1:][follows]
    # Ranks wait for each other's pauses.
    has_peers = len(whole.collectives) + len(whole.waiting_kernels) > 0
    counts = whole.busy.overlaps(since, until) | (2 * stalls(device).covered(since, until) > until - since)
    time = Intervals.of(starts, ends) | Intervals.of(since[counts | has_peers], until[counts | has_peers])
    return time & device.period.window if device.period and device.period.window else time


class Tasks:
    """Its arrays have a place for each kernel, collective, copy, event and wait, in the order of their turns.

    Times count from the start of the analysed time, and skip what is not analysed.
    """

    def __init__(self, device: Device, time: Intervals) -> None:
        self.device, self.time = device, time
        others = _other_tasks(device)
        parts = device.kernels, device.collectives, others

        def column(name: str) -> Ints:
            return np.concatenate([ints(own[name]) for own in parts])

        def of_others(mask: Mask) -> Mask:
            return np.append(np.zeros(len(parts[0]) + len(parts[1]), np.bool_), mask)

        starts, ends = column("start_ns"), column("end_ns")
        is_wait = of_others(matches(others["task_type"], WAIT_TASKS))
        calls = [device.kernel_launches, *map(device.launches, parts[1:])]
        launch_starts, launch_ends, threads = map(np.concatenate, zip(*calls, strict=True))
        # A wait has its turn when it ends. Among tasks of no duration, only the launches tell the order.
        turns = np.where(is_wait, ends, starts)
        order = np.flatnonzero(self.time.overlaps(starts, ends))
        order = order[np.lexsort((is_wait[order], launch_ends[order], turns[order]))]

        self.starts, self.ends = self.elapsed(turns[order]), self.elapsed(ends[order])
        self.skipped = np.maximum(turns[order], self.time.starts[0]) - self.starts
        """Subtracted from an instant near the task, it gives its time here."""
        self.launch_starts, self.launch_ends = launch_starts[order], launch_ends[order]
        self.launch_threads = threads[order]
        streams = [ints(parts[0]["stream_id"]), _streams_of_collectives(device), ints(others["stream_id"])]
        self.streams = np.concatenate(streams)[order]
        self.is_in_graph = column("model_id")[order] != MISSING
        self.is_wait = is_wait[order]
        self.is_record = of_others(matches(others["task_type"], "(?i)record"))[order]
        collectives = order - len(parts[0])
        self.kernel_rows = np.where(collectives < 0, order, NO_ROW)
        self.collective_rows = np.where(
            (collectives >= 0) & (collectives < len(parts[1])), collectives, NO_ROW
        )

    def __len__(self) -> int:
        return len(self.starts)

    def elapsed(self, instants: Ints) -> Ints:
        return self.time.covered(np.zeros(len(instants), np.int64), instants)

    @cached_property
    def of_kernels(self) -> Ints:
        """For each of the device's kernels its place here, or `NO_ROW`."""
        return _inverse(self.kernel_rows, len(self.device.kernels))

    @cached_property
    def of_collectives(self) -> Ints:
        return _inverse(self.collective_rows, len(self.device.collectives))

    @cached_property
    def meets(self) -> Mask:
        """Which cannot end before other ranks have joined."""
        waits = np.append(waits_for_ranks(self.device.kernels), False)[self.kernel_rows]
        found: Mask = waits | (self.collective_rows != NO_ROW)
        return found


def _inverse(rows: Ints, count: int) -> Ints:
    places = np.full(count + 1, NO_ROW)
    places[rows] = np.arange(len(rows))
    return places[:-1]


def _other_tasks(device: Device) -> pa.RecordBatch:
    """The copies, events and waits that are no part of a collective."""
    tasks, collectives = device.tasks, device.whole.collectives
    types = tasks["task_type"]
    wanted = ~matches(types, _KERNEL_TASKS) & (
        ~matches(types, BOOKKEEPING_TASKS) | matches(types, "(?i)record")
    )
    tasks = arrays.filter(tasks, wanted & (ints(tasks["context_id"]) <= 0))
    connections, key = ints(tasks["connection_id"]), ("start_ns", "end_ns")
    is_part = (connections != MISSING) & np.isin(connections, ints(collectives["connection_id"]))
    for described in (device.whole.collective_steps, device.kernels) if len(tasks) else ():
        is_part |= Index(arrays.int_columns(described, key)).has(arrays.int_columns(tasks, key))
    return arrays.filter(tasks, ~is_part)


def _streams_of_collectives(device: Device) -> Ints:
    """That of the last task of each; without tasks, one for each group."""
    if not len(collectives := device.collectives):
        return np.empty(0, np.int64)
    tasks, connections = device.whole.tasks, ints(collectives["connection_id"])
    last = Index([ints(tasks["connection_id"])]).last_up_to(
        [connections], ints(tasks["start_ns"]), ints(collectives["end_ns"])
    )
    known = take_ints(ints(tasks["stream_id"]), np.where(connections == MISSING, NO_ROW, last))
    return np.where(
        known == MISSING, _FIRST_UNKNOWN_STREAM + Groups(collectives, ["group_name"]).of_row, known
    )

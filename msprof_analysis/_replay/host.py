"""The host as a chain of launches and synchronising calls; with a task queue, as two chains."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import MISSING, Ints, Mask, span, take_ints
from .._base.index import NO_ROW, Index
from .._base.intervals import Intervals
from .._view import Launches
from .graph import DROPPED, Kind, Nodes
from .host_calls import SYNCS, calls_named
from .tasks import Tasks

_IDLE_NS, _SPREAD_OF_LATENCY_NS, _USUAL_LATENCY_NS = 5_000, 50_000, 10_000
_CLOCK_ERROR_NS = 20_000
_DEEP_QUEUE, _PLATEAU, _FEWEST_HELD = 256, 0.05, 20


class Chain(NamedTuple):
    """Nodes of the host, each with the instants between which its cost was spent."""

    nodes: Ints
    since: Ints
    until: Ints


class Host:
    """Adds its nodes when it is made. For a task without a launch, the nodes are `NO_ROW`."""

    def __init__(self, tasks: Tasks, nodes: Nodes) -> None:
        self._tasks, self._nodes = tasks, nodes
        launched = np.flatnonzero(tasks.launch_ends != MISSING)
        self.latency = _latency(tasks, launched)
        """From the end of a launch to the start of a task that need not wait, with the clocks' error."""
        self.launched_at = tasks.launch_ends + self.latency - tasks.skipped
        self.launch_nodes, self.operator_nodes = np.full((2, len(tasks)), NO_ROW)
        enqueued = _enqueued(tasks, launched)
        self.has_queue = bool((enqueued != tasks.launch_ends[launched]).any())
        is_held = _is_held_back(tasks, launched, self.latency)
        self.is_held_back = bool(is_held.any())
        self._add_program(launched, enqueued, is_held)
        if self.has_queue:
            self._add_launching_thread(launched, enqueued, is_held)
        else:
            self.launch_nodes, self.launching = self.operator_nodes, self.program
        self.time = Intervals.of(self.program.since[:1], self.launching.until[-1:])
        """In which it launched the tasks, on its own clock."""

    def _add_program(self, launched: Ints, enqueued: Ints, is_held: Mask) -> None:
        """The threads that run operators take turns, so they are one chain."""
        tasks, nodes = self._tasks, self._nodes
        instants, firsts, of_task = np.unique(enqueued, return_index=True, return_inverse=True)
        syncs = self._blocking_calls(instants)
        self._awaited = awaited, calls = self._awaited_tasks(launched, enqueued, syncs)
        # The time before a call is the host's own. The call itself costs what it lasts beyond the device.
        called, returned = (tasks.elapsed(own + self.latency) for own in (syncs.starts, syncs.ends))
        drained = np.zeros(len(syncs), np.int64)
        np.maximum.at(drained, calls, tasks.ends[awaited])
        own_ns = (returned - np.maximum(called, drained)).clip(min=0)
        until = np.concatenate([instants, syncs.starts, syncs.ends])
        times = np.concatenate([instants + self.latency - tasks.skipped[launched[firsts]], called, returned])
        order = np.argsort(until, kind="stable")
        place, is_sync = np.argsort(order), order >= len(instants) + len(syncs)
        steps = np.diff(times[order], prepend=0)
        costs = _free_of_backlog(steps.clip(min=0), place[: len(instants)][is_held[firsts]])
        costs[is_sync] = own_ns
        chain = nodes.add(np.where(is_sync, Kind.SYNC, Kind.HOST), costs)
        nodes.link(np.append(0, chain)[:-1], chain, steps.clip(max=0))
        self.operator_nodes[launched] = chain[place[of_task]]
        since = np.append(until[order][:1] - costs[:1], until[order])[:-1]
        self.program = Chain(chain[~is_sync], since[~is_sync], until[order][~is_sync])
        self.syncs = Chain(chain[is_sync], syncs.starts, syncs.ends)
        self._drained_at = returned - own_ns
        self._lead = min(-int(times[order[0]]), tasks.time.length - int(times.max())) if len(times) else 0

    def _add_launching_thread(self, launched: Ints, enqueued: Ints, is_held: Mask) -> None:
        instants, firsts, of_task = np.unique(
            self._tasks.launch_ends[launched], return_index=True, return_inverse=True
        )
        since = np.maximum(enqueued[firsts], np.append(0, instants[:-1]))
        chain = self._nodes.add(
            Kind.HOST, _free_of_backlog(instants - since, np.flatnonzero(is_held[firsts]))
        )
        skipped = self._tasks.skipped[launched[firsts]]
        self._nodes.link(chain[:-1], chain[1:], -np.diff(skipped).clip(min=0))
        self._nodes.link(self.operator_nodes[launched[firsts]], chain)
        self.launch_nodes[launched] = chain[of_task]
        self.launching = Chain(chain, since, instants)

    def _blocking_calls(self, launches: Ints) -> Intervals:
        """Those between its launches. A queue goes on launching during one, which counts from the last."""
        calls = Intervals.of(*span(calls_named(self._tasks.device, SYNCS)))
        before = np.searchsorted(launches, calls.ends) - 1
        wanted = (before != NO_ROW) & (before < len(launches) - 1)
        wanted &= self._tasks.time.overlaps(calls.starts + self.latency, calls.ends + self.latency)
        return Intervals(np.maximum(calls.starts, take_ints(launches, before))[wanted], calls.ends[wanted])

    def _awaited_tasks(self, launched: Ints, enqueued: Ints, syncs: Intervals) -> tuple[Ints, Ints]:
        """Tasks, each with the first call that began after its launch and returned after its end."""
        tasks = self._tasks
        returned = tasks.elapsed(syncs.ends + self.latency) + _CLOCK_ERROR_NS
        calls = np.maximum(
            np.searchsorted(syncs.starts, enqueued), np.searchsorted(returned, tasks.ends[launched])
        )
        key = [calls, tasks.streams[launched]]
        is_last = (Index(key).last(key) == np.arange(len(calls))) & (calls < len(syncs))
        return launched[is_last], calls[is_last]

    def link(self, task_nodes: Ints, end: int) -> None:
        """Adds the edges from the device, and that to its end."""
        awaited, calls = self._awaited
        lags = (self._drained_at[calls] - self._tasks.ends[awaited]).clip(max=0)
        self._nodes.link(task_nodes[awaited], self.syncs.nodes[calls], lags, DROPPED)
        # A head start is used up only once. For the steps to go on like this, the host must keep it.
        if self._lead > 0:
            self._nodes.link(self.program.nodes[-1], end, self._lead)


def _latency(tasks: Tasks, launched: Ints) -> int:
    if not len(launched := launched[~tasks.is_wait[launched]]):
        return 0
    lags = (tasks.starts + tasks.skipped - tasks.launch_ends)[launched]
    least = int(np.quantile(lags, 0.01, method="lower"))
    busy_until = np.maximum.accumulate(np.append(0, np.where(tasks.is_wait, 0, tasks.ends)))[launched]
    found_idle = tasks.starts[launched] - busy_until > _IDLE_NS + 2 * tasks.device.gap_floor_ns
    prompt = lags[found_idle & (lags <= least + _SPREAD_OF_LATENCY_NS)]
    return int(np.median(prompt)) if len(prompt) else min(least, _USUAL_LATENCY_NS)


def _enqueued(tasks: Tasks, launched: Ints) -> Ints:
    """When the operator of each of these tasks was done with it: at its `Enqueue`, or else at its launch."""
    calls = Launches(
        *(own[launched] for own in (tasks.launch_starts, tasks.launch_ends, tasks.launch_threads))
    )
    enqueued = tasks.device.launches.enqueued(calls)
    return np.where(enqueued == MISSING, calls.ends, np.minimum(calls.ends, enqueued))


def _is_held_back(tasks: Tasks, launched: Ints, latency: int) -> Mask:
    """Which launches waited for the device. A host that is free does not keep a steady lead."""
    is_held = np.zeros(len(launched), np.bool_)
    if len(own := launched[is_eager := ~tasks.is_in_graph[launched]]) < _FEWEST_HELD:
        return is_held
    starts, ready = (tasks.starts + tasks.skipped)[own], tasks.launch_ends[own] + latency
    depths = np.searchsorted(np.sort(ready), ready) - np.searchsorted(np.sort(starts), ready)
    is_full = depths >= max(_DEEP_QUEUE, (1 - _PLATEAU) * depths.max())
    # A queue that merely grows has few launches at its deepest.
    is_full &= is_full.mean() > 3 * _PLATEAU
    lead = np.median(starts - ready)
    is_steady = (np.abs(starts - ready - lead) <= _PLATEAU * lead) & (lead > _SPREAD_OF_LATENCY_NS)
    is_held[is_eager] = is_full | (is_steady & (is_steady.mean() > 0.5))
    return is_held


def _free_of_backlog(costs: Ints, held: Ints) -> Ints:
    """What the held ones would have cost is unknown. They get the others' mean, or that of a quick one."""
    if len(held):
        free = np.delete(costs, held)
        usual = (
            free.mean() if len(free) >= max(_FEWEST_HELD, len(held) / 10) else np.quantile(costs[held], 0.1)
        )
        costs[held] = costs[held].clip(max=int(usual))
    return costs

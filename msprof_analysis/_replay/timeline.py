"""One device as a graph, and the edits that can be made to it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from .._base.arrays import MISSING, Floats, Ints, Mask, take_ints
from .._base.groups import rows_by
from .._base.index import NO_ROW
from .._base.intervals import Intervals
from .graph import Kind, Nodes
from .host import Chain, Host
from .meetings import Meetings
from .streams import LAUNCH, STREAM, dependencies
from .tasks import Tasks

_PAUSE_NS, _PAUSE_RATIO, _MOST_LAUNCHES = 300_000, 10, 0.8

Edit = Floats
"""For each node of a timeline, the factor for its cost."""


def combined(edits: Iterable[Edit]) -> Edit:
    """Two that shorten the same work may do so for the same reason, so only the greater saving counts."""
    stacked = np.array(list(edits))
    factors: Edit = stacked.min(axis=0).clip(max=1) * stacked.clip(min=1).prod(axis=0)
    return factors


class Timeline:
    """Node 0 is the start of its analysed time. Its collectives lead from `arrivals` to `departures`."""

    def __init__(self, tasks: Tasks, meetings: Meetings) -> None:
        self.tasks, self.meetings, self.device = tasks, meetings, tasks.device
        nodes = Nodes()
        self.host = Host(tasks, nodes)
        self.knows_host = 2 * int((tasks.launch_ends != MISSING).sum()) > len(tasks)
        is_kernel, costs = tasks.kernel_rows != NO_ROW, tasks.ends - tasks.starts
        costs[meetings.places] = meetings.transfers
        kinds = np.where(tasks.meets, Kind.TRANSFER, np.where(is_kernel, Kind.KERNEL, Kind.COPY))
        kinds[meetings.places[~meetings.is_split]] = Kind.COLLECTIVE
        self.task_nodes = nodes.add(kinds, costs)
        self._link_tasks(nodes)
        self._add_meetings(nodes)

        [self.end] = nodes.add(Kind.NOTHING, np.zeros(1, np.int64))
        work = np.flatnonzero(is_kernel | tasks.meets)
        # Tasks that overlap within a stream can end after its last.
        last = [
            work[own[at]]
            for _, own in rows_by(tasks.streams[work])
            for at in (-1, tasks.ends[work[own]].argmax())
        ]
        nodes.link(
            self.task_nodes[np.unique(last)], self.end, tasks.time.length - int(tasks.ends[work].max())
        )
        self.host.link(self.task_nodes, self.end)
        self.kinds, self.costs, self.edges = nodes.finished()

    def _link_tasks(self, nodes: Nodes) -> None:
        sources, lags, if_removed, idle = dependencies(self.tasks, self.host.launched_at)
        self.entries = entries = self.task_nodes.copy()
        """For each task, the node that waits for its dependencies. A gap without a cause is its cost."""
        has_own_entry = self.tasks.meets | (idle > 0)
        entries[has_own_entry] = nodes.add(Kind.IDLE, idle[has_own_entry])
        follows = has_own_entry & ~self.tasks.meets
        nodes.link(entries[follows], self.task_nodes[follows])
        self.arrivals = entries[self.meetings.places]
        for kind, own in enumerate(sources):
            origins = take_ints(self.host.launch_nodes if kind == LAUNCH else self.task_nodes, own)
            nodes.link(
                origins.clip(min=0) if kind == STREAM else origins, entries, lags[kind], if_removed[kind]
            )

    def _add_meetings(self, nodes: Nodes) -> None:
        own, is_late = self.meetings, self.meetings.is_with_late_rank
        ends, tasks = self.tasks.ends[own.places], self.task_nodes[own.places]
        self.departures = nodes.add(Kind.WAIT, np.where(is_late, 0, own.waits))
        nodes.link(self.departures, tasks)
        # The late rank comes as long after their last meeting as it did, whatever this one does meanwhile.
        previous = own.previous[is_late]
        since = take_ints(ends, previous).clip(min=0)
        self.late_arrivals = nodes.add(
            Kind.ABSENT_RANK, ((ends - own.transfers)[is_late] - since).clip(min=0)
        )
        nodes.link(take_ints(tasks, previous).clip(min=0), self.late_arrivals)

    @cached_property
    def pauses(self) -> Mask:
        """The nodes that cost the host far more than most launches. Something else has taken that time."""
        is_pause = np.zeros(len(self.costs), np.bool_)
        for own in (self.host.program.nodes, self.host.launching.nodes, self.entries):
            costs = np.where(np.isin(self.kinds[own], (Kind.HOST, Kind.IDLE)), self.costs[own], 0)
            if len(costs):
                is_pause[own] = costs > max(_PAUSE_NS, _PAUSE_RATIO * np.quantile(costs, _MOST_LAUNCHES))
        return is_pause

    def scaled(self, nodes: Ints | Mask, factors: Floats | float) -> Edit:
        edit = np.ones(len(self.costs))
        edit[nodes] = factors
        return edit

    def unchanged(self) -> Edit:
        return np.ones(len(self.costs))

    def kinds_scaled(self, factor: float, *kinds: Kind) -> Edit:
        return self.scaled(np.isin(self.kinds, kinds), factor)

    def with_costs(self, nodes: Ints, ns: Floats | Ints | float) -> Edit:
        old = self.costs[nodes]
        return self.scaled(nodes, np.where(old > 0, ns / old.clip(min=1), 1.0))

    def without(self, places: Ints, launched: Ints | None = None) -> Edit:
        """Those tasks gone, with each launch and operator that has only them, or only the `launched`.

        That is optimistic: the Python between the calls goes with them here, and would stay in the program.
        """
        edit = self.scaled(self.task_nodes[places], 0.0)
        stays = self.tasks.meets | (self.tasks.kernel_rows != NO_ROW)
        stays[launched := places if launched is None else launched] = False
        for nodes in (self.host.launch_nodes, self.host.operator_nodes):
            gone = np.setdiff1d(nodes[launched], np.append(nodes[stays], NO_ROW))
            edit[gone] = self.pauses[gone]
        edit[self.departures[np.isin(self.meetings.places, places)]] = 0.0
        return edit

    def host_scaled(self, chain: Chain, time: Intervals, factor: float = 0.0) -> Edit:
        """What the chain spent in that time, on the host's clock."""
        costs = self.costs[chain.nodes]
        within = np.minimum(time.covered(chain.since, chain.until), costs)
        return self.with_costs(chain.nodes, costs + (factor - 1) * within)

    def calls_scaled(self, threads: Ints, starts: Ints, ends: Ints, factor: float = 0.0) -> Edit:
        """The same for calls, each in the chain of its thread."""
        is_launching = np.isin(threads, self.tasks.launch_threads) & self.host.has_queue
        sides = (self.host.launching, is_launching), (self.host.program, ~is_launching)
        return combined(
            self.host_scaled(chain, Intervals.of(starts[own], ends[own]), factor) for chain, own in sides
        )

    def saved_ns(self, edit: Edit) -> float:
        """The work that it takes away, wherever that lies."""
        return float(self.costs @ (1 - edit).clip(min=0))

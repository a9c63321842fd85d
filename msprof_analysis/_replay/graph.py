"""Work that waits for other work, and the earliest time at which each piece can end."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_matrix

from .._base.arrays import Floats, Ints
from .._base.index import NO_ROW

DROPPED = -(2**62)
"""As a lag: the edge holds nothing up."""


class Kind(IntEnum):
    """What a node's cost is spent on."""

    NOTHING = 0
    KERNEL = 1
    COPY = 2
    TRANSFER = 3
    COLLECTIVE = 4
    """Transfer and waiting, which the capture does not tell apart."""
    WAIT = 5
    """For ranks that are not replayed, and that are taken to gain as much from an edit."""
    ABSENT_RANK = 6
    """The work of a late rank that is not in the input. No edit of the others changes it."""
    HOST = 7
    SYNC = 8
    IDLE = 9
    """A gap that no launch explains, since none is recorded."""


class Edges(NamedTuple):
    """A target ends no sooner than its source, plus the lag, plus its own cost."""

    sources: Ints
    targets: Ints
    lags: Ints
    lags_if_removed: Ints
    """Once an edit has taken all of the target's cost."""

    @classmethod
    def of(
        cls,
        sources: Ints | int,
        targets: Ints | int,
        lags: Ints | int = 0,
        if_removed: Ints | int | None = None,
    ) -> "Edges":
        """Without those that lack an end."""
        columns = np.broadcast_arrays(
            *np.atleast_1d(sources, targets, lags, lags if if_removed is None else if_removed)
        )
        exists = (columns[0] != NO_ROW) & (columns[1] != NO_ROW)
        return cls(*(own[exists] for own in columns))

    @classmethod
    def concat(cls, parts: Iterable["Edges"]) -> "Edges":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def moved(self, by: int) -> "Edges":
        return self._replace(sources=self.sources + by, targets=self.targets + by)


class Nodes:
    """Collects the nodes and edges of a graph. Node 0 is its start."""

    def __init__(self) -> None:
        self._kinds, self._costs = [np.zeros(1, np.int8)], [np.zeros(1, np.int64)]
        self.edges: list[Edges] = []

    def add(self, kinds: Ints | Kind, costs: Ints) -> Ints:
        """Their numbers."""
        first = sum(map(len, self._costs))
        self._kinds.append(np.broadcast_to(kinds, len(costs)).astype(np.int8))
        self._costs.append(costs)
        return np.arange(first, first + len(costs))

    def link(
        self,
        sources: Ints | int,
        targets: Ints | int,
        lags: Ints | int = 0,
        if_removed: Ints | int | None = None,
    ) -> None:
        self.edges.append(Edges.of(sources, targets, lags, if_removed))

    def finished(self) -> tuple[Ints, Ints, Edges]:
        """The kinds, the costs and the edges."""
        return np.concatenate(self._kinds), np.concatenate(self._costs), Edges.concat(self.edges)


class Schedule(NamedTuple):
    ends: Floats
    causes: Ints
    """For each node, the one that it waited for last."""

    def path_to(self, node: int) -> Ints:
        """The critical path, from the start."""
        has_cause = self.causes >= 0
        back = _matrix(np.ones(has_cause.sum()), self.causes[has_cause], np.append(0, np.cumsum(has_cause)))
        path: Ints = csgraph.breadth_first_order(back, node, return_predecessors=False)
        return path[::-1]


class Graph:
    """Every node must be reachable from node 0."""

    def __init__(self, costs: Ints, edges: Edges) -> None:
        order = np.argsort(edges.sources, kind="stable")
        self._costs, self._edges = costs, Edges(*(own[order] for own in edges))
        self._firsts = np.append(0, np.cumsum(np.bincount(edges.sources, minlength=len(costs))))
        links = _matrix(np.ones(len(order)), self._edges.targets, self._firsts).copy()
        links.sum_duplicates()  # With an edge that is there twice, the search below never ends.
        # Its components are numbered so that every edge leads to a lower one, unless it is on a cycle.
        _, self._places = csgraph.connected_components(links, connection="strong")
        self.has_cycle = bool((self._places[edges.sources] <= self._places[edges.targets]).any())

    def play(self, factors: Floats) -> Schedule:
        """With each cost multiplied by its factor. There must be no cycle."""
        sources, targets, lags, lags_if_removed = self._edges
        lengths = (
            np.where((factors == 0)[targets], lags_if_removed, lags) + np.rint(self._costs * factors)[targets]
        )
        # If all nodes ran one after another, each would end at its `latest`. How much sooner it can end
        # is a shortest path over lengths that are never negative, which needs no loop in Python.
        alone = np.zeros(len(factors))
        np.maximum.at(alone, self._places[targets], lengths)
        latest = np.cumsum(alone[::-1])[::-1][self._places]
        slack = _matrix(latest[targets] - latest[sources] - lengths, targets, self._firsts)
        sooner, causes = csgraph.dijkstra(slack, indices=0, return_predecessors=True)
        return Schedule(latest - sooner, causes)


def _matrix(values: Floats, columns: Ints, firsts: Ints) -> csr_matrix:
    return csr_matrix((values, columns, firsts), shape=(len(firsts) - 1,) * 2)

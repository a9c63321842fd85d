"""Some devices of a run, joined at their collectives, and played again after an edit."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from .._analysis import Matching, Verdict
from .._base.arrays import Floats, Ints
from .._base.intervals import Intervals
from .._view import Device
from .graph import Edges, Graph, Kind, Schedule
from .meetings import find_meetings
from .tasks import Tasks
from .timeline import Edit, Timeline

MOST_ERROR = 0.03
_CAUSES = {
    Kind.KERNEL: "kernels",
    Kind.HOST: "host",
    Kind.SYNC: "host",
    Kind.TRANSFER: "transfer",
    Kind.COLLECTIVE: "collectives",
    Kind.WAIT: "other_ranks",
    Kind.ABSENT_RANK: "other_ranks",
    Kind.COPY: "copies",
}


class Replay:
    """Results have a value for each of `timelines`. The analysed `times` of the devices must hold work."""

    def __init__(self, times: Mapping[Device, Intervals], matching: Matching, verdict: Verdict) -> None:
        tasks = [Tasks(*own) for own in times.items()]
        self.timelines = [*map(Timeline, tasks, find_meetings(tasks, matching, verdict))]
        self.measured_ns = np.array([own.time.length for own in tasks])
        self._starts = np.cumsum([1, *(len(own.costs) for own in self.timelines)])
        self._ends = self._starts[:-1] + [own.end for own in self.timelines]
        self._meetings = max(int(own.meetings.numbers.max(initial=-1)) for own in self.timelines) + 1
        edges = [Edges.of(0, self._starts[:-1], _start_times(self.timelines))]
        for own, start in zip(self.timelines, self._starts, strict=False):
            meetings = self._starts[-1] + own.meetings.numbers
            edges += [
                own.edges.moved(start),
                Edges.of(start + own.arrivals, meetings),
                Edges.of(start + own.late_arrivals, meetings[own.meetings.is_with_late_rank]),
                Edges.of(meetings, start + own.departures),
            ]
        self._costs = self._of_all_nodes([own.costs for own in self.timelines], 0)
        self._graph = Graph(self._costs, Edges.concat(edges))

    def _of_all_nodes(self, values: list[np.ndarray], otherwise: float) -> np.ndarray:
        return np.concatenate([[otherwise], *values, np.full(self._meetings, otherwise)])

    def _schedule(self, edits: Mapping[Timeline, Edit]) -> Schedule:
        factors = [edits[own] if own in edits else own.unchanged() for own in self.timelines]
        return self._graph.play(self._of_all_nodes(factors, 1.0))

    def _lengths(self, schedule: Schedule) -> Ints:
        lengths: Floats = schedule.ends[self._ends] - schedule.ends[self._starts[:-1]]
        return lengths.astype(np.int64)

    @cached_property
    def _unchanged(self) -> Schedule:
        return self._schedule({})

    @cached_property
    def replayed_ns(self) -> Ints | None:
        """None if the dependencies contradict each other."""
        return None if self._graph.has_cycle else self._lengths(self._unchanged)

    @cached_property
    def holds(self) -> bool:
        """Whether the unchanged replay is close enough to the measured time for any estimate."""
        replayed, measured = self.replayed_ns, self.measured_ns
        return replayed is not None and bool((np.abs(replayed - measured) <= MOST_ERROR * measured).all())

    def gains(self, edits: Mapping[Timeline, Edit]) -> Ints:
        """By how much the edits shorten the time of each device, if the replay `holds`."""
        return self._lengths(self._unchanged) - self._lengths(self._schedule(edits))

    def floors(self, *kinds: Kind) -> Ints:
        """The times if such work cost nothing."""
        return self._lengths(self._schedule({own: own.kinds_scaled(0.0, *kinds) for own in self.timelines}))

    def critical_path(self, number: int) -> dict[str, int]:
        """The time of a device by what its end waited for, the longest first."""
        schedule, start = self._unchanged, self._starts[number]
        path = schedule.path_to(self._ends[number])
        times = np.maximum.accumulate(schedule.ends[path].clip(schedule.ends[start], schedule.ends[path[-1]]))
        elapsed = np.diff(times, prepend=schedule.ends[start])
        # Between two meetings the path can run through a peer whose work is as long. It is the same cause.
        kinds = self._of_all_nodes([own.kinds for own in self.timelines], Kind.NOTHING)[path]
        spent = np.bincount(kinds, np.minimum(elapsed, self._costs[path]), len(Kind))
        causes = dict.fromkeys(_CAUSES.values(), 0)
        for kind, cause in _CAUSES.items():
            causes[cause] += int(spent[kind])
        causes["gaps"] = int(elapsed.sum()) - sum(causes.values())
        return {cause: ns for cause, ns in sorted(causes.items(), key=lambda own: -own[1]) if ns}


def _start_times(timelines: list[Timeline]) -> Ints:
    """On one clock. The members of a collective leave it together."""
    starts = np.zeros(len(timelines), np.int64)
    pending, placed = list(range(len(timelines))), list[int]()
    while pending:
        placed = placed or [pending.pop(0)]
        one = timelines[known := placed.pop()]
        for number in list(pending):
            other = timelines[number]
            _, own, theirs = np.intersect1d(one.meetings.numbers, other.meetings.numbers, return_indices=True)
            if len(own):
                ends = one.tasks.ends[one.meetings.places[own]]
                apart = ends - other.tasks.ends[other.meetings.places[theirs]]
                starts[number] = starts[known] + apart[ends.argmin()]
                pending.remove(number)
                placed.append(number)
    starts -= starts.min()
    return starts

"""Which profiles are one run, and what each run is called. docs/selection.md has the rule."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

from .._sources import CSV_SUFFIXES, DB_SUFFIXES, FRAMEWORK_OUTPUT, MSPROF_OUTPUT
from .._tables.communication import COMM_OPS
from .._tables.workload import OPS
from .reader import Reader
from .times import NEVER, SECOND

_CHANGING_NAME = re.compile(rf"PROF_.*|.*_ascend_(pt|ms)|{FRAMEWORK_OUTPUT}|{MSPROF_OUTPUT}")
_START_SKEW_NS = 60 * SECOND  # The ranks of a job start their profilers one by one.


class Group:
    """Profiles that are known to be of one run."""

    def __init__(self, reader: Reader) -> None:
        entry, ranks = reader.entry, {*reader.ranks.values(), reader.entry.rank} - {None}
        self.readers, self.folder, self.hosts = [reader], folder_of(reader), {entry.host}
        self.is_ranked, self.communicates = bool(ranks), reader.row_count(COMM_OPS) > 0
        # What a run has only once. Without host names, the devices of a job's hosts cannot be told apart.
        devices = entry.devices if entry.host or not self.communicates else []
        self.members: set[object] = set(ranks) or {(entry.host, device) for device in devices}

    @cached_property
    def span(self) -> tuple[int, int]:
        """All time if it is unknown."""
        instants: list[int] = []
        for reader in self.readers:
            recorded = [own for own in (reader.entry.start_ns, reader.entry.end_ns) if own is not None]
            instants += recorded if len(recorded) == 2 else [*recorded, *reader.bounds(OPS)]
        return min(instants, default=0), max(instants, default=NEVER)

    def add(self, other: "Group") -> None:
        self.span = min(self.span[0], other.span[0]), max(self.span[1], other.span[1])
        self.folder = PurePath(os.path.commonpath([self.folder, other.folder]))
        self.readers += other.readers
        self.hosts |= other.hosts
        self.members |= other.members
        self.is_ranked &= other.is_ranked
        self.communicates |= other.communicates

    def goes_with(self, other: "Group") -> bool:
        if not self.members.isdisjoint(other.members):
            return False
        apart_ns = max(self.span[0], other.span[0]) - min(self.span[1], other.span[1])
        hosts, is_near = self.hosts | other.hosts, self.folder == other.folder
        clocks_may_differ = self.hosts.isdisjoint(other.hosts)
        if self.is_ranked and other.is_ranked:
            return is_near or apart_ns <= _START_SKEW_NS or clocks_may_differ or None in hosts
        if self.communicates and other.communicates:
            return apart_ns <= 0 or (clocks_may_differ and None not in hosts and is_near)
        return is_near and apart_ns <= 0


def folder_of(reader: Reader) -> PurePath:
    """Without the names that change with every capture."""
    path = reader.path
    is_file = reader.entry.source in ("db", "csv") and path.suffix.lower() in (*DB_SUFFIXES, *CSV_SUFFIXES)
    return PurePath(
        *(part for part in (path.parent if is_file else path).parts if not _CHANGING_NAME.fullmatch(part))
    )


def runs_of(readers: Iterable[Reader]) -> dict[str, Group]:
    """The runs by their labels, in the order of their folders and then of time."""
    by_folder: defaultdict[PurePath, list[Group]] = defaultdict(list)
    for group in map(Group, readers):
        by_folder[group.folder].append(group)
    # From the deepest folders up, so that a job's hosts are joined before it meets another job.
    found: list[Group] = []
    jobs: defaultdict[PurePath, list[Group]] = defaultdict(list)
    for folder, groups in by_folder.items():
        for group in _joined(groups):
            (jobs[folder] if group.is_ranked or group.communicates else found).append(group)
    for depth in range(max((len(folder.parts) for folder in jobs), default=0), 0, -1):
        deepest = [folder for folder in jobs if len(folder.parts) == depth]
        for folder in deepest:
            jobs[folder.parent] += jobs.pop(folder)
        for parent in {folder.parent for folder in deepest}:
            jobs[parent] = _joined(jobs[parent])
    return _labelled([*found, *jobs[PurePath()]])


def _joined(groups: list[Group]) -> list[Group]:
    """Neighbours in time are joined, the nearest first."""
    if len(groups) < 2:
        return groups
    groups = sorted(groups, key=lambda group: group.span)
    turns = _turns(groups)
    groups.sort(key=turns.__getitem__)
    owners = {group: group for group in groups}

    def owner(group: Group) -> Group:
        while owners[group] is not group:
            group = owners[group]
        return group

    neighbours = [pair for pair in pairwise(groups) if turns[pair[0]] == turns[pair[1]]]
    for pair in sorted(neighbours, key=lambda pair: pair[1].span[0] - pair[0].span[0]):
        smaller, larger = sorted(map(owner, pair), key=lambda group: len(group.readers))
        if larger.goes_with(smaller):
            larger.add(smaller)
            owners[smaller] = larger
    return [group for group in groups if owners[group] is group]


def _turns(in_order: list[Group]) -> dict[Group, int]:
    """If all ranks were captured equally often, their first captures go together whatever the clocks say."""
    captures: Counter[object] = Counter()
    turns = {}
    for group in in_order:
        turns[group] = max((captures[member] for member in group.members), default=0)
        captures.update(group.members)
    is_regular = all(group.is_ranked for group in in_order) and len(set(captures.values())) == 1
    return turns if is_regular else dict.fromkeys(in_order, 0)


def _labelled(groups: list[Group]) -> dict[str, Group]:
    sharing, uses = Counter(group.folder for group in groups), Counter[str]()
    labelled = {}
    for group in sorted(groups, key=lambda g: (_natural(g.folder), g.span if sharing[g.folder] > 1 else ())):
        label = group.folder.as_posix()
        if sharing[group.folder] > 1:
            start = datetime.fromtimestamp(max(group.span[0], 0) // SECOND, timezone.utc)
            label = f"{label}@{start:%Y-%m-%dT%H:%M:%SZ}".removeprefix(".@")
        uses[label] += 1
        labelled[label if uses[label] == 1 else f"{label}#{uses[label]}"] = group
    return labelled


def _natural(folder: PurePath) -> list[str]:
    """A key that puts `batch2` before `batch16`."""
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in folder.parts]

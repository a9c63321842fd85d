"""Which profiles are one run, and what each run is called. See docs/analysis.md#runs-and-selection."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timezone
from functools import cached_property, partial
from itertools import pairwise
from pathlib import PurePath

from .._sources import CSV_SUFFIXES, DB_SUFFIXES, FRAMEWORK_OUTPUT, MSPROF_OUTPUT, TRACE_SUFFIXES
from .._tables.communication import COMM_OPS
from .._tables.workload import OPS
from .reader import Reader
from .times import NEVER, SECOND

_CHANGING_NAME = re.compile(rf"(OP)?PROF_.*|.*_ascend_(pt|ms)|{FRAMEWORK_OUTPUT}|{MSPROF_OUTPUT}")
_TIME_STAMP = re.compile("_?[0-9]{14,}")
_SLICE = re.compile("_slice_[0-9]+")
_START_SKEW_NS = 60 * SECOND  # The ranks of a job start their profilers one by one.
_Test = Callable[["Group", "Group"], bool]


class Group:
    """Profiles that are known to be of one run."""

    def __init__(self, reader: Reader) -> None:
        entry, ranks = reader.entry, {*reader.ranks.values(), reader.entry.rank} - {None}
        self.readers, self.folder, self.hosts = [reader], folder_of(reader.path), {entry.host}
        self.has_start_times = entry.has_start_times
        self.shapes = {_shape(self.folder)}
        self.is_ranked, self.communicates = bool(ranks), reader.row_count(COMM_OPS) > 0
        # What a run has only once. Without host names, the devices of a job's hosts cannot be told apart.
        devices = entry.devices if entry.host or not self.communicates else []
        self.members: set[object] = set(ranks) or {(entry.host, device) for device in devices}

    @cached_property
    def span(self) -> tuple[int, int]:
        """All time if it is unknown."""
        if not self.has_start_times:
            return (_time_in_name(self.readers[0].path),) * 2
        instants: list[int] = []
        for reader in self.readers:
            recorded = [own for own in (reader.entry.start_ns, reader.entry.end_ns) if own is not None]
            instants += recorded if len(recorded) == 2 else [*recorded, *reader.bounds(OPS)]
        return min(instants, default=0), max(instants, default=NEVER)

    def add(self, other: "Group") -> None:
        self.span = min(self.span[0], other.span[0]), max(self.span[1], other.span[1])
        self.folder = _shared(self.folder, other.folder)
        self.shapes |= other.shapes
        self.readers += other.readers
        self.hosts |= other.hosts
        self.members |= other.members
        self.is_ranked &= other.is_ranked
        self.communicates |= other.communicates

    def apart_ns(self, other: "Group") -> int:
        """Negative if they overlap."""
        return max(self.span[0], other.span[0]) - min(self.span[1], other.span[1])

    def goes_with(self, other: "Group") -> bool:
        if not self.members.isdisjoint(other.members):
            return False
        apart_ns, is_near = self.apart_ns(other), self.folder == other.folder
        is_alike = not self.shapes.isdisjoint(other.shapes)
        clocks_may_differ = None not in self.hosts | other.hosts and self.hosts.isdisjoint(other.hosts)
        if self.is_ranked and other.is_ranked:
            return apart_ns <= _START_SKEW_NS or is_alike or clocks_may_differ
        if self.communicates and other.communicates:
            return apart_ns <= 0 or (is_near and clocks_may_differ)
        return is_near and apart_ns <= 0

    def may_lack(self, folder: PurePath) -> bool:
        """Whether what could not be read in that folder may be a part of this run."""
        is_job = self.is_ranked or self.communicates
        is_below = folder.is_relative_to(self.folder) or _shape(folder) in self.shapes
        return (is_job and is_below) or any(
            folder_of(own.path).is_relative_to(folder) for own in self.readers
        )


def _time_in_name(result: PurePath) -> int:
    """That of an `OPPROF_*` folder, which orders the runs. Its zone is unknown. 0 if it has none."""
    for stamp in re.findall("OPPROF_([0-9]{14})", str(result))[-1:]:
        with suppress(ValueError):
            named = datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=timezone.utc)
            return int(named.timestamp()) * SECOND
    return 0


def folder_of(path: PurePath) -> PurePath:
    """The folder of a capture or a file, without the names that change with every capture."""
    parts = (path.parent if _is_file(path) else path).parts
    return PurePath(*(part for part in parts if not _CHANGING_NAME.fullmatch(part)))


def _is_file(path: PurePath) -> bool:
    return path.suffix.lower() in (*DB_SUFFIXES, *CSV_SUFFIXES, *TRACE_SUFFIXES)


def _shape(folder: PurePath) -> str:
    """The same for `node0` and `node1`."""
    return re.sub("[0-9]+", "0", folder.as_posix())


def _shared(one: PurePath, other: PurePath) -> PurePath:
    """Of `job/node0/batch1` and `job/node1/batch1`, `job/batch1`."""
    if len(one.parts) == len(other.parts):
        return PurePath(*(part for part, twin in zip(one.parts, other.parts, strict=True) if part == twin))
    shorter, longer = sorted((one.parts, other.parts), key=len)
    rest = iter(longer)
    return PurePath(*(part for part in shorter if part in longer and part in rest))


def runs_of(readers: Iterable[Reader]) -> dict[str, Group]:
    """The runs by their labels, in the order of their folders and then of time."""
    singles = list(map(Group, readers))
    untimed = [own for own in singles if not own.has_start_times]  # Each has all devices of its run.
    timed = (own for own in singles if own.has_start_times)
    groups = _joined_by(timed, lambda group: group.folder.parts, Group.goes_with)
    jobs = [group for group in groups if group.is_ranked or group.communicates]
    others = [group for group in groups if not (group.is_ranked or group.communicates)]
    # The surest first, so that a job is whole before it meets another: one time, and nearly one folder.
    for level in reversed(range(max((len(job.folder.parts) for job in jobs), default=0))):
        jobs = _joined_by(
            jobs, partial(_without_level, level), lambda a, b: a.apart_ns(b) <= 0 and a.goes_with(b)
        )
    return _labelled([*untimed, *others, *_joined(jobs, Group.goes_with)])


def _without_level(level: int, group: Group) -> tuple[str, ...]:
    return group.folder.parts[:level] + group.folder.parts[level + 1 :]


def _joined_by(groups: Iterable[Group], key: Callable[[Group], tuple[str, ...]], test: _Test) -> list[Group]:
    by_key: defaultdict[tuple[str, ...], list[Group]] = defaultdict(list)
    for group in groups:
        by_key[key(group)].append(group)
    return [group for own in by_key.values() for group in _joined(own, test)]


def _joined(groups: list[Group], test: _Test) -> list[Group]:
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
        if test(larger, smaller):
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
    # Loose files that are runs of their own go by their names, if those tell them apart.
    files = [own for own in groups if len(own.readers) == 1 and _is_file(own.readers[0].path)]
    names = {own: _TIME_STAMP.sub("", _SLICE.sub("", own.readers[0].path.stem)) for own in files}
    distinct = Counter(folder for folder, _ in {(own.folder, name) for own, name in names.items()})
    for own in [own for own in files if distinct[own.folder] > 1]:
        own.folder /= names[own]
    sharing, uses = Counter(group.folder for group in groups), Counter[str]()
    labelled = {}
    for group in sorted(
        groups, key=lambda g: (natural_key(g.folder), g.span if sharing[g.folder] > 1 else ())
    ):
        label = group.folder.as_posix()
        if sharing[group.folder] > 1 and (group.has_start_times or group.span[0]):
            start = datetime.fromtimestamp(max(group.span[0], 0) // SECOND, timezone.utc)
            label = f"{label}@{start:%Y-%m-%dT%H:%M:%S}{'Z' * group.has_start_times}".removeprefix(".@")
        uses[label] += 1
        labelled[label if uses[label] == 1 else f"{label}#{uses[label]}"] = group
    return labelled


def natural_key(folder: PurePath) -> list[str]:
    """A key that puts `batch2` before `batch16`."""
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in folder.parts]

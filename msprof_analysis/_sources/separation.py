"""Which exports of a folder are of one capture. See docs/inputs.md."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from .._base.problems import FileError, Problem, ProblemKind, warning
from .._base.wording import listed
from .choice import candidates
from .discovery import Capture
from .exports import OUTPUT_FOLDERS, Export, Exports, rank_in_name, stem_of
from .store import Facts

# Two parses of one capture lie up to some microseconds apart.
_SLACK_NS = 6_000
# A task may have been queued before the collection began, and a device's clock may be off.
_SESSION_SLACK_NS = 10**9
_LONGEST_SESSION_NS = 30 * 60 * 10**9


@dataclass(eq=False)
class _File:
    export: Export

    @cached_property
    def facts(self) -> Facts | None:
        """None if it cannot be read."""
        store = next(candidates(Capture(self.export.path, exports=(self.export,)), "auto"), None)
        try:
            return store.facts() if store else None
        except FileError:
            return None

    def is_named_like(self, other: "_File") -> bool:
        return self.export.format == other.export.format and stem_of(self.export.path) == stem_of(
            other.export.path
        )

    def may_repeat(self, other: "_File") -> bool:
        if self.export.format == other.export.format and not self.is_named_like(other):
            # The fingerprint of a trace has the very nanoseconds of its tasks, which only a copy shares.
            is_timed_trace = self.export.format.source == "trace" and self.facts and self.facts.first_task_ns
            return bool(is_timed_trace) and self.facts == other.facts
        if _differ(rank_in_name(self.export.path), rank_in_name(other.export.path)):
            return False
        return not self.facts or not other.facts or _may_repeat(self.facts, other.facts)


def separated(capture: Capture, source: str, problems: list[Problem]) -> list[Capture]:
    """Returns a capture for each rank, device or run that the exports of a folder are of."""
    if capture.beside:
        return _without_copies(capture, source, problems)
    if capture.folders or _is_as_written(capture.exports):
        return [capture]
    leading = [e for e in capture.exports if not e.format.is_minor] or [
        e for e in capture.exports if e.format == capture.exports[0].format
    ]
    traces = [export for export in leading if export.format.source == "trace"]
    others = [export for export in leading if export not in traces]
    groups = _with_traces(*(_grouped(own, source, problems) for own in (others, traces)))
    if len(groups) == 1:
        return [capture]
    leaders = list(map(_leader, groups))
    for file in (_File(export) for export in capture.exports if export not in leading):
        if (position := _owner(file, leaders)) is None:
            message = "not read, since nothing tells of which of the exports beside it it is"
            problems.append(warning(ProblemKind.NOT_READ, file.export.path, message))
        else:
            groups[position].append(file)
    if capture.framework:
        message = "not read, since the exports beside it are of several runs or ranks"
        problems.append(warning(ProblemKind.NOT_READ, capture.framework, message))
    return [
        Capture(leader.export.path, exports=tuple(own.export for own in group))
        for leader, group in zip(leaders, groups, strict=True)
    ]


def _with_traces(groups: list[list[_File]], traces: list[list[_File]]) -> list[list[_File]]:
    """A trace need not begin with a kernel, so each group takes the nearest that may be of its collection."""
    pairs = []
    for (group, leader), (trace, file) in product(
        *(enumerate(map(_leader, own)) for own in (groups, traces))
    ):
        facts, own = file.facts or Facts(), leader.facts or Facts()
        begin_ns = own.first_task_ns or own.start_ns
        is_timed = facts.first_task_ns and begin_ns
        apart_ns = abs((facts.first_task_ns or 0) - (begin_ns or 0)) if is_timed else _LONGEST_SESSION_NS
        if apart_ns <= _LONGEST_SESSION_NS and _may_repeat(replace(facts, first_task_ns=None), own):
            pairs.append((_numbers(file.export) != _numbers(leader.export), apart_ns, group, trace))
    taken: dict[int, int] = {}
    for *_, group, trace in sorted(pairs):
        if group not in taken and trace not in taken.values():
            taken[group] = trace
    joined = [[*own, *(traces[taken[at]] if at in taken else ())] for at, own in enumerate(groups)]
    return joined + [own for at, own in enumerate(traces) if at not in taken.values()]


def _is_as_written(exports: Exports) -> bool:
    is_placed = all(own.path.parent.name in (*OUTPUT_FOLDERS, own.format.folder or None) for own in exports)
    return is_placed and len({export.format for export in exports}) == len(exports)


def _owner(file: _File, leaders: list[_File]) -> int | None:
    """Returns which of them a minor file goes with: by its name, else by its device, else by its time."""
    facts = file.facts or Facts()
    devices = set(facts.device_ranks) - {None}

    def distance(leader: _File) -> tuple[bool, bool, float]:
        own = leader.facts or Facts()
        return (
            _numbers(leader.export) != _numbers(file.export),
            devices.isdisjoint(own.device_ranks),
            abs(own.first_task_ns - facts.first_task_ns) if own.first_task_ns and facts.first_task_ns else 0,
        )

    nearest, next_nearest = sorted((distance(own), at) for at, own in enumerate(leaders))[:2]
    return nearest[1] if nearest[0] != next_nearest[0] else None


def _numbers(export: Export) -> list[str]:
    """Returns the time, the rank or the device in its name."""
    return re.findall("(?<=[-_ (k])[0-9]+", export.path.name)


def _grouped(exports: list[Export], source: str, problems: list[Problem]) -> list[list[_File]]:
    groups: list[list[_File]] = []
    files = [
        _File(export) for export in sorted(exports, key=lambda e: source not in ("auto", e.format.source))
    ]
    waiting: list[_File] = []
    for position, file in enumerate(files):
        # One that cannot be read goes with the next older of its name, which is read in its place.
        if any(map(file.is_named_like, files[position + 1 :])) and not file.facts:
            waiting.append(file)
            continue
        own = [*filter(file.is_named_like, waiting), file]
        waiting = [other for other in waiting if other not in own]
        matches = [group for group in groups if file.may_repeat(_leader(group))]
        if not matches:
            groups.append(own)
        elif len(matches) == 1 or file.is_named_like(matches[-1][0]):
            matches[-1] += own
        else:
            message = "not read, as a probable copy of one of the exports beside it"
            problems += (warning(ProblemKind.NOT_READ, other.export.path, message) for other in own)
    return groups


def _without_copies(loose: Capture, source: str, problems: list[Problem]) -> list[Capture]:
    neighbours = [_collection_of(capture) for capture in loose.beside]

    def is_copy(export: Export) -> bool:
        facts = _File(export).facts or Facts()
        facts = replace(facts, start_ns=None, first_task_ns=facts.first_task_ns or facts.start_ns)
        return any(_may_repeat(facts, neighbour) for neighbour in neighbours)

    if copies := list(filter(is_copy, loose.exports)):
        names = listed(export.path.name for export in copies)
        message = f"{names} not read, as probable copies of what is beside them"
        problems.append(warning(ProblemKind.NOT_READ, loose.path, message))
    others = tuple(export for export in loose.exports if export not in copies)
    return separated(Capture(others[0].path, exports=others), source, problems) if others else []


def _collection_of(capture: Capture) -> Facts:
    """Returns its devices and its time, as far as they are known."""
    facts = Facts(device_ranks=dict.fromkeys(folder.device_id for folder in capture.devices))
    if not capture.folders:
        return _File(capture.exports[0]).facts or facts
    with suppress(FileError):
        facts = replace(facts, start_ns=capture.host_side.wall_clock.start_ns)
        facts = replace(facts, end_ns=capture.host_side.end_ns)
    return facts


def _leader(group: list[_File]) -> _File:
    return group[0] if len(group) == 1 else next((file for file in group if file.facts), group[0])


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def _may_repeat(one: Facts, other: Facts) -> bool:
    """Whether nothing shows that `one` has something that `other` lacks."""
    if _differ(one.host_name, other.host_name) or _differ(one.pid, other.pid):
        return False
    for device, rank in one.device_ranks.items():
        is_new = device is not None and device not in other.device_ranks and set(other.device_ranks) - {None}
        if is_new or _differ(rank, other.device_ranks.get(device)):
            return False
    if one.start_ns and other.start_ns:
        return abs(one.start_ns - other.start_ns) <= _SLACK_NS
    if one.start_ns or other.start_ns:
        return _is_within(other, one) if one.start_ns else _is_within(one, other)
    if one.first_task_ns and other.first_task_ns:
        return abs(one.first_task_ns - other.first_task_ns) <= _SLACK_NS
    return True


def _is_within(export: Facts, collection: Facts) -> bool:
    if not export.first_task_ns or not collection.start_ns:
        return True
    end_ns = collection.end_ns or collection.start_ns + _LONGEST_SESSION_NS
    return collection.start_ns - _SESSION_SLACK_NS <= export.first_task_ns <= end_ns + _SESSION_SLACK_NS

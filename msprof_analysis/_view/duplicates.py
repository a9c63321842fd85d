"""Captures that an input holds twice: as copies, or once more as an export or a conversion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from .._base import arrays
from .._base.arrays import int_columns
from .._base.problems import ProblemKind
from .._tables.communication import COMM_OPS
from .._tables.workload import API_CALLS, OPS, TASKS
from .reader import Reader

# Two parses of one capture lie up to some microseconds apart, and cut durations differently.
_START_SLACK_NS, _DURATION_SLACK_NS = 6_000, 4
_MOST_AT_ONCE = 64
_LOSSES = (
    ProblemKind.FAILED,
    ProblemKind.MISSING_SLICE,
    ProblemKind.LOST_RECORDS,
    ProblemKind.MISSING_KERNELS,
)


def find_duplicates(readers: Sequence[Reader]) -> dict[Reader, Reader]:
    """For each profile that repeats another, that other. Of the two, the more complete one counts."""
    by_rank: defaultdict[int | None, list[Reader]] = defaultdict(list)
    all_ranked = all(reader.entry.rank is not None for reader in readers)
    for reader in readers:
        by_rank[reader.entry.rank if all_ranked else None].append(reader)
    found: dict[Reader, Reader] = {}
    for rivals in (own for own in by_rank.values() if len(own) > 1):
        times = {reader: (min(bounds), max(bounds)) for reader in rivals if (bounds := reader.bounds(OPS))}
        running: list[Reader] = []
        for reader in sorted(times, key=times.__getitem__):
            running = [
                r for r in running if r not in found and times[r][1] + _START_SLACK_NS >= times[reader][0]
            ]
            for other in running:
                if _may_be_same(reader, other, times) and _same_kernels(reader, other):
                    lesser, greater = sorted((reader, other), key=_worth)
                    found[lesser] = greater
                    if lesser is reader:
                        break
            running.append(reader)
    return found


def _worth(reader: Reader) -> tuple[int, ...]:
    """A conversion can have less than its original, hides what that has lost, and may make up tasks."""
    work = reader.row_count(OPS) + reader.row_count(COMM_OPS)
    knows_loss = any(problem.kind in _LOSSES for problem in reader.problems)
    rows = sum(
        file.entry.rows for name, files in reader.files.items() if name != TASKS.name for file in files
    )
    is_described = reader.entry.source != "trace"
    return work, knows_loss, reader.row_count(API_CALLS), is_described, -len(reader.path.parts), rows


def _may_be_same(later: Reader, earlier: Reader, times: Mapping[Reader, tuple[int, int]]) -> bool:
    """By what costs no reading. One that begins later can only be a conversion of a part."""
    a, b = later.entry, earlier.entry
    (start, end), (first, last) = times[later], times[earlier]
    is_part = end <= last + _START_SLACK_NS and later.row_count(OPS) < earlier.row_count(OPS)
    return (
        (start - first <= _START_SLACK_NS or is_part)
        and (None in (a.rank, b.rank) or a.rank == b.rank)
        and (None in (a.host, b.host) or a.host == b.host)
        and (set(a.devices) <= set(b.devices) or set(b.devices) <= set(a.devices))
    )


def _same_kernels(one: Reader, other: Reader) -> bool:
    """Whether the one with more kernels has every kernel of the other."""
    columns = ["start_ns", "duration_ns"]
    (starts, durations), (all_starts, all_durations) = (
        int_columns(arrays.sort_by(reader.read(OPS, columns), "start_ns"), columns)
        for reader in sorted((one, other), key=lambda reader: reader.row_count(OPS))
    )
    rows = np.searchsorted(all_starts, starts - _START_SLACK_NS)
    for _ in range(_MOST_AT_ONCE):
        if rows.max() >= len(all_starts) or (all_starts[rows] > starts + _START_SLACK_NS).any():
            return False
        unmatched = np.abs(all_durations[rows] - durations) > _DURATION_SLACK_NS
        if not unmatched.any():
            return True
        rows, starts, durations = rows[unmatched] + 1, starts[unmatched], durations[unmatched]
    return False

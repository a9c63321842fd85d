"""Pairing start logs with end logs, also where some are lost."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._base.index import NO_ROW
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables import reasons
from ..store import Loss
from .columns import Array, Columns, filled, first_at_least, run_starts
from .layouts import Stream
from .slices import blocks_with_holes, most_records, stream_path
from .windows import in_order, picked, windows
from .workspace import Workspace


def stars_sequence(header: Array) -> Array:
    return (header >> 6).astype(np.uint8) & 15


def numbering_gaps(raw: Workspace, stream: Stream, sequence: Array) -> Array:
    """The rows before which records are missing, by their numbers of 4 bits. They are reported."""
    steps = np.diff(sequence) & 15
    # A counter that never moves is not in use.
    rows = np.flatnonzero((steps != 1) & steps.any()) + 1
    if len(rows):
        message = f"{counted(len(rows), 'gap')} in the numbering of its records, so some are missing"
        raw.warn(ProblemKind.LOST_RECORDS, stream_path(raw, stream.kind), message)
    return rows


def in_stretches(raw: Workspace, stream: Stream, decode: Callable[[Workspace, Array], Columns]) -> Columns:
    """Records are in the same `stretch` if none is known to be lost between them.

    `decode` gives a row for each record of a block, with its `sequence` number.
    """
    holes: list[int] = []

    def blocks() -> Iterator[Columns]:
        count = 0
        for block, _, own_holes in blocks_with_holes(raw, stream):
            holes.extend(count + row for row in own_holes)
            count += len(block)
            yield decode(raw, block)

    records = filled(blocks(), most_records(raw, stream))
    after_hole = np.zeros(len(records) + 1, np.bool_)
    after_hole[holes] = after_hole[numbering_gaps(raw, stream, records.sequence)] = True
    return records.plus(stretch=np.cumsum(after_hole[:-1], dtype=np.min_scalar_type(int(after_hole.sum()))))


def starts_and_ends(raw: Workspace, logs: Columns) -> tuple[Columns, Columns]:
    starts, ends = (
        picked(raw, logs.without("is_end"), in_order(np.flatnonzero(side), logs.key, logs.time))
        for side in (~logs.is_end, logs.is_end)
    )
    return starts, ends


def partners(raw: Workspace, starts: Columns, ends: Columns) -> Array:
    """The row of each start's end. Both are sorted by key and time."""
    # The parser pairs equally many starts and ends in turn even if they do not alternate, which gives
    # negative durations.
    found, done = np.empty(len(starts), np.int64), 0
    for window in windows(raw, len(starts)):
        if done < window.stop:
            # A window takes in all logs of its last key.
            first_key, last_key = starts.key[done], starts.key[window.stop - 1]
            rows = slice(done, done := int(np.searchsorted(starts.key, last_key, "right")))
            low, high = np.searchsorted(ends.key, first_key), np.searchsorted(ends.key, last_key, "right")
            own = _partners(starts[rows], ends[low:high])
            found[rows] = np.where(own == NO_ROW, NO_ROW, own + low)
    return found


def _partners(starts: Columns, ends: Columns) -> Array:
    in_step = np.array_equal(starts.key, ends.key) and np.array_equal(starts.stretch, ends.stretch)
    if in_step and (starts.time <= ends.time).all():
        return np.arange(len(starts))
    opens_group = run_starts(starts.key)
    group, group_starts = np.cumsum(opens_group) - 1, np.flatnonzero(opens_group)
    low, high = np.searchsorted(ends.key, starts.key), np.searchsorted(ends.key, starts.key, "right")
    end_times = np.append(ends.time, 0)
    in_turn = np.minimum(low + np.arange(len(starts)) - group_starts[group], len(ends))
    complete = (np.bincount(group)[group] == high - low) & (starts.time <= end_times[in_turn])
    complete &= starts.stretch == np.append(ends.stretch, 0)[in_turn]
    complete = np.bincount(group, ~complete)[group] == 0
    # Where logs were lost, a start takes the first end that follows it, unless the next start comes first.
    following = first_at_least(ends.time, low, high, starts.time)
    overtaken = ~np.roll(opens_group, -1) & (np.roll(starts.time, -1) <= end_times[following])
    return np.where(complete, in_turn, np.where(overtaken, NO_ROW, following))


def report_unpaired(raw: Workspace, stream: Stream, table: str, noun: str, starts: int, ends: int) -> None:
    for lacking, reason, count in (
        ("end log", reasons.LOST_END_LOG, starts),
        ("start log", reasons.LOST_START_LOG, ends),
    ):
        message = f"{counted(count, noun)} dropped because the {lacking} is missing"
        raw.lose(Loss(table, reason, count), stream_path(raw, stream.kind), message)

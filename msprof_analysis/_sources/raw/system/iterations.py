"""The iterations of a graph, and which of them a step mark belongs to. Marks are sorted by model and time."""

from collections import defaultdict, deque

import numpy as np

from ...._base.index import NO_ROW, previous_in_group
from ..columns import Array, Columns, first_row_of, last_row_of

MODEL_START, MODEL_END, ITERATION_END = 0, 1, 4


def iterations(marks: Columns) -> tuple[Columns, Array]:
    """The rows at which each `opens` and `closes`, by the first, and those of bounds without a partner.

    Executions can overlap, and then end in the order in which they began. Where the records' index
    tells them apart, it decides, so that a lost end does not shift all later ones.
    """
    # In the parser, an iteration whose end mark is lost takes the next one's end.
    rows = np.flatnonzero(np.isin(marks.tag, (MODEL_START, MODEL_END, ITERATION_END)))
    bounds = zip(
        rows.tolist(), *(own[rows].tolist() for own in (marks.model, marks.index, marks.tag)), strict=True
    )
    # Of each execution: where its iteration opened, and whether the end of another one opened it.
    running: defaultdict[tuple[int, int], deque[tuple[int, bool]]] = defaultdict(deque)
    latest: dict[int, deque[tuple[int, bool]]] = {}
    found, unpaired = [], []
    for row, model, index, tag in bounds:
        if tag == MODEL_START:
            queue = latest[model] = running[model, index]
            if queue and queue[-1][1]:
                queue.pop()
            queue.append((row, False))
        elif waiting := running.get((model, index)) or latest.get(model):
            opened, in_loop = waiting.popleft()
            if tag == ITERATION_END or not in_loop:
                found.append((opened, row))
            if tag == ITERATION_END:
                waiting.appendleft((row, True))
        else:
            unpaired.append(row)
    unpaired += [row for queue in running.values() for row, in_loop in queue if not in_loop]
    opens, closes = np.array(sorted(found), np.int64).reshape(-1, 2).T
    return Columns(opens=opens, closes=closes), np.array(unpaired, np.int64)


def at_edges(groups: Array, opens: Array, closes: Array) -> Array:
    """Which marks are of a range that was open as the collection began or ended. Groups are rows."""
    rows = np.arange(len(groups))
    first_open, last_open, last_close = (
        choose(np.where(chosen, groups, NO_ROW), len(groups))[groups]
        for choose, chosen in ((first_row_of, opens), (last_row_of, opens), (last_row_of, closes))
    )
    is_early = np.where(first_open == NO_ROW, rows <= last_close, rows < first_open)
    is_late = (rows == last_open) | (rows > np.maximum(last_open, last_close))
    edges: Array = is_early | is_late & (np.maximum(last_open, last_close) != NO_ROW)
    return edges


def owners(spans: Columns, rows: Array, kinds: Array) -> Array:
    """For each of these rising rows, the oldest open iteration that has not yet had a mark of its kind."""
    oldest = np.searchsorted(np.maximum.accumulate(spans.closes), rows)
    newest = np.searchsorted(spans.opens, rows) - 1
    owner = np.where(oldest <= newest, oldest, NO_ROW)
    previous = previous_in_group(kinds)
    for at in np.flatnonzero((oldest < newest) & (previous != NO_ROW)).tolist():
        following = owner[previous[at]] + 1
        if oldest[at] < following <= newest[at] and spans.closes[following] > rows[at]:
            owner[at] = following
    return owner

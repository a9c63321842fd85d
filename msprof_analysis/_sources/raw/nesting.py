"""Which call a record lies in. Only the thread and the time tell; names play no part."""

from functools import partial

import numpy as np

from ..._base.index import NO_ROW
from ..._base.intervals import parents
from ..._base.lookup import narrowed
from .calls import calls
from .columns import Array, Columns, first_at_least, is_among, run_starts, take
from .vocabulary import ACL, COMMUNICATION, MODEL, NODE
from .windows import by_window, picked
from .workspace import Workspace

# Real calls nest four or five deep. The limit keeps a corrupt file from taking for ever.
_MOST_DEPTH = 64


class Nesting:
    """The calls that can hold a record, as rows of `calls`. The threads lie end to end on one axis."""

    def __init__(self, raw: Workspace) -> None:
        spans = raw.once(calls)
        takes_part = is_among(spans.level, (ACL, MODEL, NODE, COMMUNICATION)) & (spans.time < spans.end)
        rows = np.flatnonzero(takes_part & (spans.time > 0)).astype(np.int32)
        rows = rows[np.argsort(spans.thread[rows], kind="stable")]
        threads = spans.thread[rows]
        self._threads = threads[run_starts(threads)].astype(np.int64)
        self._stride = 2**62 // (len(self._threads) + 1)
        middle = int(spans.time[rows[len(rows) // 2]]) if len(rows) else 0
        self._earliest = min(max(0, middle - self._stride // 2), 2**62)

        def on_axis(own: Columns) -> Columns:
            begin, end = (self.place(own.thread, times[own.row]) for times in (spans.time, spans.end))
            return Columns(row=own.row, level=spans.level[own.row], begin=begin, end=end)

        placed = by_window(raw, Columns(row=rows, thread=threads), on_axis)
        kept = placed.level == NODE
        for level in (ACL, MODEL, COMMUNICATION):
            own = np.flatnonzero(placed.level == level)
            kept[own] = _outermost(placed.begin[own], placed.end[own])
        self._spans = picked(raw, placed, np.flatnonzero(kept))

    def place(self, threads: Array, times: Array) -> Array:
        """Instants on the common axis; -1 for a thread without calls."""
        number = np.searchsorted(self._threads, threads)
        known = np.append(self._threads, -1)[number] == threads
        since = times.clip(self._earliest, self._earliest + self._stride - 1) - self._earliest
        return np.where(known, number * self._stride + since, -1)

    def ancestors(self, raw: Workspace, records: Columns) -> Columns:
        """For each record its `innermost` call, and the nearest `model`, `node` and `communication` call."""
        outer = parents(self._spans.end)
        children = narrowed(np.argsort(outer, kind="stable"))
        bounds = narrowed(np.cumsum(np.bincount(outer + 1, minlength=len(outer) + 1)))
        del outer
        descend = partial(self._descend, children, bounds, self._spans.end[children])
        return by_window(raw, records, descend)

    def _descend(self, children: Array, bounds: Array, child_ends: Array, records: Columns) -> Columns:
        spans, times = self._spans, self.place(records.thread, records.time)
        found = {
            level: np.full(len(records), NO_ROW, np.int32) for level in (None, MODEL, NODE, COMMUNICATION)
        }
        descending = np.arange(len(records))
        child = np.searchsorted(child_ends[: bounds[0]], times)
        child[child == bounds[0]] = NO_ROW
        for _ in range(_MOST_DEPTH):
            inside = child != NO_ROW
            inside[inside] = spans.begin[children[child[inside]]] < times[descending[inside]]
            descending, span = descending[inside], children[child[inside]]
            if not len(descending):
                break
            for level, rows in found.items():
                chosen = spans.level[span] == level if level else slice(None)
                rows[descending[chosen]] = spans.row[span[chosen]]
            child = first_at_least(child_ends, take(bounds, span), take(bounds, span + 1), times[descending])
        return Columns(
            innermost=found[None], model=found[MODEL], node=found[NODE], communication=found[COMMUNICATION]
        )

    def owners(self, raw: Workspace, level: int, records: Columns, prefer_inner: bool = False) -> Array:
        """For each record the first call of that level that holds it, or with `prefer_inner` the second."""
        spans = self._spans.only("row begin end")[self._spans.level == level]
        reach = np.maximum.accumulate(spans.end)

        def holders(own: Columns) -> Columns:
            times = self.place(own.thread, own.time)
            first = np.searchsorted(reach, times)
            first[first == len(spans)] = NO_ROW
            owner = np.where(take(spans.begin, first, 2**63 - 1) < times, first, NO_ROW)
            if prefer_inner and len(spans):
                for later in (
                    np.searchsorted(spans.begin, times, "right") - 1,
                    np.minimum(first + 1, len(spans) - 1),
                ):
                    holds = (owner != NO_ROW) & (later > first)
                    holds &= (spans.begin[later] <= times) & (times <= spans.end[later])
                    owner[holds] = later[holds]
            return Columns(call=take(spans.row, owner).astype(np.int32))

        return by_window(raw, records, holders).call


def _outermost(begins: Array, ends: Array) -> Array:
    """A call is kept if it begins after the end of the last one that was kept."""
    kept = np.append(begins > np.maximum.accumulate(np.append(-1, ends))[:-1], True)
    # Those are certain. Where calls overlap without nesting, follow on from them in doubling strides.
    following = np.append(np.searchsorted(begins, ends, "right"), len(begins))
    while not kept[reached := following[kept]].all():
        kept[reached] = True
        following = following[following]
    return kept[:-1]

"""Which places of two sequences correspond. Layers repeat, so each distinct stretch is aligned once."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from .._base.arrays import Ints
from .._base.index import NO_ROW, Index

Pairs = tuple[Ints, Ints]
"""Places in the first sequence, and theirs in the second."""

_MOST_CELLS = 10**7
# One more kernel in common outweighs one more break. A name outweighs a type.
_SAME_NAME, _SAME_TYPE, _BREAK = 4, 3, 1


def by_occurrence(before: Ints, after: Ints) -> Pairs:
    """The k-th of each symbol with the k-th of the other sequence."""
    partners = Index([after]).claim([before], np.zeros(len(after), np.int64))
    places = np.flatnonzero(partners != NO_ROW)
    return places, partners[places]


def rising(pairs: Pairs) -> Pairs:
    """The most pairs that do not cross."""
    order = np.argsort(pairs[0])
    places, partners = pairs[0][order], pairs[1][order]
    if (np.diff(partners) > 0).all():
        return places, partners
    tails: list[int] = []
    lengths = np.empty(len(partners), np.int64)
    for place, partner in enumerate(partners.tolist()):
        lengths[place] = length = bisect_left(tails, partner)
        tails[length : length + 1] = [partner]
    kept = np.zeros(len(partners), np.bool_)
    for place in reversed(range(len(partners))):
        if lengths[place] == len(tails) - 1:
            kept[place] = True
            tails.pop()
    return places[kept], partners[kept]


def between(anchors: Pairs, free: Pairs, before: Ints, after: Ints) -> tuple[Pairs, list[Pairs]]:
    """Aligns the `free` places that lie between the same anchors. A sequence has a row of names and of types.

    Returns the pairs of one name, and the stretches in which both sequences have something else.
    """
    gaps = [np.searchsorted(own, places) for own, places in zip(anchors, free, strict=True)]
    shared = np.intersect1d(gaps[0], gaps[1])
    bounds = [np.searchsorted(own, shared + further) for own in gaps for further in (0, 1)]
    known: dict[tuple[bytes, bytes], tuple[Pairs, list[Pairs]]] = {}
    pairs, stretches = [(shared[:0], shared[:0])], []
    for first, stop, other_first, other_stop in zip(*bounds, strict=True):
        old, new = free[0][first:stop], free[1][other_first:other_stop]
        one, other = before[:, old], after[:, new]
        if (key := (one.tobytes(), other.tobytes())) not in known:
            known[key] = _aligned(one, other)
        same, replaced = known[key]
        pairs.append((old[same[0]], new[same[1]]))
        stretches += [(old[own[0]], new[own[1]]) for own in replaced]
    places, partners = map(np.concatenate, zip(*pairs, strict=True))
    return (places, partners), stretches


def _aligned(before: Ints, after: Ints) -> tuple[Pairs, list[Pairs]]:
    if before.shape[1] * after.shape[1] > _MOST_CELLS:
        return (before[0, :0], after[0, :0]), []
    path = [(-1, -1), *_common_subsequence(before, after), (before.shape[1], after.shape[1])]
    same = [0, *(n for n, (i, j) in enumerate(path[1:-1], 1) if before[0, i] == after[0, j]), len(path) - 1]
    stretches = []
    for first, last in pairwise(same):
        # Kernels of one type divide a long stretch. But a fused kernel may have the type of a part.
        is_fusion = 2 in np.subtract(path[last], path[first])
        cuts = [] if is_fusion else path[first + 1 : last]
        stretches += [(np.array([i]), np.array([j])) for i, j in cuts]
        stretches += [
            (np.arange(one[0] + 1, other[0]), np.arange(one[1] + 1, other[1]))
            for one, other in pairwise([path[first], *cuts, path[last]])
            if one[0] + 1 < other[0] and one[1] + 1 < other[1]
        ]
    old, new = np.array(path)[same[1:-1]].T
    return (old, new), stretches


def _common_subsequence(before: Ints, after: Ints) -> list[tuple[int, int]]:
    """The longest, and of those one with the fewest breaks, so that a fusion is one stretch."""
    # Both get a place at either end, which matches only the other's.
    before, after = (np.pad(own, ((0, 0), (1, 1)), constant_values=(-2, -3)) for own in (before, after))
    never = -(2**30)
    # The score of the best path that ends by pairing two places, and of the best up to them.
    paired = np.full((before.shape[1], after.shape[1]), never, np.int32)
    best = np.zeros_like(paired)
    paired[0, 0] = 0
    for place in range(1, before.shape[1]):
        same_name, same_type = before[:, place, None] == after[:, 1:]
        reached = np.maximum(paired[place - 1, :-1], best[place - 1, :-1] - _BREAK)
        paired[place, 1:] = np.select(
            [same_name, same_type], [reached + _SAME_NAME, reached + _SAME_TYPE], never
        )
        best[place] = np.maximum.accumulate(np.maximum(best[place - 1], paired[place]))
    path: list[tuple[int, int]] = []
    row, column = before.shape[1] - 2, after.shape[1] - 2
    while True:
        if paired[row, column] < (score := best[row, column]) - _BREAK:
            row = int(np.searchsorted(best[: row + 1, column], score))
            column = int(paired[row, : column + 1].argmax())
        if not row:
            return path[::-1]
        path.append((row - 1, column - 1))
        row, column = row - 1, column - 1

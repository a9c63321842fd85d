"""The changes of kernels: those that stay, and those that were replaced, added or removed."""

from collections import defaultdict
from collections.abc import Iterator
from math import gcd

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Floats, Ints, bools, floats, ints
from .._base.groups import Groups
from .alignment import Pairs
from .change import ADDED, REMOVED, REPLACED, Change
from .matching import Matching
from .noise import LEAST_SHARE, noise_of_kernels
from .same_kernels import changes_of_pairs
from .template import UNNAMED, Template, names_by_line

_IN_MOST_STEPS = 0.75


def kernel_changes(sides: list[Template], matching: Matching) -> list[Change]:
    """Each slot's time is in exactly one of them. Those of the same kernel are there even if they are 0."""
    calls = [floats(side.slots["calls"]) for side in sides]
    # A kernel that one run has in fewer steps is the same kernel only for those.
    shared = np.minimum(*(own[rows] for own, rows in zip(calls, matching.pairs, strict=True)))
    rests, shared_ns = [], []
    for side, (own, rows) in enumerate(zip(calls, matching.pairs, strict=True)):
        rest_calls, rest_ns = own.copy(), ints(sides[side].slots["ns"]).copy()
        shared_ns.append((rest_ns[rows] * shared / own[rows]).round().astype(np.int64))
        rest_calls[rows] -= shared
        rest_ns[rows] -= shared_ns[-1]
        rest_calls[np.concatenate([rows[:0], *(stretch[side] for stretch in matching.stretches)])] = 0
        rests.append((rest_calls, rest_ns))
    least_ns = LEAST_SHARE * max(int(ints(side.slots["ns"]).sum()) for side in sides)
    return [
        *changes_of_pairs(sides, matching.pairs, shared, shared_ns, least_ns),
        *_replacements(sides, matching.stretches),
        *_one_sided(REMOVED, sides[0], *rests[0], least_ns),
        *_one_sided(ADDED, sides[1], *rests[1], least_ns),
    ]


def _replacements(sides: list[Template], stretches: list[Pairs]) -> Iterator[Change]:
    """Stretches of the same types are one line; of the same names, if only those have changed."""
    types, names = ([_words(side.slots[key]) for side in sides] for key in ("op_type", "common_name"))
    alike = defaultdict(list)
    for stretch in stretches:
        old, new = (tuple(own[row] for row in rows) for own, rows in zip(types, stretch, strict=True))
        times = gcd(_repetitions(old), _repetitions(new))
        for part in zip(*(np.split(rows, times) for rows in stretch), strict=True):
            key = old[: len(part[0])], new[: len(part[1])]
            renaming = (names[0][part[0][0]], names[1][part[1][0]]) if old == new else None
            alike[key, renaming].append(part)
    for ((old, new), _), parts in alike.items():
        before, after = (
            arrays.take(side.slots, np.concatenate([part[n] for part in parts]))
            for n, side in enumerate(sides)
        )
        ns = np.array([ints(own["ns"]).sum() for own in (before, after)])
        variance = floats(before["variance"]).sum() + floats(after["variance"]).sum()
        yield Change(
            int(ns[0]),
            int(ns[1]),
            float(noise_of_kernels(ns, np.array([len(before), len(after)]), variance).max()),
            kind=REPLACED,
            before=list(old),
            after=list(new),
            before_names=list(dict.fromkeys(_words(before["op_name"]))),
            after_names=list(dict.fromkeys(_words(after["op_name"]))),
            count=len(parts),
        )


def _repetitions(types: tuple[str, ...]) -> int:
    """Of its shortest beginning that makes up the whole, as of an optimiser for each parameter."""
    lengths = (length for length in range(1, len(types) + 1) if len(types) % length == 0)
    return len(types) // next(length for length in lengths if types[length:] == types[:-length])


def _words(text: pa.Array) -> list[str]:
    words = [*text.dictionary.to_pylist(), UNNAMED]
    return [words[code] for code in ints(text.indices).tolist()]


def _one_sided(kind: str, side: Template, calls: Floats, ns: Ints, least_ns: float) -> Iterator[Change]:
    rows = np.flatnonzero(calls > 0)
    slots, calls, ns = arrays.take(side.slots, rows), calls[rows], ns[rows]
    lines = Groups(slots, ["common_name", "op_type"])
    counts, totals = np.bincount(lines.of_row, calls), lines.sums(ns)
    is_regular = lines.sums(((calls >= _IN_MOST_STEPS) & bools(slots["in_order"])).astype(np.int64)) > 0
    # Work that both runs do every few steps may fall once more into the steps of one.
    is_in_both = calls < floats(slots["calls"])
    once_more = np.bincount(lines.of_row, is_in_both * ns / calls) / side.steps.count
    names = names_by_line(slots, lines.of_row)
    for line, op_type in enumerate(_words(lines.keys["op_type"])):
        total, count = int(totals[line]), round(float(counts[line]), 2)
        noise, least = (0, 0) if is_regular[line] else (float(once_more[line]), least_ns)
        if kind == ADDED:
            yield Change(
                0, total, noise, least, kind=kind, count=count, after=[op_type], after_names=names[line]
            )
        else:
            yield Change(
                total, 0, noise, least, kind=kind, count=count, before=[op_type], before_names=names[line]
            )

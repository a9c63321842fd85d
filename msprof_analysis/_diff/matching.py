"""Which kernels of two typical steps are the same, and which have replaced each other."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, Mask, bools, ints
from .._base.groups import Groups
from .._base.index import NO_ROW, occurrence
from .._comparing import renamed
from .alignment import Pairs, between, by_occurrence, rising
from .template import DETAILS

_MOST_ALIGNED = 200_000


class Matching(NamedTuple):
    pairs: Pairs
    """Slots of the same kernel."""
    stretches: list[Pairs]
    """Slots that stand in each other's place. Any that are in neither were added or removed."""


def match(before: pa.RecordBatch, after: pa.RecordBatch) -> Matching:
    """Of the slots of two templates. Ties are broken alike whichever comes first."""
    if _rank(after) < _rank(before):
        pairs, stretches = match(after, before)
        return Matching(pairs[::-1], [own[::-1] for own in stretches])
    sides = _with_names_of(after, before), after
    names, types = (_codes(sides, [key]) for key in ("op_name", "op_type"))
    details = [name for name in DETAILS if all(own[name].null_count < len(own) for own in sides)]
    kinds = _codes(sides, ["op_name", *details])
    free = [np.ones(len(own), np.bool_) for own in sides]
    in_order = [bools(own["in_order"]) & (len(own) <= _MOST_ALIGNED) for own in sides]
    found: list[Pairs] = []

    def take(pairs: Pairs) -> Pairs:
        found.append(pairs)
        free[0][pairs[0]] = free[1][pairs[1]] = False
        return pairs

    anchors = _equally_often(names, kinds, in_order)
    if 2 * len(anchors[0]) < min(own.sum() for own in in_order):
        further = _in_further_layers(before, after), _in_further_layers(after, before)
        in_order = [in_order[0] & ~further[0], in_order[1] & ~further[1]]
        anchors = _equally_often(names, kinds, in_order)
    anchors = rising(take(anchors))
    old, new = (np.flatnonzero(own & ordered) for own, ordered in zip(free, in_order, strict=True))
    pairs, stretches = between(anchors, (old, new), *map(np.stack, zip(names, types, strict=True)))
    take(pairs)
    for old, new in stretches:
        free[0][old] = free[1][new] = False
    for symbols in (kinds, names):  # What is left may have moved.
        take(_in_turn(symbols, free))
    places, partners = map(np.concatenate, zip(*found, strict=True))
    return Matching((places, partners), stretches)


def _rank(slots: pa.RecordBatch) -> tuple[Any, ...]:
    names = slots["op_name"]
    return (
        len(slots),
        ints(slots["ns"]).tobytes(),
        names.dictionary.to_pylist(),
        ints(names.indices).tobytes(),
    )


def _codes(sides: tuple[pa.RecordBatch, pa.RecordBatch], keys: list[str]) -> list[Ints]:
    return np.split(Groups(arrays.concat(own.select(keys) for own in sides), keys).of_row, [len(sides[0])])


def _with_names_of(after: pa.RecordBatch, before: pa.RecordBatch) -> pa.RecordBatch:
    has_shapes = all(own["input_shapes"].null_count < len(own) for own in (before, after))
    names = renamed(_first_calls(before, has_shapes), _first_calls(after, has_shapes))
    return arrays.with_columns(before, op_name=arrays.map_text(before["op_name"], lambda n: names.get(n, n)))


def _first_calls(slots: pa.RecordBatch, has_shapes: bool) -> pd.DataFrame:
    groups = Groups(slots, ["op_name", "input_shapes"])
    names, shapes = ([own or "" for own in column.to_pylist()] for column in groups.keys.columns)
    calls, ns = np.bincount(groups.of_row, arrays.floats(slots["calls"])), groups.sums(ints(slots["ns"]))
    rows = pd.DataFrame({"op_name": names, "shapes": shapes if has_shapes else "", "calls": calls, "ns": ns})
    sums = rows.groupby("op_name", sort=False, as_index=False).agg(
        input_shapes=("shapes", "min"), calls=("calls", "sum"), ns=("ns", "sum")
    )
    return sums.assign(mean_ns=sums["ns"] / sums["calls"])


def _in_turn(symbols: list[Ints], wanted: list[Mask]) -> Pairs:
    old, new = map(np.flatnonzero, wanted)
    places, partners = by_occurrence(symbols[0][old], symbols[1][new])
    return old[places], new[partners]


def _equally_often(names: list[Ints], kinds: list[Ints], wanted: list[Mask]) -> Pairs:
    """The calls of names that both have equally often, in turn; shape by shape, if those are the same too."""
    size = sum(map(len, names))

    def differs(symbols: list[Ints]) -> Mask:
        one, other = (
            np.bincount(own[mask], minlength=size) for own, mask in zip(symbols, wanted, strict=True)
        )
        return np.not_equal(one, other)

    has_other_count, is_other_kind = differs(names), differs(kinds)
    has_other_kinds = np.zeros(size, np.bool_)
    for name, kind in zip(names, kinds, strict=True):
        has_other_kinds[name[is_other_kind[kind]]] = True
    symbols = [np.where(has_other_kinds[n], n, size + kind) for n, kind in zip(names, kinds, strict=True)]
    return _in_turn(symbols, [mask & ~has_other_count[own] for own, mask in zip(names, wanted, strict=True)])


def _in_further_layers(slots: pa.RecordBatch, other: pa.RecordBatch) -> Mask:
    """The slots in layers that the other step lacks. Aligned, they would pass for parts of other layers."""
    (own, of_slot), (theirs, _) = _layers(slots), _layers(other)
    return np.append(~np.isin(own, theirs) & (len(theirs) > 0), False)[of_slot]


def _layers(slots: pa.RecordBatch) -> tuple[Ints, Ints]:
    """A code for each layer that runs, by its number, direction and pass; and for each slot its place."""
    calls = np.where(bools(slots["in_order"]), ints(slots["layer_call"]), NO_ROW)
    _, examples, of_slot = np.unique(np.append(NO_ROW, calls), return_index=True, return_inverse=True)
    codes = (2 * ints(slots["layer"]) + bools(slots["is_backward"]))[examples[1:] - 1]
    return codes << 32 | occurrence(codes), np.where(calls == NO_ROW, MISSING, of_slot[1:] - 1)

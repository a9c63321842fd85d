"""The change in kernel time by operator, module and layer."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, bools, ints
from .._base.groups import Groups
from .._base.index import NO_ROW
from .._base.records import Record, records
from .matching import Matching


def roll_ups(before: pa.RecordBatch, after: pa.RecordBatch, matching: Matching) -> dict[str, list[Record]]:
    """Of the slots of two templates. Each list has the largest change first, and is empty without names."""
    slots, is_after = arrays.concat([before, after]), np.arange(len(before) + len(after)) >= len(before)
    partners = np.full(len(slots), NO_ROW)
    old, new = matching.pairs
    partners[old], partners[new + len(before)] = new + len(before), old
    for old, new in matching.stretches:
        partners[old], partners[new + len(before)] = new[0] + len(before), old[0]
    found = {}
    for by, names in {
        "operator": slots["operator"],
        "module": slots["module"],
        "layer": _layers(slots),
    }.items():
        theirs = arrays.take_column(names, partners)
        # A CSV has no operators, and two runs may begin a layer at different kernels.
        if by == "layer":
            names = arrays.where_text(is_after & ~arrays.is_null(theirs), theirs, names)
        names = arrays.coalesce(names, theirs)
        found[by] = _sums(names, ints(slots["ns"]), is_after) if names.null_count < len(names) else []
    return found


def _layers(slots: pa.RecordBatch) -> pa.Array:
    numbers = ints(slots["layer"])
    codes = arrays.nullable(np.where(numbers == MISSING, MISSING, 2 * numbers + bools(slots["is_backward"])))
    return arrays.number_names(codes, lambda code: f"{code // 2}{' (backward)' * (code % 2)}")


def _sums(names: pa.Array, ns: Ints, is_after: arrays.Mask) -> list[Record]:
    groups = Groups(arrays.batch_of(name=names), ["name"])
    before, after = groups.sums(ns * ~is_after), groups.sums(ns * is_after)
    rows = arrays.with_columns(groups.keys, before_ns=before, after_ns=after, delta_ns=after - before)
    return records(arrays.take(rows, np.argsort(-np.abs(after - before), kind="stable")))

"""Stacked bars. Where there are too many to draw, neighbours share one, which shows their mean."""

from collections.abc import Callable, Mapping

import numpy as np

from .._base import arrays
from .._base.arrays import Ints
from .._base.groups import Groups
from .blocks import Block

MOST_BARS = 200


def bars(labels: Callable[[Ints], list[str]], places: Ints, parts: Mapping[str, Ints]) -> Block:
    """`parts` have a value for each row, and `places` number the rows' bars from 0. `labels` names places."""
    count = int(places.max()) + 1
    width, order = -(-count // MOST_BARS), np.argsort(places, kind="stable")
    groups = Groups(arrays.batch_of(bar=places[order] // width), ["bar"])
    firsts = np.arange(0, count, width)
    ends = zip(labels(firsts), labels(np.minimum(firsts + width, count) - 1), strict=True)
    longest = np.zeros(len(firsts), np.int64)
    np.maximum.at(longest, groups.of_row, np.sum([*parts.values()], axis=0)[order])
    return {
        "kind": "bars",
        "ticks": labels(firsts),
        "labels": [first if first == last else f"{first} to {last}" for first, last in ends],
        "parts": [
            {"name": name, "values": (groups.sums(values[order]) // groups.counts).tolist()}
            for name, values in parts.items()
        ],
        "longest": longest.tolist() if len(firsts) < len(places) else None,
    }

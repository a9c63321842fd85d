"""Where a click leads. A link is a change to the page's address, whose fields address.js lists."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Ints, span
from .._base.groups import Groups

Link = dict[str, str]

STEPS, LAYERS, COMPUTE, COMMUNICATION = "steps", "layers", "compute", "communication"
"""The ids of those lanes."""
ANY_LANE, NO_LANE = "any", "time"
"""For a span that its times must tell; and for a stretch of time, such as a gap."""


class Place(NamedTuple):
    """In a device's timeline, on its clock."""

    lane: str
    start_ns: int
    end_ns: int
    twin: int = 0
    """How many earlier spans of the lane have the same times."""

    @classmethod
    def of(cls, lane: str, rows: pa.RecordBatch, row: int) -> "Place":
        """`rows` are sorted by start."""
        starts, ends = span(rows)
        twins = ends[np.searchsorted(starts, starts[row]) : row] == ends[row]
        return cls(lane, int(starts[row]), int(ends[row]), int(twins.sum()))

    def link(self, zero_ns: int) -> Link:
        fields = [self.lane, self.start_ns - zero_ns, self.end_ns - zero_ns, *filter(None, [self.twin])]
        return {"section": "timeline", "mark": "_".join(map(str, fields))}


def to_rows(section: str, tab: str = "", **cells: str) -> Link:
    """To the rows of a table that have these texts. A module that ends in `/*` stands for those below too."""
    words = (f"{column}={json.dumps(value, ensure_ascii=False)}" for column, value in cells.items())
    return {"section": section, f"{section}.tab": tab, f"{section}.filter": " ".join(words)}


def longest_rows(groups: Groups, durations: Ints) -> Ints:
    """For each group, the first of its rows that last longest."""
    longest, found = np.zeros((2, len(groups.counts)), np.int64)
    np.maximum.at(longest, groups.of_row, durations)
    rows = np.flatnonzero(durations == longest[groups.of_row])[::-1]
    found[groups.of_row[rows]] = rows
    return np.asarray(found)


def longest_by_total(groups: Groups, durations: Ints) -> Ints:
    """The same in the order of `largest_first`, which is that of the analyses' rows."""
    return longest_rows(groups, durations)[np.argsort(-groups.sums(durations), kind="stable")]

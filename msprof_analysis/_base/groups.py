"""Rows grouped by some of their columns, for exact sums and quantiles of integers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from . import arrays
from .arrays import Floats, Ints


class Groups:
    """Numbered in the order of their first rows. Null is a value too."""

    def __init__(self, rows: pa.RecordBatch, keys: Sequence[str]) -> None:
        self.of_row = np.zeros(len(rows), np.int64)
        for key in keys:
            coded = rows[key].dictionary_encode()
            codes = self.of_row * (len(coded.dictionary) + 1) + arrays.ints(coded.indices) + 1
            self.of_row = arrays.ints(arrays.from_numpy(codes).dictionary_encode().indices)
        self.counts = np.bincount(self.of_row)
        examples = np.empty(len(self.counts), np.int64)
        examples[self.of_row] = np.arange(len(rows))
        self.keys = arrays.take(rows.select(list(keys)), examples)

    def sums(self, values: Ints) -> Ints:
        totals = np.zeros(len(self.counts), np.int64)
        np.add.at(totals, self.of_row, values)
        return totals

    def sorted(self, values: Ints) -> Ints:
        """Values that are not negative, group after group and rising within each."""
        bits = int(values.max(initial=0)).bit_length()
        if bits + len(self.counts).bit_length() > 63:
            return values[np.lexsort((values, self.of_row))]
        return np.sort(self.of_row << bits | values) & (1 << bits) - 1  # Ten times as fast.

    def quantile(self, in_order: Ints, share: float) -> Floats:
        """Interpolated linearly, as NumPy does by default. `in_order` is from `sorted`."""
        firsts, position = np.cumsum(self.counts) - self.counts, (self.counts - 1) * share
        below, above = (in_order[firsts + side(position).astype(np.int64)] for side in (np.floor, np.ceil))
        value: Floats = below + (above - below) * (position % 1)
        return value


def rows_by(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct value, from the least, with the rows that have it."""
    order = np.argsort(values, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(order) else ():
        yield int(values[rows[0]]), rows

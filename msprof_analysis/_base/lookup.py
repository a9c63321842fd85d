"""Tables of millions of rows, held in memory for a join. They cost about 16 bytes a row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import arrays
from .index import NO_ROW, Index


def concat_columns(chunks: Iterable[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Returns whole columns from at least one chunk of them, as int32 where that loses nothing."""
    # Always copies: a view would keep the driver's whole batch alive, with all its text.
    narrow = [[narrowed(column, copy=True) for column in chunk] for chunk in chunks]
    return [np.concatenate([chunk.pop(0) for chunk in narrow]) for _ in range(len(narrow[0]))]


def narrowed(values: NDArray[Any], copy: bool = False) -> NDArray[Any]:
    fits = values.dtype == np.int64 and (not len(values) or -(2**31) <= values.min() <= values.max() < 2**31)
    return values.astype(np.int32 if fits else values.dtype, copy=copy)


class Lookup:
    """Values by key. Launches repeat their values, so each batch keeps only its distinct ones."""

    def __init__(self, chunks: Iterable[tuple[Sequence[arrays.Ints], pa.RecordBatch]]) -> None:
        distinct: list[pa.RecordBatch] = []

        def numbered(key: Sequence[arrays.Ints], values: pa.RecordBatch) -> list[arrays.Ints]:
            examples, numbers = _distinct_rows(values)
            earlier = sum(map(len, distinct))
            distinct.append(arrays.take(values, examples))
            return [numbers + earlier, *key]

        value_numbers, *key = concat_columns(numbered(*chunk) for chunk in chunks)
        self._value_numbers = np.append(value_numbers, np.int32(NO_ROW))  # The last is what NO_ROW picks.
        self.distinct_values = arrays.concat(distinct)
        self.index = Index(key)

    def value_numbers(self, rows: arrays.Ints) -> arrays.Ints:
        """For rows that `index` found, their rows in `distinct_values`."""
        return self._value_numbers[rows].astype(np.int64)

    def values(self, rows: arrays.Ints) -> pa.RecordBatch:
        return arrays.take(self.distinct_values, self.value_numbers(rows))


def _distinct_rows(batch: pa.RecordBatch) -> tuple[arrays.Ints, arrays.Ints]:
    """One example of each distinct row, and for every row the number of its example."""
    codes, possible = np.zeros(len(batch), np.int64), 1
    for column in batch.columns:
        encoded = column if column.type == arrays.TEXT else column.dictionary_encode()
        choices = len(encoded.dictionary) + 1
        if possible * choices >= 2**63:
            codes, possible = _dense(codes)
        if len(encoded.dictionary) + bool(encoded.null_count) > 1:
            codes, possible = codes * choices + arrays.ints(encoded.indices) + 1, possible * choices
    codes, count = _dense(codes)
    examples = np.empty(count, np.int64)
    examples[codes] = np.arange(len(batch))
    return examples, codes


def _dense(codes: arrays.Ints) -> tuple[arrays.Ints, int]:
    encoded = arrays.from_numpy(codes).dictionary_encode()
    return arrays.ints(encoded.indices), len(encoded.dictionary)

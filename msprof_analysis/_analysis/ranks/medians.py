"""Medians for comparing ranks. NaN stands for a value that is not there."""

import numpy as np

from ..._base.arrays import Floats, Ints


def medians(rows: Floats, without_least: int = 0) -> Floats:
    """Of each row, if need be without its least values."""
    in_order, last = np.sort(rows, axis=1), _counts(rows) - 1 + without_least
    return (_at(in_order, last // 2) + _at(in_order, (last + 1) // 2)) / 2


def low_medians(rows: Floats, share: float = 0.5) -> Floats:
    """Of each row, a value that occurs: never the mean of two that have nothing in common."""
    return _at(np.sort(rows, axis=1), ((_counts(rows) - 1) * share).astype(np.int64))


def medians_of_others(values: Floats) -> Floats:
    """For each value, the median of all the rest."""
    if len(values) < 2:
        return np.full(len(values), np.nan)
    order = np.argsort(values)
    places = np.argsort(order)
    middles = (len(values) - 2) // 2, (len(values) - 1) // 2
    below, above = (values[order[middle + (places <= middle)]] for middle in middles)
    found: Floats = (below + above) / 2
    return found


def _counts(rows: Floats) -> Ints:
    counts: Ints = np.count_nonzero(~np.isnan(rows), axis=1)
    return counts


def _at(rows: Floats, places: Ints) -> Floats:
    found: Floats = rows[np.arange(len(rows)), places.clip(0, rows.shape[1] - 1)]
    return found

"""Fewer points for a plot, which still has every peak."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Ints


def peak_rows(instants: Ints, values: NDArray[Any], most: int) -> Ints:
    """The first, last, lowest and highest sample of each stretch of time. `instants` must be sorted."""
    if len(values) <= most:
        return np.arange(len(values))
    stretch = (instants - instants[0]) // ((instants[-1] - instants[0]) // max(most // 4, 1) + 1)
    firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
    counts = np.diff(firsts, append=len(values))
    kept = [firsts, firsts + counts - 1]
    for extreme in (np.minimum, np.maximum):
        rows = np.flatnonzero(values == np.repeat(extreme.reduceat(values, firsts), counts))
        kept.append(rows[np.searchsorted(rows, firsts)])
    return np.unique(np.concatenate(kept))

"""The conversions that several of these tables share."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ..columns import Array

_WRAP_US = 2**32
_NEAR_US = 2**28


def unwrapped(offsets_us: Array) -> Array:
    """Offsets of 32 bits start again after 71.6 minutes.

    Only a short step across that limit counts, and a step back undoes it, so that one garbled
    offset does not move all later ones.
    """
    offsets = offsets_us.astype(np.int64)
    if offsets_us.itemsize > 4:
        return offsets
    steps = np.diff(offsets, prepend=0)
    wraps = np.cumsum(np.where(np.abs(steps) > _WRAP_US - _NEAR_US, -np.sign(steps), 0))
    result: Array = offsets + np.maximum(wraps, 0) * _WRAP_US
    return result


def ratio(dividends: Array, divisors: Array) -> arrays.Floats:
    """0 where the divisor is not positive."""
    result: arrays.Floats = np.divide(dividends, divisors, out=np.zeros(len(dividends)), where=divisors > 0)
    return result


def rounded(values: arrays.Floats, decimals: int) -> arrays.Floats:
    """Like `round`. NumPy scales first, which makes a tie of a value such as 0.0125."""
    result = values.round(decimals)
    ties = np.flatnonzero(values * 10**decimals % 1 == 0.5)
    distinct, which = np.unique(values[ties], return_inverse=True)
    result[ties] = np.array([round(value, decimals) for value in distinct.tolist()])[which]
    return result


def decimal_text(numbers: Array) -> pa.Array:
    return arrays.from_numpy(numbers).cast(pa.string()).dictionary_encode()

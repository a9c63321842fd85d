"""From the JSON text of one key of many events to a column. What is absent or of no use becomes null."""

import json
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..csv_export import numbers

_PLAIN_TIME = r"^[0-3]?[0-9]{1,15}(\.[0-9]{1,20})?$"
_DECIMALS_OF_NS = 3


def stored(objects: Sequence[object], key: str) -> pa.Array:
    """Returns the values as they are written."""
    joined = b"\0".join(map(attrgetter(key), objects))  # JSON has no NUL.
    if len(joined) < max(len(objects), 1):
        return pa.nulls(len(objects), pa.string())
    offsets = pa.py_buffer(np.array([0, len(joined)], np.int32))
    whole = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(joined)])
    cells = pc.split_pattern(whole, "\0").values
    return arrays.null_where(cells, arrays.ints(pc.binary_length(cells)) == 0)


def word(written: str) -> str | None:
    try:
        value = json.loads(written, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return written
    return value if value is None or isinstance(value, str) else written


def texts(cells: pa.Array) -> pa.Array:
    return arrays.map_text(cells.dictionary_encode(), word)


def unquoted(cells: pa.Array) -> pa.Array:
    return pc.ascii_trim(cells, '"')


def integers(cells: pa.Array) -> pa.Array:
    return numbers.integers(unquoted(cells), numbers.POINT)


def reals(cells: pa.Array) -> pa.Array:
    return numbers.reals(unquoted(cells), numbers.POINT)


def nanoseconds(cells: pa.Array) -> pa.Array:
    """Of microseconds, read as decimals. Digits below a nanosecond are rounded."""
    cells = unquoted(cells)
    if numbers.matching(cells, _PLAIN_TIME).all():  # The general way takes five times as long.
        exact = pa.decimal128(38, _DECIMALS_OF_NS)
        with suppress(pa.ArrowInvalid):
            return _as_integers(cells.cast(exact))
        return _as_integers(pc.round(cells.cast(pa.decimal128(38, 20)), _DECIMALS_OF_NS).cast(exact))
    return numbers.exact(cells, numbers.POINT, _DECIMALS_OF_NS)


def _as_integers(decimals: pa.Array) -> pa.Array:
    return decimals.view(pa.decimal128(38, 0)).cast(pa.int64())

"""From the JSON text of one key of many events to a column. What is absent or of no use becomes null."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..csv_export import numbers

_PLAIN_TIME = r"^[0-3]?[0-9]{1,15}(\.[0-9]{1,20})?$"
_DECIMALS_OF_NS = 3
_ENCODER = msgspec.json.Encoder()


def as_lines(events: Sequence[object], keys: Sequence[str]) -> bytes:
    """Returns a line for each of at least two keys of each event, with the value as it is written."""
    values = list(chain.from_iterable(map(attrgetter(*keys), events)))
    lines = _ENCODER.encode_lines(values)  # Several times as fast as `join`.
    if lines.count(b"\n") == len(values):
        return lines
    return b"".join(b"".join(_ENCODER.encode(value).split(b"\n")) + b"\n" for value in values)


def stored(lines: bytearray, keys: Sequence[str]) -> dict[str, pa.Array]:
    """Returns the values of each key, still with their line feeds."""
    offsets = np.append(0, np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(lines)]
    cells, is_absent = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers), np.diff(offsets) == 1
    rows = [np.arange(first, len(cells), len(keys)) for first in range(len(keys))]
    return {
        key: cells.take(arrays.from_numpy(own, is_absent[own])) for key, own in zip(keys, rows, strict=True)
    }


def word(written: str) -> str | None:
    try:
        value = json.loads(written, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return written.strip()
    return value if value is None or isinstance(value, str) else "".join(written.split())


def texts(cells: pa.Array) -> pa.Array:
    return arrays.map_text(cells.dictionary_encode(), word)


def unquoted(cells: pa.Array) -> pa.Array:
    return pc.ascii_trim(cells, '"\n')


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

"""JSON for many rows at once. A row is a list of pieces, which Arrow joins."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.threads import Threads
from ..._workers import current_threads

Piece = str | Callable[[Ints], pa.Array]
"""The same text in every row, or what gives the text of some rows. A null adds nothing."""

_CHUNK_ROWS = 8192
_THOUSANDTHS = arrays.strings([f".{number:03}" for number in range(1000)])


def quoted(text: str) -> str:
    return json.dumps(text)


def integers(values: Ints) -> Piece:
    return lambda rows: _digits(values[rows])


def microseconds(ns: Ints, zero: int = 0) -> list[Piece]:
    """Exact, since no float is involved."""
    sign = [words(["", "-"], (ns < zero).astype(np.int64))] if ns.min(initial=zero) < zero else []
    return [
        *sign,
        lambda rows: _digits(abs(ns[rows] - zero) // 1000),
        lambda rows: _THOUSANDTHS.take(arrays.from_numpy(abs(ns[rows] - zero) % 1000)),
    ]


def words(choices: Sequence[str], codes: Ints) -> Piece:
    finished = arrays.strings(choices)
    return lambda rows: finished.take(arrays.from_numpy(codes[rows]))


def value(before: str, values: pa.Array, missing: str) -> list[Piece]:
    """`before` and the value; for a null, `missing` in place of both."""
    if pa.types.is_dictionary(values.type):
        finished = [before + quoted(word) for word in values.dictionary.to_pylist()]
        return [words([*finished, missing], arrays.ints(values.indices, fill=len(finished)))]
    if pa.types.is_floating(values.type):  # JSON has neither NaN nor infinity.
        values = arrays.null_where(values, ~np.isfinite(arrays.floats(values)))
    lead = words([before, missing], arrays.is_null(values).astype(np.int64)) if values.null_count else before
    return [lead, lambda rows: values.take(arrays.from_numpy(rows)).cast(pa.string())]


def members(args: Mapping[str, pa.Array]) -> list[Piece]:
    """The inside of an object. Nulls are left out."""
    pieces: list[Piece] = []
    has_member: arrays.Mask | None = None
    for name, values in args.items():
        if values.null_count == len(values):
            continue
        key, is_known = f"{quoted(name)}:", ~arrays.is_null(values)
        if pa.types.is_floating(values.type):
            is_known = np.isfinite(arrays.floats(values))
        if has_member is not None and has_member.all():
            key = f",{key}"
        elif has_member is not None:
            pieces.append(words(["", ","], (has_member & is_known).astype(np.int64)))
        pieces += value(key, values, "")
        has_member = is_known if has_member is None else has_member | is_known
    return pieces


def write_rows(file: BinaryIO, pieces: Sequence[Piece], rows: Ints) -> None:
    def text_of(first: int) -> memoryview:
        chunk = rows[first : first + _CHUNK_ROWS]
        texts = [piece if isinstance(piece, str) else piece(chunk) for piece in pieces]
        joined = pc.binary_join_element_wise(*texts, "", null_handling="replace")
        _, offsets, data = joined.buffers()
        return memoryview(data)[: np.frombuffer(offsets, np.int32)[len(joined)]]

    firsts = range(0, len(rows), _CHUNK_ROWS)
    file.writelines(Threads(current_threads()).read_ahead(text_of, firsts))


def _digits(values: Ints) -> pa.Array:
    return arrays.from_numpy(values).cast(pa.string())

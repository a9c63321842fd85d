"""Moves between NumPy and Arrow, and operations on text, which is always dictionary-encoded.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which would add a quarter to the time of
exporting a million tasks. The conversions here work on buffers instead.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

TEXT = pa.dictionary(pa.int32(), pa.string())
MISSING = -1
"""Stands for null in NumPy's integers."""
_HANDFUL, _FEW_WORDS = 16, 256
# By their ids, since Arrow hashes a type by printing it.
_DTYPES = {pa.from_numpy_dtype(dtype).id: np.dtype(dtype) for dtype in (np.int32, np.int64, np.float64)}
_BOOL = pa.bool_().id
_arrow_type = cache(pa.from_numpy_dtype)


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _bits(bitmap: pa.Buffer, array: pa.Array) -> Mask:
    bits = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(np.bool_)


def from_numpy(values: NDArray[Any], missing: Mask | None = None) -> pa.Array:
    validity = _bitmap(~missing) if missing is not None and missing.any() else None
    data = _bitmap(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(_arrow_type(values.dtype), len(values), [validity, data])


def is_null(array: pa.Array) -> Mask:
    if not array.null_count:
        return np.zeros(len(array), np.bool_)
    return ~_bits(array.buffers()[0], array)


def _to_numpy(array: pa.Array, dtype: type[np.generic], fill: float) -> NDArray[Any]:
    count, nulls, kind = len(array), array.null_count, array.type.id
    if nulls == count:
        return np.full(count, fill, dtype)
    if kind == _BOOL:
        stored: NDArray[Any] = _bits(array.buffers()[1], array)
    else:
        stored = np.frombuffer(
            array.buffers()[1], _DTYPES[kind], count, array.offset * _DTYPES[kind].itemsize
        )
    values = stored.astype(dtype, copy=nulls > 0)
    if nulls:
        values[is_null(array)] = fill
    return values


def ints(array: pa.Array, fill: int = MISSING) -> Ints:
    return _to_numpy(array, np.int64, fill)


def nullable(values: Ints) -> pa.Array:
    """The integers, with null for `MISSING`."""
    return from_numpy(values, values == MISSING)


def floats(array: pa.Array) -> Floats:
    """Nulls become NaN."""
    return _to_numpy(array, np.float64, np.nan)


def bools(array: pa.Array) -> Mask:
    """Nulls become false."""
    return _to_numpy(array, np.bool_, False)


def divided(dividend: pa.Array, divisor: pa.Array) -> pa.Array:
    return pc.divide(dividend.cast(pa.float64(), safe=False), divisor)


def share_of(parts: Ints, whole: int | Ints) -> Floats:
    """The quotients, with 0 where the whole is 0."""
    shares: Floats = np.divide(parts, whole, out=np.zeros(len(parts)), where=np.not_equal(whole, 0))
    return shares


def strings(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode(errors="backslashreplace") for value in values]
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int32)
    present = np.array([value is not None for value in values], np.bool_)
    buffers = [_bitmap(present), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


@lru_cache(1024)
def _constants(*words: str | None) -> pa.Array:
    """For words from the code, which every rank needs again."""
    return strings(words)


def text(words: pa.Array, codes: pa.Array) -> pa.Array:
    """The text `words[codes]`. The words may repeat or be null."""
    distinct = words.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(codes), distinct.dictionary, safe=False)


def repeated(value: str | int | None, count: int) -> pa.Array:
    if isinstance(value, str):
        return pa.DictionaryArray.from_arrays(from_numpy(np.zeros(count, np.int32)), _constants(value))
    return pa.nulls(count, pa.int64()) if value is None else from_numpy(np.full(count, value))


def map_text(array: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Apply `change` once to each distinct word. Nulls stay."""
    return text(strings([change(word) for word in array.dictionary.to_pylist()]), array.indices)


def text_numbers(array: pa.Array, parse: Callable[[str], int | None]) -> pa.Array:
    """Like `map_text`, for a function that gives integers."""
    numbers = [parse(word) for word in array.dictionary.to_pylist()]
    missing = np.array([number is None for number in numbers], np.bool_)
    return from_numpy(np.array([number or 0 for number in numbers], np.int64), missing).take(array.indices)


def number_names(array: pa.Array, name: Callable[[int], str | None]) -> pa.Array:
    """Integers as text, calling `name` once for each distinct one."""
    distinct = array.dictionary_encode()
    return text(strings([name(number) for number in distinct.dictionary.to_pylist()]), distinct.indices)


def compacted(array: pa.Array) -> pa.Array:
    """A text without the words that no row uses, if it has many. Other arrays are returned as they are."""
    if array.type != TEXT or len(array.dictionary) <= _FEW_WORDS:
        return array
    used = array.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, array.dictionary.take(used.dictionary), safe=False)


def is_any(array: pa.Array, *words: str | None) -> Mask:
    """Which rows of a text hold one of `words`; `None` matches nulls."""
    if array.null_count == len(array):
        return np.full(len(array), None in words)
    if len(known := array.dictionary) <= _HANDFUL:
        return _rows_matching(array, np.array([word in words for word in known.to_pylist()]), None in words)
    return _rows_matching(array, bools(pc.is_in(known, _constants(*words))), None in words)


def matches(array: pa.Array, pattern: str) -> Mask:
    """Which rows of a text contain the regular expression."""
    if array.null_count == len(array):  # Compiling a pattern can take milliseconds.
        return np.zeros(len(array), np.bool_)
    if len(array.dictionary) <= _FEW_WORDS:
        return _rows_matching(array, _few_matching(tuple(array.dictionary.to_pylist()), pattern), nulls=False)
    return _rows_matching(array, bools(pc.match_substring_regex(array.dictionary, pattern)), nulls=False)


@lru_cache(256)
def _few_matching(words: tuple[str | None, ...], pattern: str) -> Mask:
    """Ranks have the same words, and Arrow would compile the pattern again for each."""
    return bools(pc.match_substring_regex(strings(words), pattern))


def _rows_matching(array: pa.Array, words_match: Mask, nulls: bool) -> Mask:
    if not nulls and not words_match.any():
        return np.zeros(len(array), np.bool_)
    return np.concatenate([words_match, [nulls]])[ints(array.indices)]


def where_text(condition: Mask, chosen: pa.Array, otherwise: pa.Array) -> pa.Array:
    if not condition.any():
        return otherwise
    words = pa.concat_arrays([_constants(None), otherwise.dictionary, chosen.dictionary])
    first_chosen = 1 + len(otherwise.dictionary)
    chosen_codes = ints(chosen.indices, fill=-first_chosen) + first_chosen
    return text(words, from_numpy(np.where(condition, chosen_codes, ints(otherwise.indices) + 1)))


def coalesce(*texts: pa.Array) -> pa.Array:
    """For each row, the first of the texts that is not null."""
    known, *others = texts
    for other in others:
        known = where_text(is_null(known), other, known)
    return known


def null_where(array: pa.Array, missing: Mask) -> pa.Array:
    if not missing.any():
        return array
    if pa.types.is_dictionary(array.type):
        indices = null_where(array.indices, missing)
        return pa.DictionaryArray.from_arrays(indices, array.dictionary, safe=False)
    return pc.if_else(from_numpy(missing), pa.nulls(len(array), array.type), array)


def with_columns(batch: pa.RecordBatch, **columns: pa.Array | NDArray[Any]) -> pa.RecordBatch:
    """`batch` with these columns added or replaced."""
    if len(columns) > 3 or batch.schema.metadata or any(len(own) != len(batch) for own in columns.values()):
        return batch_of(**columns_of(batch) | columns)
    for name, values in columns.items():  # This spares making a Python object of each other column.
        column = from_numpy(values) if isinstance(values, np.ndarray) else values
        position = batch.schema.get_field_index(name)
        batch = (
            batch.append_column(name, column) if position < 0 else batch.set_column(position, name, column)
        )
    return batch


def filter(batch: pa.RecordBatch, wanted: Mask) -> pa.RecordBatch:
    return batch if wanted.all() else batch.filter(from_numpy(wanted))


def take(batch: pa.RecordBatch, rows: Ints) -> pa.RecordBatch:
    """The given rows; a negative one gives nulls."""
    taken = batch.take(from_numpy(rows, missing=rows < 0))
    return pa.RecordBatch.from_arrays([compacted(column) for column in taken.columns], schema=taken.schema)


def take_column(array: pa.Array, rows: Ints) -> pa.Array:
    """The given rows; a negative one gives null."""
    return array.take(from_numpy(rows, missing=rows < 0))


def take_ints(values: Ints, rows: Ints) -> Ints:
    """The given rows; row -1 gives `MISSING`."""
    taken: Ints = np.append(values, MISSING)[rows]
    return taken


def sort_by(batch: pa.RecordBatch, column: str, descending: bool = False) -> pa.RecordBatch:
    """The rows in order of an integer column. Equal ones keep their order."""
    values = -ints(batch[column]) if descending else ints(batch[column])
    return batch if (values[:-1] <= values[1:]).all() else take(batch, np.argsort(values, kind="stable"))


def int_columns(batch: pa.RecordBatch, names: Iterable[str]) -> list[Ints]:
    return [ints(batch[name]) for name in names]


def span(batch: pa.RecordBatch) -> tuple[Ints, Ints]:
    """The starts and the ends."""
    return ints(batch["start_ns"]), ints(batch["end_ns"])


def columns_of(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def batch_of(**columns: pa.Array | NDArray[Any]) -> pa.RecordBatch:
    converted = [from_numpy(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    return pa.RecordBatch.from_arrays(converted, list(columns))


def concat(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """One batch from at least one. Joined column by column, so that only one is ever held twice."""
    parts: dict[str, list[pa.Array]] = {}
    for batch in batches:
        for name, column in columns_of(batch).items():
            parts.setdefault(name, []).append(column)
    return batch_of(**{name: pa.concat_arrays(parts.pop(name)) for name in list(parts)})


def holes(present: Mask) -> Mask:
    """Which of the others lie between the first and the last that is present."""
    between: Mask = np.logical_or.accumulate(present) & np.logical_or.accumulate(present[::-1])[::-1]
    return between & ~present


def gaps(numbers: Ints, most: int = 1000) -> tuple[int, list[int]]:
    """How many are lacking between the least and the greatest, and the first of them."""
    known = np.unique(numbers[numbers >= 0])
    lacking = [range(known[at] + 1, known[at + 1]) for at in np.flatnonzero(np.diff(known) > 1)]
    return sum(map(len, lacking)), list(islice(chain.from_iterable(lacking), most))

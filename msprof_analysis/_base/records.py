"""Small results, between Arrow's rows, plain values for JSON, and the frames that users get."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from . import arrays

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]
_NUMBERS = {pa.int64(): np.int64, pa.bool_(): np.bool_}


def records(rows: pa.RecordBatch) -> list[Record]:
    """A dict for each row. Integers stay exact, and whatever is missing or not finite is None."""
    return [{name: finite(value) for name, value in row.items()} for row in rows.to_pylist()]


def finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_records(rows: Iterable[Mapping[str, Any]], **types: pa.DataType) -> pa.RecordBatch:
    """The named columns of the rows, even if there are none. Unlike Arrow's own, it imports no pandas."""
    rows = list(rows)
    return arrays.batch_of(
        **{name: _column([row.get(name) for row in rows], own) for name, own in types.items()}
    )


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if kind == arrays.TEXT:
        return arrays.strings(values).dictionary_encode()
    numbers: np.ndarray = np.array([value or 0 for value in values], _NUMBERS.get(kind, np.float64))
    return arrays.from_numpy(numbers, np.array([value is None for value in values], np.bool_))


def to_frame(rows: pa.Table) -> "pd.DataFrame":
    """A DataFrame in which integers stay exact. With a null, pandas would make floats of them."""
    import pandas as pd

    integers = (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    exact = {pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name) for name in integers}
    columns = [
        pd.Series(column.to_pylist(), dtype=object)
        if pa.types.is_nested(column.type)
        else column.to_pandas(types_mapper=exact.get if column.null_count else None)
        for column in rows
    ]
    frame: pd.DataFrame = pd.concat(columns, axis=1).set_axis(rows.column_names, axis=1)
    return frame


def frame_of(parts: list[pa.RecordBatch]) -> "pd.DataFrame":
    """The rows of a result, with plain text, and ids that may be missing."""
    rows = pa.Table.from_batches(parts)
    texts = [field.name for field in rows.schema if field.type == arrays.TEXT]
    plain = pa.schema(field.with_type(pa.string()) if field.name in texts else field for field in rows.schema)
    ids = {name: "Int64" for name in ("rank", "device_id") if name in plain.names}
    return to_frame(rows.cast(plain)).astype(dict.fromkeys(texts, "string") | ids)

"""The fields in the pattern of a line. Each is a group whose name tells how its bytes are converted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._base import arrays
from ..columns import Array, Columns

SECOND_NS = 10**9
MORE = r"\s"
"""At the end of a pattern: the line may go on. The rest is not even looked at."""


def integer(name: str, most_digits: int = 18) -> str:
    """It is `MISSING` in a part of the pattern that the line lacks."""
    return rf"(?P<integer_{name}>\d{{1,{most_digits}}})"


def real(name: str) -> str:
    """It is NaN in a part of the pattern that the line lacks."""
    return rf"(?P<real_{name}>-?\d{{1,18}}(?:\.\d*)?)"


def exact(name: str) -> str:
    """A decimal with more digits than a double has. `in_ns` puts its two columns together."""
    return rf"(?P<integer_{name}>\d{{1,12}})(?:\.(?P<billionths_{name}_billionths>\d{{1,9}}))?"


def word(name: str, pattern: str) -> str:
    return f"(?P<word_{name}>{pattern})"


def spaced(*patterns: str) -> str:
    return r"\s+".join(patterns)


def unread(count: int) -> str:
    """So many fields, of any content."""
    return spaced(*[r"\S+"] * count)


def of_line(pattern: str) -> str:
    return rf"^\s*(?:{pattern})" + ("" if pattern.endswith(MORE) else r"\s*$")


def in_ns(lines: Columns, name: str, unit_ns: int = SECOND_NS) -> Array:
    whole, billionths = getattr(lines, name), getattr(lines, f"{name}_billionths")
    ns: Array = whole * unit_ns + billionths * unit_ns // SECOND_NS
    return ns


def columns_of(groups: pa.StructArray, words: dict[bytes, int]) -> dict[str, Array]:
    """A word becomes its code in `words`, which gains the new ones."""
    columns: dict[str, Array] = {}
    for group, cells in zip(groups.type, groups.flatten(), strict=True):
        kind, _, name = group.name.partition("_")
        columns[name] = _codes(cells, words) if kind == "word" else _numbers(cells, kind)
    return columns


def _codes(cells: pa.Array, words: dict[bytes, int]) -> Array:
    distinct = cells.dictionary_encode()
    codes = [words.setdefault(own, len(words)) for own in distinct.dictionary.to_pylist()]
    return np.array(codes, np.int32)[arrays.ints(distinct.indices)]


def _numbers(cells: pa.Array, kind: str) -> Array:
    digits = cells.cast(pa.large_string())
    if kind == "billionths":
        return arrays.ints(pc.ascii_rpad(digits, width=9, padding="0").cast(pa.int64()))
    digits = arrays.null_where(digits, arrays.ints(pc.binary_length(digits)) == 0)
    return (
        arrays.floats(digits.cast(pa.float64())) if kind == "real" else arrays.ints(digits.cast(pa.int64()))
    )

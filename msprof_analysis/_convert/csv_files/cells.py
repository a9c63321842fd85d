"""Values as finished cells. Each format takes a column and gives strings, with `N/A` for null.

The strings may be dictionary-encoded.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.csv_cells import text_cells

Format = Callable[[pa.Array], pa.Array]

MISSING = "N/A"
_MISSING_CELL = arrays.strings([MISSING])
_LARGEST_EXACT = 2.0**53


class Decimals:
    """One way to write up to three decimals."""

    def __init__(self, ending: Callable[[str], str]) -> None:
        self._endings = arrays.strings([ending(f".{fraction:03}") for fraction in range(1000)])

    def of_ns(self, ns: pa.Array) -> pa.Array:
        """As microseconds. Only integers are used: an instant has more digits than a double."""
        return _each_distinct(self.thousandths)(ns)

    def rounded(self, values: pa.Array, unit: float = 1) -> pa.Array:
        """In multiples of `unit`."""
        numbers = arrays.floats(values) / unit
        thousandths = np.rint(numbers * 1000)
        exact = np.abs(thousandths) < _LARGEST_EXACT
        whole = arrays.from_numpy(np.where(exact, thousandths, 0).astype(np.int64), ~exact)
        cells = _each_distinct(self.thousandths)(whole)
        if (huge := ~exact & ~np.isnan(numbers)).any():
            return pc.if_else(huge, arrays.from_numpy(numbers).cast(pa.string()), cells.dictionary_decode())
        return cells

    def thousandths(self, values: pa.Array) -> pa.Array:
        """Integers with the point moved by three places. Nulls stay."""
        numbers = arrays.ints(values, fill=0)
        whole, fraction = np.divmod(np.abs(numbers), 1000)
        digits = arrays.from_numpy(whole, arrays.is_null(values)).cast(pa.string())
        cells = pc.binary_join_element_wise(digits, self._endings.take(arrays.from_numpy(fraction)), "")
        if (negative := numbers < 0).any():
            return pc.if_else(negative, pc.binary_join_element_wise("-", cells, ""), cells)
        return cells


FIXED = Decimals(lambda decimals: decimals)
SIX_FIXED = Decimals(lambda decimals: f"{decimals}000")
SHORTEST = Decimals(lambda decimals: decimals[:2] + decimals[2:].rstrip("0"))
"""`12.5` and `12.0`"""
TRIMMED = Decimals(lambda decimals: decimals.rstrip("0").rstrip("."))
"""`12.5` and `12`"""
# The tab keeps a spreadsheet from rounding the number.
_TABBED = Decimals(lambda decimals: f"{decimals}\t")


def _each_distinct(convert: Format) -> Format:
    """Most columns repeat their values, and to look a cell up is far cheaper than to format it."""

    def cells(values: pa.Array) -> pa.Array:
        coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
        words = pa.concat_arrays([convert(coded.dictionary), _MISSING_CELL])
        codes = pc.fill_null(coded.indices, len(words) - 1) if coded.null_count else coded.indices
        return pa.DictionaryArray.from_arrays(codes, words, safe=False)

    return cells


def instant(ns: pa.Array) -> pa.Array:
    return pc.fill_null(_TABBED.thousandths(ns), MISSING)


@_each_distinct
def integer(values: pa.Array) -> pa.Array:
    return values.cast(pa.string())


def exact(values: pa.Array, unit: float = 1) -> pa.Array:
    """In multiples of `unit`, with all digits."""

    def digits(distinct: pa.Array) -> pa.Array:
        shortest = arrays.from_numpy(arrays.floats(distinct) / unit).cast(pa.string())
        return pc.replace_substring_regex(shortest, r"^(-?[0-9]+)$", r"\1.0")

    return _each_distinct(digits)(values)


def or_empty(format_: Format) -> Format:
    """The same format with nothing for null, as in the files that torch_npu makes itself."""

    def cells(values: pa.Array) -> pa.Array:
        known = format_(values)
        if not values.null_count:
            return known
        coded = known if pa.types.is_dictionary(known.type) else known.dictionary_encode()
        codes = np.where(arrays.is_null(values), len(coded.dictionary), arrays.ints(coded.indices))
        words = pa.concat_arrays([coded.dictionary, arrays.strings([""])])
        return pa.DictionaryArray.from_arrays(arrays.from_numpy(codes), words, safe=False)

    return cells


def model_id(values: pa.Array) -> pa.Array:
    return integer(pc.fill_null(values, 2**32 - 1))


@_each_distinct
def device_name(device_ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise("NPU:", device_ids.cast(pa.string()), "")


def yes_or_no(flags: pa.Array) -> pa.Array:
    return pc.fill_null(pc.if_else(flags, "YES", "NO"), MISSING)


def _one_line(words: pa.Array) -> pa.Array:
    """Scripts, and our own importer, take a line for a row."""
    return pc.replace_substring(pc.replace_substring(words, "\n", r"\n"), "\r", r"\r")


@_each_distinct
def text(words: pa.Array) -> pa.Array:
    return text_cells(_one_line(words))


@_each_distinct
def list_in_lines(words: pa.Array) -> pa.Array:
    """Each item on a line of its own, within one cell."""
    return text_cells(pc.replace_substring(_one_line(words), ";", ";\n"))


@_each_distinct
def shapes(words: pa.Array) -> pa.Array:
    """The quotes are part of the value, so the file shows three on each side."""
    return text_cells(pc.binary_join_element_wise('"', _one_line(words), '"', ""))

"""Rows that take several lines, because a quoted cell has line feeds. A stray quote joins nothing."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.arrays import Ints, Mask
from .form import Holds
from .layout import Layout
from .numbers import matching

_LONGEST_ROW_BYTES = 2**20
_QUOTED = '(?:[^"]|"")*'


class Rows(NamedTuple):
    texts: pa.Array
    first_lines: Ints
    unfinished: int
    """How many lines at the end were left out, since the next block may close their quote."""


def rows_in(layout: Layout, lines: pa.Array, is_last_block: bool) -> Rows:
    """Lines are one row if their quotes are well formed, they have its cells, and none is a row alone."""
    separator = re.escape(layout.separator)
    cell = f'(?: *"{_QUOTED}"| *[^" {separator}][^{separator}]*| *)'
    opening = f'(?:{cell}{separator})* *"{_QUOTED}$'
    has_quote = arrays.bools(pc.match_substring(lines, '"'))
    firsts = np.flatnonzero(_matching(lines, has_quote, f"^{opening}"))
    if not len(firsts):
        return Rows(lines, np.arange(len(lines)), 0)
    goes_on = ~has_quote | _matching(lines, has_quote, f'^{_QUOTED}(?:$|"{separator}{opening})')
    stops = np.append(np.flatnonzero(~goes_on), len(lines))
    lasts = stops[np.searchsorted(stops, firsts, "right")]

    sizes, rows_alone = _running(arrays.ints(pc.binary_length(lines))), _running(_is_a_row(layout, lines))
    is_possible = (sizes[lasts] - sizes[firsts] <= _LONGEST_ROW_BYTES) & (
        rows_alone[lasts] == rows_alone[firsts]
    )
    firsts, lasts = firsts[is_possible], lasts[is_possible]
    unclosed, firsts, lasts = firsts[lasts == len(lines)], *(a[lasts < len(lines)] for a in (firsts, lasts))
    is_row = matching(arrays.take_column(lines, lasts), f'^{_QUOTED}"(?:{separator}{cell})*$')
    is_row &= _has_all_cells(layout, lines, has_quote, firsts, lasts)
    firsts, lasts = firsts[is_row], lasts[is_row]
    # The last line of a row can look like the first of another.
    is_apart = firsts > np.maximum.accumulate(np.append(-1, lasts))[:-1]
    firsts, lasts = firsts[is_apart], lasts[is_apart]

    unclosed = unclosed[unclosed > lasts.max(initial=-1)]
    count = len(lines) if is_last_block else int(unclosed.min(initial=len(lines)))
    depth = np.bincount(firsts + 1, minlength=count + 1) - np.bincount(lasts + 1, minlength=count + 1)
    starts = np.flatnonzero(np.cumsum(depth[:count]) == 0)
    return Rows(joined(lines, np.append(starts, count)), starts, len(lines) - count)


def joined(lines: pa.Array, bounds: Ints) -> pa.Array:
    """The lines from each bound to the next as one text."""
    parts = pa.ListArray.from_arrays(arrays.from_numpy(bounds.astype(np.int32)), lines)
    return pc.binary_join(parts, arrays.strings(["\n"])[0])


def _matching(lines: pa.Array, among: Mask, pattern: str) -> Mask:
    found = np.zeros(len(lines), np.bool_)
    found[among] = matching(lines.filter(arrays.from_numpy(among)), pattern)
    return found


def _running(values: Ints | Mask) -> Ints:
    return np.append(0, np.cumsum(values))


def _is_a_row(layout: Layout, lines: pa.Array) -> Mask:
    """Which lines have the header's cells, with digits in those that need them, if a quote is just a sign."""
    separator = re.escape(layout.separator)
    rows = np.flatnonzero(arrays.ints(pc.count_substring(lines, layout.separator)) >= len(layout.headers) - 1)
    closed = f'{separator}"{_QUOTED}"'
    cells = pc.split_pattern(
        pc.replace_substring_regex(arrays.take_column(lines, rows), closed, f"{layout.separator}0"),
        layout.separator,
    )
    fits = arrays.ints(pc.list_value_length(cells)) == len(layout.headers)
    rows, cells = rows[fits], cells.filter(arrays.from_numpy(fits))
    found = np.zeros(len(lines), np.bool_)
    found[rows] = True
    for position, header in enumerate(layout.headers):
        if header.name and header.holds is not Holds.TEXT:
            own = cells.flatten()[position :: len(layout.headers)]
            number = r'^"?\s*[-+]?\d[-+\d.,eE\s]*$'
            found[rows] &= matching(own, number if header.column.is_required else rf'{number}|^"?\s*(N/A)?$')
    return found


def _has_all_cells(layout: Layout, lines: pa.Array, has_quote: Mask, firsts: Ints, lasts: Ints) -> Mask:
    quoted = f'(^|{re.escape(layout.separator)}) *"{_QUOTED}(?:"|$)'

    def separators(texts: pa.Array) -> Ints:
        unquoted = pc.replace_substring_regex(texts, quoted, r"\1")
        return arrays.ints(pc.count_substring(unquoted, layout.separator))

    in_later_lines = np.zeros(len(lines), np.int64)
    reopened = pc.utf8_replace_slice(lines.filter(arrays.from_numpy(has_quote)), 0, 0, '"')
    in_later_lines[has_quote] = separators(reopened)
    totals = _running(in_later_lines)
    cells = 1 + separators(arrays.take_column(lines, firsts)) + totals[lasts + 1] - totals[firsts + 1]
    is_padded = arrays.bools(pc.ends_with(arrays.take_column(lines, lasts), layout.separator))
    found: Mask = (cells >= layout.fewest_cells) & ((cells <= len(layout.headers)) | is_padded)
    return found

"""Splitting a file into cells, block by block. Damage never spreads to the next row."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._base import arrays
from .damage import Damage
from .form import NULL_WORDS
from .layout import Layout
from .numbers import matching
from .quotes import Rows, joined, rows_in
from .repair import repaired

BLOCK_CHARACTERS = 2**23
_ROWS_TO_COMPARE = 9


class Block(NamedTuple):
    cells: pa.RecordBatch
    """Plain strings, by the name of their column."""
    lines: arrays.Ints
    """The number of each row's first line."""


def blocks(
    layout: Layout, names: Collection[str], damage: Damage, characters: int = BLOCK_CHARACTERS
) -> Iterator[Block]:
    first_line, unfinished = layout.header_line + 1, ""
    with layout.below_header() as file:
        while text := unfinished + (more := file.read(characters)):
            ends = text.count("\n")
            rest = layout.rest_of_line(file, first_line + ends, len(text) - text.rfind("\n") - 1)
            text += rest
            is_ended = text.endswith("\n")
            count, unfinished = ends + (bool(rest) or not is_ended), ""
            # With an open quote, the last row may go on in the next block.
            is_closed = is_ended and not text.count('"', text.rfind("\n", 0, -1) + 1) % 2
            if is_closed and (cells := _split_if_regular(layout, names, text.encode(), count)) is not None:
                yield Block(cells, first_line + np.arange(count))
                first_line += count
                continue
            lines = pc.utf8_trim(pc.split_pattern(arrays.strings([text]), "\n").flatten()[:count], "\r")
            rows = rows_in(layout, lines, is_last_block=len(more) < characters or not is_ended)
            unfinished = "".join(f"{line}\n" for line in lines[count - rows.unfinished :].to_pylist())
            rows = rows._replace(first_lines=first_line + rows.first_lines)
            first_line += count - rows.unfinished
            if len(rows.texts):
                yield from _blocks_of_rows(layout, names, rows, text[-3:], damage)


def _blocks_of_rows(
    layout: Layout, names: Collection[str], rows: Rows, ending: str, damage: Damage
) -> Iterator[Block]:
    def as_one(texts: pa.Array) -> pa.Buffer:
        return joined(texts, np.array([0, len(texts)]))[0].as_buffer()

    is_closed = ending.endswith("\n") and not rows.texts[-1].as_py().count('"') % 2
    cells = _split_if_regular(layout, names, as_one(rows.texts), len(rows.texts)) if is_closed else None
    if cells is not None:
        yield Block(cells, rows.first_lines)
    elif len((rows := _regular(layout, rows, ending, damage)).texts):
        yield Block(_split(layout, names, as_one(rows.texts)), rows.first_lines)


def _split(layout: Layout, names: Collection[str], data: bytes | pa.Buffer) -> pa.RecordBatch:
    every_name = [header.name or str(position) for position, header in enumerate(layout.headers)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=every_name, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            include_columns=list(names),
            column_types=dict.fromkeys(names, pa.string()),
            null_values=layout.form.null_words,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return arrays.batch_of(**{name: table[name].combine_chunks() for name in names})


def _split_if_regular(
    layout: Layout, names: Collection[str], data: bytes | pa.Buffer, rows: int
) -> pa.RecordBatch | None:
    try:
        cells = _split(layout, names, data)
    except pa.ArrowInvalid:
        return None
    # An open quote swallows lines without an error.
    return cells if len(cells) == rows else None


def _regular(layout: Layout, rows: Rows, ending: str, damage: Damage) -> Rows:
    """The rows that have the header's cells, or can be given them. `ending` is that of their block."""
    texts, numbers, separator = rows.texts, rows.first_lines, re.escape(layout.separator)
    unquoted = pc.replace_substring_regex(texts, f'(^|{separator})"(?:[^"]|"")*"', r"\1")
    is_broken = matching(unquoted, f'(^|{separator})"|\r')
    is_blank = matching(texts, '^[\\s,;|"\x1a]*$')
    fits = arrays.ints(pc.count_substring(unquoted, layout.separator)) == len(layout.headers) - 1
    fits &= ~arrays.bools(pc.match_substring(unquoted, "\n"))
    kept, is_odd = fits & ~is_broken & ~is_blank, ~fits & ~is_broken & ~is_blank
    mended = [repaired(layout, text) for text in texts.filter(arrays.from_numpy(is_odd)).to_pylist()]
    kept[is_odd] = [text is not None for text in mended]
    last_rows = texts[-_ROWS_TO_COMPARE:].to_pylist()
    kept[-1] &= ending.endswith(("\n", "\r")) or not _is_cut(last_rows, layout.separator)
    if len(lost := np.flatnonzero(~kept & ~is_blank)):
        damage.lose(numbers[lost], texts[lost[0]].as_py())
    if kept[-1] and layout.headers[-1].name and not ending.endswith(("\n", "\r", '"', "N/A")):
        last_cell = last_rows[-1].rpartition(layout.separator)[2]
        damage.note("kept without a line end: its last cell may be cut off", numbers[-1:], last_cell)
    texts = pc.replace_with_mask(texts, arrays.from_numpy(is_odd), arrays.strings(mended))
    return Rows(texts.filter(arrays.from_numpy(kept)), numbers[kept], 0)


def _is_cut(last_rows: list[str], separator: str) -> bool:
    """Whether the last row ends within a character, or with fewer decimals than all the rows before it."""
    *earlier, last = (row.rpartition(separator)[2] for row in last_rows)
    decimals = {len(cell.partition(".")[2]) if re.fullmatch(r"\d+\.\d+", cell) else 0 for cell in earlier}
    is_shorter = len(earlier) > 2 and len(decimals) == 1 and len(last.partition(".")[2]) < min(decimals)
    return last.endswith("\N{REPLACEMENT CHARACTER}") or (is_shorter and last not in NULL_WORDS[1:])

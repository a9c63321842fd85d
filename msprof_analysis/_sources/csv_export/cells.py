"""Splitting a file into cells, block by block. A row is a line, so damage never spreads to the next."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._base import arrays
from .damage import Damage
from .layout import Layout
from .repair import repaired

BLOCK_CHARACTERS = 2**23
_LINES_TO_COMPARE = 9
NULL_WORDS = ("", "N/A", "n/a", "#N/A")


class Block(NamedTuple):
    cells: pa.RecordBatch
    """Plain strings, by the name of their column."""
    lines: arrays.Ints
    """The number of each row's line."""


def blocks(
    layout: Layout, names: Collection[str], damage: Damage, characters: int = BLOCK_CHARACTERS
) -> Iterator[Block]:
    first_line = layout.header_line + 1
    with layout.below_header() as file:
        while text := file.read(characters):
            ends = text.count("\n")
            rest = layout.rest_of_line(file, first_line + ends, len(text) - text.rfind("\n") - 1)
            text += rest
            is_ended = text.endswith("\n")
            lines = first_line + np.arange(ends + (bool(rest) or not is_ended))
            first_line += len(lines)
            cells = _split_if_regular(layout, names, text, len(lines)) if is_ended else None
            if cells is None:
                text, lines = _regular_lines(layout, text, lines, damage)
                cells = _split(layout, names, text) if len(lines) else None
            if cells is not None:
                yield Block(cells, lines)


def _split(layout: Layout, names: Collection[str], text: str) -> pa.RecordBatch:
    data = text.encode()
    every_name = [header.name or str(position) for position, header in enumerate(layout.headers)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=every_name, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=layout.separator),
        pyarrow.csv.ConvertOptions(
            include_columns=list(names),
            column_types=dict.fromkeys(names, pa.string()),
            null_values=NULL_WORDS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return arrays.batch_of(**{name: table[name].combine_chunks() for name in names})


def _split_if_regular(layout: Layout, names: Collection[str], text: str, lines: int) -> pa.RecordBatch | None:
    try:
        cells = _split(layout, names, text)
    except pa.ArrowInvalid:
        return None
    # An open quote swallows lines without an error.
    return cells if len(cells) == lines else None


def _regular_lines(
    layout: Layout, text: str, numbers: arrays.Ints, damage: Damage
) -> tuple[str, arrays.Ints]:
    """The lines that have the header's cells, or can be given them, and their numbers."""
    lines = [line.strip("\r") for line in text.removesuffix("\n").split("\n")]
    separator = re.escape(layout.separator)
    whole = arrays.strings(lines)
    unquoted = pc.replace_substring_regex(whole, f'(^|{separator})"(?:[^"]|"")*"', r"\1")
    is_broken = arrays.bools(pc.match_substring_regex(unquoted, f'(^|{separator})"|\r'))
    is_blank = arrays.bools(pc.match_substring_regex(whole, '^[\\s,;|"\x1a]*$'))
    fits = arrays.ints(pc.count_substring(unquoted, layout.separator)) == len(layout.headers) - 1
    kept = fits & ~is_broken & ~is_blank
    for row in np.flatnonzero(~fits & ~is_broken & ~is_blank):
        if line := repaired(layout, lines[row]):
            lines[row], kept[row] = line, True
    kept[-1] &= text.endswith(("\n", "\r")) or not _is_cut(lines[-_LINES_TO_COMPARE:], layout.separator)
    if len(lost := np.flatnonzero(~kept & ~is_blank)):
        damage.lose(numbers[lost], lines[lost[0]])
    if kept[-1] and layout.headers[-1].name and not text.endswith(("\n", "\r", '"', "N/A")):
        last_cell = text.rpartition(layout.separator)[2]
        damage.note("kept without a line end: its last cell may be cut off", numbers[-1:], last_cell)
    return "".join(f"{lines[row]}\n" for row in np.flatnonzero(kept)), numbers[kept]


def _is_cut(last_lines: list[str], separator: str) -> bool:
    """Whether the last line ends within a character, or with fewer decimals than all the lines before it."""
    *earlier, last = (line.rpartition(separator)[2] for line in last_lines)
    decimals = {len(cell.partition(".")[2]) if re.fullmatch(r"\d+\.\d+", cell) else 0 for cell in earlier}
    is_shorter = len(earlier) > 2 and len(decimals) == 1 and len(last.partition(".")[2]) < min(decimals)
    return last.endswith("\N{REPLACEMENT CHARACTER}") or (is_shorter and last not in NULL_WORDS[1:])

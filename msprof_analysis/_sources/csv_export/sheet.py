"""One file as typed columns."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.text import GB18030
from ..._base.wording import listed
from ..parser_table import Read
from . import numbers
from .cells import NULL_WORDS, Block, blocks
from .damage import Damage
from .headers import DECIMALS_OF_NS, TIMES
from .layout import layout_of
from .marks import decimal_marks

_SAMPLE_CHARACTERS = 2**18
_FORMULA_GUARD = "^'('*[-=+@\t\r])"


class Sheet:
    def __init__(self, path: Path) -> None:
        """Looks at the first rows. Raises `FileError` if they are of no use."""
        self.layout = layout_of(path)
        damage = Damage(path)
        for sample in blocks(self.layout, self.layout.columns, damage, _SAMPLE_CHARACTERS):
            self._marks = decimal_marks(self.layout, sample)
            rows = self._typed(sample, damage)
            timed = np.logical_and.reduce([~arrays.is_null(rows[name]) for name in TIMES])
            if timed.any():
                self.first_rows = arrays.filter(rows, timed)
                return
        causes = [problem.message for problem in damage.findings().problems]
        raise FileError(path, "; ".join(["no row with a start and a duration", *causes[:3]]))

    def problems(self) -> Iterator[Problem]:
        path = self.layout.path
        if unknown := [repr(header.text) for header in self.layout.headers if not header.is_known]:
            yield warning(ProblemKind.NOT_READ, path, f"unknown columns are not read: {listed(unknown)}")
        if self.layout.encoding == GB18030:
            yield warning(ProblemKind.SUSPECT_VALUES, path, "not UTF-8, so it was read as GBK")

    def batches(self, names: Collection[str], damage: Damage) -> Iterator[pa.RecordBatch]:
        return (self._typed(block, damage) for block in blocks(self.layout, names, damage))

    def _typed(self, block: Block, damage: Damage) -> pa.RecordBatch:
        is_row = ~self._is_filler(block.cells)
        block = Block(arrays.filter(block.cells, is_row), block.lines[is_row])
        return arrays.batch_of(
            **{name: self._column(block, name, damage) for name in block.cells.schema.names}
        )

    def _is_filler(self, cells: pa.RecordBatch) -> arrays.Mask:
        """Empty rows, and the header again where files were joined."""
        filler = np.ones(len(cells), np.bool_)
        for name in cells.schema.names:
            if filler.any():
                filler &= _is_one_of(cells[name], *NULL_WORDS, self.layout.columns[name].text)
        return filler

    def _column(self, block: Block, name: str, damage: Damage) -> pa.Array:
        cells, header = block.cells[name], self.layout.columns[name]
        if header.read is Read.TEXT:
            return _text(cells)
        if name in TIMES:
            values = numbers.exact(cells, self._marks[name], DECIMALS_OF_NS[header.unit])
        else:
            values = (numbers.integers if header.read is Read.INT else numbers.reals)(
                cells, self._marks[name]
            )

        def note(flaw: str, flawed: arrays.Mask) -> None:
            if len(rows := np.flatnonzero(flawed)):
                damage.note(flaw, block.lines[rows], cells[rows[0]].as_py())

        if values.null_count > cells.null_count:
            unreadable = arrays.is_null(values) & ~_is_one_of(cells, *NULL_WORDS)
            note(f"in which {header.text!r} is no exact number within range, and is read as null", unreadable)
        if name == "start_ns":
            note(
                "with a start time that was rounded, as spreadsheets do, so the order of kernels and the gaps"
                " between them are unreliable; use the original file",
                _is_rounded(cells, values),
            )
        return values


def _is_one_of(cells: pa.Array, *words: str) -> arrays.Mask:
    found = pc.is_in(pc.utf8_trim_whitespace(cells), arrays.strings(words))
    return arrays.bools(found) | arrays.is_null(cells)


def _text(cells: pa.Array) -> pa.Array:
    distinct = cells.dictionary_encode()
    words = pc.utf8_trim_whitespace(distinct.dictionary)
    # What follows a guard can be whitespace, so such a word is taken as it stands.
    is_guarded = pc.match_substring_regex(distinct.dictionary, _FORMULA_GUARD)
    words = pc.replace_substring_regex(
        pc.if_else(is_guarded, distinct.dictionary, words), _FORMULA_GUARD, r"\1"
    )
    return arrays.text(
        arrays.null_where(words, _is_one_of(distinct.dictionary, *NULL_WORDS)), distinct.indices
    )


def _is_rounded(cells: pa.Array, starts: pa.Array) -> arrays.Mask:
    """Excel keeps 15 digits, which is tens of microseconds. The doubles of older profilers do no harm."""
    ns = arrays.ints(starts)
    # The writers end the cell with a tab so that it stays text.
    is_round: arrays.Mask = (ns % 10_000 == 0) & ~arrays.bools(pc.ends_with(cells, "\t"))
    if is_round.sum() * 2 > len(ns) - starts.null_count or not is_round.any():
        return is_round
    return is_round & numbers.matching(cells, "[eE]")  # A few are round by chance.

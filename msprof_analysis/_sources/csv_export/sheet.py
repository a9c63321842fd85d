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
from . import numbers
from .cells import BLOCK_CHARACTERS, Block, blocks
from .damage import Damage
from .form import Form, Header, Holds
from .layout import layout_of
from .marks import decimal_marks

_SAMPLE_CHARACTERS = 2**18
_FORMULA_GUARD = "^'('*[-=+@\t\r])"


class Sheet:
    def __init__(self, path: Path, form: Form) -> None:
        """Looks at the first rows. Raises `FileError` if the file is not of this form."""
        self.layout = layout_of(path, form)
        self._damage = Damage(self.layout)
        numeric = [name for name, column in form.required.items() if column.holds.units]
        for sample in self._blocks(self.layout.columns, self._damage, _SAMPLE_CHARACTERS):
            self._marks = decimal_marks(self.layout, sample)
            rows = self._typed(sample, self._damage)
            is_whole = np.ones(len(rows), np.bool_)
            for name in numeric:
                is_whole &= ~arrays.is_null(rows[name])
            self.first_rows = arrays.filter(rows, is_whole)
            """Those of the first block that have the required times and sizes; none if no row has."""
            if is_whole.any():
                return

    @property
    def has_only_damage(self) -> bool:
        return not len(self.first_rows) and bool(self._damage.findings().problems)

    def as_empty(self, wanted: str) -> FileError:
        """Returns why there are no `first_rows`."""
        causes = [problem.message for problem in self._damage.findings().problems]
        return FileError(self.layout.path, "; ".join([f"no row with {wanted}", *causes[:3]]))

    def problems(self) -> Iterator[Problem]:
        path = self.layout.path
        if unknown := [repr(header.text) for header in self.layout.headers if not header.is_known]:
            yield warning(ProblemKind.NOT_READ, path, f"unknown columns are not read: {listed(unknown)}")
        if self.layout.encoding == GB18030:
            yield warning(ProblemKind.SUSPECT_VALUES, path, "not UTF-8, so it was read as GBK")

    def batches(self, names: Collection[str], damage: Damage) -> Iterator[pa.RecordBatch]:
        """Yields at least one."""
        return (self._typed(block, damage) for block in self._blocks(names, damage, BLOCK_CHARACTERS))

    def _blocks(self, names: Collection[str], damage: Damage, characters: int) -> Iterator[Block]:
        found = blocks(self.layout, names, damage, characters)
        no_cells = arrays.batch_of(**dict.fromkeys(names, arrays.strings([])))
        yield next(found, Block(no_cells, np.empty(0, np.int64)))
        yield from found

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
                filler &= _is_one_of(
                    cells[name], *self.layout.form.null_words, self.layout.columns[name].text
                )
        return filler

    def _column(self, block: Block, name: str, damage: Damage) -> pa.Array:
        cells, header = block.cells[name], self.layout.columns[name]
        null_words = self.layout.form.null_words
        if header.holds is Holds.TEXT:
            return _text(cells, null_words)
        values = _numbers(header, cells, self._marks[name])

        def note(flaw: str, flawed: arrays.Mask) -> None:
            if len(rows := np.flatnonzero(flawed)):
                damage.note(flaw, block.lines[rows], cells[rows[0]].as_py())

        if values.null_count > cells.null_count:
            unreadable = arrays.is_null(values) & ~_is_one_of(cells, *null_words)
            note(f"in which {header.text!r} is no exact number within range, and is read as null", unreadable)
        if name == "start_ns":
            note(
                "with a start time that was rounded, as spreadsheets do, so the order of kernels and the gaps"
                " between them are unreliable; use the original file",
                _is_rounded(cells, values),
            )
        elif header.holds is Holds.INSTANT:
            is_rounded = _is_rounded(cells, arrays.null_where(values, arrays.ints(values) == 0))
            note(
                f"in which {header.text!r} was rounded, as spreadsheets do; use the original file", is_rounded
            )
        return values


def _numbers(header: Header, cells: pa.Array, mark: str) -> pa.Array:
    if header.holds is Holds.SIZE:
        return numbers.sizes(cells, mark, header.holds.units[header.unit])
    if header.column.wraps and header.unit == "us":
        return numbers.unwrapped(cells, mark)
    if header.holds.units:
        return numbers.exact(cells, mark, header.holds.units[header.unit])
    return (numbers.integers if header.holds is Holds.INTEGER else numbers.reals)(cells, mark)


def _is_one_of(cells: pa.Array, *words: str) -> arrays.Mask:
    found = pc.is_in(pc.utf8_trim_whitespace(cells), arrays.strings(words))
    return arrays.bools(found) | arrays.is_null(cells)


def _text(cells: pa.Array, null_words: tuple[str, ...]) -> pa.Array:
    distinct = cells.dictionary_encode()
    words = pc.utf8_trim_whitespace(distinct.dictionary)
    # What follows a guard can be whitespace, so such a word is taken as it stands.
    is_guarded = pc.match_substring_regex(distinct.dictionary, _FORMULA_GUARD)
    words = pc.replace_substring_regex(
        pc.if_else(is_guarded, distinct.dictionary, words), _FORMULA_GUARD, r"\1"
    )
    return arrays.text(
        arrays.null_where(words, _is_one_of(distinct.dictionary, *null_words)), distinct.indices
    )


def _is_rounded(cells: pa.Array, starts: pa.Array) -> arrays.Mask:
    """Excel keeps 15 digits, which is tens of microseconds. The doubles of older profilers do no harm."""
    ns = arrays.ints(starts)
    # The writers end the cell with a tab so that it stays text.
    is_round: arrays.Mask = (ns % 10_000 == 0) & ~arrays.bools(pc.ends_with(cells, "\t"))
    if is_round.sum() * 2 > len(ns) - starts.null_count or not is_round.any():
        return is_round
    return is_round & numbers.matching(cells, "[eE]")  # A few are round by chance.
